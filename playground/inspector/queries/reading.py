"""Read what is pasted or uploaded. A file comes as its `name`, with its bytes in base64."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from playground.constraints.load.constraints import read
from playground.constraints.load.documents import read_documents
from playground.constraints.load.files import decoded
from playground.constraints.load.kinds import NOUNS
from playground.constraints.load.reading import Offer, Reading
from playground.constraints.load.tools import read_tool_list
from playground.core.documents import Document
from playground.core.errors import ConstraintError, InputError
from playground.core.trace import ConstraintSource
from playground.inspector.messages import Arguments, Problem
from playground.inspector.queries.question import Question

_PLAIN_KINDS = ("json_schema", "lark")  # Nearly any text is a regex, or a list of choices.


@dataclass(frozen=True)
class Decoded:
    text: str
    notes: list[str]


@dataclass(frozen=True)
class Shelved:
    documents: list[Document]
    notes: list[str]


@dataclass(frozen=True)
class ReadingView:
    """With a `fault`, `source` is the text as it came, if its kind is known."""

    source: ConstraintSource | None
    notes: list[str]
    warnings: tuple[str, ...]
    offers: list[Offer]
    fault: Problem | None


def _given(args: Arguments) -> Decoded:
    if not args.name:
        return Decoded(args.text, [])
    try:
        data, notes = base64.b64decode(args.text, validate=True), list[str]()
    except ValueError:
        raise InputError("The file did not arrive whole.") from None
    return Decoded(decoded(data, notes), notes)


def _read_documents(question: Question) -> Shelved:
    given = _given(question.args)
    return Shelved(read_documents(given.text, question.args.name, given.notes), given.notes)


def _read_constraint(question: Question) -> ReadingView:
    """`args.constraint` has the open tab's kind and start rule."""
    args, tab = question.args, question.args.constraint or ConstraintSource("", "")
    given = _given(args)
    if tab.kind == "tools":
        with suppress(ConstraintError):
            notes = list(given.notes)
            source = ConstraintSource("tools", read_tool_list(given.text, notes))
            return ReadingView(source, notes, (), [], None)
        if not args.name:  # The editor says what is wrong with them.
            return ReadingView(None, [], (), [], None)
    if args.name or tab.kind not in NOUNS:
        reading = read(given.text, None, args.name, given.notes)
    else:
        reading = _pasted(given.text, tab)
    if reading.constraint:
        warnings = reading.constraint.warnings
        return ReadingView(reading.source, reading.notes, warnings, reading.offers, None)
    assert reading.error is not None
    kind = reading.kind if reading.kind != "choice" else None
    as_it_came = ConstraintSource(kind, given.text) if kind else None
    return ReadingView(as_it_came, [], (), reading.offers, Problem.of(reading.error, "constraint"))


def _pasted(text: str, tab: ConstraintSource) -> Reading:
    """As the tab's kind, unless it is none of that kind and plainly of another."""
    defined = tab.start and re.search(rf"^[ \t?!]*+{re.escape(tab.start)}\b", text, re.M)
    reading = read(text, tab.kind, start=tab.start if defined else None)
    if reading.constraint and tab.kind in _PLAIN_KINDS:
        return reading
    other = read(text)
    if not (other.constraint and other.source and other.kind and other.kind != tab.kind):
        return reading
    if reading.error and other.kind in _PLAIN_KINDS:
        return other
    if reading.error or other.kind in _PLAIN_KINDS or other.language:
        label = f"Read it as {NOUNS[other.kind]}"
        reading.offers.append(Offer("It may be of another kind.", label, other.source))
    return reading


READING_QUERIES: dict[str, Callable[[Question], object]] = {
    "read_text": lambda question: _given(question.args),
    "read_documents": _read_documents,
    "read_constraint": _read_constraint,
}
