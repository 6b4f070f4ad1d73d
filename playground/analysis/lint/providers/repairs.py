"""Edits that bring a schema within a provider's rules.

A repair changes one subschema, in place. It says what it did and whether the meaning is the same,
or returns None if it cannot help.
"""

import copy
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from playground.analysis.lint.providers.patterns import plain_equivalent
from playground.analysis.lint.schema.places import BOUNDS, Place, leads_back, places_under
from playground.constraints.schema.conjunction import type_of
from playground.constraints.schema.keywords import ASSERTIONS

DEFINITIONS = ("$defs", "definitions")
_MOST_LISTED = 130  # So many integers may stand in place of their bounds.
# What each of these keywords means depends on the keywords beside it.
_NEIGHBOURLY = {"additionalProperties", "additionalItems", "prefixItems", "if", "then", "else"}
_NEIGHBOURLY |= {"unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains"}
_COMPANIONS = {"if": ("then", "else"), "contains": ("minContains", "maxContains")}


class Change(NamedTuple):
    sentence: str
    same_meaning: bool = True


Node = dict[str, Any]
Repair = Callable[[Node, Place, str], Change | None]


def describe_instead(node: Node, place: Place, keyword: str) -> Change | None:
    """Moves the keyword into the description, where the model still reads it."""
    if keyword not in node:
        return None
    names = (name for name in (keyword, *_COMPANIONS.get(keyword, ())) if name in node)
    if keyword == "prefixItems" and "items" in node:  # Alone, it would govern every item.
        return None
    told = [f"{name}: {json.dumps(node.pop(name), ensure_ascii=False)}" for name in list(names)]
    node["description"] = " ".join([node.get("description", ""), f"({', '.join(told)})"]).strip()
    sentence = f"`{keyword}` of `{place.path}` moves into the description, so check it yourself."
    return Change(sentence, same_meaning=False)


def list_integers(node: Node, place: Place, keyword: str) -> Change | None:
    """A short range of integers is an enum."""
    if keyword not in node or (members := place.integers(_MOST_LISTED)) is None:
        return describe_instead(node, place, keyword)
    node["enum"] = members
    for bound in BOUNDS:
        node.pop(bound, None)
    return Change(f"The bounds of `{place.path}` become an `enum` of the same integers.")


def make_inclusive(node: Node, place: Place, keyword: str) -> Change | None:
    if place.types != ["integer"] or isinstance(node[keyword], bool):
        return describe_instead(node, place, keyword)
    if keyword == "exclusiveMinimum":
        inclusive, bound, tighter = "minimum", math.floor(node.pop(keyword)) + 1, max
    else:
        inclusive, bound, tighter = "maximum", math.ceil(node.pop(keyword)) - 1, min
    node[inclusive] = tighter(bound, node.get(inclusive, bound))
    return Change(f"`{keyword}` of `{place.path}` becomes `{inclusive}: {node[inclusive]}`.")


def const_as_enum(node: Node, place: Place, keyword: str) -> Change | None:
    if "enum" in node:
        return None
    node["enum"] = [node.pop("const")]
    return Change(f"`const` of `{place.path}` becomes an `enum` of one value.")


def name_the_type(node: Node, place: Place, keyword: str) -> Change | None:
    values = [node["const"]] if "const" in node else node.get("enum", [])
    types = list(dict.fromkeys(type_of(value).replace("fraction", "number") for value in values))
    if types:
        node["type"] = types[0] if len(types) == 1 else types
        return Change(f"`{place.path}` names the type of its values.")
    if "properties" in node:
        node["type"] = "object"
        return Change(f"`{place.path}` must be an object.", same_meaning=False)
    return None


def spell_plainly(node: Node, place: Place, keyword: str) -> Change | None:
    if (plain := plain_equivalent(node["pattern"])) is None:
        return describe_instead(node, place, keyword)
    node["pattern"] = plain
    return Change(f"The `pattern` of `{place.path}` becomes a plain one for the same strings.")


def one_of_as_any_of(node: Node, place: Place, keyword: str) -> Change | None:
    if "anyOf" in node:
        return describe_instead(node, place, keyword)
    node["anyOf"] = node.pop("oneOf")
    sentence = f"`oneOf` of `{place.path}` becomes `anyOf`"
    if place.has_exclusive_branches:
        return Change(f"{sentence}, as no value fits two of its branches.")
    return Change(f"{sentence}, so a value may fit two of its branches.", same_meaning=False)


