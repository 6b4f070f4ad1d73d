"""A real server on a free loopback port, over models that the tests already hold."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from playground.hosts.page.app import create_app
from playground.inspector.model_registry import ModelRegistry, status_of


class Stocked(ModelRegistry):
    def __init__(self, *models, **options):
        super().__init__([model.name for model in models], "cpu", any_model=False, **options)
        self._models = {model.name: model for model in models}

    def fetch(self, name):
        model = self._models.get(name)
        return (status_of(model), model) if model else super().fetch(name)


@contextmanager
def serving(registry, access=None, port=0):
    """Yields the server's address."""
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(registry, access)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def client_of(address, **options):
    return httpx.Client(base_url=address, trust_env=False, timeout=120, **options)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It did not happen within a minute."
        time.sleep(0.02)
