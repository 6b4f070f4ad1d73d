"""Each provider's documented rules for a schema. `PROVIDERS` says where, and as of when."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from playground.analysis.lint.providers import repairs
from playground.analysis.lint.providers.patterns import (
    BACKREFERENCE,
    LOOKAROUND,
    WORD_BOUNDARY,
    constructs_in,
)
from playground.analysis.lint.providers.repairs import DEFINITIONS, Repair
from playground.analysis.lint.result import ProblemKind
from playground.analysis.lint.schema.places import BOUNDS, Place, leads_back
from playground.constraints.schema.dnf import is_unsatisfiable, to_dnf

_BY_EVERYONE = {"type", "enum", "anyOf", "$ref", "format", "items", "minItems"}
_BY_EVERYONE |= {"properties", "required", "additionalProperties"}
_FOLLOWERS = {"then", "else", "minContains", "maxContains"}  # Reported with `if` or `contains`.
# With these values a keyword rules nothing out, so to ignore it admits nothing.
_IDLE = {"uniqueItems": False, "minLength": 0, "minProperties": 0}
_DATES = {"date-time", "date", "time"}
_OPENAI_FORMATS = _DATES | {"duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


@dataclass(frozen=True)
class Breach:
    """`clause` follows the provider's name."""

    place: Place
    keyword: str
    clause: str
    repair: Repair | None = None
    kind: ProblemKind = "refuses"


def openai(places: list[Place]) -> Iterator[Breach]:
    """Structured Outputs, with `strict: true`."""
    supported = _BY_EVERYONE | {"const", "pattern", "minLength", "maxLength", "maxItems", *BOUNDS}
    own: dict[str, Repair] = {"allOf": repairs.merge_all_of, "oneOf": repairs.one_of_as_any_of}
    root = places[0]
    if "$ref" in root.keywords:
        yield Breach(root, "$ref", "needs an object at the root", repairs.inline_reference)
    elif root.types != ["object"] or "anyOf" in root.keywords:
        keyword = "anyOf" if "anyOf" in root.keywords else "type"
        clause = "needs an object at the root, with no `anyOf`"
        yield Breach(root, keyword, clause, repairs.wrap_in_object)
    for place in places:
        keywords = place.keywords
        yield from _unsupported(place, supported, own)
        yield from _format(place, _OPENAI_FORMATS)
        yield from _pattern(place, (LOOKAROUND, BACKREFERENCE))
        yield from _open_object(place)
        yield from _beside_reference(place, allowed=(*DEFINITIONS, "$schema"))
        if optional := place.optional_names:
            names = ", ".join(f"`{name}`" for name in optional)
            clause = f"needs every property to be required, and so refuses the optional {names}"
            yield Breach(place, "required", clause, repairs.require_or_null)
        if keywords.keys().isdisjoint(("type", "$ref", "anyOf", "oneOf", "allOf")):
            yield Breach(place, "type", "needs a `type` in every schema", repairs.name_the_type)
        if "array" in place.types and not isinstance(keywords.get("items"), dict):
            yield Breach(place, "items", "needs an array to have one schema for its `items`")
    yield from _openai_sizes(places)


def _openai_sizes(places: list[Place]) -> Iterator[Breach]:
    root = places[0]
    names = [name for place in places for name in place.keywords.get("properties", ())]
    values = [value for place in places for value in place.keywords.get("enum", ())]
    constants = [place.keywords.get("const") for place in places]
    written = root.subschema.schema if isinstance(root.subschema.schema, dict) else {}
    defined = [name for group in DEFINITIONS for name in written.get(group, ())]
    length = _length([*names, *values, *constants, *defined])
    deepest = max(places, key=lambda place: len(place.steps))
    yield from _over(root, "properties", len(names), 5_000, "properties in all")
    yield from _over(root, "enum", len(values), 1_000, "`enum` values in all")
    yield from _over(root, "properties", length, 120_000, "characters of names and listed values")
    yield from _over(deepest, "properties", len(deepest.steps), 10, "levels of nesting")
    for place in places:
        if len(listed := place.keywords.get("enum", ())) > 250:
            what = "characters in an `enum` of over 250 values"
            yield from _over(place, "enum", _length(listed), 15_000, what)


def anthropic(places: list[Place]) -> Iterator[Breach]:
    """Structured outputs and strict tools."""
    supported = _BY_EVERYONE | {"const", "pattern", "allOf"}
    own: dict[str, Repair] = {"oneOf": repairs.one_of_as_any_of}
    own |= dict.fromkeys(BOUNDS, repairs.list_integers)
    for place in places:
        keywords = place.keywords
        yield from _unsupported(place, supported, own)
        yield from _format(place, _OPENAI_FORMATS | {"uri"})
        yield from _pattern(place, (LOOKAROUND, BACKREFERENCE, WORD_BOUNDARY))
        yield from _open_object(place)
        yield from _anthropic_logic(place)
        if keywords.get("minItems", 0) > 1:
            yield Breach(place, "minItems", "refuses `minItems` over 1", repairs.describe_instead)
        if leads_back(place):
            yield Breach(place, "$ref", "refuses a recursive schema")
        for keyword, values in _listed_values(place):
            if any(isinstance(value, dict | list) for value in values):
                yield Breach(place, keyword, f"refuses an object or an array in `{keyword}`")
    optional = sum(len(place.optional_names) for place in places)
    unions = sum(len(place.types) > 1 or "anyOf" in place.keywords for place in places)
    yield from _over(places[0], "required", optional, 24, "optional properties in a request")
    yield from _over(places[0], "anyOf", unions, 16, "values of a union type in a request")


