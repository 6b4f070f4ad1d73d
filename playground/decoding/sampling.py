"""Draw one token from masked logits."""

from __future__ import annotations

import math

import numpy as np
import torch

from playground.core.trace import Sampling
from playground.models.local.kv_cache.network import upload

_ROW = 256


def draw(logits: torch.Tensor, sampling: Sampling, step: int, attempt: int = 0) -> torch.Tensor:
    """The mask comes first, then temperature, top-k and top-p.

    The token stays on the device, as a tensor of one id. It is arbitrary if no logit is finite.
    The random numbers depend on the seed and the step alone, so a rewound step draws them again.
    """
    if sampling.temperature == 0:
        return logits.argmax(0, keepdim=True)
    weights = truncated(logits, sampling).softmax(0)
    grid = torch.nn.functional.pad(weights, (0, -len(weights) % _ROW)).view(-1, _ROW)
    random = np.random.default_rng([sampling.seed, step, attempt])
    times = torch.from_numpy(random.standard_exponential(_ROW + len(grid)).clip(min=1e-30))
    times = upload(times.to(grid.dtype), grid.device)
    # A race of exponential times picks a row, and another a token in it. Its winner hardly ever
    # changes with the rounding of a batch, as a place in one long cumulative sum often would.
    row = (grid.sum(1) / times[_ROW:]).argmax(0, keepdim=True)
    return row * _ROW + (grid.index_select(0, row) / times[:_ROW]).argmax(1)


def truncated(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """The logits at a positive temperature, with −∞ for what top-k and top-p remove."""
    scores = logits if logits.device.type == "mps" else logits.double()
    scores = (scores - scores.max()) / sampling.temperature
    if 0 < sampling.top_k < len(scores):
        best = scores.topk(sampling.top_k)
        scores = torch.full_like(scores, -math.inf).scatter(0, best.indices, best.values)
    if sampling.top_p < 1:
        scores = scores.masked_fill(_outside_top_p(scores, sampling.top_p), -math.inf)
    return scores


def _outside_top_p(scores: torch.Tensor, top_p: float) -> torch.Tensor:
    """Of tokens that tie at the edge, those with the lowest ids are inside."""
    if scores.is_cpu:  # There torch sorts ten times as slowly.
        ranked = torch.from_numpy(-np.sort(-scores.numpy()))
    else:
        ranked = scores.sort(descending=True).values
    last = torch.searchsorted(ranked.softmax(0).cumsum(0), top_p).clamp(max=len(scores) - 1)
    edge = ranked.gather(0, last.view(1))
    outside, tied = scores < edge, scores == edge
    return outside | tied & (tied.cumsum(0) + (scores > edge).count_nonzero() > last + 1)