def set_reference_apart(node: Node, place: Place, keyword: str) -> Change | None:
    """Annotations can stay around an `anyOf` of one. Assertions have to join the target's."""
    if len(place.keywords) > 1 or not place.subschema.path:
        return inline_reference(node, place, keyword)
    for ignored in ASSERTIONS.intersection(node) - {"$ref"}:  # Drafts up to 7 ignore them.
        del node[ignored]
    node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return Change(f"The `$ref` of `{place.path}` moves into an `anyOf` of its own.")


def inline_reference(node: Node, place: Place, keyword: str) -> Change | None:
    kept = {k: v for k, v in node.items() if k in place.keywords or k not in ASSERTIONS}
    del kept["$ref"]
    if leads_back(place) or not _replace(node, kept, [place.subschema.target.schema]):
        return None
    return Change(f"The `$ref` of `{place.path}` is written out.")


def merge_all_of(node: Node, place: Place, keyword: str) -> Change | None:
    members = []
    for member in place.subschema.children("allOf"):
        is_reference = list(member.keywords) == ["$ref"] and not leads_back(Place(member))
        members.append(member.target.schema if is_reference else member.schema)
    if not _replace(node, {k: v for k, v in node.items() if k != "allOf"}, members):
        return None
    return Change(f"The members of `allOf` at `{place.path}` are merged.")


def spread_over_branches(node: Node, place: Place, keyword: str) -> Change | None:
    """What stands beside an `anyOf` can stand in each of its branches instead."""
    shared = {name: node[name] for name in place.keywords if name != "anyOf"}
    branches: list[Node] = [{} for _ in node["anyOf"]]
    for branch, own in zip(branches, node["anyOf"], strict=True):
        if not _replace(branch, copy.deepcopy(shared), [own]):
            return None
    for name in shared:
        del node[name]
    node["anyOf"] = branches
    return Change(f"What stands beside `anyOf` at `{place.path}` moves into each branch.")


def _replace(node: Node, merged: Node, others: list[Any]) -> bool:
    """Makes `node` the one schema that says all that `merged` and `others` do, if that is easy."""
    for other in copy.deepcopy(others):
        if not isinstance(other, dict) or _depend_on_each_other(merged, other):
            return False
        for name, value in other.items():
            mine: Any = merged.setdefault(name, value)
            if name == "required":
                merged[name] = list(dict.fromkeys([*mine, *value]))
            elif name == "properties" and all(mine.get(k, v) == v for k, v in value.items()):
                merged[name] = mine | value
            elif name in ASSERTIONS and json.dumps(mine) != json.dumps(value):
                return False
    node.clear()
    node.update(merged)
    return True


def _depend_on_each_other(left: Node, right: Node) -> bool:
    said = [ASSERTIONS.intersection(side) - {"type", "required"} for side in (left, right)]
    if "$ref" in left or "$ref" in right:  # Drafts up to 7 ignore what stands beside it.
        return all(ASSERTIONS.intersection(side) for side in (left, right))
    return all(said) and not _NEIGHBOURLY.isdisjoint(said[0] | said[1])


def close_object(node: Node, place: Place, keyword: str) -> Change | None:
    declared = node.get("properties", {})
    if not declared or not set(node.get("required", ())) <= set(declared):
        return None  # Closed, it could hold nothing of what it is for.
    node["additionalProperties"] = False
    return Change(f"`{place.path}` takes no undeclared property.", same_meaning=False)


def require_or_null(node: Node, place: Place, keyword: str) -> Change | None:
    for name in place.optional_names:
        if not place.subschema.child("properties", name).accepts(None):
            node["properties"][name] = {"anyOf": [node["properties"][name], {"type": "null"}]}
    node["required"] = list(dict.fromkeys([*node["properties"], *node.get("required", ())]))
    names = ", ".join(f"`{name}`" for name in place.optional_names)
    sentence = f"`{place.path}` always has {names}, with null for what would be left out."
    return Change(sentence, same_meaning=False)


def wrap_in_object(node: Node, place: Place, keyword: str) -> Change | None:
    targets = (p.subschema.target for p in places_under(place) if "$ref" in p.keywords)
    if any(not target.path or target.path[0] not in DEFINITIONS for target in targets):
        return None  # Such a $ref would point elsewhere afterwards.
    value = {name: node.pop(name) for name in list(node) if name not in (*DEFINITIONS, "$schema")}
    node.update(type="object", properties={"value": value}, required=["value"])
    node["additionalProperties"] = False
    return Change('The answer comes inside an object, as `{"value": …}`.', same_meaning=False)


# These come first, one kind at a time, since an object that is closed can no longer be merged.
RESHAPING: tuple[Repair, ...] = (
    inline_reference,
    set_reference_apart,
    merge_all_of,
    one_of_as_any_of,
    spread_over_branches,
    name_the_type,
    wrap_in_object,
)
