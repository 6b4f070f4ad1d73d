import pytest

import playground as pg

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="session")
def smol():
    return pg.load_model(SMOL, device="cpu")


@pytest.fixture(scope="session")
def gpt2():
    return pg.load_model(GPT2, device="cpu")


@pytest.fixture(scope="session")
def smol_vocabulary():
    return pg.load_vocabulary(SMOL)
