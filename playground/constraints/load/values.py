"""Read a JSON value, which may also be written with comments, as JSON5, in Python or in YAML.

The parsers are tried in order, strictest first, so valid JSON always means what JSON says.

>>> notes = []
>>> read_value("{'enum': [True, None]}", "schema", notes).value, notes
({'enum': [True, None]}, ['It was read as a Python literal.'])
"""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from playground.constraints.base import check_size
from playground.constraints.json_text import read_json
from playground.constraints.load import wrappings
from playground.core.errors import ConstraintError, OverLimit
from playground.core.timeouts.deadline import check_deadline
from playground.core.timeouts.workers import run_in_worker

# The closing quote is optional, or a string that is never closed would be scanned many times.
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_COMMENT = re.compile(rf"{_STRING}|(?P<drop>//[^\n]*|\#[^\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(?P<drop>,)(?=\s*+[]}}])")
_ESCAPE = re.compile(r"""\\(?:["'\\/bfnrt\n]|u[0-9a-fA-F]{4})|(?P<unknown>\\)""")
_JSON_NAMES = {"true": True, "false": False, "null": None}


class ParsedJson(NamedTuple):
    value: Any
    source: str | None = None  # The value as JSON on the input's own lines, where that is possible.


@dataclass(frozen=True)
class _Input:
    text: str
    noun: str  # What error messages call the value.
    notes: list[str]
    is_yaml_file: bool

    @cached_property
    def uncommented(self) -> str:
        return _drop(_COMMENT, self.text)

    @cached_property
    def cleaned(self) -> str:
        """The text without comments, trailing commas and an assignment around it."""
        return _drop(_TRAILING_COMMA, wrappings.strip_assignment(self.uncommented))

    def has_outside_strings(self, pattern: str) -> bool:
        outline = re.sub(_STRING, lambda string: string[0][0], self.uncommented)
        return re.search(pattern, outline) is not None


def read_value(text: str, noun: str, notes: list[str], is_yaml_file: bool = False) -> ParsedJson:
    """Each parser returns None for a text in another format, and raises for a broken text."""
    check_size(text, noun)
    given = _Input(text, noun, notes, is_yaml_file)
    for parse in (_json, _yaml_file, _object_member):
        if parsed := parse(given):
            return parsed
    if text.endswith("},"):
        notes.append("The comma after it was dropped.")
        given = replace(given, text=text[:-1])
    for parse in (_block_yaml, _with_curly_quotes, _json_with_comments, _python_literal, _json5):
        if parsed := parse(given):
            return parsed
    # No parser took it. The format that was expected says what is wrong.
    if is_yaml_file:
        return _yaml(given.text, notes)
    try:
        return ParsedJson(read_json(given.cleaned, noun))
    except ConstraintError as error:
        error.hint = "It is not JSON5 or a Python literal either."
        if "escape" in error.message:
            error.hint = r"In JSON a backslash is written twice, as in \\d."
        raise


def _json(given: _Input) -> ParsedJson | None:
    try:
        read_json(given.text, given.noun)  # Unlike json.loads, it refuses NaN and deep nesting.
    except OverLimit:
        raise
    except ConstraintError:
        return None
    value = json.loads(given.text, object_pairs_hook=partial(_object_of, given.notes))
    return ParsedJson(value, given.text)


def _yaml_file(given: _Input) -> ParsedJson | None:
    """Braces are YAML only in a YAML file. Elsewhere YAML would hide the slips in broken JSON."""
    with suppress(ConstraintError):
        return _yaml(given.text, given.notes) if given.is_yaml_file else None
    return None


def _object_member(given: _Input) -> ParsedJson | None:
    """A member that was cut out of a request, such as `"response_format": {…},`."""
    if re.fullmatch(r"""(?s)["']\w+["'] *: *[{\[].*[]}],? *""", given.text):
        with suppress(ConstraintError):
            return read_value("{" + given.text.rstrip(", ") + "}", given.noun, given.notes)
    return None


def _block_yaml(given: _Input) -> ParsedJson | None:
    """Every other format opens with a bracket, or in Python with an import."""
    if re.match(r"\s*(?:[\[{(]|(?:import|from) \w)", wrappings.strip_assignment(given.uncommented)):
        return None
    try:
        return _yaml(given.text, given.notes)
    except ConstraintError:
        if ":\xa0" not in given.text:
            raise
    given.notes.append("After a colon, special spaces were read as plain ones.")
    return _yaml(given.text.replace(":\xa0", ": "), given.notes)


