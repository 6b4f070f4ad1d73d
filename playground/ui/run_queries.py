"""Questions about a live run. They may take forward passes, and change nothing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from playground.analysis import tokens
from playground.analysis.branches import compare_branches, unconstrained
from playground.analysis.export import TARGETS, code_for, steps_csv
from playground.analysis.prompt import prompt_report
from playground.errors import InputError, RunStopped
from playground.trace_file import dumps
from playground.ui.questions import Question
from playground.views.candidates import ROWS, token_of
from playground.views.pairs import SideBySide, fork_view, replay_view
from playground.views.standings import Course, StandingView, course_view, standing_view
from playground.views.tokens import TokenView, token_view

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


@dataclass(frozen=True)
class PromptTokens:
    tokens: tuple[TokenView, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class SavedFile:
    name: str
    text: str


@dataclass(frozen=True)
class CodeView:
    targets: dict[str, str]
    target: str
    code: str
    warnings: tuple[str, ...]


def _tokens(question: Question) -> Page:
    """A page of the tokens that hold a text or, with no text, of the allowed ones."""
    session, step, offset = question.session, question.step, question.args.offset
    if not question.args.text:
        allowed = tokens.allowed_tokens(session, step.index, offset, ROWS)
        return Page(tuple(standing_view(session, s) for s in allowed), step.allowed_count)
    vocabulary, text = session.model.vocabulary, question.args.text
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


def _prompt(question: Question) -> PromptTokens:
    report = prompt_report(question.session)
    # In a prompt, an end token goes by its own name.
    shown = tuple(token_view(*token._replace(is_end=False)) for token in report.tokens)
    return PromptTokens(shown, report.warnings)


def _code(question: Question) -> CodeView:
    target = question.args.target or next(iter(TARGETS))
    code = code_for(question.session.trace, target, question.max_tokens)
    return CodeView(TARGETS, target, code.text, code.warnings)


RUN_QUERIES: dict[str, Callable[[Question], object]] = {
    "tokens": _tokens,
    "standing": _standing,
    "course": _course,
    "unconstrained": _unconstrained,
    "replay": _replay,
    "compare": _compare,
    "prompt": _prompt,
    "code": _code,
    "save": lambda question: SavedFile("run.json", dumps(question.session.trace)),
    "csv": lambda question: SavedFile("steps.csv", steps_csv(question.session.trace)),
}
