"""`decoding-playground` with no command: serve the page."""

import argparse
import logging
import os
import re
import runpy
import secrets
import socket
import sys
import threading
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from playground.core.errors import InputError
from playground.decoding.callbacks.state import Callback
from playground.engines import ENGINES
from playground.hosts.cli.options import add_model_options, loading_options
from playground.hosts.cli.start_up import starting_up
from playground.inspector.model_registry import ModelRegistry, NoModels

if TYPE_CHECKING:
    from playground.hosts.page.app import PlaygroundApp

_PORT = 7860
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HUB = "https://huggingface.co"  # It shows a Space in a frame.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Serve Decoding Playground, a debugger for constrained decoding."
    add_model_options(parser)
    add = parser.add_argument_group("the server").add_argument
    host = "0.0.0.0" if _is_space() else "127.0.0.1"
    add("--host", default=host, help="the address to listen on (default: %(default)s)")
    add("--port", default=_PORT, type=int, help="the port; 0 takes a free one (default: 7860)")
    add("--share", action="store_true", help="also serve at a public link, through Gradio's tunnel")
    text = "the path under which a reverse proxy serves it, such as /playground"
    add("--root-path", default="", type=_root_path, metavar="PATH", help=text)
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
    text = "a site that may show the page in a frame, such as https://example.edu; may be repeated"
    add("--allow-frame", action="append", default=[], type=_origin, metavar="ORIGIN", help=text)


def _is_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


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


def _root_path(text: str) -> str:
    path = f"/{text.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a path, such as /playground")
    return path


def _origin(text: str) -> str:
    origin = text.removesuffix("/")
    if not re.fullmatch(r"https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]+)?", origin, re.I):
        raise argparse.ArgumentTypeError(f"{text!r} is not an origin, such as https://example.edu")
    return origin


def demo_for(options: argparse.Namespace) -> "PlaygroundApp":
    """The app for Gradio to launch. Nobody knows yet who will reach it, so it counts as shared."""
    demo = _app(options, _registry(options, any_model=False))
    demo.launch_options["server_name"] = options.host
    if options.port != _PORT:  # Else Gradio takes the first free port from there on.
        demo.launch_options["server_port"] = options.port
    if options.share:
        demo.launch_options["share"] = True
    return demo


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
    with ExitStack() as start_up:
        start_up.enter_context(starting_up())
        import uvicorn

        port = listener.getsockname()[1]
        link = _open_tunnel(host, port) if options.share else None
        registry = _registry(options, any_model=_is_private(options))
        if not options.no_model:
            registry.fetch(options.model)  # It begins to load in the background.
        demo = _app(options, registry)
        demo.share_url = link
        app = demo.asgi_app()
        ending = partial(_end_start_up, start_up.pop_all(), registry)
        threading.Thread(target=ending, daemon=True).start()
    address = f"[{host}]" if ":" in host else host
    print(f"Decoding Playground is at http://{address}:{port}", flush=True)
    if link:
        print(f"Its public link is {link}", flush=True)
    if (link or host not in _LOOPBACK) and not options.password:
        who = "has the link" if link else "can reach this machine"
        print(f"Whoever {who} can use the page. --password guards it.", flush=True)
    if sys.stdout.isatty():  # Most clients drop the link that an answer carries.
        links = logging.getLogger("playground.hosts.api.links")
        links.setLevel(logging.INFO)
        links.addHandler(logging.StreamHandler(sys.stdout))
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    # Requests that are cut short by Ctrl-C would each be logged with a traceback.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    server.run(sockets=[listener])


def _end_start_up(start_up: ExitStack, registry: ModelRegistry) -> None:
    """The page is served meanwhile, but starting is over only once the model has loaded."""
    with start_up:
        registry.wait()


def _open_tunnel(host: str, port: int) -> str:
    """Returns the public link. Gradio closes the tunnel when the process ends."""
    from gradio import networking

    try:
        link = networking.setup_tunnel(host, port, secrets.token_urlsafe(32), None, None)
    except Exception as error:  # It downloads a program and runs it, and may raise anything.
        hint = "It needs to reach Gradio's servers. Without --share the page is served here."
        raise InputError(f"The public link cannot be opened: {error}", hint=hint) from error
    return f"https://{link.partition('://')[2]}"


def _is_private(options: argparse.Namespace) -> bool:
    """Only someone at this machine may name any model, since that can be a folder or a download."""
    admits_others = (options.allow_model, options.allow_host, options.allow_frame, options.password)
    is_published = options.share or options.root_path or _is_space()
    is_local = options.host in _LOOPBACK and options.base_url is None
    return is_local and not is_published and not any(admits_others)


def _registry(options: argparse.Namespace, any_model: bool) -> ModelRegistry:
    if options.no_model:
        return NoModels()
    return ModelRegistry(
        [options.model, *options.allow_model],
        options.device,
        any_model=any_model,
        functions=dict(options.callback),
        engine=options.engine,
        **loading_options(options),
    )


def _app(options: argparse.Namespace, registry: ModelRegistry) -> "PlaygroundApp":
    from playground.hosts.page.app import PlaygroundApp
    from playground.hosts.server.access import AccessPolicy

    hosts = [options.host, *options.allow_host]
    frame_origins = list(options.allow_frame)
    if _is_space():
        hosts += os.environ.get("SPACE_HOST", "").replace(",", " ").split()
        frame_origins.append(_HUB)
    access = AccessPolicy(options.password, options.api_key, tuple(hosts), tuple(frame_origins))
    return PlaygroundApp(registry, access, options.root_path)
