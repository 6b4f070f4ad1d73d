"""A figure that may be a value, a one-sided bound or a range, and how to read one off a step.

A local model under an exact mask gives every figure as a value. Two things give less. An inexact
mask allows too much, so its allowed mass is only an upper bound. A server lists only its top
logprobs, so the allowed mass lies between that of the allowed tokens that it listed, and the same
with all the unlisted mass added. Code that shows a figure takes an `Interval`, and so need not ask
which kind of model or mask it came from.

Say that a server lists allowed tokens worth 0.5, and leaves 0.25 unlisted:

>>> allowed = Interval(0.5, 0.75)
>>> allowed.is_exact, allowed.width
(False, 0.25)
>>> Interval.exactly(0.5).is_exact
True
>>> Interval.at_most(0.75, floor=0.0)
Interval(low=0.0, high=0.75, bound='upper')
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from playground.core.trace import Candidate, Step


@dataclass(frozen=True)
class Interval:
    """The true figure is at least `low` and at most `high`.

    A one-sided `bound` names the only end that was measured. Its other end is merely the least or
    the most that such a figure can ever be, so it is shown as "≤ x" or "≥ x", not as a range.
    """

    low: float
    high: float
    bound: Literal["lower", "upper"] | None = None

    @classmethod
    def exactly(cls, value: float) -> Interval:
        return cls(value, value)

    @classmethod
    def at_most(cls, high: float, floor: float = -math.inf) -> Interval:
        return cls(floor, high, "upper")

    @classmethod
    def at_least(cls, low: float, ceiling: float = math.inf) -> Interval:
        return cls(low, ceiling, "lower")

    @property
    def is_exact(self) -> bool:
        return self.bound is None and self.low == self.high

    @property
    def width(self) -> float:
        return self.high - self.low


def allowed_count(step: Step) -> Interval:
    """How many tokens the constraint allows."""
    if step.exact:
        return Interval.exactly(step.allowed_count)
    return Interval.at_most(step.allowed_count, floor=0)


def log_allowed_mass(*steps: Step) -> Interval:
    """log Z, the log of the probability that the mask leaves. For several steps, of the product."""
    high = sum(step.log_allowed_mass for step in steps)
    if not all(step.exact for step in steps):
        return Interval.at_most(high)
    return Interval(sum(step.least_log_allowed_mass for step in steps), high)


def log_prob(*candidates: Candidate) -> Interval:
    """The raw model's log probability of a token, or of several in a row."""
    total = math.fsum(candidate.log_prob for candidate in candidates)
    if any(candidate.is_bound for candidate in candidates):
        return Interval.at_most(total)
    return Interval.exactly(total)


def probability_after_mask(step: Step, candidate: Candidate) -> Interval:
    """A token's share of the allowed mass, if the constraint allows it wherever the mask does."""
    low = step.probability_after_mask(candidate)
    if not candidate.allowed or candidate.log_prob == -math.inf:
        return Interval.exactly(0.0)
    if step.allowed_count == 1:
        return Interval.exactly(1.0)
    if candidate.is_bound or not step.exact:
        return Interval.at_least(low, ceiling=1.0)
    log_high = candidate.log_prob - step.least_log_allowed_mass
    return Interval(low, math.exp(min(0.0, log_high)))


def is_approximate(step: Step) -> bool:
    """Whether the token was drawn without seeing some tokens that could have been drawn."""
    return step.partial is not None and step.partial.approximate


def counted_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps that belong in a total: all but those where the mask allows only the end."""
    return [step for step in steps if not step.only_end]
