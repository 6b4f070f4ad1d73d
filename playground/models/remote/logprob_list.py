"""The top logprobs at one position, and the bounds that they put on all other tokens.

Say that a server lists two of four tokens, with 0.6 and 0.25. The other two share 0.15. A mask that
allows the second and the third token then keeps between 0.25 and 0.4 of the probability:

>>> top = LogprobList(np.array([0, 1]), np.log([0.6, 0.25]), log_ceiling=np.log(0.25))
>>> np.exp(top.log_mass_interval(np.array([False, True, True, False]))).round(2)
array([0.25, 0.4 ])
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from playground.core.vocabulary import Mask

# Servers compute in float32, so 1 minus the sum of a list cannot be trusted below these.
_MIN_UNLISTED = 1e-6
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class LogprobList:
    """The likeliest tokens, best first. The default is the empty list: nothing was asked.

    No unlisted token is likelier than `log_ceiling`. The exception are the tokens in `unnamed`,
    for which an entry that could not be identified may have stood.
    """

    token_ids: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    log_probs: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    log_ceiling: float = 0.0
    unnamed: Mask | None = None

    def __len__(self) -> int:
        return len(self.token_ids)

    @cached_property
    def unlisted_mass(self) -> float:
        return max(_MIN_UNLISTED, 1 - float(np.exp(self.log_probs).sum()))

    def log_prob(self, token_id: int) -> float | None:
        ranks = np.flatnonzero(self.token_ids == token_id)
        return float(self.log_probs[ranks[0]]) if len(ranks) else None

    def including(self, token_id: int, log_prob: float) -> LogprobList:
        """The list with one more token, whose logprob another request has told."""
        token_ids = np.append(self.token_ids, token_id)
        return replace(self, token_ids=token_ids, log_probs=np.append(self.log_probs, log_prob))

    def has_any(self, tokens: Mask) -> bool:
        return bool(tokens[self.token_ids].any())

    def count_unlisted(self, tokens: Mask) -> int:
        return int(np.count_nonzero(tokens)) - int(np.count_nonzero(tokens[self.token_ids]))

    def log_ceiling_of(self, tokens: Mask) -> float:
        """An upper bound on the logprob of each of these tokens that is not listed."""
        all_unlisted = min(0.0, math.log(self.unlisted_mass + _ROUNDING))
        if self.unnamed is not None and self.count_unlisted(tokens & self.unnamed):
            return all_unlisted
        return min(self.log_ceiling, all_unlisted)

    def log_mass_interval(self, tokens: Mask) -> tuple[float, float]:
        """The logs of the least and the most probability that these tokens can have together."""
        sides = tokens, ~tokens
        listed = [float(np.exp(self.log_probs[side[self.token_ids]]).sum()) for side in sides]
        # Each side can hold so much of the unlisted mass, and must take what the other cannot.
        room = [self.count_unlisted(side) * math.exp(self.log_ceiling_of(side)) for side in sides]
        rest = min(self.unlisted_mass, sum(room))
        most = [min(rest, own) for own in room]
        least = [max(0.0, rest - other - _ROUNDING) if other else rest for other in room[::-1]]
        low = _log_share(listed[0] + least[0], listed[1] + most[1])
        high = _log_share(listed[0] + most[0], listed[1] + least[1])
        return min(low, high), high


def _log_share(part: float, other: float) -> float:
    """log(part / (part + other)), in a form that keeps its digits both near 0 and near 1."""
    return 0.0 - math.log1p(other / part) if part else -math.inf
