"""Questions about documents, and about the calls that a run has made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from playground.constraints.quotes import Citations, Quotes
from playground.core.trace import ConstraintSource, text_of
from playground.decoding.turns import turn_of
from playground.inspector.conversations import picks, prompt_of
from playground.inspector.queries.question import Question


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
    "picks": lambda question: picks(question.typed),
    "offered": _offered,
    "turn": _turn,
}
