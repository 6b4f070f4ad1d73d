"""Questions about the constraint, which do not wait for slow ones about the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from playground.analysis.replay import first_refusal
from playground.constraints.base import Constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.samples import sample_texts
from playground.constraints.lark_engine import LarkCompletionEngine, grammar_of
from playground.constraints.tools import ToolCalls
from playground.core.errors import InputError, UnsupportedConstraint
from playground.core.trace import ConstraintSource, Step
from playground.examples.engines import constraint_for, lent
from playground.inspector.queries.question import Question
from playground.inspector.views import reasons
from playground.inspector.views.pairs import code
from playground.inspector.views.standings import removed_view
from playground.inspector.views.tokens import TokenView, token_view
from playground.inspector.views.verdicts import VerdictView, verdict_view

_SAMPLES = 3

# Sessions do not use these: one that is already lowered would flatter their compile time.
_constraint = lru_cache(maxsize=8)(constraint_for)


@dataclass(frozen=True)
class Check:
    """`run` says what the constraint makes of the run on show, if that was asked."""

    verdicts: tuple[VerdictView, ...]
    run: str | None


def check_texts(question: Question, steps: Callable[[], Sequence[Step]]) -> Check:
    constraint = _typed(question)
    with suppress(UnsupportedConstraint):  # Its validator can still judge whole texts.
        judge_for(constraint)
    verdicts = tuple(verdict_view(constraint, text) for text in question.args.texts)
    with suppress(UnsupportedConstraint, InputError):  # The run may have just been replaced.
        if question.args.run:
            return Check(verdicts, _fate_of_run(steps(), constraint))
    return Check(verdicts, None)


def _fate_of_run(steps: Sequence[Step], constraint: Constraint) -> str:
    if (refusal := first_refusal(constraint, steps)) is None:
        return "This constraint allows every token of the run."
    index, found = refusal
    reason = found.reason.replace("`", "‹U+0060›")
    return f"This constraint refuses {code(steps[index])} at step {index}: {reason}."


def _samples(question: Question) -> list[str]:
    return sample_texts(_typed(question), _SAMPLES, question.args.seed)


def _plain_grammar(question: Question) -> ConstraintSource:
    engine = constraint_for(ConstraintSource("python", question.args.name))
    if not isinstance(engine, LarkCompletionEngine):
        raise InputError(f"{question.args.name} is built on no grammar.")
    return grammar_of(engine).describe()


def _why(question: Question) -> reasons.Why:
    session, step = question.session, question.step
    why = reasons.why(session.constraint, question.shown.steps, step.index)
    sampling = session.sampling
    cuts = sampling.temperature and (sampling.top_k or sampling.top_p < 1)
    if step.forced or not cuts or not session.model.whole_logits:
        return why
    from playground.analysis.tokens import removed

    with question.lock:
        return replace(why, removed=removed_view(step, removed(session, step.index)))


def _name(question: Question) -> TokenView:
    return token_view(*question.session.vocabulary.token(question.token_id))


def _typed(question: Question) -> Constraint:
    source = question.args.constraint or question.typed.constraint
    constraint = lent(source) or _constraint(source)
    if isinstance(constraint, ToolCalls) and question.latest:
        return constraint.changed(style=question.latest.session.model.call_style)
    return constraint


EDITOR_QUERIES: dict[str, Callable[[Question], object]] = {
    "check": lambda question: check_texts(question, lambda: question.shown.steps),
    "samples": _samples,
    "plain_grammar": _plain_grammar,
    "why": _why,
    "name": _name,
}
