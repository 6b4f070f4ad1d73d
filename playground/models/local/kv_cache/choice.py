"""Use the pool for a network that is shown to give the same logits on it."""

from __future__ import annotations

from typing import Any

import torch
import transformers

from playground.core.trace import Prompt
from playground.models.base import Wanted
from playground.models.local.kv_cache.network import Network
from playground.models.local.kv_cache.plain import PlainPasses
from playground.models.local.kv_cache.pooled import PooledPasses

_ATTENTION = ("full_attention", "sliding_attention")
_ATTENTION_LAYERS = (transformers.DynamicLayer, transformers.cache_utils.DynamicSlidingWindowLayer)


def passes_for(module: Any, static: bool) -> PooledPasses | PlainPasses:
    network = Network(module)
    if _only_attends(network):
        pooled = PooledPasses(network, static)
        if _agrees(pooled, network):
            return pooled
    return PlainPasses(network)


def _only_attends(network: Network) -> bool:
    """Whether a token's keys depend on nothing but the tokens up to it, and are all its state."""
    config = network.module.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", None))
    return (
        {"position_ids", "attention_mask"} <= network.parameters
        and "dynamic" not in rope  # These two scale by the longest sequence of a pass.
        and "longrope" not in rope
        and all(kind in _ATTENTION for kind in getattr(config, "layer_types", None) or ())
        and all(
            type(x) in _ATTENTION_LAYERS for x in transformers.DynamicCache(config=config).layers
        )
    )


@torch.inference_mode()
def _agrees(pooled: PooledPasses, network: Network) -> bool:
    """Compares a padded batch with one whole pass. This also warms the model up."""
    tokens = (3, 1, 4, 1, 5)
    whole, _ = network(3, None, input_ids=torch.tensor([tokens], device=network.device))
    reading = pooled.read(Prompt("", tokens[:2]))
    try:
        pooled.compute([Wanted(reading, tokens[2:4])])
        rows = pooled.compute([Wanted(reading, tokens[2:3]), Wanted(reading, tokens[2:])])
    except (RuntimeError, ValueError, TypeError, AttributeError, IndexError):
        return False
    ours, theirs = torch.stack([row.logits for (row,) in rows]), whole[0, ::2].float()
    rounding = 1e-3 if network.module.dtype == torch.float32 else 0.1
    return bool((ours - theirs.to(ours.device)).abs().max() <= rounding * theirs.abs().max())
