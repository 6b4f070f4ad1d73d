from contextlib import ExitStack

import pytest

import playground as pg
from playground.core.limits import limits
from tests.models.remote.stand_in import StandIn, Weights


@pytest.fixture(scope="session")
def weights(tiny):
    return Weights(tiny.name)


@pytest.fixture(autouse=True)
def _no_key_and_no_pause(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(limits, "remote_backoff_seconds", 0.0)


@pytest.fixture
def connect(weights):
    """Gives a new stand-in and a model on it. The handshake's requests are cleared."""
    with ExitStack() as stack:

        def connect(weights=weights, **options):
            server = stack.enter_context(StandIn(weights, **options))
            model = pg.load_model(server.name, base_url=server.url, tokenizer=weights.folder)
            server.requests.clear()
            server.written = 0
            return server, model

        yield connect
