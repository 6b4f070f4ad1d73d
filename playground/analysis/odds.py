"""Every token's probability at a past step, as far as it can be known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from playground.core.trace import Step
from playground.core.vocabulary import Mask

if TYPE_CHECKING:
    from playground.decoding.session import Session

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Odds:
    """Where a token is not `known`, its entry in `log_probs` is an upper bound."""

    log_probs: NDArray[np.float64]
    known: Mask

    def mass(self, token_ids: Sequence[int] | NDArray[np.integer]) -> tuple[float, float]:
        """The least and the most that these tokens have together."""
        probabilities, known = np.exp(self.log_probs[token_ids]), self.known[token_ids]
        least = float(probabilities[known].sum())
        if known.all():
            return least, least
        rest = max(_ROUNDING, 1 - float(np.exp(self.log_probs[self.known]).sum()))
        return least, min(1.0, least + min(rest, float(probabilities[~known].sum())))

    def ranked(self, token_ids: NDArray[np.integer]) -> NDArray[np.integer]:
        """Likeliest first, and then those that are not known."""
        return token_ids[np.lexsort((-self.log_probs[token_ids], ~self.known[token_ids]))]

    def rank(self, token_id: int) -> int | None:
        """From 1. None if a token that is not known could be likelier."""
        likelier = self.log_probs > self.log_probs[token_id]
        if not self.known[token_id] or not self.known[likelier].all():
            return None
        return 1 + int(np.count_nonzero(likelier))


def odds_at(session: Session, index: int) -> Odds:
    """A local model runs if that step's logits are no longer kept. A server is never asked."""
    if not session.model.whole_logits:
        return _recorded(session.steps[index])
    log_probs = session.log_probs(index).astype(np.float64)
    return Odds(log_probs, np.ones(len(log_probs), np.bool_))


def _recorded(step: Step) -> Odds:
    if step.partial:
        ceilings = [step.partial.log_ceiling_allowed, step.partial.log_ceiling_masked]
    else:  # The step comes from a run that was saved on a local model.
        ceilings = [top[-1].log_prob if top else 0.0 for top in (step.top_allowed, step.top_masked)]
    log_probs = np.where(step.mask, ceilings[0], ceilings[1])
    known = np.zeros(len(log_probs), np.bool_)
    for candidate in (*step.top_allowed, *step.top_masked, step.chosen):
        log_probs[candidate.token_id] = candidate.log_prob
        known[candidate.token_id] = not candidate.is_bound
    return Odds(log_probs, known)
