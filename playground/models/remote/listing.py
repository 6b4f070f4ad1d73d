"""The top of a distribution, and what follows from it for the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from playground.core.vocabulary import Mask

# Servers compute in float32, so 1 less the sum of a list says nothing of so small a mass.
_LEAST_UNLISTED = 1e-6
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Listing:
    """The likeliest tokens at one place, best first. The default is a list that was not asked for.

    No other token is likelier than `log_ceiling`, unless it is among `hidden`: those that an
    entry with no usable name may have stood for.
    """

    token_ids: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    log_probs: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    log_ceiling: float = 0.0
    hidden: Mask | None = None

    def __len__(self) -> int:
        return len(self.token_ids)

    @cached_property
    def unlisted_mass(self) -> float:
        return max(_LEAST_UNLISTED, 1 - float(np.exp(self.log_probs).sum()))

    def log_prob(self, token_id: int) -> float | None:
        places = np.flatnonzero(self.token_ids == token_id)
        return float(self.log_probs[places[0]]) if len(places) else None

    def including(self, token_id: int, log_prob: float) -> Listing:
        """With a token from further down, of which the server has told apart."""
        token_ids = np.append(self.token_ids, token_id)
        return replace(self, token_ids=token_ids, log_probs=np.append(self.log_probs, log_prob))

    def unlisted(self, tokens: Mask) -> int:
        return int(np.count_nonzero(tokens)) - int(np.count_nonzero(tokens[self.token_ids]))

    def log_ceiling_of(self, tokens: Mask) -> float:
        """None of these tokens that is off the list is likelier."""
        all_the_rest = min(0.0, math.log(self.unlisted_mass + _ROUNDING))
        if self.hidden is not None and self.unlisted(tokens & self.hidden):
            return all_the_rest
        return min(self.log_ceiling, all_the_rest)

    def log_mass_interval(self, tokens: Mask) -> tuple[float, float]:
        """The least and the most that these tokens can have together.

        Each side has what is listed for it, and of the rest no more than its tokens can hold.
        """
        sides = tokens, ~tokens
        listed = [float(np.exp(self.log_probs[side[self.token_ids]]).sum()) for side in sides]
        room = [self.unlisted(side) * math.exp(self.log_ceiling_of(side)) for side in sides]
        rest = min(self.unlisted_mass, sum(room))
        most = [min(rest, its) for its in room]
        least = [max(0.0, rest - other - _ROUNDING) if other else rest for other in room[::-1]]
        low = _log_share(listed[0] + least[0], listed[1] + most[1])
        high = _log_share(listed[0] + most[0], listed[1] + least[1])
        return min(low, high), high


def _log_share(part: float, other: float) -> float:
    """From the ratio, so that neither a share near 0 nor one near 1 is rounded away."""
    return 0.0 - math.log1p(other / part) if part else -math.inf
