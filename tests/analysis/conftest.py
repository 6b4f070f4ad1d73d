import pytest
import torch


@pytest.fixture
def passes(tiny):
    """It grows by one with each forward pass of the tiny model."""
    calls = []
    hook = tiny.network.register_forward_hook(lambda *_: calls.append(1))
    yield calls
    hook.remove()


def probabilities(session, step):
    """The raw model's at a step, from a plain forward pass."""
    ids = [*session.prompt.token_ids, *(s.token_id for s in session.steps[:step])]
    with torch.no_grad():
        return session.model.network(torch.tensor([ids])).logits[0, -1].softmax(0)
