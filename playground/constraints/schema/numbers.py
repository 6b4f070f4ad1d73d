"""The spellings of JSON numbers under bounds and `multipleOf`.

A validator reads a fraction as the nearest float, so 0.99999999999999999999 is 1. Bounds on
fractions are therefore moved in to the nearest float that passes.
"""

from __future__ import annotations

import math
import sys
from decimal import Decimal
from fractions import Fraction

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import DIGIT, NOTHING, Node, alt, literal, optional, repeat, seq
from playground.constraints.schema.derived import Cause, cause_of
from playground.constraints.schema.shapes import Shape
from playground.core.errors import UnsupportedConstraint

_INTEGER = parse("-?(?:0|[1-9][0-9]*)")
_NUMBER = seq(_INTEGER, parse(r"(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"))
_MINUS, _POINT, _ZERO = literal("-"), literal("."), literal("0")
MOST_LISTED = 10_001
LARGEST_DIVISOR = 1_000
_EXACT_IN_FLOATS = 2**53


def spellings(shape: Shape, late: list[Cause] | None = None) -> Node:
    """The numbers of this shape. A keyword that is only partly followed is added to `late`."""
    late = [] if late is None else late
    base = _within_limits(shape, late)
    required = list(base.required if isinstance(base, tree.Meet) else [base])
    required += shape.values("$spelt")
    excluded: list[Node] = []
    # A whole value has endless spellings as a fraction, so only among integers is this exact.
    if "integer" not in shape.types:
        excluded.append(_INTEGER)
        late += (
            cause_of(part, "type") for part, types in shape.having("type") if "fraction" in types
        )
    for part, values in shape.having("$except"):
        for value in (v for v in values if type(v) in (int, float)):
            if value % 1 == 0:
                signed = alt(_ZERO, literal("-0")) if value == 0 else literal(str(int(value)))
                excluded.append(signed)
            late += [cause_of(part, "enum")] * ("fraction" in shape.types)
    for part, step in shape.having("$notMultiple"):
        easy = type(step) is int and step <= LARGEST_DIVISOR
        excluded += [seq(optional(_MINUS), tree.multiple(step))] if easy else []
        late += [cause_of(part, "multipleOf")] * ("fraction" in shape.types or not easy)
    return tree.meet(required, excluded)


def _within_limits(shape: Shape, late: list[Cause]) -> Node:
    for keyword in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"):
        for part, value in shape.having(keyword):
            if isinstance(value, int) and abs(value) > sys.float_info.max:
                message = f"{keyword} at {part.pointer()} is beyond the largest float."
                raise part.error(keyword, message, "Keep it within 1e308.", UnsupportedConstraint)
    low, high = _bounds(shape, "minimum", 1), _bounds(shape, "maximum", -1)
    steps = shape.values("multipleOf")
    fractions = "fraction" in shape.types
    if not (low or high or steps):
        return _NUMBER if fractions else _INTEGER
    first, last = _whole_bound(low, 1), _whole_bound(high, -1)
    bounded = _signed_integers(first, last)
    if fractions:
        bounded = alt(bounded, _signed_fractions(_float_bound(low, 1), _float_bound(high, -1)))
    if not steps:
        return bounded
    if all(step == int(step) for step in steps):
        exact = _whole_multiples(shape, math.lcm(*map(int, steps)), first, last)
    else:
        exact = _fractional_multiples(shape, bounded, _float_bound(low, 1), _float_bound(high, -1))
    if exact is not None:
        return exact
    # jsonschema divides in floats, where 0.07 is no multiple of 0.01. Only the decimals are sure.
    late += (Cause(part, "multipleOf") for part, _ in shape.having("multipleOf"))
    places = min(len(_fraction_digits(Decimal(repr(step)))) for step in steps)
    tail = seq(_POINT, repeat(DIGIT, 1, places), repeat(_ZERO, 0, 2))
    return tree.meet([bounded, seq(_INTEGER, optional(tail))])


