"""Resolve a value's subschemas into alternative `Shape`s that hold no logic.

`$ref`, `allOf`, `anyOf` and the chosen branch of `oneOf` come first. What depends on a condition
(`not`, `if`, the dependencies, the other branches of `oneOf`) then splits each shape further. Where
that would give too many, the keyword is left to be checked when the value closes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from playground.automata.regex.automaton import is_empty
from playground.automata.regex.search import TooManyStates, reachable
from playground.constraints.schema import numbers, strings
from playground.constraints.schema.derived import Cause, Derived, cause_of, derived, negated
from playground.constraints.schema.document import IN_PLACE, Part, subschemas
from playground.constraints.schema.negation import LATE, failures
from playground.constraints.schema.shapes import Condition, Parts, Shape, joined

MOST_COMBINED = 2_000
MOST_SPLIT = 48
_DEPENDENCIES = ("dependentRequired", "dependentSchemas", "dependencies")
_UNEVALUATED = {"unevaluatedProperties": "object", "unevaluatedItems": "array"}


def shapes(parts: Parts) -> list[Shape]:
    if not parts:
        return [Shape()]
    known = parts[0].document.shapes
    if parts not in known:
        known[parts] = _split(_combined(parts))
    found: list[Shape] = known[parts]
    return found


def _combined(parts: Parts) -> list[Shape]:
    found = [Shape()]
    for part in parts:
        found = _product(found, _alternatives(part), cause_of(part, "allOf"))
    return found


def _alternatives(part: Part) -> list[Shape]:
    """Keywords are taken in their written order, which decides the order of the properties."""
    own = [Shape(joined([part]))]
    found = [Shape()] if "properties" in part.keywords else own
    for keyword, value in part.keywords.items():
        cause = cause_of(part, keyword)
        if keyword == "properties":
            options = own
        elif keyword == "$ref":
            options = _alternatives(part.target)
        elif keyword == "allOf":
            options = _combined(tuple(part.children(keyword)))
        elif keyword in ("anyOf", "oneOf"):
            branches = part.children(keyword)
            rivals = [Condition(cause, "not", branch) for branch in branches if keyword == "oneOf"]
            options = [
                shape & Shape(pending=(*rivals[:index], *rivals[index + 1 :]))
                for index, branch in enumerate(branches)
                for shape in _alternatives(branch)
            ]
        elif keyword in ("not", "$not"):
            options = [Shape(pending=(Condition(cause, "not", part.child(keyword)),))]
        elif keyword in _DEPENDENCIES:
            options = [
                Shape(pending=tuple(Condition(cause, keyword, part, name) for name in value))
            ]
        elif keyword == "if" or keyword in _UNEVALUATED:
            options = [Shape(pending=(Condition(cause, keyword, part),))]
        elif keyword in ("$dynamicRef", "$recursiveRef") or (keyword == LATE and value):
            options = [Shape(late=(cause,))]
        else:
            continue
        found = _product(found, options, cause)
    return found


def _product(left: list[Shape], right: list[Shape], cause: Cause) -> list[Shape]:
    if len(left) * len(right) > MOST_COMBINED and min(len(left), len(right)) > 1:
        right = [Shape(late=(cause,))]
    combined = (a & b for a in left for b in right)
    return [shape for shape in dict.fromkeys(combined) if shape.types]


def _split(found: list[Shape]) -> list[Shape]:
    done: dict[Shape, None] = {}
    pending, room = found[::-1], MOST_SPLIT
    while pending:
        shape = pending.pop()
        if not shape.pending or shape.listed is not None:  # A listed value is judged whole.
            done[shape] = None
            continue
        condition, rest = shape.pending[0], replace(shape, pending=shape.pending[1:])
        options: list[Shape] = []
        for parts in _ways(condition, rest):
            joint = (rest & extra for extra in _combined(parts))
            options += (s for s in joint if not parts or not is_impossible(s))
            if len(options) > room + 1:
                options = [rest & Shape(late=(condition.cause,))]
                break
        room -= max(len(options) - 1, 0)
        pending += reversed(options)
    return list(done)


def _ways(condition: Condition, shape: Shape) -> Iterator[Parts]:
    """A value of the shape meets the condition just if it meets all of one of these."""
    cause, kind, part, name = condition
    if kind == "not":
        if all(is_impossible(shape & other) for other in _combined((part,))):
            yield ()
        else:
            yield from ((way,) for way in failures(cause, part, shape))
    elif kind == "if":
        sides = {"then": part.child("if"), "else": negated(cause, part.child("if"))}
        if not part.keywords.keys() & sides.keys():
            yield ()
            return
        for side, test in sides.items():
            yield (test, part.child(side)) if side in part.keywords else (test,)
    elif _UNEVALUATED.get(kind, "object") not in shape.types:
        yield ()
    elif kind in _UNEVALUATED:
        yield (_unevaluated(cause, part),)
    else:
        needs = part.keywords[kind][name]
        present = {"type": "object", "required": [name]}
        yield (derived(cause, {"properties": {name: False}}),)
        if isinstance(needs, list):
            yield (derived(cause, present | {"required": [name, *needs]}),)
        else:
            yield derived(cause, present), part.child(kind, name)


def _unevaluated(cause: Cause, holder: Part) -> Part:
    """What no subschema could evaluate is surely unevaluated. With no branches, that is all."""

    def inner(part: Part) -> list[Part]:
        return [*subschemas(part, IN_PLACE), *([part.target] if "$ref" in part.keywords else [])]

    keyword = next(
        k for k in (cause.keyword, *_UNEVALUATED) if k in _UNEVALUATED and k in holder.keywords
    )
    around = Shape(tuple(reachable([holder], inner, len(holder.document.parts) + 1)))
    used = {k for part in around.parts for k in part.keywords if (part, k) != (holder, keyword)}
    late = bool(used & (IN_PLACE - {"allOf"} | {"$dynamicRef", "$recursiveRef", "contains"}))
    late |= "$recursiveRef" in holder.draft.VALIDATORS  # In 2019-09 jsonschema has its own reading.
    if used & {"$dynamicRef", "$recursiveRef", keyword}:
        return derived(cause, {LATE: True})
    if keyword == "unevaluatedItems":
        rests = [value for value in around.values("items") if not isinstance(value, list)]
        if rests or used & {"contains", "additionalItems"}:
            return derived(cause, {LATE: late or not rests})
        prefix = [True] * around.prefix_length
        return derived(cause, {"prefixItems": prefix, "items": holder.child(keyword), LATE: late})
    if "additionalProperties" in used:
        return derived(cause, {LATE: late})
    names = {name: True for group in around.values("properties") for name in group}
    facts = {"properties": names, "patternProperties": dict.fromkeys(around.name_patterns, True)}
    return derived(cause, facts | {"additionalProperties": holder.child(keyword), LATE: late})


def is_impossible(shape: Shape, trail: tuple[Parts, ...] = ()) -> bool:
    """True only if surely no value has this shape."""

    def impossible(parts: Parts) -> bool:
        deeper = (*trail, parts)
        return parts not in trail and all(is_impossible(s, deeper) for s in _combined(parts))

    def has_none(kind: str) -> bool:
        if kind == "string":
            return is_empty(strings.spellings(shape, with_formats=False))
        if kind in ("integer", "fraction"):
            return is_empty(numbers.spellings(shape))
        if kind in ("null", "boolean"):
            return False
        least, most = shape.counts("Items" if kind == "array" else "Properties")
        if most is not None and most < max(least, len(shape.required) * (kind == "object")):
            return True
        if kind == "array":
            return any(
                impossible(shape.item(i)) for i in range(min(least, shape.prefix_length + 1))
            )
        return any(impossible(shape.property(n)) for n in shape.names if n in shape.required)

    if any(not part.keywords for c in shape.pending if c.kind == "not" for part in [c.part]):
        return True
    if shape.listed is not None:
        # At the top, the part whose condition is in question would judge the answer beforehand.
        return not (shape if trail else Shape(tuple(map(_without_logic, shape.parts)))).listed
    try:
        order = sorted(
            shape.types,
            key=("null", "boolean", "object", "array", "integer", "fraction", "string").index,
        )
        return len(trail) < 4 and all(map(has_none, order))
    except TooManyStates:
        return False


def _without_logic(part: Part) -> Part:
    dropped = {*IN_PLACE, *_UNEVALUATED, "$ref", "$not", "$dynamicRef", "$recursiveRef"}
    if not isinstance(part, Derived) and not part.keywords.keys() & dropped:
        return part
    return replace(part, schema={k: v for k, v in part.keywords.items() if k not in dropped})
