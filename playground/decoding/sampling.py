"""Draw one token from masked logits."""

from __future__ import annotations

import math

import numpy as np
import torch

from playground.trace import Sampling


def draw(logits: torch.Tensor, sampling: Sampling, step: int, attempt: int = 0) -> int:
    """The mask comes first, then temperature, top-k and top-p. Some logit must be finite.

    The random number depends on the seed and the step alone, so a rewound step draws it again.
    """
    if sampling.temperature == 0:
        return int(logits.argmax())
    weights = final_weights(logits, sampling)
    total = weights.cumsum(0)
    share = np.random.default_rng([sampling.seed, step, attempt]).random()
    # A parallel sum on a GPU need not be monotonic, so a token with no weight is ruled out here.
    passed = (total > total[-1] * share) & (weights > 0)
    return int(torch.where(passed.any(), passed.to(torch.uint8).argmax(), weights.argmax()))


def final_weights(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """Each token's weight in a draw at a positive temperature. They need not sum to 1."""
    scores = logits if logits.device.type == "mps" else logits.double()
    scores = (scores - scores.max()) / sampling.temperature
    if 0 < sampling.top_k < len(scores):
        best = scores.topk(sampling.top_k)
        scores = torch.full_like(scores, -math.inf).scatter(0, best.indices, best.values)
    weights = scores.softmax(0)
    if sampling.top_p < 1:
        ranked, order = weights.sort(descending=True, stable=True)
        surplus = ranked.cumsum(0) - ranked >= sampling.top_p
        weights = weights.scatter(0, order, ranked.masked_fill(surplus, 0))
    return weights
