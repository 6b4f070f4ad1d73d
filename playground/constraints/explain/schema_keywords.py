"""Quote a schema's keywords, and find those that refuse a string or a number."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.automaton import Automaton
from playground.constraints.explain.reason import Reason, Span, shortened
from playground.constraints.json_text import span_of
from playground.constraints.schema import numbers, strings
from playground.constraints.schema.derived import Derived, cause_of
from playground.constraints.schema.document import Part
from playground.constraints.schema.shapes import Shape

_FOR_STRINGS = ("$except", "$notPattern", "format", "pattern", "minLength", "maxLength")
_FOR_NUMBERS = (
    "$except",
    "$notMultiple",
    "multipleOf",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "type",
)
_BREACHES = {
    "maximum": "is over",
    "exclusiveMaximum": "is not under",
    "minimum": "is under",
    "exclusiveMinimum": "is not over",
    "maxLength": "the string would be longer than",
    "minLength": "the string is shorter than",
}


class Keyword(NamedTuple):
    part: Part
    name: str

    def __str__(self) -> str:
        part, name = cause_of(*self)
        value = json.dumps(part.keywords[name], ensure_ascii=False)
        return f"{name}: {shortened(value)}" if part.schema is not False else "false"

    @property
    def span(self) -> Span:
        part, name = cause_of(*self)
        return Span(*span_of(part.document.source, (*part.path, name)))

    @property
    def alone(self) -> Part:
        """A part with this keyword only, and the flags that make a bound exclusive in draft 4."""
        own = self.part.keywords
        flags = {name: True for name in own if name.startswith("exclusive") and own[name] is True}
        return replace(self.part, schema={self.name: own[self.name], **flags})


def keywords(shape: Shape, *names: str) -> list[Keyword]:
    return [Keyword(part, name) for name in names for part, _ in shape.having(name)]


def citing(opening: str, cited: list[Keyword], path: str, closing: str = "") -> Reason:
    rule = " with ".join(dict.fromkeys(map(str, cited)))
    text = " ".join(filter(None, [opening, rule, f"at {path}"])) + closing
    return Reason(text, rule or None, tuple(keyword.span for keyword in cited))


def culprits(shape: Shape, text: bytes, whole: bool) -> list[Keyword] | None:
    """The fewest keywords under which the scalar `text` cannot begin a value, or be a `whole` one.

    Empty if JSON itself refuses it, and None if nothing does.
    """
    is_string = text.startswith(b'"')

    def refuses(chosen: list[Keyword]) -> bool:
        table, state = _reader(tuple(chosen), is_string)
        for byte in text:
            state = table.step(state, byte)
        return state == DEAD or (whole and table.exits[state] is None)

    suspects = keywords(shape, *(_FOR_STRINGS if is_string else _FOR_NUMBERS))
    suspects = [k for k in suspects if not isinstance(k.part.keywords[k.name], bool)]
    if refuses([]) or not refuses(suspects):
        return [] if refuses([]) else None
    for suspect in reversed(suspects):
        if refuses([suspect]):
            return [suspect]
    for suspect in list(suspects):
        if refuses(others := [other for other in suspects if other != suspect]):
            suspects = others
    return suspects


def string_reason(cited: list[Keyword], byte: bytes, shown: str, path: str) -> Reason:
    action = "end here" if byte == b'"' else f"go on with {shown}"
    written = len(cited) == 1 and not isinstance(cited[0].part, Derived)
    opening = _BREACHES.get(cited[0].name) if written else None
    return citing(opening or f"the string cannot {action} under", cited, path)


def number_reason(cited: list[Keyword], text: str, path: str, whole: bool) -> Reason:
    if text[-1] in "eE":
        return citing("the number is written without an exponent under", cited, path)
    if text[-1] == "." and cited[0].name in ("type", "multipleOf"):
        return citing("the number is written without a point under", cited, path)
    if len(cited) == 1 and text[-1].isdigit() and not cited[0].alone.accepts(json.loads(text)):
        return citing(f"{shortened(text)} {_BREACHES.get(cited[0].name, 'breaks')}", cited, path)
    if whole:
        return citing(f"{shortened(text)} does not meet", cited, path)
    return citing(f"no number that begins {shortened(text)} meets", cited, path)


@lru_cache(maxsize=64)
def _reader(chosen: tuple[Keyword, ...], is_string: bool) -> tuple[ByteTable, int]:
    shape = Shape(tuple(keyword.alone for keyword in chosen))
    pattern = strings.spellings(shape) if is_string else numbers.spellings(shape)
    table = ByteTable()
    return table, table.number(Automaton().whole(pattern))