def _with_curly_quotes(given: _Input) -> ParsedJson | None:
    straight = wrappings.straighten(given.text)
    if straight == given.text:
        return None
    given.notes.append(wrappings.STRAIGHTENED_NOTE)
    return read_value(straight, given.noun, given.notes, given.is_yaml_file)


def _json_with_comments(given: _Input) -> ParsedJson | None:
    assigned = wrappings.strip_assignment(given.uncommented)
    if assigned != given.uncommented:
        given.notes.append("The assignment around it was dropped.")
    parsed = _json(replace(given, text=given.cleaned))
    if parsed and (given.uncommented != given.text or given.cleaned != assigned):
        given.notes.append("Comments and trailing commas were dropped.")
    return parsed


def _python_literal(given: _Input) -> ParsedJson | None:
    r"""It needs a sign of Python, or broken JSON would pass, with its \1 read as one character."""
    if given.has_outside_strings(r"'|\b(?:True|False|None|r)\b|="):
        lines = given.text.strip().encode().split(b"\n")
        with suppress(_NotLiteral):
            value = _literal(wrappings.python_expression(given.text), lines, given.notes)
            given.notes.append("It was read as a Python literal.")
            return ParsedJson(value)
    return None


def _json5(given: _Input) -> ParsedJson | None:
    r"""JSON5 reads \d as d, which would silently change a pattern, so such a text is left alone."""
    if any(escape["unknown"] for escape in _ESCAPE.finditer(given.cleaned)):
        return None
    # The parser is slow, so it runs in a worker, and only on a text with some sign of JSON5.
    if not given.has_outside_strings(r"'|[\w$]\s*+:|0[xX]|[:,\[]\s*+[+.]"):
        return None
    parsed, notes = run_in_worker(_parse_json5, given.cleaned)
    given.notes.extend(notes)
    return parsed


def _parse_json5(text: str) -> tuple[ParsedJson | None, list[str]]:
    import json5

    notes = ["It was read as JSON5."]
    with suppress(ValueError, RecursionError):
        value = json5.loads(text, object_pairs_hook=partial(_object_of, notes))
        return ParsedJson(json.loads(json.dumps(value))), notes  # This joins surrogate pairs.
    return None, []


def _yaml(text: str, notes: list[str]) -> ParsedJson:
    from playground.constraints.load.yaml_text import read_yaml

    value = read_yaml(text, partial(_object_of, notes))
    notes.append("It was read as YAML.")
    return ParsedJson(value)


def _drop(pattern: re.Pattern[str], text: str) -> str:
    """Blank out the pattern's group `drop`. Line ends stay, so that errors name the right line."""
    rest = pattern.sub(lambda m: " " + "\n" * m[0].count("\n") if m["drop"] else m[0], text)
    return text if rest == text else "\n".join(line.rstrip() for line in rest.split("\n"))


def _object_of(notes: list[str], members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    members = list(members)
    result = dict(members)
    if len(result) < len(members):
        [(name, _)] = Counter(name for name, _ in members).most_common(1)
        notes.append(f"An object has {name!r} more than once. The last counts.")
    return result


class _NotLiteral(Exception):
    pass


def _literal(node: ast.expr | None, lines: list[bytes], notes: list[str]) -> Any:
    """Like `ast.literal_eval`, but only for what JSON can hold, and with true, false and null."""
    check_deadline()
    evaluate = partial(_literal, lines=lines, notes=notes)
    match node:
        case ast.Dict():
            members = list(zip(map(evaluate, node.keys), map(evaluate, node.values), strict=True))
            if all(isinstance(name, str) for name, _ in members):
                return _object_of(notes, members)
        case ast.List() | ast.Tuple():
            for item in node.elts:
                _refuse_joined_strings(item, lines)
            return [evaluate(item) for item in node.elts]
        case ast.Name(id=name) if name in _JSON_NAMES:
            return _JSON_NAMES[name]
        case ast.Constant() | ast.UnaryOp():
            with suppress(ValueError):
                if isinstance(value := ast.literal_eval(node), str | int | float | None):
                    return value
    raise _NotLiteral


def _refuse_joined_strings(item: ast.expr, lines: list[bytes]) -> None:
    """Python reads ['a' 'b'] as ['ab'], but in a list that is nearly always a lost comma."""
    if isinstance(item, ast.Constant) and isinstance(item.value, str):
        end = item.end_col_offset if item.end_lineno == item.lineno else None
        written = lines[item.lineno - 1][item.col_offset : end].decode().lstrip("rRuU")
        if written[:3] not in ("'''", '"""') and not (end and re.fullmatch(_STRING, written)):
            raise ConstraintError("Two texts of a list have no comma between.", line=item.lineno)
