"""Figures as text, rounded so that what is written stays true.

A share that is short of all or nothing is never written as 100% or 0%. A bound is rounded away
from the measured figure, and a range is rounded outward at both ends.

>>> pruned(Interval.exactly(math.log(9.26e-6)))
'99.99907%'
>>> pruned(Interval.at_most(math.log(0.217)))
'≥ 78.3%'
>>> pruned(Interval(math.log(0.2001), math.log(0.2999)))
'70.0–80.0%'
"""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import NamedTuple

from playground.core.interval import Interval

UNKNOWN = "not known"
_MAX_DECIMALS = 8
_MIN_SHARE = 1e-6
_MIN_REST = 10.0 ** -(_MAX_DECIMALS + 2)
# Logits are float32, so the digits of a token's probability beyond this would be noise.
_NEARLY_CERTAIN = 0.9999


class _Split(NamedTuple):
    """A share and 1 minus it. The `rest` keeps the digits that a float close to 1 has lost."""

    share: float
    rest: float


def pruned(log_allowed_mass: Interval) -> str:
    """The pruned mass 1 − Z, with as many nines as it has."""
    if log_allowed_mass.high == -math.inf:
        return "100%"
    least = _pruned_split(log_allowed_mass.high)
    if least.rest < _MIN_REST:
        return f"> 99.{'9' * _MAX_DECIMALS}%"
    if log_allowed_mass.bound:
        return _at_least(least)
    if not log_allowed_mass.is_exact:
        return _range(least, _pruned_split(log_allowed_mass.low))
    return _percent(least, ROUND_HALF_EVEN) if least.share else "0%"


def probability_percent(value: float) -> str:
    """A probability that is known exactly."""
    return "> 99.99%" if value > _NEARLY_CERTAIN else _percent(_split(value), ROUND_HALF_EVEN)


def probability(value: Interval) -> str:
    """A probability that is known exactly, from below, or within a range."""
    if value.is_exact or value.low > _NEARLY_CERTAIN:
        return probability_percent(value.low)
    if value.bound:
        return _at_least(_split(value.low))
    if value.high < _MIN_SHARE:
        return probability_percent(value.low)
    most = 1.0 if value.high > _NEARLY_CERTAIN else value.high
    return _range(_split(value.low), _split(most))


def token_probability(log_prob: Interval) -> str:
    """A token's probability, which is an upper bound if a server did not list the token."""
    if log_prob.high == -math.inf:
        return "0%"
    most = math.exp(log_prob.high)
    if log_prob.is_exact or most < _MIN_SHARE:
        return probability_percent(most)
    return UNKNOWN if most > _NEARLY_CERTAIN else f"≤ {_percent(_split(most), ROUND_CEILING)}"


def surprisal(log_prob: Interval) -> str:
    """−log₂ p, without its unit."""
    least = 0.0 - log_prob.high / math.log(2)
    return f"{least:z.1f}" if log_prob.is_exact else f"≥ {math.floor(least * 10) / 10:.1f}"


def bits(log_allowed_mass: Interval) -> str:
    """−log₂ Z: what the mask takes away, in a unit that adds up over a run."""
    low, high = log_allowed_mass.low, log_allowed_mass.high
    least = abs(high) / math.log(2)
    if least == math.inf:
        return "∞ bits"
    if low == -math.inf:
        return f"≥ {math.floor(least * 10) / 10:,.1f} bits"
    if low == high == 0:
        return "0 bits"
    if low == high:
        return "< 0.1 bits" if least < 0.1 else f"{least:,.1f} bits"
    least_tenths, most_tenths = (-10 * end / math.log(2) for end in (high, low))
    if most_tenths < 1:
        return "< 0.1 bits"
    return f"{math.floor(least_tenths) / 10:,.1f}–{math.ceil(most_tenths) / 10:,.1f} bits"


def mass(log_mass: Interval) -> str:
    """The words after "Z" or "p", such as "= 0.217". Made from the log, they cannot underflow."""
    low, high = log_mass.low, log_mass.high
    if high == -math.inf:
        return "= 0"
    if math.exp(low) > 0.999:
        return "= 1" if high == 0 else "> 0.999"
    if high < -99_999 * math.log(10):
        upper = "< 1e-99999"
    elif log_mass.is_exact:
        return f"= {_three_digits(high, ROUND_HALF_EVEN)}"
    else:
        upper = "≤ 1" if math.exp(high) > 0.999 else f"≤ {_three_digits(high, ROUND_CEILING)}"
    if low in (high, -math.inf):
        return upper
    return f"from {_three_digits(low, ROUND_FLOOR)} to {upper.removeprefix('≤ ')}"


def count(value: Interval) -> str:
    """A number of tokens, which may be an upper bound."""
    return f"{value.high:,}" if value.is_exact else f"≤ {value.high:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    milliseconds = seconds * 1000
    if 0 < milliseconds < 0.005:
        return "< 0.01 ms"
    decimals = 2 if milliseconds < 1 else 1 if milliseconds < 100 else 0
    return f"{milliseconds:.{decimals}f} ms"


def ratio(part: float, whole: float) -> str:
    """One time as a share of another, or as a multiple once it is the larger."""
    share = part / whole
    if share >= 1:
        return f"{share:,.1f}×"
    return "< 0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def _split(share: float) -> _Split:
    return _Split(share, 1 - share)


def _pruned_split(log_allowed_mass: float) -> _Split:
    return _Split(-math.expm1(log_allowed_mass), math.exp(log_allowed_mass))


def _at_least(least: _Split) -> str:
    return "≥ 0%" if least.share < _MIN_SHARE else f"≥ {_percent(least, ROUND_FLOOR)}"


def _range(least: _Split, most: _Split) -> str:
    start = "0%" if least.share < _MIN_SHARE else _percent(least, ROUND_FLOOR)
    end = "100%" if most.rest < _MIN_REST else _percent(most, ROUND_CEILING)
    return end if most.share < _MIN_SHARE else f"{start.removesuffix('%')}–{end}"


def _percent(split: _Split, rounding: str) -> str:
    """A percentage with enough decimals to tell it from 0% and from 100%."""
    share, rest = split
    if share < _MIN_SHARE:
        return "< 0.0001%"
    nearest_edge = min(share, rest) * 100
    decimals = max(1, -math.floor(math.log10(nearest_edge)))
    if nearest_edge < 0.1:
        decimals = min(decimals + 1, _MAX_DECIMALS)
    value = 100 - Decimal(rest) * 100 if rest < share else Decimal(share) * 100
    return f"{value.quantize(Decimal(1).scaleb(-decimals), rounding):f}%"


def _three_digits(log_mass: float, rounding: str) -> str:
    value = Decimal(log_mass).exp()
    last_digit = Decimal(1).scaleb(value.adjusted() - 2)
    value = value.quantize(last_digit, rounding)
    return f"{value:f}" if value >= Decimal("0.001") else f"{value:.2e}"
