import threading
from types import SimpleNamespace

import pytest
import torch

import playground as pg
from playground.inspector.model_registry import ModelRegistry
from playground.models import loading as loader
from tests.tiny import CHAT_TEMPLATE, save_tiny

# With a second thread, a pass stalls whenever a browser or another test holds the other core.
torch.set_num_threads(1)

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
# The tests that take longest. They start first, so that both workers end on short ones.
LONGEST = ("tests/hosts/page/", "tests/test_public_cases.py", "tests/test_lessons.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.fixture(scope="session")
def smol():
    return pg.load_model(SMOL, device="cpu")


@pytest.fixture(scope="session")
def gpt2():
    return pg.load_model(GPT2, device="cpu")


@pytest.fixture(scope="session")
def smol_vocabulary():
    return pg.load_vocabulary(SMOL)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """Saves a small model with random weights and a byte tokenizer. It needs no network."""

    def save(kind="llama", bos=True, **options):
        return save_tiny(tmp_path_factory.mktemp(kind), kind, bos, **options)

    return save


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return pg.load_model(tiny_folder(), device="cpu")


@pytest.fixture(scope="session")
def small(tiny_folder):
    """As `tiny`, with a chat template and room for a conversation."""
    folder = tiny_folder(max_position_embeddings=4096)
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    return pg.load_model(folder, device="cpu")


@pytest.fixture
def loading(monkeypatch, smol, gpt2):
    """Serve the models that the tests already hold. Clearing `may_finish` holds up a load."""
    may_finish, load_model = threading.Event(), loader.load_model
    may_finish.set()

    def load(name, device, *, progress, **options):
        progress("Downloading 269 MB", 0.4)
        may_finish.wait()
        return {smol.name: smol, gpt2.name: gpt2}.get(name) or load_model(name, device, **options)

    monkeypatch.setattr(loader, "load_model", load)
    yield SimpleNamespace(may_finish=may_finish)
    may_finish.set()


@pytest.fixture
def registry(loading, smol, gpt2):
    return ModelRegistry([smol.name, gpt2.name], "cpu", any_model=True)
