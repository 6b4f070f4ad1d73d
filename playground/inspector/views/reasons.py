"""Why tokens are masked, and where in the editor the rules stand."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from playground.constraints.base import Constraint
from playground.constraints.explain.explain import Explanation, explain, other_cause
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.reason import Span
from playground.constraints.json_text import item_spans
from playground.core.errors import UnsupportedConstraint, line_and_column
from playground.core.trace import Step, bytes_of
from playground.inspector.views import candidates
from playground.inspector.views.tokens import Piece, pieces_of

_MOST_MARKS = 200


@dataclass(frozen=True)
class Mark:
    """Characters of one line, all counted from 0. For a choice, `line` counts the choices."""

    line: int
    start: int
    end: int


@dataclass(frozen=True)
class ReasonView:
    """A token that fails after its first byte is split into `fitting` and `failing`."""

    text: str
    rule: str | None = None
    marks: tuple[Mark, ...] = ()
    byte: int | None = None
    fitting: tuple[Piece, ...] | None = None
    failing: tuple[Piece, ...] | None = None


@dataclass(frozen=True)
class Why:
    """`reasons` are by token id. `refusing` marks the rule that refused the model's favourite."""

    active: ReasonView
    reasons: dict[int, ReasonView]
    refusing: tuple[Mark, ...]
    removed: tuple[str, ...] = ()


def why(constraint: Constraint | None, steps: Sequence[Step], index: int) -> Why:
    step, prefix = steps[index], bytes_of(steps[:index])
    listed = {row.token_id for row in candidates.rows_before(step)}
    ranked = candidates.ranked(step)
    reasons = {
        c.token_id: reason_view(
            constraint, explain(constraint, prefix, c.token, False, other_cause(step, c.token_id))
        )
        for c in ranked
        if c.token_id in listed and (not c.allowed or c.token_id in step.struck)
    }
    favourite = None if step.only_end else reasons.get(ranked[0].token_id)
    return Why(_active(constraint, prefix), reasons, favourite.marks if favourite else ())


def reason_view(constraint: Constraint | None, found: Explanation) -> ReasonView:
    data, byte = found.token.token_bytes, found.byte
    split = (pieces_of(data[:byte]), pieces_of(data[byte:])) if byte else (None, None)
    return ReasonView(found.reason, found.rule, marks_of(constraint, found.spans), byte, *split)


def marks_of(constraint: Constraint | None, spans: Iterable[Span]) -> tuple[Mark, ...]:
    if constraint is None:
        return ()
    described, spans = constraint.describe(), list(spans)[:_MOST_MARKS]
    if described.kind == "python":  # The editor shows no source of a program.
        return ()
    if described.kind == "choice":
        return tuple(
            Mark(index, 0, end - start)
            for index, (start, end) in enumerate(item_spans(described.source))
            if any(span.start < end and start < span.end for span in spans)
        )
    return tuple(mark for span in spans for mark in _by_line(described.source, span))


def _by_line(source: str, span: Span) -> Iterable[Mark]:
    line, column = line_and_column(source, span.start)
    for number, text in enumerate(source[span.start : span.end].split("\n")):
        start = len(text) - len(text.lstrip()) if number else column - 1
        yield Mark(line - 1 + number, start, len(text) + (0 if number else start))


def _active(constraint: Constraint | None, prefix: bytes) -> ReasonView:
    if constraint is None:
        return ReasonView("")
    try:
        reason = judge_for(constraint).active(prefix)
    except UnsupportedConstraint:
        return ReasonView("")
    return ReasonView(reason.text, reason.rule, marks_of(constraint, reason.spans))
