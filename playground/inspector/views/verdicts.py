"""A test text's verdict."""

from __future__ import annotations

from dataclasses import dataclass

from playground.constraints.base import Constraint
from playground.constraints.explain.check import check
from playground.core.errors import EngineError, InputError, line_and_column
from playground.inspector.views.reasons import Mark, marks_of


@dataclass(frozen=True)
class Place:
    """Both count from 1."""

    line: int
    column: int


@dataclass(frozen=True)
class VerdictView:
    """`status` is "accepted", "incomplete", "rejected", or "unknown" if it cannot be judged."""

    text: str
    status: str
    sentence: str
    place: Place | None = None
    marks: tuple[Mark, ...] = ()


def verdict_view(constraint: Constraint, text: str) -> VerdictView:
    try:
        verdict = check(constraint, text)
    except (InputError, EngineError) as error:
        return VerdictView(text, "unknown", error.message)
    place = None if verdict.position is None else Place(*line_and_column(text, verdict.position))
    marks = marks_of(constraint, verdict.spans)
    return VerdictView(text, verdict.status, str(verdict), place, marks)
