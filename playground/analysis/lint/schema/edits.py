"""Edits that say what a subschema says with other keywords, which more engines follow."""

import copy
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from playground.analysis.lint.schema.places import BOUNDS, Place
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.dnf import to_dnf
from playground.constraints.schema.document import Subschema
from playground.constraints.schema.validation import FORMAT_CHECKER

_MAX_ENUM = 200
_MERGEABLE = {"type", "properties", "required"}
_PATTERN_PIECE = re.compile(r"\\.|\[\^?(?:\\.|[^]\\])*\]|.", re.DOTALL)
_ASCII_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Z_a-z"}  # After a range, a "-" is itself.
IN_ASCII = (
    r"\d and \w are spelt out in ASCII, as in [0-9]. That leaves out only the digits and letters "
    "of other scripts, such as ٣ and é, which Python's validator takes."
)
_ANY_TEXT = r"[\s\S]*"  # What a dot leaves out differs between dialects.


class Edit(NamedTuple):
    keywords: Collection[str | None]
    """It is made if one of these has a problem."""
    apply: Callable[[Subschema, dict[str, Any]], bool]
    """Changes the dict, which is a copy of the subschema, and says whether it did."""
    change: str
    same_meaning: bool = True


def edited(schema: JsonSchema, blamed: set[str | None]) -> tuple[Any, list[Edit]]:
    """A copy of the schema with each edit that may help, and those edits."""
    copies: dict[int, Any] = {}  # `deepcopy` notes here what it made of each object.
    value = copy.deepcopy(schema.schema, copies)
    parts = [part for part in schema.document.subschemas if isinstance(part.schema, dict)]
    made = []
    with schema.deadline("Rewriting"):
        for edit in (edit for edit in _EDITS if blamed & {*edit.keywords}):
            if sum(edit.apply(part, copies[id(part.schema)]) for part in parts):
                made.append(edit)
    return value, made


def _list_integers(subschema: Subschema, copy: dict[str, Any]) -> bool:
    if not (members := Place(subschema).integers(_MAX_ENUM)):
        return False
    for keyword in BOUNDS:
        copy.pop(keyword, None)
    copy["enum"] = members
    return True


def _any_of_disjoint(subschema: Subschema, copy: dict[str, Any]) -> bool:
    if "oneOf" not in subschema.keywords or "anyOf" in copy:
        return False
    if not Place(subschema).has_exclusive_branches:
        return False
    copy["anyOf"] = copy.pop("oneOf")
    return True


def _merge_all_of(subschema: Subschema, copy: dict[str, Any]) -> bool:
    """Only open objects that declare different properties can simply be laid together."""
    if "allOf" not in subschema.keywords or len(terms := to_dnf((subschema,))) != 1:
        return False
    term = terms[0]
    used = {keyword for part in term.subschemas for keyword in part.keywords} - {"allOf", "$ref"}
    declared = [name for group in term.values("properties") for name in group]
    is_object = term.types == {"object"} and "$ref" not in copy
    if not is_object or used - _MERGEABLE or len(declared) > len(set(declared)):
        return False
    del copy["allOf"]
    own = copy.get("properties", {})
    members = {name: part for group in term.values("properties") for name, part in group.items()}
    copy |= {"type": "object", "properties": members | own}
    if term.required:
        copy["required"] = [name for name in term.names if name in term.required]
    return True


def _drop_idle_keywords(subschema: Subschema, copy: dict[str, Any]) -> bool:
    idle = ["uniqueItems"] if copy.get("uniqueItems") is False else []
    if "format" in subschema.keywords and copy["format"] not in FORMAT_CHECKER.checkers:
        idle.append("format")
    for keyword in idle:
        del copy[keyword]
    return bool(idle)


def _anchor_pattern(subschema: Subschema, copy: dict[str, Any]) -> bool:
    pieces = _PATTERN_PIECE.findall(subschema.keywords.get("pattern", ""))
    # An anchor in the middle, a flag or a numbered group would not survive the wrapping.
    body = pieces[pieces[:1] == ["^"] : len(pieces) - (pieces[-1:] == ["$"])]
    if not body or len(pieces) - len(body) == 2 or {"^", "$", "|", "("} & {*body}:
        return False
    before = "" if pieces[0] == "^" else _ANY_TEXT
    after = "" if pieces[-1] == "$" else _ANY_TEXT
    copy["pattern"] = f"^{before}{''.join(body)}{after}$"
    return True


def _spell_out_classes(subschema: Subschema, copy: dict[str, Any]) -> bool:
    if "pattern" not in subschema.keywords:
        return False
    before = copy["pattern"]
    copy["pattern"] = with_ascii_classes(before)
    return bool(copy["pattern"] != before)


def with_ascii_classes(pattern: str) -> str:
    r"""The pattern with `[0-9]` for `\d`, and the like for `\w`."""

    def spelt_out(piece: str) -> str:
        if piece.startswith("["):
            return re.sub(r"\\.", lambda escape: _ASCII_CLASSES.get(escape[0], escape[0]), piece)
        return f"[{_ASCII_CLASSES[piece]}]" if piece in _ASCII_CLASSES else piece

    if "[]" in pattern or "[^]" in pattern:  # Dialects differ on where such a class ends.
        return pattern
    return "".join(map(spelt_out, _PATTERN_PIECE.findall(pattern)))


_EDITS = (
    Edit(BOUNDS, _list_integers, "Each short range of integers is listed as an enum."),
    Edit(["oneOf"], _any_of_disjoint, "oneOf is anyOf where no value can meet two branches."),
    Edit(
        ["allOf", "type", "required", None],
        _merge_all_of,
        "The objects under an allOf are merged into one.",
    ),
    Edit(
        ["format", "uniqueItems"],
        _drop_idle_keywords,
        "Unknown formats and `uniqueItems: false`, which assert nothing, are left out.",
    ),
    Edit(["pattern"], _anchor_pattern, "Each pattern that may match anywhere says so itself."),
    Edit(["pattern"], _spell_out_classes, IN_ASCII, same_meaning=False),
)
