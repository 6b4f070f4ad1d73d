import pytest
import torch

from playground.models.local.network import Network
from tests.models.architectures import tiny_network


@pytest.mark.parametrize(
    ("name", "is_spared"), [("llama", True), ("qwen3", True), ("gemma2", False), ("cohere2", False)]
)
@torch.inference_mode()
def test_a_pass_over_one_token_takes_fewer_operations_for_the_very_same_logits(
    monkeypatch, name, is_spared
):
    module, roots, rsqrt = tiny_network(name), [], torch.rsqrt
    for weights in module.parameters():  # As they are made, all weights of a norm are equal.
        weights += torch.linspace(0, 0.1, weights.shape[-1])
    network = Network(module)
    monkeypatch.setattr(torch, "rsqrt", lambda tensor: roots.append(1) or rsqrt(tensor))
    for token_id in range(1, 20):
        roots.clear()
        (ours,) = network.whole_pass((token_id,), rows=1)
        our_roots = len(roots)
        theirs = module(input_ids=torch.tensor([[token_id]])).logits[0, 0]
        assert torch.equal(ours, theirs)
        assert (our_roots < len(roots) - our_roots) == is_spared
    assert not any("forward" in vars(layer) for layer in module.modules())
