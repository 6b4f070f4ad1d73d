"""Queries about the run. Most call `playground.analysis`, and give its result to a view.

The analyses that import torch are imported inside their handlers, once there is a session.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from pydantic import StrictInt

from playground.analysis.automaton import automaton
from playground.analysis.branches import compare_branches, unconstrained
from playground.analysis.compare import Comparison, compare
from playground.analysis.findings import Finding, findings, next_big_prune
from playground.constraints.tools.turn import ToolCall
from playground.core.errors import EngineError, InputError, RunStopped
from playground.core.trace import Step, text_of
from playground.examples.completion_engines import constraint_for
from playground.inspector.handlers.registry import Index, RequestContext, query, slow_query
from playground.inspector.views.automaton import AutomatonView, automaton_view
from playground.inspector.views.branches import SideBySide, fork_view, replay_view
from playground.inspector.views.candidates import ROWS
from playground.inspector.views.engines import (
    DisputePage,
    EnginesView,
    dispute_page,
    engine_rows,
    model_step,
)
from playground.inspector.views.fields import FieldView, fields_view
from playground.inspector.views.prompt import EffectView, PromptTokens, effect_view, prompt_tokens
from playground.inspector.views.reasons import StepReasons, step_reasons
from playground.inspector.views.token_stats import (
    TokenHistory,
    TokenStatsView,
    removed_view,
    token_history,
    token_stats_view,
)
from playground.inspector.views.tokens import TokenView, token_of, token_view

if TYPE_CHECKING:
    from playground.decoding.session import Session

_MAX_SEARCH_RESULTS = 200
_UNCONSTRAINED_TOKENS = 12

# Comparing the engines takes seconds, so each session's last result is cached for paging through,
# with the steps that it covers.
_comparisons: WeakKeyDictionary[Session, tuple[list[Step], Comparison]] = WeakKeyDictionary()


@dataclass(frozen=True)
class TokenPage:
    """`more` means that the search stopped at `total`. `spelling` means that no single token
    holds the text, so the rows are the tokens that spell it."""

    rows: tuple[TokenStatsView, ...]
    total: int
    more: bool = False
    spelling: bool = False


@dataclass(frozen=True)
class Continuation:
    tokens: tuple[TokenView, ...]
    ended: bool


@dataclass(frozen=True)
class TurnView:
    """`message` is the run's text as the assistant's message, in OpenAI's format."""

    calls: tuple[ToolCall, ...]
    message: dict[str, object]


@query("why")
def why(context: RequestContext, step: Index = 0) -> StepReasons:
    """Why the step's candidates were masked, and what top-k and top-p removed besides."""
    session = context.snapshot.session
    asked = context.step_at(step)
    trace = context.snapshot.trace
    if session is None:
        source = trace.constraint
        return step_reasons(constraint_for(source) if source else None, trace, step)
    answer = step_reasons(session.constraint, trace, step)
    truncates = session.sampling.truncates
    if asked.forced or not truncates or session.custom_draw or session.model.info.is_remote:
        return answer
    from playground.analysis import tokens

    with context.session_lock:
        return replace(answer, removed=removed_view(asked, tokens.removed(session, step)))


@query("token")
def token(context: RequestContext, token_id: int) -> TokenView:
    return token_view(*context.session.vocabulary.token(token_id))


@slow_query("tokens")
def token_page(
    context: RequestContext, step: Index = 0, text: str = "", offset: Index = 0
) -> TokenPage:
    """A page of the tokens that hold `text` or, with no text, of the allowed tokens."""
    session = context.session
    asked = context.step_at(step)
    from playground.analysis import tokens

    if not text:
        allowed = tokens.allowed_tokens(session, step, offset, ROWS)
        return TokenPage(tuple(token_stats_view(session, s) for s in allowed), asked.allowed_count)
    found = tokens.search_tokens(session.vocabulary, text, _MAX_SEARCH_RESULTS + 1)
    token_ids = [match.token_id for match in found]
    token_ids = token_ids or list(dict.fromkeys(session.vocabulary.encode(text)))
    listed = token_ids[:_MAX_SEARCH_RESULTS]
    page = [tokens.token_stats(session, i, step) for i in listed[offset : offset + ROWS]]
    rows = tuple(token_stats_view(session, stats) for stats in page)
    return TokenPage(rows, len(listed), more=listed != token_ids, spelling=not found)


