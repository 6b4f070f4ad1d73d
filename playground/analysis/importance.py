"""What it takes to weigh whole texts, for `distortion` and `smc` alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.core.errors import InputError, ModelError
from playground.core.trace import Sampling
from playground.engines.matcher import Matcher

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")
Floats = NDArray[np.float64]
Progress = Callable[[str, float], object]
Work = Generator[tuple[str, float], None, T]
"""It pauses after each batch, with a message and the share that is done. Drop it to cancel."""


class Ways(NamedTuple):
    """The tokens that a session would take next, with the raw model's log-probabilities."""

    token_ids: NDArray[np.intp]
    log_probs: Floats
    is_end: NDArray[np.bool_]


def finish(work: Work[T], progress: Progress | None) -> T:
    while True:
        try:
            report = next(work)
        except StopIteration as done:
            result: T = done.value
            return result
        if progress:
            progress(*report)


def start_of(session: Session, what: str) -> Session:
    """The session before its first step, at temperature 1.

    It keeps its own logits, so that thousands of rows do not push out those of the run on show.
    """
    from playground.decoding.session import Session

    if not isinstance(session, Session):
        raise InputError(f"{what} takes a Session, not a {type(session).__name__}.")
    if session.constraint is None:
        raise InputError(f"{what} needs a constraint, and this session has none.")
    if session.callbacks:
        raise InputError(
            f"{what} is not defined with callbacks: the model does not draw what they insert.",
            hint="Leave the callbacks out.",
        )
    if not session.model.whole_logits:
        raise InputError(
            f"{what} needs every token's probability, and a remote model gives only the likeliest.",
            hint="Use a local model.",
        )
    start = session.with_own_logits()
    start.sampling = Sampling(temperature=1.0, seed=session.sampling.seed)
    return start


def reseeded(session: Session, seed: int) -> Session:
    twin = session.branch(len(session.steps))
    twin.sampling = replace(session.sampling, seed=seed)
    return twin


def matcher_of(session: Session) -> Matcher:
    return session.matcher


def room_of(session: Session) -> int:
    """How many more steps the context holds."""
    return session.context_left


def counts_end(session: Session, count_end: bool | None) -> bool:
    if count_end not in (None, True, False):
        raise InputError(f"count_end must be True, False or None, not {count_end!r}.")
    return session.prompt.messages is not None if count_end is None else bool(count_end)


def positive(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def log_probs_after(start: Session, completions: Sequence[tuple[int, ...]]) -> Iterable[Floats]:
    """One batch. Float64 keeps a share of 1e-9 beside one of nearly 1."""
    for logits in start.logits_after(completions):
        row = logits.cpu().double().log_softmax(0).numpy()
        if np.isnan(row).any():
            raise ModelError(
                "The model's logits are not numbers.", hint='Load it with dtype="float32".'
            )
        yield row


def ways_on(sessions: Sequence[Session]) -> list[Ways]:
    """For branches of one start, in one batch. An inexact mask's surplus is left out."""
    distinct = {session.token_ids: session.matcher for session in sessions}
    rows, found = log_probs_after(sessions[0], list(distinct)), {}
    for (completion, matcher), row in zip(distinct.items(), rows, strict=True):
        token_ids = np.flatnonzero(matcher.exact_mask() & (row > -math.inf))
        is_end = np.isin(token_ids, list(matcher.vocabulary.eos_ids))
        found[completion] = Ways(token_ids, row[token_ids], is_end)
    return [found[session.token_ids] for session in sessions]


def log_sum(values: Sequence[float] | Floats) -> float:
    top = float(np.max(values, initial=-math.inf))
    return top if top == -math.inf else top + math.log(np.exp(np.subtract(values, top)).sum())


def shares(log_weights: Sequence[float] | Floats) -> Floats:
    """Weights that sum to 1. At least one must be above 0."""
    return np.exp(np.subtract(log_weights, log_sum(log_weights)), dtype=np.float64)


def effective_number(log_weights: Sequence[float] | Floats) -> float:
    """Kish's effective sample size: how many equal weights would tell as much."""
    return 1 / float(np.square(shares(log_weights)).sum())


def by_text(texts: Iterable[str], amounts: Iterable[float]) -> dict[str, float]:
    """The sum for each text, the largest first."""
    sums: dict[str, float] = {}
    for text, amount in zip(texts, amounts, strict=True):
        sums[text] = sums.get(text, 0.0) + float(amount)
    return dict(sorted(sums.items(), key=lambda pair: -pair[1]))


def end_convention(count_end: bool) -> str:
    return f"The end token counts for {'every' if count_end else 'no'} text."


def prefix_warning(weights: dict[str, float], extensible: Iterable[str] = ()) -> tuple[str, ...]:
    """For when the end token does not count. It names the heaviest text that can go on.

    The `extensible` ones are known to be able to, even if no longer text has a weight.
    """
    longer = dict.fromkeys(extensible, "other accepted texts")
    longer |= {a: repr(b) for a, b in pairwise(sorted(weights)) if b.startswith(a)}
    if not longer:
        return ()
    short = max(longer, key=lambda text: weights.get(text, 0.0))
    return (
        f"{short!r} is a prefix of {longer[short]}. Without the end token, its conditional "
        "probability includes the ways in which the model would go on, while masking stops there "
        "only if the model draws the end. Count the end token to compare like with like.",
    )
