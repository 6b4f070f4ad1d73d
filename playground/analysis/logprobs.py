"""Every token's logprob at a past step, as far as it is known.

A local model gives them all. A server lists only its top logprobs, and those bound the rest. Here
it listed two tokens of four, so each other has at most 0.25, and together they have at most 0.25:

>>> listed = np.array([True, True, False, False])
>>> logprobs = StepLogprobs(np.log([0.5, 0.25, 0.25, 0.25]), listed)
>>> logprobs.probability([0, 2, 3])
Interval(low=0.5, high=0.75, bound=None)
>>> logprobs.rank(0), logprobs.rank(2)
(1, None)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from playground.core.errors import InputError
from playground.core.interval import Interval
from playground.core.trace import Candidate, Step
from playground.core.vocabulary import Mask, Token

if TYPE_CHECKING:
    import torch

    from playground.decoding.session import Session

_ROUNDING = 1e-6


@dataclass(frozen=True)
class StepLogprobs:
    """Where a token is not `known`, its entry in `log_probs` is an upper bound."""

    log_probs: NDArray[np.float64]
    known: Mask

    def probability(self, token_ids: Sequence[int] | NDArray[np.integer]) -> Interval:
        """What these tokens have together."""
        probabilities = np.exp(self.log_probs[token_ids])
        known = self.known[token_ids]
        low = float(probabilities[known].sum())
        if known.all():
            return Interval.exactly(low)
        unlisted = max(_ROUNDING, 1 - float(np.exp(self.log_probs[self.known]).sum()))
        return Interval(low, min(1.0, low + min(unlisted, float(probabilities[~known].sum()))))

    def ranked(self, token_ids: NDArray[np.integer]) -> NDArray[np.integer]:
        """The known tokens from the likeliest down, and then the others."""
        return token_ids[np.lexsort((-self.log_probs[token_ids], ~self.known[token_ids]))]

    def rank(self, token_id: int) -> int | None:
        """It counts from 1. It is None if a token that is not known could be likelier."""
        likelier = self.log_probs > self.log_probs[token_id]
        if not self.known[token_id] or not self.known[likelier].all():
            return None
        return 1 + int(np.count_nonzero(likelier))

    def candidate(self, token: Token, allowed: bool) -> Candidate:
        token_id, text, name, is_end = token
        log_prob = float(self.log_probs[token_id])
        return Candidate(token_id, text, log_prob, allowed, name, is_end, not self.known[token_id])


def logprobs_at(session: Session, index: int) -> StepLogprobs:
    """A local model runs if that step's logits are no longer cached. A server is never asked."""
    rows = session.scorer.logits([session.token_ids[:index]])
    return from_logits(rows[0]) if rows else _from_top_logprobs(session.steps[index])


def from_logits(logits: torch.Tensor) -> StepLogprobs:
    log_probs = logits.log_softmax(0).cpu().numpy().astype(np.float64)
    return StepLogprobs(log_probs, np.ones(len(log_probs), np.bool_))


def step_at(session: Session, index: int) -> Step:
    steps = session.steps
    if not isinstance(index, Integral) or not 0 <= index < len(steps):
        raise InputError(f"There is no step {index!r} in a run of {len(steps)}.")
    return steps[index]


def in_mask(step: Step, token_id: int) -> bool:
    """`step.mask[token_id]`, without unpacking the whole mask."""
    byte, bit = divmod(token_id, 8)
    return bool(step.packed_mask[byte] >> bit & 1)


def _from_top_logprobs(step: Step) -> StepLogprobs:
    if step.partial:
        ceilings = [step.partial.log_ceiling_allowed, step.partial.log_ceiling_masked]
    else:  # The run was saved on a local model, and then opened on a server.
        ceilings = [top[-1].log_prob if top else 0.0 for top in (step.top_allowed, step.top_masked)]
    log_probs = np.where(step.mask, ceilings[0], ceilings[1])
    known = np.zeros(len(log_probs), np.bool_)
    for candidate in (*step.top_allowed, *step.top_masked, step.chosen):
        log_probs[candidate.token_id] = candidate.log_prob
        known[candidate.token_id] = not candidate.is_bound
    return StepLogprobs(log_probs, known)