def _anthropic_logic(place: Place) -> Iterator[Breach]:
    keywords = place.keywords
    if "anyOf" in keywords and (others := [name for name in keywords if name != "anyOf"]):
        clause = f"refuses `anyOf` beside `{others[0]}`"
        yield Breach(place, "anyOf", clause, repairs.spread_over_branches)
    members = place.subschema.children("allOf") if "allOf" in keywords else []
    if len(members) < 2:
        return
    if any(member.keywords.keys() & {"$ref", "anyOf", "allOf"} for member in members):
        clause = "refuses an `allOf` of several schemas if one holds `$ref`, `anyOf` or `allOf`"
        yield Breach(place, "allOf", clause, repairs.merge_all_of)
    elif all(map(is_unsatisfiable, to_dnf(tuple(members)))):
        yield Breach(place, "allOf", "refuses an `allOf` whose members conflict")


def gemini(places: list[Place]) -> Iterator[Breach]:
    """`response_json_schema`. It takes any keyword, and enforces only those that it lists."""
    supported = _BY_EVERYONE | {"oneOf", "prefixItems", "maxItems", "minimum", "maximum"}
    own: dict[str, Repair] = {"allOf": repairs.merge_all_of, "const": repairs.const_as_enum}
    own |= dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), repairs.make_inclusive)
    own["multipleOf"] = repairs.list_integers
    for place in places:
        keywords = place.keywords
        yield from _unsupported(place, supported, own, kind="admits")
        if "$ref" in keywords:
            allowed = [name for name in place.subschema.schema if name.startswith("$")]
            yield from _beside_reference(place, allowed)
        if leads_back(place, through_optional=False):
            yield Breach(place, "$ref", "takes recursion only through a property that is optional")
        if "oneOf" in keywords and not place.has_exclusive_branches:
            clause = "reads `oneOf` as `anyOf`, so a value may fit two of its branches"
            yield Breach(place, "oneOf", clause, repairs.one_of_as_any_of, "admits")
        if any(type(value) not in (str, int, float) for value in keywords.get("enum", ())):
            clause = "enforces `enum` only for strings and numbers"
            yield Breach(place, "enum", clause, kind="admits")


def _unsupported(
    place: Place, supported: set[str], own_repairs: dict[str, Repair], kind: ProblemKind = "refuses"
) -> Iterator[Breach]:
    verb = "does not support" if kind == "refuses" else "does not enforce"
    for keyword, value in place.keywords.items():
        if kind == "admits" and (keyword, value) in _IDLE.items():
            continue
        if keyword not in supported and keyword not in _FOLLOWERS:
            repair = own_repairs.get(keyword, repairs.describe_instead)
            yield Breach(place, keyword, f"{verb} `{keyword}`", repair, kind)


def _format(place: Place, supported: set[str]) -> Iterator[Breach]:
    if "format" in place.keywords and (name := place.keywords["format"]) not in supported:
        clause = f"does not support the format `{name}`"
        yield Breach(place, "format", clause, repairs.describe_instead)


def _pattern(place: Place, refused: tuple[str, ...]) -> Iterator[Breach]:
    found = [name for name in constructs_in(place.keywords.get("pattern", "")) if name in refused]
    if found:
        clause = f"refuses {' and '.join(found)} in a `pattern`"
        yield Breach(place, "pattern", clause, repairs.spell_plainly)


def _open_object(place: Place) -> Iterator[Breach]:
    if place.is_object and place.keywords.get("additionalProperties") is not False:
        clause = "needs `additionalProperties: false` in every object"
        yield Breach(place, "additionalProperties", clause, repairs.close_object)


def _beside_reference(place: Place, allowed: Iterable[str]) -> Iterator[Breach]:
    if "$ref" not in place.keywords:
        return
    if others := [name for name in place.subschema.schema if name not in ("$ref", *allowed)]:
        clause = f"refuses a `$ref` beside `{others[0]}`"
        yield Breach(place, "$ref", clause, repairs.set_reference_apart)


def _over(place: Place, keyword: str, count: int, most: int, what: str) -> Iterator[Breach]:
    if count > most:
        yield Breach(place, keyword, f"takes at most {most:,} {what}, and this has {count:,}")


def _listed_values(place: Place) -> Iterator[tuple[str, list[Any]]]:
    if "enum" in place.keywords:
        yield "enum", place.keywords["enum"]
    if "const" in place.keywords:
        yield "const", [place.keywords["const"]]


def _length(values: Iterable[object]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))
