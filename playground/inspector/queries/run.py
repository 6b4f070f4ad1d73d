"""Questions about a live run. They may take forward passes, and change nothing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from playground.analysis import tokens
from playground.analysis.branches import compare_branches, unconstrained
from playground.analysis.documents import document_effect
from playground.core.errors import InputError, RunStopped
from playground.inspector.exports import EXPORTS
from playground.inspector.queries.question import Question
from playground.inspector.queries.weighing import WEIGHING_QUERIES
from playground.inspector.views.candidates import ROWS, token_of
from playground.inspector.views.documents import effect_view
from playground.inspector.views.pairs import SideBySide, fork_view, replay_view
from playground.inspector.views.prompt import prompt_tokens
from playground.inspector.views.standings import Course, StandingView, course_view, standing_view
from playground.inspector.views.tokens import TokenView

_MOST_FOUND = 200
_FREE_TOKENS = 12


@dataclass(frozen=True)
class Page:
    """With `more`, the search stopped at `total`. With `spelling`, no one token holds the text."""

    rows: tuple[StandingView, ...]
    total: int
    more: bool = False
    spelling: bool = False


@dataclass(frozen=True)
class Continuation:
    tokens: tuple[TokenView, ...]
    ended: bool


def _tokens(question: Question) -> Page:
    """A page of the tokens that hold a text or, with no text, of the allowed ones."""
    session, step, offset = question.session, question.step, question.args.offset
    if not question.args.text:
        allowed = tokens.allowed_tokens(session, step.index, offset, ROWS)
        return Page(tuple(standing_view(session, s) for s in allowed), step.allowed_count)
    vocabulary, text = session.vocabulary, question.args.text
    found = [token.token_id for token in tokens.search_tokens(vocabulary, text, _MOST_FOUND + 1)]
    token_ids = found or list(dict.fromkeys(vocabulary.encode(text)))
    listed = token_ids[:_MOST_FOUND]
    page = (tokens.token_standing(session, i, step.index) for i in listed[offset:][:ROWS])
    rows = tuple(standing_view(session, standing) for standing in page)
    return Page(rows, len(listed), more=listed != token_ids, spelling=not found)


def _standing(question: Question) -> StandingView:
    session = question.session
    standing = tokens.token_standing(session, question.token_id, question.step.index)
    return standing_view(session, standing)


def _course(question: Question) -> Course:
    session = question.session
    return course_view(session.steps, tokens.follow_token(session, question.token_id))


def _unconstrained(question: Question) -> Continuation:
    index = question.step.index
    free = unconstrained(question.session, index, _FREE_TOKENS)
    shown = tuple(token_of(step.chosen) for step in free.steps[index:])
    return Continuation(shown, free.stop_reason == "eos")


def _replay(question: Question) -> SideBySide:
    runs = question.shown.runs
    if not runs.can_replay(question.typed):
        raise InputError("Only a change of the constraint or the engine can be replayed.")
    replay, instead = runs.replay(question.typed), None
    if replay.diverges_at is not None:
        with suppress(RunStopped):
            instead = replay.session.branch(replay.diverges_at).step()
    return replay_view(runs.session.steps, replay, instead)


def _compare(question: Question) -> SideBySide:
    tree = question.shown.runs.tree
    first, second = tree[question.args.name], tree.current
    fork = compare_branches(first.session, second.session)
    return fork_view((first.name, second.name), first.session.steps, second.session.steps, fork)


def _exported(name: str, question: Question) -> object:
    return EXPORTS[name](question.session, question)


RUN_QUERIES: dict[str, Callable[[Question], object]] = {
    "tokens": _tokens,
    "standing": _standing,
    "course": _course,
    "unconstrained": _unconstrained,
    "replay": _replay,
    "compare": _compare,
    "prompt": lambda question: prompt_tokens(question.session),
    "effect": lambda question: effect_view(document_effect(question.session)),
    **WEIGHING_QUERIES,
    **{name: partial(_exported, name) for name in EXPORTS},
}
