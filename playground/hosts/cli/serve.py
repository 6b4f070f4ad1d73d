"""`decoding-playground` with no command: serve the page."""

import argparse
import logging
import os
import runpy
import socket
import sys
from importlib import import_module

from playground.decoding.callbacks.state import Callback
from playground.engines import ENGINES
from playground.hosts.cli.options import add_model_options, loading_options
from playground.inspector.model_registry import ModelRegistry, NoModels

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Serve Decoding Playground, a debugger for constrained decoding."
    add_model_options(parser)
    add = parser.add_argument_group("the server").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", default=7860, type=int, help="the port; 0 takes a free one (default: 7860)")
    text = "load no model, and replay the examples from recordings"
    add("--no-model", action="store_true", help=text)
    add(
        "--callback",
        action="append",
        default=[],
        type=_import_callback,
        metavar="MODULE:FUNCTION",
        help="offer a Python function as a callback, by its name; MODULE may be a .py file",
    )
    add(
        "--engine",
        "--guided-decoding-engine",
        default="auto",
        choices=["auto", *ENGINES],
        help="the engine of a request that names none (default: %(default)s)",
    )
    _add_access_options(parser)


def _add_access_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("who may use it").add_argument
    for name, guarded in (("password", "the page and the API"), ("api-key", "the API")):
        variable = f"DECODING_PLAYGROUND_{name.upper().replace('-', '_')}"
        text = f"guard {guarded}; or set {variable}"
        add(f"--{name}", type=_secret, default=os.environ.get(variable), help=text)
    for name, text in (
        ("model", "a further model that visitors and requests may choose"),
        ("host", "a name that the server is reached by, beside its own and its addresses"),
    ):
        text += "; may be repeated"
        add(f"--allow-{name}", action="append", default=[], metavar="NAME", help=text)


def _import_callback(text: str) -> tuple[str, Callback]:
    """The function that `MODULE:FUNCTION` names."""
    module, _, name = text.rpartition(":")
    try:
        found = runpy.run_path(module) if module.endswith(".py") else vars(import_module(module))
    except Exception as error:  # The operator's module may raise anything.
        raise argparse.ArgumentTypeError(f"{module or text} cannot be loaded: {error}") from None
    if not callable(found.get(name)):
        raise argparse.ArgumentTypeError(f"{module} has no function called {name!r}")
    return name, found[name]


def _secret(text: str) -> str:
    if not text.strip():  # This is what --password "$UNSET" gives.
        raise argparse.ArgumentTypeError("it is empty, and would guard nothing")
    return text.strip()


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
    with listener:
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
    host = options.host
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    # The browser needs a core too, and PyTorch's threads all wait for one that has lost its core.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, _cores() // 2)))
    import uvicorn

    from playground.hosts.page.app import create_app
    from playground.hosts.server.access import AccessPolicy

    access = AccessPolicy(options.password, options.api_key, (host, *options.allow_host))
    app = create_app(_start_registry(options), access)
    address = f"[{host}]" if ":" in host else host
    print(f"Decoding Playground is at http://{address}:{listener.getsockname()[1]}", flush=True)
    if host not in _LOOPBACK and not options.password:
        print("Whoever can reach this machine can use the page. --password guards it.", flush=True)
    if sys.stdout.isatty():  # Most clients drop the link that an answer carries.
        links = logging.getLogger("playground.hosts.api.links")
        links.setLevel(logging.INFO)
        links.addHandler(logging.StreamHandler(sys.stdout))
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    # Requests that are cut short by Ctrl-C would each be logged with a traceback.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    server.run(sockets=[listener])


def _start_registry(options: argparse.Namespace) -> ModelRegistry:
    """The registry of models, which begins to load the default one in the background."""
    if options.no_model:
        return NoModels()
    # Only someone at this machine may name any model, since a name can be a folder or a download.
    signs_of_others = (options.allow_model, options.allow_host, options.password)
    is_local = options.host in _LOOPBACK and options.base_url is None
    registry = ModelRegistry(
        [options.model, *options.allow_model],
        options.device,
        any_model=is_local and not any(signs_of_others),
        functions=dict(options.callback),
        engine=options.engine,
        **loading_options(options),
    )
    registry.fetch(options.model)
    return registry
