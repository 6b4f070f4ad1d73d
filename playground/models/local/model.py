"""A causal model of transformers, and the choice of the runner for its forward passes."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from playground.core.trace import ModelInfo, Prompt
from playground.models.base import Model
from playground.models.local.network import Network
from playground.models.local.paged_runner import PagedRunner
from playground.models.local.runner import LogitsRequest, ModelRunner, SimpleRunner
from playground.models.local.scorer import LocalScorer, logits_rows
from playground.models.scorer import Scorer, TokenIds
from playground.models.tokenizer import vocabulary_of

_ATTENTION_TYPES = ("full_attention", "sliding_attention")
_ATTENTION_CACHES = (transformers.DynamicLayer, transformers.cache_utils.DynamicSlidingWindowLayer)


class LocalModel(Model):
    """Weights and their tokenizer. `network` is the model of transformers."""

    def __init__(self, network: Any, tokenizer: Any, name: str, cuda_graphs: bool = False) -> None:
        super().__init__(tokenizer)
        self.name = name
        self.network = network.eval()
        self.device = network.device
        self.dtype: torch.dtype = network.dtype
        config = network.config.get_text_config()
        generation = network.generation_config
        self.vocabulary = vocabulary_of(tokenizer, name, config.vocab_size, generation)
        limit = getattr(config, "max_position_embeddings", None)
        self.context_length = limit if limit and limit > 0 else None
        self._devices = list(dict.fromkeys(str(p.device) for p in network.parameters()))
        # A CUDA graph cannot span several devices.
        self.runner = _runner_for(Network(network), cuda_graphs and len(self._devices) == 1)

    @property
    def info(self) -> ModelInfo:
        dtype = str(self.dtype).removeprefix("torch.")
        size, fingerprint = self.vocabulary.size, self.vocabulary.fingerprint
        return ModelInfo(self.name, " + ".join(self._devices), dtype, size, fingerprint)

    def scorer(self, prompt: Prompt) -> LocalScorer:
        return LocalScorer(self.runner, prompt)

    def prefetch(self, batch: Sequence[tuple[Scorer, TokenIds]]) -> None:
        logits_rows([(scorer, ids) for scorer, ids in batch if isinstance(scorer, LocalScorer)])


def _runner_for(network: Network, cuda_graphs: bool) -> ModelRunner:
    """The paged runner, if it is shown to give this network's own logits."""
    if _is_plain_attention(network):
        runner = PagedRunner(network, cuda_graphs)
        if _gives_true_logits(runner, network):
            return runner
    return SimpleRunner(network)


def _is_plain_attention(network: Network) -> bool:
    """Whether keys and values are all of a token's state, and depend on no later token."""
    config = network.module.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", None))
    # These two kinds of rotary embedding scale by the longest sequence of a pass.
    rope_depends_on_length = "dynamic" in rope or "longrope" in rope
    return (
        {"position_ids", "attention_mask"} <= network.arguments
        and not rope_depends_on_length
        and all(kind in _ATTENTION_TYPES for kind in getattr(config, "layer_types", None) or ())
        and all(
            type(layer) in _ATTENTION_CACHES
            for layer in transformers.DynamicCache(config=config).layers
        )
    )


@torch.inference_mode()
def _gives_true_logits(runner: PagedRunner, network: Network) -> bool:
    """Compares a padded batch with one whole pass. This also warms the model up."""
    tokens = (3, 1, 4, 1, 5)
    whole, _ = network(3, None, input_ids=torch.tensor([tokens], device=network.device))
    group = runner.new_group(Prompt("", tokens[:2]))
    try:
        runner.execute([LogitsRequest(group, tokens[2:4])])
        batch = runner.execute([LogitsRequest(group, tokens[2:end]) for end in (3, 5)])
    except (RuntimeError, ValueError, TypeError, AttributeError, IndexError):
        return False
    ours = torch.stack([row.logits for (row,) in batch])
    theirs = whole[0, ::2].float().to(ours.device)
    tolerance = 1e-3 if network.module.dtype == torch.float32 else 0.1
    return bool((ours - theirs).abs().max() <= tolerance * theirs.abs().max())
