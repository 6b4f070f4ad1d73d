"""Queries about single tokens: which ones a step allows, how likely they are, and why."""

from __future__ import annotations

from dataclasses import dataclass, replace

from playground.examples.engines import constraint_for
from playground.inspector.handlers.registry import Index, RequestContext, query, slow_query
from playground.inspector.recording import Recording
from playground.inspector.views import reasons
from playground.inspector.views.candidates import ROWS
from playground.inspector.views.prompt import PromptTokens, prompt_tokens
from playground.inspector.views.standings import (
    Course,
    StandingView,
    course_view,
    removed_view,
    standing_view,
)
from playground.inspector.views.tokens import TokenView, token_view

# `analysis.tokens` imports torch, so each handler imports it only once it has a session.

_MAX_SEARCH_RESULTS = 200


@dataclass(frozen=True)
class TokenPage:
    """`more` means that the search stopped at `total`. `spelling` means that no single token
    holds the text, so the rows are the tokens that spell it."""

    rows: tuple[StandingView, ...]
    total: int
    more: bool = False
    spelling: bool = False


@query("why")
def why(context: RequestContext, step: Index = 0) -> reasons.Why:
    """Why the step's candidates were masked, and what top-k and top-p removed besides."""
    run = context.snapshot.run
    asked = context.step_at(step)
    if isinstance(run, Recording):
        source = run.trace.constraint
        return reasons.why(constraint_for(source) if source else None, context.steps, step)
    answer = reasons.why(run.constraint, context.steps, step)
    sampling = run.sampling
    truncates = sampling.temperature and (sampling.top_k or sampling.top_p < 1)
    if asked.forced or not truncates or not run.model.whole_logits:
        return answer
    from playground.analysis import tokens

    with context.session_lock:
        return replace(answer, removed=removed_view(asked, tokens.removed(run, step)))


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
        return TokenPage(tuple(standing_view(session, s) for s in allowed), asked.allowed_count)
    found = tokens.search_tokens(session.vocabulary, text, _MAX_SEARCH_RESULTS + 1)
    token_ids = [match.token_id for match in found]
    token_ids = token_ids or list(dict.fromkeys(session.vocabulary.encode(text)))
    listed = token_ids[:_MAX_SEARCH_RESULTS]
    page = [tokens.token_standing(session, i, step) for i in listed[offset : offset + ROWS]]
    rows = tuple(standing_view(session, stats) for stats in page)
    return TokenPage(rows, len(listed), more=listed != token_ids, spelling=not found)


@slow_query("token_stats")
def token_stats(context: RequestContext, token_id: int, step: Index = 0) -> StandingView:
    """One token's probability, rank and status at one step."""
    session = context.session
    asked = context.step_at(step)
    from playground.analysis import tokens

    return standing_view(session, tokens.token_standing(session, token_id, asked.index))


@slow_query("token_history")
def token_history(context: RequestContext, token_id: int) -> Course:
    """One token's probability and status at every step."""
    session = context.session
    from playground.analysis import tokens

    return course_view(session.steps, tokens.follow_token(session, token_id))


@slow_query("prompt")
def prompt(context: RequestContext) -> PromptTokens:
    return prompt_tokens(context.session)
