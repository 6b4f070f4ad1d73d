"""Why a run allows or refuses a token. The reason is its constraint's, unless the run has one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from playground.automata.parsing.bookmark import Bookmark
from playground.constraints.base import Constraint
from playground.constraints.explain.check import (
    AT_BUDGET,
    Explanation,
    by_callback,
    explain,
    other_cause,
)
from playground.constraints.explain.judge import Judge, judge_for
from playground.core.errors import InputError, UnsupportedConstraint
from playground.core.trace import bytes_of
from playground.core.vocabulary import Token, utf8
from playground.decoding.callbacks.matcher import CallbackMatcher
from playground.engines.matcher import Matcher
from playground.engines.shipped import SHIPPED_ENGINES

if TYPE_CHECKING:
    from playground.decoding.history import History  # It imports torch.

ALREADY_INVALID = "the text is already invalid"


def explain_token(
    constraint: Constraint | None, history: History, token: int | str, index: int
) -> Explanation:
    """Explain it at the step `index`, which may be the next one. A text means its first token."""
    vocabulary = history.matcher.vocabulary
    if isinstance(token, str):
        if not token:
            raise InputError("An empty text has no token to explain.")
        token = vocabulary.ids_by_bytes.get(utf8(token), vocabulary.encode(token)[:1])[-1]
    shown = vocabulary.token(token)
    if index < len(history.steps):
        step = history.steps[index]
        allowed = step.mask[token] and token not in step.struck
        cause = other_cause(step, token)
    elif history.steps and history.steps[-1].chosen.is_end:
        return Explanation(shown, False, "the run has ended")
    elif path := history.callbacks.path_at(token):
        return Explanation(shown, True, f"it begins {path}, so the callback there is asked first")
    else:
        allowed = history.matcher.mask()[token]
        cause = _matcher_reason(history.matcher)
    prefix = bytes_of(history.steps[:index])
    return explain_under(history.matcher.engine, constraint, prefix, shown, bool(allowed), cause)


def explain_under(
    engine: str,
    constraint: Constraint | None,
    prefix: bytes,
    token: Token,
    in_mask: bool,
    cause: str | None,
) -> Explanation:
    """Like `explain`, but a library as shipped decides, and is named where it is wrong."""
    if engine not in SHIPPED_ENGINES or constraint is None:
        return explain(constraint, prefix, token, in_mask, cause)
    if has_left(constraint, prefix):
        return Explanation(token, in_mask, f"{ALREADY_INVALID}, so {engine} decides")
    by_constraint = explain(constraint, prefix, token, True)
    if in_mask and not by_constraint.allowed:
        reason = explain(constraint, prefix, token, False).reason
        return replace(by_constraint, allowed=True, reason=f"{engine} admits it, though {reason}")
    cause = cause or f"the constraint allows it, but {engine} does not"
    return explain(constraint, prefix, token, in_mask, cause)


def has_left(constraint: Constraint, prefix: bytes) -> bool:
    """Whether no accepted text begins so. Only a wrong mask leads there."""
    try:
        return bool(prefix) and _viable_texts(judge_for(constraint)).read(prefix) is None
    except UnsupportedConstraint:
        return False


@lru_cache(maxsize=8)
def _viable_texts(judge: Judge) -> Bookmark[bytes | None]:
    """Reads a text as itself if some accepted text begins so, and otherwise as None."""

    def feed(text: bytes | None, data: bytes) -> bytes | None:
        return None if text is None or judge.refusal(text, data) else text + data

    return Bookmark(b"", feed)


def first_refusal(
    constraint: Constraint | None, history: History, token_ids: Iterable[int]
) -> Explanation | None:
    """Why these tokens cannot come next, or None if they can. The history stays as it is."""
    trial, text = history.matcher.fork(), bytes_of(history.steps)
    for token_id in token_ids:
        if not trial.try_advance(token_id):
            token = trial.vocabulary.token(token_id)
            return explain_under(
                trial.engine, constraint, text, token, False, _matcher_reason(trial)
            )
        text += trial.vocabulary.tokens[token_id]
    return None


def _matcher_reason(matcher: Matcher) -> str | None:
    """What to say of a token that the constraint allows and the matcher does not."""
    if matcher.at_budget:
        return AT_BUDGET
    return by_callback(matcher.path) if isinstance(matcher, CallbackMatcher) else None
