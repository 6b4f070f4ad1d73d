"""A JSON value, also with comments, as JSON5, as a Python literal or as YAML."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from playground.constraints.base import check_size
from playground.constraints.json_text import read_json
from playground.constraints.load.wrappings import assigned, python_expression, straightened
from playground.core.errors import ConstraintError, OverLimit
from playground.core.timeouts.deadline import tick
from playground.core.timeouts.workers import isolated

# A string that is never closed still matches, or each quote in it would be tried again.
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_COMMENT = re.compile(rf"{_STRING}|(?P<extra>//[^\n]*|\#[^\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(?P<extra>,)(?=\s*+[]}}])")
_ESCAPE = re.compile(r"""\\(?:["'\\/bfnrt\n]|u[0-9a-fA-F]{4})|(?P<stray>\\)""")
_PYTHON_SIGNS = re.compile(r"'|\b(?:True|False|None|r)\b|=")
_JSON5_SIGNS = re.compile(r"'|[\w$]\s*+:|0[xX]|[:,\[]\s*+[+.]")
_MEMBER = re.compile(r"""["']\w+["'] *: *[{\[].*[]}],? *""", re.S)
_JSON_NAMES = {"true": True, "false": False, "null": None}


class Value(NamedTuple):
    """`source` is JSON with the lines of the text that was read, if it could keep them."""

    value: Any
    source: str | None = None


def read_value(text: str, noun: str, notes: list[str], yaml: bool = False) -> Value:
    """With `yaml`, a text in braces may be YAML too. Else that is taken for broken JSON."""
    check_size(text, noun)
    try:
        return _json(text, noun, notes)
    except OverLimit:
        raise
    except ConstraintError:
        return _not_json(text, noun, notes, yaml)


def _not_json(text: str, noun: str, notes: list[str], yaml: bool) -> Value:
    if yaml:
        with suppress(ConstraintError):
            return _yaml(text, notes)
    if _MEMBER.fullmatch(text):  # As it is cut out of a request.
        with suppress(ConstraintError):
            return read_value(f"{{{text.rstrip(', ')}}}", noun, notes)
    if text.endswith("},"):
        notes.append("The comma after it was dropped.")
        text = text[:-1]
    bare = _without(_COMMENT, text)
    if not re.match(r"\s*(?:[\[{(]|(?:import|from) \w)", assigned(bare)):
        try:
            return _yaml(text, notes)
        except ConstraintError:
            if ":\xa0" not in text:
                raise
        notes.append("After a colon, special spaces were read as plain ones.")
        return _yaml(text.replace(":\xa0", ": "), notes)
    if (straight := straightened(text)) != text:
        notes.append("Curly quotes and special spaces were read as plain ones.")
        return read_value(straight, noun, notes, yaml)
    if assigned(bare) != bare:
        notes.append("The assignment around it was dropped.")
    mended = _without(_LAST_COMMA, assigned(bare))
    try:
        found = _json(mended, noun, notes)
    except OverLimit:
        raise
    except ConstraintError as error:
        if other := _other_dialect(text, mended, notes):
            return other
        if yaml:
            return _yaml(text, notes)  # It raises what YAML has against it.
        error.hint = _hint(error.message)
        raise
    if bare != text or mended != assigned(bare):
        notes.append("Comments and trailing commas were dropped.")
    return found


def _hint(message: str) -> str:
    if "escape" in message:
        return r"In JSON a backslash is written twice, as in \\d."
    return "It is not JSON5 or a Python literal either."


def _without(pattern: re.Pattern[str], text: str) -> str:
    """Each line stays where it is, so that a later error names the right one."""
    kept = pattern.sub(lambda m: " " + "\n" * m[0].count("\n") if m["extra"] else m[0], text)
    return text if kept == text else "\n".join(line.rstrip() for line in kept.split("\n"))


def _json(text: str, noun: str, notes: list[str]) -> Value:
    read_json(text, noun)
    return Value(json.loads(text, object_pairs_hook=lambda pairs: members(pairs, notes)), text)


def members(pairs: list[tuple[str, Any]], notes: list[str]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        notes.append(f"An object has {name!r} more than once. The last counts.")
    return found


def _yaml(text: str, notes: list[str]) -> Value:
    from playground.constraints.load.yaml_text import read_yaml

    value = read_yaml(text, lambda pairs: members(pairs, notes))
    notes.append("It was read as YAML.")
    return Value(value)


def _other_dialect(text: str, mended: str, notes: list[str]) -> Value | None:
    r"""JSON5 would read \d as d, and Python \1 as a character: neither may mend broken JSON."""
    outline = re.sub(_STRING, lambda m: m[0][0], _without(_COMMENT, text))
    if _PYTHON_SIGNS.search(outline) and (expression := python_expression(text)) is not None:
        with suppress(_NoLiteral):
            value = _literal(expression, text.strip().encode().split(b"\n"), notes)
            notes.append("It was read as a Python literal.")
            return Value(value)
    if any(found["stray"] for found in _ESCAPE.finditer(mended)):
        return None
    if not _JSON5_SIGNS.search(outline):  # Its parser is slow to find that out.
        return None
    found, assumed = isolated(_json5, mended)
    notes += assumed
    return found


def _json5(text: str) -> tuple[Value | None, list[str]]:
    import json5

    notes = ["It was read as JSON5."]
    with suppress(ValueError, RecursionError):
        value = json5.loads(text, object_pairs_hook=lambda pairs: members([*pairs], notes))
        return Value(json.loads(json.dumps(value))), notes  # This joins surrogate pairs.
    return None, []


class _NoLiteral(Exception):
    pass


def _literal(node: ast.expr | None, lines: list[bytes], notes: list[str]) -> Any:
    """`ast.literal_eval`, for what JSON can hold, and with JSON's three names too."""
    tick()
    match node:
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            read = [(_literal(k, lines, notes), _literal(v, lines, notes)) for k, v in pairs]
            if all(isinstance(name, str) for name, _ in read):
                return members(read, notes)
        case ast.List() | ast.Tuple():
            for item in node.elts:
                _check_comma(item, lines)
            return [_literal(item, lines, notes) for item in node.elts]
        case ast.Name(id=name) if name in _JSON_NAMES:
            return _JSON_NAMES[name]
        case ast.Constant() | ast.UnaryOp():
            with suppress(ValueError):
                if isinstance(value := ast.literal_eval(node), str | int | float | None):
                    return value
    raise _NoLiteral


def _check_comma(item: ast.expr, lines: list[bytes]) -> None:
    """Python joins 'a' 'b' into one text, where a list has lost a comma."""
    if isinstance(item, ast.Constant) and isinstance(item.value, str):
        end = item.end_col_offset if item.end_lineno == item.lineno else None
        written = lines[item.lineno - 1][item.col_offset : end].decode().lstrip("rRuU")
        if written[:3] not in ("'''", '"""') and not (end and re.fullmatch(_STRING, written)):
            raise ConstraintError("Two texts of a list have no comma between.", line=item.lineno)