@slow_query("token_stats")
def token_stats(context: RequestContext, token_id: int, step: Index = 0) -> TokenStatsView:
    """One token's probability, rank and status at one step."""
    session = context.session
    asked = context.step_at(step)
    from playground.analysis import tokens

    return token_stats_view(session, tokens.token_stats(session, token_id, asked.index))


@slow_query("token_history")
def follow_token(context: RequestContext, token_id: int) -> TokenHistory:
    """One token's probability and status at every step."""
    session = context.session
    from playground.analysis import tokens

    return token_history(session.steps, tokens.follow_token(session, token_id))


@slow_query("prompt")
def prompt(context: RequestContext) -> PromptTokens:
    return prompt_tokens(context.session)


@slow_query("findings")
def list_findings(context: RequestContext) -> list[Finding]:
    found = findings(context.session)
    if found.untested and not found:  # An empty list would read as "nothing to note".
        raise EngineError(" ".join(found.untested))
    return found


@query("fields")
def list_fields(context: RequestContext) -> list[FieldView]:
    return fields_view(context.snapshot.trace)


@query("next_big_prune")
def find_next_big_prune(context: RequestContext, after: StrictInt) -> int | None:
    return next_big_prune(context.steps, after)


@query("turn")
def tool_calls(context: RequestContext) -> TurnView:
    """The tool calls that the run has made so far."""
    turn = context.session.turn(text_of(context.steps))
    return TurnView(turn.calls, turn.message)


@slow_query("automaton")
def automaton_at(context: RequestContext, step: StrictInt) -> AutomatonView:
    session = context.session
    found = automaton(session, step)
    return automaton_view(found, session.steps[found.step])


@slow_query("engines")
def compare_engines(context: RequestContext) -> EnginesView:
    session = context.session
    if not session.steps:
        raise InputError("There are no steps to replay.", hint="Step or Play first.")
    comparison = compare(session)
    _comparisons[session] = session.steps, comparison
    rows = engine_rows(comparison, session)
    return EnginesView(len(session.steps), rows, model_step(session.steps))


@slow_query("disagreements")
def disagreements(
    context: RequestContext, engine: str, step: StrictInt, page: StrictInt
) -> DisputePage:
    """A page of the tokens on which `engine` differed, in the last comparison of engines."""
    session = context.session
    compared_steps, comparison = _comparisons.get(session, ([], None))
    if comparison is None or session.steps[: len(compared_steps)] != compared_steps:
        raise InputError("The run has changed since it was compared.", hint="Compare it again.")
    return dispute_page(comparison, session, engine, step, page)


@slow_query("unconstrained")
def continue_unconstrained(context: RequestContext, step: Index = 0) -> Continuation:
    """How the model would go on from `step` with no constraint."""
    free_run = unconstrained(context.session, context.step_at(step).index, _UNCONSTRAINED_TOKENS)
    tokens = tuple(token_of(taken.chosen) for taken in free_run.steps[step:])
    return Continuation(tokens, ended=free_run.stop_reason == "eos")


@slow_query("replay")
def replay_edit(context: RequestContext) -> SideBySide:
    """Where the run would first differ under the constraint that is in the editor."""
    steps = context.session.steps
    tree = context.runs.tree
    if not tree.can_replay(context.setup):
        raise InputError("Only a change of the constraint or the engine can be replayed.")
    replay = tree.replay(context.setup)
    step_instead = None
    if replay.diverges_at is not None:
        with suppress(RunStopped):
            step_instead = replay.session.branch(replay.diverges_at).step()
    return replay_view(steps, replay, step_instead)


@slow_query("compare")
def compare_with_branch(context: RequestContext, name: str) -> SideBySide:
    """The branch called `name` beside the current one."""
    current = context.session
    tree = context.runs.tree
    other = tree[name].session
    fork = compare_branches(other, current)
    return fork_view((name, tree.current.name), other.steps, current.steps, fork)


@slow_query("effect")
def effect_of_documents(context: RequestContext) -> EffectView:
    """How much the documents in the prompt changed the probability of each token."""
    session = context.session
    from playground.analysis.documents import document_effect

    return effect_view(document_effect(session))
