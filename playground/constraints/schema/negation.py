"""The ways in which a value can fail a subschema."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from playground.constraints.schema.derived import Cause, derived, negated
from playground.constraints.schema.document import FORMATS, Part
from playground.constraints.schema.shapes import TYPES, Shape

Facts = dict[str, Any]
LATE = "$late"
"""Among facts: they allow too much, and the value must be checked when it closes."""

_OPPOSITES = {
    "minimum": "exclusiveMaximum",
    "maximum": "exclusiveMinimum",
    "exclusiveMinimum": "maximum",
    "exclusiveMaximum": "minimum",
}
_COUNTED = {"Length": "string", "Items": "array", "Properties": "object"}


def failures(cause: Cause, part: Part, shape: Shape) -> Iterator[Part]:
    """A value of `shape` fails `part` just if it meets one of these."""
    for keyword, value in part.keywords.items():
        for facts in _logical(cause, part, keyword, value) or _simple(
            cause, part, keyword, value, shape
        ):
            yield derived(cause, facts)


def _logical(cause: Cause, part: Part, keyword: str, value: Any) -> list[Facts] | None:
    def failing(*parts: Part) -> list[Part]:
        return [negated(cause, inner) for inner in parts]

    match keyword:
        case "$ref":
            return [{"$not": part.target}]
        case "not" | "$not":
            return [{"allOf": [part.child(keyword)]}]
        case "allOf":
            return [{"$not": member} for member in part.children(keyword)]
        case "anyOf":
            return [{"allOf": failing(*part.children(keyword))}]
        case "oneOf":
            branches = part.children(keyword)
            return [
                {"allOf": failing(*branches)},
                *({"allOf": list(two)} for two in combinations(branches, 2)),
            ]
        case "if":
            test = part.child("if")
            sides = {"then": test, "else": negated(cause, test)}
            return [
                {"allOf": [s, *failing(part.child(k))]}
                for k, s in sides.items()
                if k in part.keywords
            ]
    return None


def _simple(cause: Cause, part: Part, keyword: str, value: Any, shape: Shape) -> Iterator[Facts]:
    def breaking(name: str, inner: Part) -> Facts:
        return {"type": "object", "required": [name], "properties": {name: negated(cause, inner)}}

    if keyword in _OPPOSITES and not isinstance(value, bool):
        exclusive = part.keywords.get("exclusive" + keyword.capitalize()) is True  # Draft 4.
        written = "exclusive" + keyword.capitalize() if exclusive else keyword
        yield {"type": "number", _OPPOSITES[written]: value}
    elif (kind := _COUNTED.get(keyword[3:])) and keyword[:3] in ("min", "max"):
        if keyword[:3] == "max":
            yield {"type": kind, "min" + keyword[3:]: value + 1}
        elif value:
            yield {"type": kind, "max" + keyword[3:]: value - 1}
    match keyword:
        case "type":
            yield {"type": [name for name in TYPES if name not in Shape((part,)).types]}
        case "enum" | "const":
            yield {"$except": value if keyword == "enum" else [value]}
        case "pattern":
            yield {"type": "string", "$notPattern": value}
        case "multipleOf":
            yield {"type": "number", "$notMultiple": value}
        case "format" if value in FORMATS.checkers:
            yield {"type": "string", LATE: True}
        case "required":
            yield from ({"type": "object", "properties": {name: False}} for name in value)
        case "properties":
            yield from (breaking(name, part.child(keyword, name)) for name in value)
        case "additionalProperties" | "patternProperties" | "propertyNames":
            alone = Shape((part,))
            for name in shape.names:
                if keyword == "propertyNames" and not part.child(keyword).accepts(name):
                    yield {"type": "object", "required": [name]}
                elif keyword != "propertyNames":
                    yield from (breaking(name, inner) for inner in alone.property(name))
            closed = any(p.schema is False for p in shape.member(None, set()))
            if shape.name_patterns or not closed:
                yield {"type": "object", "minProperties": 1, LATE: True}
        case "dependentRequired" | "dependentSchemas" | "dependencies":
            for name, needs in value.items():
                present = {"type": "object", "required": [name]}
                if isinstance(needs, list):
                    yield from (present | {"properties": {other: False}} for other in needs)
                else:
                    yield present | {"$not": part.child(keyword, name)}
        case "prefixItems" | "items" if isinstance(value, list):
            for index, item in enumerate(part.children(keyword)):
                prefix = [True] * index + [negated(cause, item)]
                yield {"type": "array", "minItems": index + 1, "prefixItems": prefix}
        case "items" | "additionalItems":
            before = Shape((part,)).prefix_length
            if keyword == "items" and not before:
                yield {"type": "array", "contains": negated(cause, part.child(keyword))}
            elif keyword == "items" or isinstance(part.keywords.get("items"), list):
                yield {"type": "array", "minItems": before + 1, LATE: value is not False}
        case "contains" if not part.keywords.keys() & {"minContains", "maxContains"}:
            yield {"type": "array", "items": negated(cause, part.child(keyword))}
        case "contains" | "uniqueItems" | "unevaluatedItems" if (
            value is not False or keyword != "uniqueItems"
        ):
            yield {"type": "array", LATE: True}
        case "unevaluatedProperties":
            yield {"type": "object", LATE: True}
        case "$dynamicRef" | "$recursiveRef":
            yield {LATE: True}