def _bounds(shape: Shape, keyword: str, inward: int) -> list[tuple[int | float, bool]]:
    """Each limit on one side, and whether it is exclusive."""
    exclusive = "exclusive" + keyword.capitalize()
    found = [(v, part.keywords.get(exclusive) is True) for part, v in shape.having(keyword)]
    found += [(v, True) for v in shape.values(exclusive) if not isinstance(v, bool)]
    largest = sys.float_info.max  # json.loads reads 1e999 as infinity.
    return [(max(-largest, min(v, largest)), x) for v, x in found if v * inward != -math.inf]


def _whole_bound(bounds: list[tuple[int | float, bool]], inward: int) -> int | None:
    inner = (math.floor(v * inward) + 1 if x else math.ceil(v * inward) for v, x in bounds)
    return max(inner) * inward if bounds else None


def _float_bound(bounds: list[tuple[int | float, bool]], inward: int) -> Decimal | None:
    def nearest(limit: int | float, exclusive: bool) -> float:
        passes = float(limit) > limit or (float(limit) == limit and not exclusive)
        return float(limit) if passes else math.nextafter(limit, sys.float_info.max)

    if not bounds:
        return None
    return Decimal(repr(max(nearest(v * inward, x) for v, x in bounds) * inward))


def _whole_multiples(shape: Shape, step: int, first: int | None, last: int | None) -> Node | None:
    if step > sys.float_info.max:  # The least common multiple of several.
        return None
    if any(isinstance(value, float) for value in shape.values("multipleOf")):
        # The validator then divides in floats.
        first = -_EXACT_IN_FLOATS if first is None else max(first, -_EXACT_IN_FLOATS)
        last = _EXACT_IN_FLOATS if last is None else min(last, _EXACT_IN_FLOATS)
    digits = str(step).rstrip("0")
    easy = int(digits) <= LARGEST_DIVISOR
    if (
        first is not None
        and last is not None
        and (last - first) // step < (100 if easy else MOST_LISTED)
    ):
        return alt(*(literal(str(n)) for n in range(first + -first % step, last + 1, step)))
    if not easy:
        return None
    head = tree.multiple(int(digits)) if digits != "1" else repeat(DIGIT)
    multiples = seq(optional(_MINUS), alt(_ZERO, seq(head, literal(str(step)[len(digits) :]))))
    return tree.meet([_signed_integers(first, last), multiples])


