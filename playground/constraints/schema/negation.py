"""Eliminate `not`, by De Morgan's laws: an instance fails a subschema if it fails some keyword.

So the opposite of `{"minimum": 3, "required": ["a"]}` has two cases,
`{"type": "number", "exclusiveMaximum": 3}` and `{"type": "object", "properties": {"a": false}}`.
Each case names a type, because a keyword lets all instances of other types pass.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from playground.constraints.schema.conjunction import TYPES, Conjunction
from playground.constraints.schema.document import Keyword, Subschema
from playground.constraints.schema.synthetic import synthesize
from playground.constraints.schema.validation import FORMAT_CHECKER

_OPPOSITE_BOUND = {
    "minimum": "exclusiveMaximum",
    "maximum": "exclusiveMinimum",
    "exclusiveMinimum": "maximum",
    "exclusiveMaximum": "minimum",
}
_SIZED_TYPE = {"Length": "string", "Items": "array", "Properties": "object"}


def negate(origin: Keyword, subschema: Subschema) -> Subschema:
    """The opposite of a subschema. It is split into cases only when an instance needs that."""
    return synthesize(origin, {"$not": subschema})


def ways_to_fail(origin: Keyword, subschema: Subschema, within: Conjunction) -> Iterator[Subschema]:
    """An instance of `within` fails `subschema` if and only if it meets one of these."""
    for name in subschema.keywords:
        for keywords in _opposites(origin, Keyword(subschema, name), within):
            yield synthesize(origin, keywords)


def _opposites(origin: Keyword, keyword: Keyword, within: Conjunction) -> Iterator[dict[str, Any]]:
    """The ways to fail one keyword, each as the keywords of a synthetic subschema."""
    subschema, name = keyword
    value = keyword.value
    siblings = subschema.keywords
    alone = Conjunction((subschema,))

    def failing(*steps: str | int) -> Subschema:
        return negate(origin, subschema.child(*steps))

    def with_property(key: str, inner: Subschema) -> dict[str, Any]:
        return {"type": "object", "required": [key], "properties": {key: inner}}

    match name:
        # References and in-place applicators.
        case "$ref":
            yield {"$not": subschema.target}
        case "$dynamicRef" | "$recursiveRef":
            yield {"$deferred": True}
        case "not" | "$not":
            yield {"allOf": [subschema.child(name)]}
        case "allOf":
            yield from ({"$not": branch} for branch in subschema.children(name))
        case "anyOf" | "oneOf":
            branches = subschema.children(name)
            yield {"allOf": [negate(origin, branch) for branch in branches]}
            if name == "oneOf":
                yield from ({"allOf": list(pair)} for pair in combinations(branches, 2))
        case "if":
            if "then" in siblings:
                yield {"allOf": [subschema.child("if"), failing("then")]}
            if "else" in siblings:
                yield {"allOf": [failing("if"), failing("else")]}

        # Any type, sizes and scalars.
        case "type":
            yield {"type": [other for other in TYPES if other not in alone.types]}
        case "enum" | "const":
            yield {"$notEnum": value if name == "enum" else [value]}
        case "maxLength" | "maxItems" | "maxProperties":
            yield {"type": _SIZED_TYPE[name[3:]], "min" + name[3:]: value + 1}
        case "minLength" | "minItems" | "minProperties" if value:
            yield {"type": _SIZED_TYPE[name[3:]], "max" + name[3:]: value - 1}
        case _ if name in _OPPOSITE_BOUND and not isinstance(value, bool):
            flag = "exclusive" + name.capitalize()  # In draft 4, a boolean beside the bound.
            bound = flag if siblings.get(flag) is True else name
            yield {"type": "number", _OPPOSITE_BOUND[bound]: value}
        case "multipleOf":
            yield {"type": "number", "$notMultiple": value}
        case "pattern":
            yield {"type": "string", "$notPattern": value}
        case "format" if value in FORMAT_CHECKER.checkers:
            yield {"type": "string", "$deferred": True}

        # Objects.
        case "required":
            yield from ({"type": "object", "properties": {key: False}} for key in value)
        case "properties":
            yield from (with_property(key, failing(name, key)) for key in value)
        case "additionalProperties" | "patternProperties" | "propertyNames":
            # A declared property can be named as the one that fails. An undeclared one cannot.
            for key in within.names:
                if name != "propertyNames":
                    yield from (with_property(key, negate(origin, s)) for s in alone.member(key))
                elif not subschema.child(name).accepts(key):
                    yield {"type": "object", "required": [key]}
            closed = any(s.schema is False for s in within.undeclared_member())
            if within.name_patterns or not closed:
                yield {"type": "object", "minProperties": 1, "$deferred": True}
        case "dependentRequired" | "dependentSchemas" | "dependencies":
            for key, needs in value.items():
                present = {"type": "object", "required": [key]}
                if isinstance(needs, list):
                    yield from (present | {"properties": {other: False}} for other in needs)
                else:
                    yield present | {"$not": subschema.child(name, key)}
        case "unevaluatedProperties":
            yield {"type": "object", "$deferred": True}

        # Arrays.
        case "prefixItems" | "items" if isinstance(value, list):
            for index in range(len(value)):
                prefix = [True] * index + [failing(name, index)]
                yield {"type": "array", "minItems": index + 1, "prefixItems": prefix}
        case "items" if not alone.prefix_length:
            yield {"type": "array", "contains": failing(name)}
        case "items" | "additionalItems":
            if name == "items" or isinstance(siblings.get("items"), list):
                length = alone.prefix_length + 1
                yield {"type": "array", "minItems": length, "$deferred": value is not False}
        case "contains" if not siblings.keys() & {"minContains", "maxContains"}:
            yield {"type": "array", "items": failing(name)}
        case "contains" | "unevaluatedItems":
            yield {"type": "array", "$deferred": True}
        case "uniqueItems" if value is not False:
            yield {"type": "array", "$deferred": True}
