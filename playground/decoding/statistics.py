"""Reduce a step's logits to its figures, on the device where they are."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from playground.core.errors import ModelError
from playground.core.trace import Candidate
from playground.core.vocabulary import Mask, Vocabulary, pack
from playground.models.local.kv_cache.network import upload

TOP_CANDIDATES = 10


@dataclass(frozen=True)
class Masked:
    """Logits with a mask applied. The mask goes to the device `packed`, eight tokens a byte."""

    raw: torch.Tensor
    packed: bytes
    codes: torch.Tensor
    logits: torch.Tensor

    @staticmethod
    def of(raw: torch.Tensor, mask: Mask) -> Masked:
        packed = pack(mask)
        codes = upload(torch.frombuffer(bytearray(packed), dtype=torch.uint8), raw.device).int()
        return Masked(raw, packed, codes, _side(raw, codes, allowed=True))


@dataclass(frozen=True)
class Figures:
    log_allowed_mass: float
    chosen: Candidate
    top_allowed: tuple[Candidate, ...]
    top_masked: tuple[Candidate, ...]


def reduce(masked: Masked, chosen: torch.Tensor, drawn_from: torch.Tensor) -> torch.Tensor:
    """All that the host needs of a step, in one tensor, so that it is one copy.

    The allowed and the masked side are summed apart, so that neither Z nor 1 − Z is rounded away.
    Token ids are exact in float32, which holds whole numbers up to 16 million.
    """
    sides = torch.stack([masked.logits, _side(masked.raw, masked.codes, allowed=False)])
    best = sides.topk(min(TOP_CANDIDATES, sides.shape[1]))
    # The best token's share gives the sum, in a third of the time that `logsumexp` takes.
    shares = sides.softmax(1).amax(1)
    parts = chosen, drawn_from.gather(0, chosen), masked.raw.gather(0, chosen), shares, *best
    return torch.cat([part.flatten() for part in parts])


def figures(reduced: list[float], vocabulary: Vocabulary) -> Figures | None:
    """None if there was no token to draw."""
    chosen, drawn_logit, chosen_logit, *shares = reduced[:5]
    count = (len(reduced) - 5) // 4
    rows = [reduced[start : start + count] for start in range(5, len(reduced), count)]
    logits, token_ids = rows[:2], rows[2:]
    if not all(side[0] < math.inf for side in logits) or max(logits)[0] == -math.inf:
        raise ModelError(
            "The model's logits are not numbers.", hint='Load it with dtype="float32".'
        )
    if drawn_logit == -math.inf:
        return None
    kept, pruned = (
        side[0] - math.log(share) if side[0] > -math.inf else -math.inf
        for side, share in zip(logits, shares, strict=True)
    )
    total = _log_sum(kept, pruned)

    def candidate(token_id: int, logit: float, allowed: bool) -> Candidate:
        text, name = vocabulary.tokens[token_id], vocabulary.special_name(token_id)
        is_end = token_id in vocabulary.eos_ids
        return Candidate(token_id, text, min(0.0, logit - total), allowed, name, is_end)

    def ranking(side: int) -> tuple[Candidate, ...]:
        pairs = zip(logits[side], token_ids[side], strict=True)
        ranked = sorted(pairs, key=lambda pair: (-pair[0], pair[1]))
        return tuple(
            candidate(int(i), logit, side == 0) for logit, i in ranked if logit > -math.inf
        )

    log_allowed_mass = 0.0 - _log_sum(0.0, pruned - kept)
    taken = candidate(int(chosen), chosen_logit, True)
    return Figures(log_allowed_mass, taken, ranking(0), ranking(1))


def _log_sum(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


def _side(raw: torch.Tensor, codes: torch.Tensor, allowed: bool) -> torch.Tensor:
    return raw + _biases(raw.device, allowed).index_select(0, codes).view(-1)[: len(raw)]


@cache
def _biases(device: torch.device, allowed: bool) -> torch.Tensor:
    """For each byte of a packed mask: 0 for its tokens that are on this side, −∞ for the others."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    return torch.from_numpy(np.where(bits == allowed, 0, -math.inf).astype(np.float32)).to(device)
