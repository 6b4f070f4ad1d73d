"""The read-only questions that the dock's tabs ask about a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from playground.analysis.automaton import automaton
from playground.analysis.compare import Comparison, compare
from playground.analysis.findings import findings, next_big_prune
from playground.core.errors import InputError
from playground.core.trace import Step
from playground.inspector.views.automaton import AutomatonView, automaton_view
from playground.inspector.views.engines import DisputePage, EnginesView, dispute_page, engines_view

if TYPE_CHECKING:
    from playground.decoding.session import Session

Arguments = dict[str, Any]

# A comparison takes seconds, so the last one of each run is kept for paging through.
_compared: WeakKeyDictionary[Session, tuple[list[Step], Comparison]] = WeakKeyDictionary()


def _automaton(session: Session, asked: Arguments) -> AutomatonView:
    outlook = automaton(session, _whole(asked, "step"))
    return automaton_view(outlook, session.steps[outlook.step])


def _engines(session: Session, asked: Arguments) -> EnginesView:
    if not session.steps:
        raise InputError("There are no steps to replay.", hint="Step or Play first.")
    comparison = compare(session)
    _compared[session] = session.steps, comparison
    return engines_view(comparison, session)


def _disagreements(session: Session, asked: Arguments) -> DisputePage:
    steps, comparison = _compared.get(session, ([], None))
    if comparison is None or session.steps[: len(steps)] != steps:
        raise InputError("The run has changed since it was compared.", hint="Compare it again.")
    step, page = _whole(asked, "step"), _whole(asked, "page")
    return dispute_page(comparison, session, str(asked.get("engine")), step, page)


def _whole(asked: Arguments, name: str) -> int:
    value = asked.get(name)
    if not isinstance(value, int) or isinstance(value, bool):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return value


# An answer is anything that JSON can hold, dataclasses included. A `PlaygroundError` is shown.
TAB_QUERIES: dict[str, Callable[[Session, Arguments], object]] = {
    "findings": lambda session, _: findings(session),
    "next_big_prune": lambda session, asked: next_big_prune(session.steps, _whole(asked, "after")),
    "automaton": _automaton,
    "engines": _engines,
    "disagreements": _disagreements,
}
