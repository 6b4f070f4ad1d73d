"""Questions about documents, and about the calls that a run has made."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass

from playground.constraints.quotes import Citations, Quotes
from playground.decoding.turns import turn_of
from playground.documents import Document
from playground.errors import InputError
from playground.limits import limits
from playground.reading.documents import read_documents
from playground.reading.files import decoded
from playground.trace import ConstraintSource, text_of
from playground.ui.conversations import picks, prompt_of
from playground.ui.questions import Question


@dataclass(frozen=True)
class Shelved:
    documents: list[Document]
    notes: list[str]


@dataclass(frozen=True)
class CallView:
    id: str
    name: str
    arguments: str
    closed: bool


@dataclass(frozen=True)
class TurnView:
    """`message` is the run's reply as the conversation would hold it."""

    calls: tuple[CallView, ...]
    message: dict[str, object]


def _read_documents(question: Question) -> Shelved:
    """Pasted text or, with a file's `name`, its bytes in base64."""
    text, name, notes = question.args.text, question.args.name, list[str]()
    if name:
        try:
            data = base64.b64decode(text, validate=True)
        except ValueError:
            raise InputError("The file did not arrive whole.") from None
        limits.check("upload_bytes", len(data), f"The file has {len(data):,} bytes")
        text = decoded(data, notes)
    return Shelved(read_documents(text, name, notes), notes)


def _offered(question: Question) -> ConstraintSource:
    documents, name = prompt_of(question.typed).get("documents", ()), question.args.name
    if name == "cite":
        return Citations(documents, required=True).describe()
    return Quotes(documents, prose=name == "prose").describe()


def _turn(question: Question) -> TurnView:
    turn = turn_of(question.session, text_of(question.shown.steps))
    calls = tuple(CallView(call.id, call.name, call.text, call.closed) for call in turn.calls)
    return TurnView(calls, turn.message)


CONVERSATION_QUERIES: dict[str, Callable[[Question], object]] = {
    "read_documents": _read_documents,
    "picks": lambda question: picks(question.typed),
    "offered": _offered,
    "turn": _turn,
}
