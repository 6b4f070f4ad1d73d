"""Why a run allows or refuses a token: its constraint's reason, or a callback's or a dead end's."""

from __future__ import annotations

from collections.abc import Iterable

from playground.constraints.base import Constraint
from playground.constraints.explain.explain import Explanation, by_callback, explain, other_cause
from playground.core.errors import InputError
from playground.core.trace import bytes_of
from playground.core.vocabulary import utf8
from playground.decoding.callbacks.matcher import Steered
from playground.decoding.history import Course
from playground.engines.matcher import Matcher


def explain_token(
    constraint: Constraint | None, course: Course, token: int | str, index: int, ended: bool
) -> Explanation:
    """At the step `index`, which may be the next one. A text means its first token."""
    matcher, vocabulary = course.matcher, course.matcher.vocabulary
    if isinstance(token, str):
        if not token:
            raise InputError("An empty text has no token to explain.")
        token = vocabulary.ids_by_bytes.get(utf8(token), vocabulary.encode(token)[:1])[-1]
    shown = vocabulary.token(token)
    if index < len(course.steps):
        taken = course.steps[index]
        possible, cause = taken.mask[token] and token not in taken.struck, other_cause(taken, token)
    elif ended:
        return Explanation(shown, False, "the run has ended")
    elif path := matcher.callback_at(token):
        return Explanation(shown, True, f"it begins {path}, so the callback there is asked first")
    else:
        possible, cause = matcher.mask()[token], _steering(matcher)
    return explain(constraint, bytes_of(course.steps[:index]), shown, bool(possible), cause)


def first_refused(
    constraint: Constraint | None, course: Course, token_ids: Iterable[int]
) -> Explanation | None:
    """Why these tokens cannot come next, if they cannot. The course stays where it is."""
    trial, text = course.matcher.fork(), bytes_of(course.steps)
    for token_id in token_ids:
        if not trial.try_advance(token_id):
            token = trial.vocabulary.token(token_id)
            return explain(constraint, text, token, False, _steering(trial))
        text += trial.vocabulary.tokens[token_id]
    return None


def _steering(matcher: Matcher) -> str | None:
    return by_callback(matcher.path) if isinstance(matcher, Steered) else None
