"""jsonschema's validators, with `multipleOf` in decimals, which a `Deadline` can interrupt."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

import jsonschema
from jsonschema import _keywords, _legacy_keywords, _utils

from playground.constraints.json_text import HugeNumber
from playground.constraints.schema.patterns import pattern_matches
from playground.constraints.schema.spellings import named_draft
from playground.core.timeouts.deadline import check_deadline, has_deadline

FORMAT_CHECKER = jsonschema.Draft202012Validator.FORMAT_CHECKER


@cache
def interruptible(draft: Any) -> Any:
    """A draft's validator class that checks the deadline at each subschema."""
    replaced: dict[str, Any] = {"uniqueItems": _unique_items, "multipleOf": _multiple_of}
    replaced |= {"additionalProperties": _additional_properties, "enum": _enum}
    validator_class = jsonschema.validators.extend(draft, replaced)

    def evolve(self: Any, schema: Any, _resolver: Any = None) -> Any:
        """jsonschema calls this for each subschema. Its own would drop our class at a $schema."""
        check_deadline()
        inner = interruptible(named_draft(schema) or draft)
        resolver = _resolver or self._resolver
        return inner(schema, format_checker=self.format_checker, _resolver=resolver)

    validator_class.evolve = evolve
    return validator_class


def equality_key(instance: Any) -> object:
    """A hashable key that is equal where JSON Schema says so: 1 equals 1.0, but not true."""
    if isinstance(instance, dict):
        return frozenset((name, equality_key(member)) for name, member in instance.items())
    if isinstance(instance, list):
        return (list, *map(equality_key, instance))
    return isinstance(instance, bool), instance


def as_fraction(number: float | Fraction) -> Fraction:
    """A float as the decimal that was typed: 0.01 is 1/100, and not the binary number near it."""
    return Fraction(repr(number)) if isinstance(number, float) else Fraction(number)


def is_multiple(number: float, step: float | Fraction) -> bool:
    """jsonschema divides floats, for which 19.99 is no multiple of 0.01.

    >>> is_multiple(19.99, 0.01), is_multiple(19.995, 0.01)
    (True, False)
    """
    if step == math.inf:  # json.loads reads 1e999 so.
        return number == 0
    if isinstance(number, HugeNumber):
        return _is_huge_multiple(number.text, as_fraction(step))
    if abs(number) == math.inf:  # All that is known of so large a float is that it is whole.
        number = 1
    return as_fraction(number) % as_fraction(step) == 0


def _is_huge_multiple(text: str, step: Fraction) -> bool:
    """Once a power of ten covers the decimals and the step's twos and fives, more adds nothing."""
    digits, _, exponent = text.lower().partition("e")
    mantissa = Fraction(Decimal(digits))
    enough = step.numerator.bit_length() + len(digits)
    power = min(int(Decimal(exponent or 0)), enough)
    return mantissa * Fraction(10) ** power % step == 0


def _multiple_of(validator: Any, step: float, number: Any, schema: Any) -> Iterator[Exception]:
    if validator.is_type(number, "number") and not is_multiple(number, step):
        yield jsonschema.ValidationError(f"{number!r} is not a multiple of {step}")


def _additional_properties(validator: Any, others: Any, instance: Any, schema: Any) -> Any:
    """jsonschema joins all `patternProperties` into one regex, though their dialects may differ."""
    patterns = schema.get("patternProperties", ())
    if len(patterns) > 1 and isinstance(instance, dict):
        matched = (name for name in instance if any(pattern_matches(p, name) for p in patterns))
        schema = {"properties": {*schema.get("properties", ()), *matched}}
    return _keywords.additionalProperties(validator, others, instance, schema)


_PLAIN_ENUM: Any = _keywords.enum


def _enum(validator: Any, listed: Any, instance: Any, schema: Any) -> Iterator[Exception]:
    """jsonschema's own loop is slow, and is needed only where Python takes true for 1."""
    if isinstance(instance, dict | list) or instance in (0, 1):
        yield from _PLAIN_ENUM(validator, listed, instance, schema)
    elif instance not in listed:
        yield jsonschema.ValidationError(f"{instance!r} is not one of {listed!r}")


def _unique_items(validator: Any, wanted: bool, items: Any, schema: Any) -> Iterator[Exception]:
    """`uniqueItems` in linear time. jsonschema's own compares each pair of objects."""
    if wanted and isinstance(items, list) and len(set(map(equality_key, items))) < len(items):
        yield jsonschema.ValidationError(f"{items!r} has non-unique elements")


class _InterruptibleRe:
    """Replaces the module `re` inside jsonschema, which has no setting for how patterns match.

    Outside our deadlines it behaves as `re`, so a program's own use of jsonschema is unchanged.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(re, name)

    @staticmethod
    def search(pattern: str, text: str) -> object:
        return pattern_matches(pattern, text) if has_deadline() else re.search(pattern, text)


for _module in (_keywords, _legacy_keywords, _utils):
    _module.re = _InterruptibleRe()  # type: ignore[attr-defined]
