"""Refuse by name the keywords whose mask would not be exact."""

from __future__ import annotations

from dataclasses import replace

from playground.constraints.schema import numbers, strings
from playground.constraints.schema.document import Part
from playground.constraints.schema.shapes import Parts, Shape, shapes
from playground.errors import ConstraintError, UnsupportedConstraint
from playground.patterns import tree
from playground.patterns.automaton import is_empty

# Each keyword that has no lowering, and the type of value that it speaks of.
_UNSUPPORTED = {
    "not": None,
    "if": None,
    "$dynamicRef": None,
    "$recursiveRef": None,
    "contains": "array",
    "uniqueItems": "array",
    "unevaluatedItems": "array",
    "dependencies": "object",
    "dependentRequired": "object",
    "dependentSchemas": "object",
    "unevaluatedProperties": "object",
}


def require_support(shape: Shape) -> None:
    for part in shape.parts:
        for keyword, value in part.keywords.items():
            if keyword in _UNSUPPORTED and _matters(keyword, value, shape):
                raise unsupported(part, keyword, "no engine masks it exactly")
    for holder, rival in shape.rivals:
        if not all(_is_impossible(shape & other, ()) for other in shapes((rival,))):
            why = "one value may match two of its branches"
            raise unsupported(holder, "oneOf", why, "Use anyOf, or give each branch its own const.")


def unsupported(
    part: Part, keyword: str, why: str, hint: str = "Remove it, and check it on the output."
) -> ConstraintError:
    message = f"The keyword {keyword} at {part.pointer()} is not supported: {why}."
    return part.error(keyword, message, hint, UnsupportedConstraint)


def _matters(keyword: str, value: object, shape: Shape) -> bool:
    kind = _UNSUPPORTED[keyword]
    if kind is not None and kind not in shape.types:
        return False
    if keyword == "uniqueItems":
        return bool(value) and shape.counts("Items")[1] not in (0, 1)
    return kind is None or keyword == "contains" or value not in (True, {})


def _is_impossible(shape: Shape, trail: tuple[Parts, ...]) -> bool:
    """True only if surely no value has this shape."""

    def impossible(parts: Parts) -> bool:
        deeper = (*trail, parts)
        return parts not in trail and all(_is_impossible(s, deeper) for s in shapes(parts))

    def has_none(kind: str) -> bool:
        if kind == "string":
            return is_empty(tree.meet(strings.conditions(shape, with_formats=False)))
        if kind in ("integer", "fraction"):
            return is_empty(numbers.spellings(shape))
        if kind in ("null", "boolean"):
            return False
        least, most = shape.counts("Items" if kind == "array" else "Properties")
        if most is not None and most < least:
            return True
        if kind == "array":
            return any(
                impossible(shape.item(i)) for i in range(min(least, shape.prefix_length + 1))
            )
        return any(
            impossible(shape.property(name)) for name in shape.names if name in shape.required
        )

    if shape.listed is not None:
        # A part that holds the oneOf in question would reject just the values that overlap.
        return not Shape(tuple(map(_without_applicators, shape.parts))).listed
    try:
        return len(trail) < 4 and all(map(has_none, shape.types))
    except UnsupportedConstraint:
        return False


def _without_applicators(part: Part) -> Part:
    dropped = ("$ref", "allOf", "anyOf", "oneOf", "unevaluatedItems", "unevaluatedProperties")
    return replace(part, schema={k: v for k, v in part.keywords.items() if k not in dropped})
