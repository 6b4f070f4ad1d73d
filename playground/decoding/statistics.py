"""Reduce a step's logits to its figures, on the device where they are."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch

from playground.errors import ModelError
from playground.trace import Candidate
from playground.vocabulary import Mask, Vocabulary

TOP_CANDIDATES = 10


@dataclass(frozen=True)
class Masked:
    """Logits with a mask applied. All three tensors are on the model's device."""

    raw: torch.Tensor
    allowed: torch.Tensor
    logits: torch.Tensor

    @staticmethod
    def of(raw: torch.Tensor, mask: Mask) -> Masked:
        allowed = torch.from_numpy(mask).to(raw.device)
        return Masked(raw, allowed, torch.where(allowed, raw, -math.inf))


@dataclass(frozen=True)
class Figures:
    log_allowed_mass: float
    chosen: Candidate
    top_allowed: tuple[Candidate, ...]
    top_masked: tuple[Candidate, ...]


def measure(masked: Masked, chosen: int, vocabulary: Vocabulary) -> Figures:
    """Sums the allowed and the masked side apart, so that neither Z nor 1 − Z is rounded away."""
    sides = torch.stack([masked.logits, torch.where(masked.allowed, -math.inf, masked.raw)])
    count = min(TOP_CANDIDATES, vocabulary.size)
    best = sides.topk(count)
    # One copy back. Token ids are exact in float32, which holds whole numbers up to 16 million.
    parts = sides.logsumexp(1), masked.raw[chosen], best.values, best.indices.float()
    numbers = torch.cat([part.flatten() for part in parts]).tolist()
    (kept, pruned, chosen_logit), rest = numbers[:3], np.reshape(numbers[3:], (2, 2, count))
    total = float(np.logaddexp(kept, pruned)) if not math.isnan(kept + pruned) else math.nan
    if not math.isfinite(total):
        raise ModelError(
            "The model's logits are not numbers.", hint='Load it with dtype="float32".'
        )

    def candidate(token_id: int, logit: float, allowed: bool) -> Candidate:
        text, name = vocabulary.tokens[token_id], vocabulary.special_name(token_id)
        is_end = token_id in vocabulary.eos_ids
        return Candidate(token_id, text, min(0.0, logit - total), allowed, name, is_end)

    def ranking(side: int) -> tuple[Candidate, ...]:
        pairs = zip(rest[0, side].tolist(), rest[1, side].tolist(), strict=True)
        ranked = sorted(pairs, key=lambda pair: (-pair[0], pair[1]))
        return tuple(
            candidate(int(i), logit, side == 0) for logit, i in ranked if logit > -math.inf
        )

    log_allowed_mass = 0.0 - float(np.logaddexp(0.0, pruned - kept))
    return Figures(log_allowed_mass, candidate(chosen, chosen_logit, True), ranking(0), ranking(1))
