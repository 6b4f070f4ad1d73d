"""Queries that read what is pasted or uploaded.

Pasted text comes as `text` alone. A file comes with its `name`, and `text` is its bytes in base64.
"""

from __future__ import annotations

import base64
import re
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
from playground.inspector.handlers.registry import RequestContext, query
from playground.inspector.protocol import Problem

# A text that parses as one of these surely is one. Nearly any text parses as a regex or as choices.
_UNMISTAKABLE_KINDS = ("json_schema", "lark")


@dataclass(frozen=True)
class UploadedText:
    text: str
    notes: list[str]


@dataclass(frozen=True)
class UploadedDocuments:
    documents: list[Document]
    notes: list[str]


@dataclass(frozen=True)
class UploadedConstraint:
    """With an `error`, `source` is the text as it came, provided that its kind is known."""

    source: ConstraintSource | None
    notes: list[str]
    warnings: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
    error: Problem | None = None
    fault: Problem | None = None  # OLD: error


@query("read_text")
def upload_text(context: RequestContext, text: str, name: str = "") -> UploadedText:
    return _decode(text, name)


@query("read_documents")
def upload_documents(context: RequestContext, text: str, name: str = "") -> UploadedDocuments:
    upload = _decode(text, name)
    return UploadedDocuments(read_documents(upload.text, name, upload.notes), upload.notes)


@query("read_constraint")
def upload_constraint(
    context: RequestContext, text: str, name: str = "", constraint: ConstraintSource | None = None
) -> UploadedConstraint:
    """`constraint` gives the kind and the start rule of the editor's open tab."""
    tab = constraint or ConstraintSource("", "")
    upload = _decode(text, name)
    if tab.kind == "tools":
        with suppress(ConstraintError):
            notes = list(upload.notes)
            tools = ConstraintSource("tools", read_tool_list(upload.text, notes))
            return UploadedConstraint(tools, notes)
        if not name:  # The text stays in the editor, which says what is wrong with it.
            return UploadedConstraint(None, [])
    if name or tab.kind not in NOUNS:
        result = read(upload.text, None, name, upload.notes)
    else:
        result = _read_pasted(upload.text, tab)
    offers = tuple(result.offers)
    if result.constraint:
        return UploadedConstraint(result.source, result.notes, result.constraint.warnings, offers)
    assert result.error is not None
    kind = result.kind if result.kind != "choice" else None
    as_it_came = ConstraintSource(kind, upload.text) if kind else None
    error = Problem.of(result.error, "constraint")
    return UploadedConstraint(as_it_came, [], offers=offers, error=error, fault=error)


def _decode(text: str, file_name: str) -> UploadedText:
    if not file_name:
        return UploadedText(text, [])
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise InputError("The file did not arrive whole.") from None
    notes: list[str] = []
    return UploadedText(decoded(data, notes), notes)


def _read_pasted(text: str, tab: ConstraintSource) -> Reading:
    """Read the text as the open tab's kind, unless it fails as that and is plainly of another."""
    defines_start = tab.start and re.search(rf"^[ \t?!]*+{re.escape(tab.start)}\b", text, re.M)
    as_tab = read(text, tab.kind, start=tab.start if defines_start else None)
    if as_tab.constraint and tab.kind in _UNMISTAKABLE_KINDS:
        return as_tab
    guess = read(text)
    if not (guess.constraint and guess.source and guess.kind and guess.kind != tab.kind):
        return as_tab
    if as_tab.error and guess.kind in _UNMISTAKABLE_KINDS:
        return guess
    if as_tab.error or guess.kind in _UNMISTAKABLE_KINDS or guess.language:
        label = f"Read it as {NOUNS[guess.kind]}"
        as_tab.offers.append(Offer("It may be of another kind.", label, guess.source))
    return as_tab