def _fractional_multiples(
    shape: Shape, bounded: Node, low: Decimal | None, high: Decimal | None
) -> Node | None:
    steps = shape.values("multipleOf")
    step, fractions = Decimal(repr(max(steps))), "fraction" in shape.types
    if all(1 / s in (2, 4, 8, 16, 32, 64) for s in steps):  # Only these divide exactly in floats.
        tails = (literal(_fraction_digits(step * n) or "0") for n in range(int(1 / step)))
        tail = optional(seq(_POINT, alt(*tails), repeat(_ZERO)))
        return tree.meet([bounded, seq(_INTEGER, tail)])
    if low is None or high is None or (high - low) / step >= MOST_LISTED:
        return None
    counts = range(
        math.ceil(Fraction(low) / Fraction(step)), int(Fraction(high) // Fraction(step)) + 1
    )
    found = []
    for value in (step * count for count in counts):
        if all((float(value) / s).is_integer() for s in steps):
            whole, digits = format(value, "f").partition(".")[0], _fraction_digits(value)
            tail = seq(_POINT, literal(digits or "0"), repeat(_ZERO)) if fractions else NOTHING
            found.append(seq(literal(whole), tail if digits else optional(tail)))
    return alt(*found)


def _signed_integers(first: int | None, last: int | None) -> Node:
    below = _naturals(1 if last is None else max(1, -last), None if first is None else -first)
    return alt(_naturals(max(0, first or 0), last), seq(_MINUS, below))


def _naturals(first: int, last: int | None) -> Node:
    if last is not None and last < first:
        return NOTHING
    low, high = str(first), "" if last is None else str(last)
    if len(low) == len(high):
        return _same_width(low, high)
    between = repeat(DIGIT, len(low), len(high) - 2 if high else None)
    widest = _same_width("1".ljust(len(high), "0"), high) if high else NOTHING
    return alt(_same_width(low, "9" * len(low)), seq(_digits(1, 9), between), widest)


def _same_width(low: str, high: str) -> Node:
    """A flat list of options, as a nested one for a 300-digit bound is too deep for an engine."""
    if low == high:
        return literal(low)
    fork = next(i for i in range(len(low)) if low[i] != high[i])

    def option(prefix: str, least: int, most: int) -> Node:
        free = len(low) - len(prefix) - 1
        return seq(literal(prefix[fork:]), _digits(least, most), repeat(DIGIT, free, free))

    # Past these places, low holds only zeros and high only nines.
    low_end, high_end = max(fork, len(low.rstrip("0")) - 1), max(fork, len(high.rstrip("9")) - 1)
    options = [
        option(low[:fork], int(low[fork]) + (low_end > fork), int(high[fork]) - (high_end > fork))
    ]
    options += (
        option(low[:i], int(low[i]) + (i < low_end), 9) for i in range(fork + 1, low_end + 1)
    )
    options += (
        option(high[:i], 0, int(high[i]) - (i < high_end)) for i in range(fork + 1, high_end + 1)
    )
    return seq(literal(low[:fork]), alt(*options))


def _signed_fractions(low: Decimal | None, high: Decimal | None) -> Node:
    zero = Decimal(0)
    above = _fractions(zero if low is None else max(zero, low), high)
    if low is not None and low >= 0:
        return above
    below = _fractions(zero if high is None else max(zero, -high), None if low is None else -low)
    return alt(above, seq(_MINUS, below))


def _fractions(low: Decimal, high: Decimal | None) -> Node:
    """The texts with a decimal point from `low` to `high`."""
    if high is not None and high < low:
        return NOTHING

    def starting(whole: int, least: str, most: str | None) -> Node:
        return seq(literal(f"{whole}."), _decimals(least, most))

    if high is not None and int(low) == int(high):
        return starting(int(low), _fraction_digits(low), _fraction_digits(high))
    between = _naturals(int(low) + 1, None if high is None else int(high) - 1)
    return alt(
        starting(int(low), _fraction_digits(low), None),
        seq(between, _POINT, repeat(DIGIT, 1)),
        NOTHING if high is None else starting(int(high), "", _fraction_digits(high)),
    )


def _decimals(least: str, most: str | None) -> Node:
    """One or more digits `d` with 0.least ≤ 0.d ≤ 0.most. Neither bound ends in a zero."""
    if not least and not most:
        return repeat(DIGIT if most is None else _ZERO, 1)
    # Zeros in a row are counted, since a float's bound can begin with 323 of them.
    zeros = min(len(bound) - len(bound.lstrip("0")) for bound in (least, most) if bound)
    if zeros:
        rest = seq(repeat(_ZERO, zeros, zeros), _decimals(least[zeros:], most and most[zeros:]))
        if most is None:
            return alt(seq(repeat(_ZERO, 0, zeros - 1), _digits(1, 9), repeat(DIGIT)), rest)
        return rest if least else alt(repeat(_ZERO, 1, zeros), rest)
    first, last = int(least[:1] or 0), 10 if most is None else int(most[0])

    def starting(digit: int, least: str, most: str | None) -> Node:
        rest = _decimals(least, most)
        return seq(_digits(digit, digit), rest if least else optional(rest))

    if most and first == last:
        return starting(first, least[1:], most[1:])
    return alt(
        starting(first, least[1:], None),
        seq(_digits(first + 1, last - 1), repeat(DIGIT)),
        starting(last, "", most[1:]) if most else NOTHING,
    )


def _fraction_digits(value: Decimal) -> str:
    return format(value, "f").partition(".")[2].rstrip("0")


def _digits(least: int, most: int) -> Node:
    return tree.chars([(ord("0") + least, ord("0") + most)])
