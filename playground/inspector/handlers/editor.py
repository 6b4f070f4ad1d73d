"""Queries about what is typed. They need no model, so they are answered while one loads."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from playground.analysis.replay import first_refusal
from playground.constraints.base import Constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.samples import sample_texts
from playground.constraints.lark_engine import LarkCompletionEngine, grammar_of
from playground.constraints.quotes import Citations, Quotes
from playground.constraints.tools import in_call_style
from playground.core.errors import InputError, UnsupportedConstraint
from playground.core.trace import ConstraintSource, Step
from playground.examples.engines import constraint_for, lent
from playground.inspector.handlers.registry import RequestContext, query
from playground.inspector.setups import RetrievedDocument, documents_in_prompt, retrieve_documents
from playground.inspector.views.pairs import code
from playground.inspector.views.verdicts import VerdictView, verdict_view

_SAMPLE_COUNT = 3

# Sessions do not use this cache: a constraint that is already parsed would understate their
# compile time.
_cached_constraint = lru_cache(maxsize=8)(constraint_for)


@dataclass(frozen=True)
class CheckedTexts:
    """`run` is a sentence on whether the constraint allows the current run, if that was asked."""

    verdicts: tuple[VerdictView, ...]
    run: str | None


@query("check")
def check_texts(
    context: RequestContext,
    texts: Annotated[tuple[str, ...], Field(max_length=100)] = (),
    constraint: ConstraintSource | None = None,
    run: str | None = None,
) -> CheckedTexts:
    """Judge the test texts and, given the current run's id, that run's tokens too."""
    typed = _build(context, constraint)
    # This reports the constraint's errors even if there are no texts. One that is merely
    # unsupported still has a validator, which can judge whole texts.
    with suppress(UnsupportedConstraint):
        judge_for(typed)
    verdicts = tuple(verdict_view(typed, text) for text in texts)
    with suppress(UnsupportedConstraint, InputError):  # The run may have just been replaced.
        if run:
            return CheckedTexts(verdicts, _verdict_on_run(typed, context.steps))
    return CheckedTexts(verdicts, None)


@query("samples")
def samples(
    context: RequestContext, constraint: ConstraintSource | None = None, seed: int = 0
) -> list[str]:
    """A few random texts that the constraint accepts."""
    return sample_texts(_build(context, constraint), _SAMPLE_COUNT, seed)


@query("plain_grammar")
def plain_grammar(context: RequestContext, name: str) -> ConstraintSource:
    """The grammar of the completion engine called `name`, without its semantic checks."""
    engine = constraint_for(ConstraintSource("python", name))
    if not isinstance(engine, LarkCompletionEngine):
        raise InputError(f"{name} is built on no grammar.")
    return grammar_of(engine).describe()


@query("retrieved_documents")
def retrieved_documents(context: RequestContext) -> list[RetrievedDocument]:
    return retrieve_documents(context.setup)


@query("documents_constraint")
def documents_constraint(context: RequestContext, name: str) -> ConstraintSource:
    """A constraint that makes the model "cite" the documents, or quote them, perhaps in "prose"."""
    documents = documents_in_prompt(context.setup)
    if name == "cite":
        return Citations(documents, required=True).describe()
    return Quotes(documents, prose=name == "prose").describe()


def _build(context: RequestContext, source: ConstraintSource | None) -> Constraint:
    """The constraint of `source`, which is by default the one in the editor."""
    source = source or context.setup.constraint
    constraint = lent(source) or _cached_constraint(source)
    session = context.runs.session
    # Each model has its own syntax for tool calls.
    return in_call_style(constraint, session.model.call_style) if session else constraint


def _verdict_on_run(constraint: Constraint, steps: Sequence[Step]) -> str:
    refusal = first_refusal(constraint, steps)
    if refusal is None:
        return "This constraint allows every token of the run."
    index, explanation = refusal
    reason = explanation.reason.replace("`", "‹U+0060›")  # The renderer reads backticks as code.
    return f"This constraint refuses {code(steps[index])} at step {index}: {reason}."
