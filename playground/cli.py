"""The `decoding-playground` command."""

from __future__ import annotations

import argparse
import contextlib
import os
import runpy
import socket
from collections.abc import Sequence
from importlib import import_module

from playground.callbacks.state import Callback
from playground.ui.choices import default_model, offered_models
from playground.ui.shelf import Shelf

_DEFAULT_PORT = 7860
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def main(arguments: Sequence[str] | None = None) -> None:
    """Serve the page until interrupted."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        listener = _listen(options.host, options.port)
    except (OSError, OverflowError) as error:
        parser.exit(
            1,
            f"Cannot listen on {options.host}, port {options.port}: {error}\n"
            "Hint: Choose another with --host or --port.\n",
        )
    with listener, contextlib.suppress(KeyboardInterrupt):
        _serve(listener, options.host, options.model, options.device, dict(options.callback))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="decoding-playground",
        description="Serve Decoding Playground, a debugger for constrained decoding.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--model", default=default_model(), help="a causal model's Hub name or folder")
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    add("--host", default="127.0.0.1", help="the address to listen on")
    add("--port", default=_DEFAULT_PORT, type=int, help="the port; 0 takes a free one")
    add(
        "--callback",
        action="append",
        default=[],
        type=_function,
        metavar="MODULE:FUNCTION",
        help="offer a Python function as a callback, by its name; MODULE may be a .py file",
    )
    return parser


def _function(text: str) -> tuple[str, Callback]:
    module, _, name = text.rpartition(":")
    try:
        found = runpy.run_path(module) if module.endswith(".py") else vars(import_module(module))
    except Exception as error:  # The operator's module may raise anything.
        raise argparse.ArgumentTypeError(f"{module or text} cannot be loaded: {error}") from None
    if not callable(found.get(name)):
        raise argparse.ArgumentTypeError(f"{module} has no function called {name!r}")
    return name, found[name]


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(
    listener: socket.socket, host: str, model: str, device: str, functions: dict[str, Callback]
) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    # The browser needs a core too, and PyTorch's threads all wait for one that has lost its core.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, _cores() // 2)))
    import uvicorn

    from playground.ui.page import create_app

    # Only someone at this machine may name any model, since a name can be a folder or a download.
    shelf = Shelf(offered_models(model), device, any_model=host in _LOOPBACK, functions=functions)
    app = create_app(shelf)
    shelf.fetch(model)
    address = f"[{host}]" if ":" in host else host
    print(f"Decoding Playground is at http://{address}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run(sockets=[listener])
