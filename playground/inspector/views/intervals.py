"""A step's and a run's figures as text: a value, a bound or an interval, whichever is known.

An interval is rounded outward.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

from playground.core.trace import Candidate, Step
from playground.inspector.views import numbers

UNKNOWN = "not known"


def pruned(step: Step) -> str:
    low, high = step.least_log_allowed_mass, step.log_allowed_mass
    if low == high or not step.exact or math.exp(high) < numbers.LEAST_REST:
        return numbers.pruned_percent(high, exact=step.exact)
    return _between(*((-math.expm1(log), math.exp(log)) for log in (high, low)))


def unsure(step: Step) -> float:
    """The width of the interval that a server leaves."""
    least, most = step.pruned_interval
    return most - least if step.partial else 0.0


def share(least: float, most: float) -> str:
    if least == most or most < numbers.LEAST_SHARE or least > 0.9999:
        return numbers.probability_percent(least)
    return _between((least, 1 - least), (most, 1 - most if most <= 0.9999 else 0.0))


def probability(candidate: Candidate) -> str:
    if candidate.log_prob == -math.inf:
        return "0%"
    most = candidate.probability
    if not candidate.is_bound or most < numbers.LEAST_SHARE:
        return numbers.probability_percent(most)
    return UNKNOWN if most > 0.9999 else f"≤ {numbers.percent(most, 1 - most, ROUND_CEILING)}"


def bits(steps: Sequence[Step]) -> str:
    """What these steps prune together."""
    low, high = _log_product(steps)
    if low in (high, -math.inf):
        return numbers.bits(high, exact=low == high)
    least, most = (-10 * log / math.log(2) for log in (high, low))
    if most < 1:
        return "< 0.1 bits"
    return f"{math.floor(least) / 10:,.1f}–{math.ceil(most) / 10:,.1f} bits"


def allowed_mass(steps: Sequence[Step]) -> str:
    """What follows `Z`, or `product of Z`."""
    low, high = _log_product(steps)
    if low in (high, -math.inf) or math.exp(low) > 0.999:
        return numbers.mass(high, exact=low > -math.inf or low == high)
    most = numbers.mass(high, exact=False).removeprefix("≤ ")
    return f"from {numbers.digits(low, ROUND_FLOOR)} to {most}"


def raw_probability(steps: Iterable[Step]) -> str:
    """What follows `p`, for the tokens that these steps took."""
    chosen = [step.chosen for step in steps]
    exact = not any(candidate.is_bound for candidate in chosen)
    return numbers.mass(math.fsum(candidate.log_prob for candidate in chosen), exact=exact)


def counted(steps: Iterable[Step]) -> list[Step]:
    """Those that belong in a total."""
    return [step for step in steps if not step.only_end]


def _log_product(steps: Sequence[Step]) -> tuple[float, float]:
    low = sum(step.least_log_allowed_mass for step in steps)
    return low, sum(step.log_allowed_mass for step in steps)


def _between(least: tuple[float, float], most: tuple[float, float]) -> str:
    """Each end is a share and its rest, which has the digits that a share near 1 has lost."""
    start, end = "0%", "100%"
    if least[0] >= numbers.LEAST_SHARE:
        start = numbers.percent(*least, ROUND_FLOOR)
    if most[1] >= numbers.LEAST_REST:
        end = numbers.percent(*most, ROUND_CEILING)
    return end if most[0] < numbers.LEAST_SHARE else f"{start.removesuffix('%')}–{end}"
