"""Why a token is masked or a test text rejected, and which part of the editor's text says so."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from playground.constraints.base import Constraint
from playground.constraints.explain.check import Explanation, check, other_cause
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.reason import Span
from playground.constraints.framing import framed
from playground.constraints.json_text import item_spans
from playground.core.errors import EngineError, InputError, UnsupportedConstraint, line_and_column
from playground.core.trace import Trace, bytes_before
from playground.decoding.explain import ALREADY_INVALID, explain_under, has_left
from playground.engines.shipped import SHIPPED_ENGINES
from playground.inspector.views import candidates
from playground.inspector.views.tokens import DisplayPiece, one_line, pieces_of

_MAX_MARKS = 200


@dataclass(frozen=True)
class EditorMark:
    """Characters of one line, all counted from 0. For a choice, `line` counts the choices."""

    line: int
    start: int
    end: int


@dataclass(frozen=True)
class ReasonView:
    """A token that is refused at a later `byte` is split there into `fitting` and `failing`."""

    text: str
    rule: str | None = None
    marks: tuple[EditorMark, ...] = ()
    byte: int | None = None
    fitting: tuple[DisplayPiece, ...] | None = None
    failing: tuple[DisplayPiece, ...] | None = None


@dataclass(frozen=True)
class StepReasons:
    """The rule that is `active` at a step, and the `reasons` for its refused candidates, by id.

    `refusing` marks the rule that refused the model's favourite. `removed` says how much the
    constraint, top-k and top-p each took, where sampling cuts anything.
    """

    active: ReasonView
    reasons: dict[int, ReasonView]
    refusing: tuple[EditorMark, ...]
    removed: tuple[str, ...] = ()


@dataclass(frozen=True)
class VerdictView:
    """A test text's verdict. `line` and `column` say where it fails, counted from 1."""

    text: str
    status: Literal["accepted", "incomplete", "rejected", "unknown"]
    sentence: str
    marks: tuple[EditorMark, ...] = ()
    line: int | None = None
    column: int | None = None


def whole_constraint(constraint: Constraint | None, trace: Trace) -> Constraint | None:
    """What the masks of that run follow, if `constraint` governs its answer."""
    return constraint if trace.callbacks else framed(constraint, trace.prompt.reply)


def step_reasons(constraint: Constraint | None, trace: Trace, index: int) -> StepReasons:
    """The reasons speak of the whole reply, and their marks are in the user's `constraint`."""
    whole = whole_constraint(constraint, trace)
    step = trace.steps[index]
    prefix = bytes_before(trace, index)
    engine = trace.engine.name
    reasons = {}
    for candidate in candidates.shown(step):
        if not candidate.allowed or candidate.token_id in step.struck:
            cause = other_cause(step, candidate.token_id)
            explanation = explain_under(engine, whole, prefix, candidate.token, False, cause)
            reasons[candidate.token_id] = reason_view(constraint, explanation)
    favourite = None if step.only_end else reasons.get(candidates.ranked(step)[0].token_id)
    refusing = favourite.marks if favourite else ()
    if whole and engine in SHIPPED_ENGINES and has_left(whole, prefix):
        return StepReasons(ReasonView(ALREADY_INVALID), reasons, refusing)
    return StepReasons(_active_rule(constraint, whole, prefix), reasons, refusing)


def reason_view(constraint: Constraint | None, explanation: Explanation) -> ReasonView:
    data, byte = explanation.token.token_bytes, explanation.byte
    return ReasonView(
        text=one_line(explanation.reason),
        rule=explanation.rule and one_line(explanation.rule),
        marks=marks_of(constraint, explanation.spans),
        byte=byte,
        fitting=pieces_of(data[:byte]) if byte else None,
        failing=pieces_of(data[byte:]) if byte else None,
    )


def verdict_view(constraint: Constraint, text: str) -> VerdictView:
    try:
        verdict = check(constraint, text)
    except (InputError, EngineError) as error:
        return VerdictView(text, "unknown", error.message)
    marks = marks_of(constraint, verdict.spans)
    position = () if verdict.position is None else line_and_column(text, verdict.position)
    return VerdictView(text, verdict.status, one_line(str(verdict)), marks, *position)


def marks_of(constraint: Constraint | None, spans: Iterable[Span]) -> tuple[EditorMark, ...]:
    """Spans of a constraint's source, as marks on the lines that the editor shows."""
    if constraint is None:
        return ()
    described = constraint.describe()
    spans = list(spans)[:_MAX_MARKS]
    if described.kind == "python":  # The editor shows no source of a program.
        return ()
    if described.kind == "choice":  # Its source is a JSON list, shown as one choice a line.
        return tuple(
            EditorMark(index, 0, end - start)
            for index, (start, end) in enumerate(item_spans(described.source))
            if any(span.start < end and start < span.end for span in spans)
        )
    return tuple(mark for span in spans for mark in _marks_by_line(described.source, span))


def _marks_by_line(source: str, span: Span) -> Iterable[EditorMark]:
    line, column = line_and_column(source, span.start)
    first, *others = source[span.start : span.end].split("\n")
    yield EditorMark(line - 1, column - 1, column - 1 + len(first))
    for number, text in enumerate(others, start=line):
        indent = len(text) - len(text.lstrip())
        yield EditorMark(number, indent, len(text))


def _active_rule(
    constraint: Constraint | None, whole: Constraint | None, prefix: bytes
) -> ReasonView:
    if whole is None:
        return ReasonView("")
    try:
        reason = judge_for(whole).active(prefix)
    except UnsupportedConstraint:
        return ReasonView("")
    return ReasonView(one_line(reason.text), reason.rule, marks_of(constraint, reason.spans))
