"""Figures as text. Rounding never turns a share that is short of all or nothing into either."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

_MOST_DECIMALS = 8
LEAST_SHARE, LEAST_REST = 1e-6, 10.0 ** -(_MOST_DECIMALS + 2)


def pruned_percent(log_allowed_mass: float, *, exact: bool = True) -> str:
    """`1 − Z`, with as many nines as it has. An inexact figure is a lower bound, rounded down."""
    if log_allowed_mass == -math.inf:
        return "100%"
    pruned, allowed = -math.expm1(log_allowed_mass), math.exp(log_allowed_mass)
    if not exact and pruned < LEAST_SHARE:
        return "≥ 0%"
    if pruned == 0:
        return "0%"
    if allowed < LEAST_REST:
        return f"> 99.{'9' * _MOST_DECIMALS}%"
    if exact:
        return percent(pruned, allowed, ROUND_HALF_EVEN)
    return "≥ " + percent(pruned, allowed, ROUND_FLOOR)


def probability_percent(probability: float, *, at_least: bool = False) -> str:
    """A token's probability. Its logit is float32, so digits past 99.99% would be noise."""
    if at_least and probability < LEAST_SHARE:
        return "≥ 0%"
    if probability > 0.9999:
        return "> 99.99%"
    if at_least:
        return "≥ " + percent(probability, 1 - probability, ROUND_FLOOR)
    return percent(probability, 1 - probability, ROUND_HALF_EVEN)


def bits(log_allowed_mass: float, *, exact: bool = True) -> str:
    """`−log₂ Z`: what the mask takes away, in a unit that adds up over a run."""
    value = abs(log_allowed_mass) / math.log(2)
    if value == math.inf:
        return "∞ bits"
    if not exact:
        return f"≥ {math.floor(value * 10) / 10:,.1f} bits"
    if value == 0:
        return "0 bits"
    return "< 0.1 bits" if value < 0.1 else f"{value:,.1f} bits"


def mass(log_mass: float, *, exact: bool = True) -> str:
    """What follows `Z`, such as `= 0.217`. It is made from the logarithm, so cannot underflow."""
    if log_mass == -math.inf:
        return "= 0"
    if log_mass < -99_999 * math.log(10):
        return "< 1e-99999"
    if math.exp(log_mass) > 0.999:
        return "≤ 1" if not exact else "= 1" if log_mass == 0 else "> 0.999"
    if exact:
        return f"= {digits(log_mass, ROUND_HALF_EVEN)}"
    return f"≤ {digits(log_mass, ROUND_CEILING)}"


def digits(log_mass: float, rounding: str) -> str:
    """Three of them."""
    value = Decimal(log_mass).exp()
    last_digit = Decimal(1).scaleb(value.adjusted() - 2)
    value = value.quantize(last_digit, rounding)
    return f"{value:f}" if value >= Decimal("0.001") else f"{value:.2e}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    milliseconds = seconds * 1000
    if 0 < milliseconds < 0.005:
        return "< 0.01 ms"
    return f"{milliseconds:.{2 if milliseconds < 1 else 1 if milliseconds < 100 else 0}f} ms"


def ratio(part: float, whole: float) -> str:
    """One time as a share of another, or as a multiple once it is the larger."""
    share = part / whole
    if share >= 1:
        return f"{share:,.1f}×"
    return "< 0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def percent(share: float, rest: float, rounding: str) -> str:
    if share < LEAST_SHARE:
        return "< 0.0001%"
    nearest_edge = min(share, rest) * 100
    decimals = max(1, -math.floor(math.log10(nearest_edge)))
    if nearest_edge < 0.1:
        decimals = min(decimals + 1, _MOST_DECIMALS)
    value = 100 - Decimal(rest) * 100 if rest < share else Decimal(share) * 100
    return f"{value.quantize(Decimal(1).scaleb(-decimals), rounding):f}%"
