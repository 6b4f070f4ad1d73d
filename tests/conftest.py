import threading
from types import SimpleNamespace

import pytest
import torch

import playground as pg
from playground.inspector.model_registry import ModelRegistry
from playground.models import loading as loader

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
        import tokenizers
        import transformers

        pieces = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "ab"]
        vocab = {piece: i for i, piece in enumerate(pieces)}
        tokenizer = transformers.GPT2Tokenizer(
            vocab,
            [("a", "b")],
            unk_token=None,
            eos_token="<end>",
            bos_token="<end>" if bos else None,
        )
        tokens = {"vocab_size": 264, "eos_token_id": 0}
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 64}
        config = transformers.AutoConfig.for_model(
            kind, initializer_range=0.3, **tokens | sizes | heads | options
        )
        torch.manual_seed(0)
        folder = tmp_path_factory.mktemp(kind)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return pg.load_model(tiny_folder(), device="cpu")


@pytest.fixture(scope="session")
def small(tiny_folder):
    """As `tiny`, with a chat template and room for a conversation."""
    folder = tiny_folder(max_position_embeddings=4096)
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
    (folder / "chat_template.jinja").write_text(template)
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
