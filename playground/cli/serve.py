"""`decoding-playground` with no command: serve the page."""

from __future__ import annotations

import argparse
import contextlib
import os
import socket
import sys

from playground.cli.options import add_model_options, named_function
from playground.ui.choices import offered_models
from playground.ui.shelf import Shelf

_DEFAULT_PORT = 7860
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Serve Decoding Playground, a debugger for constrained decoding."
    add_model_options(parser)
    add = parser.add_argument_group("the server").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add(
        "--port",
        default=_DEFAULT_PORT,
        type=int,
        help="the port; 0 takes a free one (default: %(default)s)",
    )
    add(
        "--no-model",
        action="store_true",
        help="load no model, and replay the examples from recordings",
    )
    add(
        "--callback",
        action="append",
        default=[],
        type=named_function,
        metavar="MODULE:FUNCTION",
        help="offer a Python function as a callback, by its name; MODULE may be a .py file",
    )


def execute(options: argparse.Namespace) -> int:
    """Serve the page until interrupted."""
    try:
        listener = _listen(options.host, options.port)
    except (OSError, OverflowError) as error:
        print(
            f"Cannot listen on {options.host}, port {options.port}: {error}\n"
            "Hint: Choose another with --host or --port.",
            file=sys.stderr,
        )
        return 1
    with listener, contextlib.suppress(KeyboardInterrupt):
        _serve(listener, options)
    return 0


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(listener: socket.socket, options: argparse.Namespace) -> None:
    host, model, functions = options.host, options.model, dict(options.callback)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    # The browser needs a core too, and PyTorch's threads all wait for one that has lost its core.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, _cores() // 2)))
    import uvicorn

    from playground.ui.page import create_app
    from playground.ui.replay_controller import NoModels

    # Only someone at this machine may name any model, since a name can be a folder or a download.
    shelf = Shelf(
        offered_models(model), options.device, any_model=host in _LOOPBACK, functions=functions
    )
    app = create_app(NoModels() if options.no_model else shelf)
    if not options.no_model:
        shelf.fetch(model)
    address = f"[{host}]" if ":" in host else host
    print(f"Decoding Playground is at http://{address}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run(sockets=[listener])
