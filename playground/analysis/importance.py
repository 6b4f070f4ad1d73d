"""Importance weights, with locally constrained decoding as the proposal.

At each step the proposal divides the model's probability by Z, the mass that the mask allows. So it
overstates a whole run by one over the product of the Zs. That product is the run's importance
weight, and weighted runs follow the target: the model conditioned on the constraint.

In the example of `distortion`, Z is 0.42 at the first step and 0.001 after " New". Of 21 runs,
about 20 write " New Zealand". The weights correct that, but leave little more than one sample:

>>> texts = [" New Zealand"] * 20 + [" Manhattan"]
>>> log_weights = np.log([0.42 * 0.001] * 20 + [0.42])
>>> round(sum_by_text(texts, softmax(log_weights))[" New Zealand"], 2)
0.02
>>> round(effective_sample_size(log_weights), 2)
1.04

See Loula et al. 2025, "Syntactic and Semantic Control of Large Language Models via Sequential
Monte Carlo".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground.core.errors import InputError, ModelError
from playground.core.trace import Sampling

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")
Floats = NDArray[np.float64]
ProgressCallback = Callable[[str, float], object]
Job = Generator[tuple[str, float], None, T]
"""A long job that yields a message and the fraction done after each batch, and returns a T."""


def logsumexp(values: Sequence[float] | Floats) -> float:
    """The log of the sum of the exponentials, with no underflow. It is −∞ for no values."""
    top = float(np.max(values, initial=-math.inf))
    return top if top == -math.inf else top + math.log(np.exp(np.subtract(values, top)).sum())


def softmax(log_weights: Sequence[float] | Floats) -> Floats:
    """The weights, normalised to sum to 1. At least one must be above 0."""
    return np.exp(np.subtract(log_weights, logsumexp(log_weights)), dtype=np.float64)


def effective_sample_size(log_weights: Sequence[float] | Floats) -> float:
    """Kish's (Σw)² / Σw²: how many samples of equal weight would tell as much as these."""
    return 1 / float(np.square(softmax(log_weights)).sum())


def sum_by_text(texts: Iterable[str], weights: Iterable[float]) -> dict[str, float]:
    """Each text's total weight, the heaviest first."""
    sums: dict[str, float] = {}
    for text, weight in zip(texts, weights, strict=True):
        sums[text] = sums.get(text, 0.0) + float(weight)
    return dict(sorted(sums.items(), key=lambda pair: -pair[1]))


def proposal_session(session: Session, method: str) -> Session:
    """The session before its first step, at temperature 1. Errors name the `method` that asks."""
    from playground.decoding.session import Session  # It imports torch.

    if not isinstance(session, Session):
        raise InputError(f"{method} takes a Session, not a {type(session).__name__}.")
    if session.constraint is None:
        raise InputError(f"{method} needs a constraint, and this session has none.")
    if session.callbacks:
        raise InputError(
            f"{method} is not defined with callbacks: the model does not draw what they insert.",
            hint="Leave the callbacks out.",
        )
    if session.scorer.max_logprobs is not None:
        raise InputError(
            f"{method} needs every token's probability, and a remote model gives only the "
            "likeliest.",
            hint="Use a local model.",
        )
    # Thousands of rows of logits will follow, and must not evict those of the user's own run.
    proposal = session.with_own_logits()
    proposal.sampling = Sampling(temperature=1.0, seed=session.sampling.seed)
    proposal.custom_draw = None
    return proposal


@dataclass(frozen=True)
class NextTokens:
    """The tokens that a session can take next. Their `log_probs` are the raw model's."""

    token_ids: NDArray[np.intp]
    log_probs: Floats
    is_end: NDArray[np.bool_]

    @property
    def may_end_or_continue(self) -> bool:
        return bool(self.is_end.any() and not self.is_end.all())


def next_tokens(sessions: Sequence[Session]) -> list[NextTokens]:
    """The next tokens of several branches of one session, from one batched forward pass."""
    matchers = {session.token_ids: session.matcher for session in sessions}
    rows = log_probs_after(sessions[0], list(matchers))
    found = {}
    for (completion, matcher), row in zip(matchers.items(), rows, strict=True):
        # What an inexact mask allows in excess is never taken, so it is no part of Z.
        token_ids = np.flatnonzero(matcher.exact_mask() & (row > -math.inf))
        is_end = np.isin(token_ids, list(matcher.vocabulary.eos_ids))
        found[completion] = NextTokens(token_ids, row[token_ids], is_end)
    return [found[session.token_ids] for session in sessions]


def log_probs_after(session: Session, completions: Sequence[tuple[int, ...]]) -> Iterator[Floats]:
    """A row for each completion. It is float64, which can add 1e-9 to a probability near 1."""
    rows = session.scorer.logits(completions)
    assert rows is not None  # `proposal_session` has refused a server.
    for logits in rows:
        row = logits.cpu().double().log_softmax(0).numpy()
        if np.isnan(row).any():
            hint = 'Load it with dtype="float32".'
            raise ModelError("The model's logits are not numbers.", hint=hint)
        yield row


def run_to_completion(job: Job[T], progress: ProgressCallback | Literal[False] | None) -> T:
    while True:
        try:
            report = next(job)
        except StopIteration as done:
            result: T = done.value
            return result
        if progress:
            progress(*report)


def positive_int(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def resolve_count_end(session: Session, count_end: bool | None) -> bool:
    """By default the end token counts only in a chat. After a raw prompt, models rarely stop."""
    if count_end not in (None, True, False):
        raise InputError(f"count_end must be True, False or None, not {count_end!r}.")
    return session.prompt.messages is not None if count_end is None else bool(count_end)


def end_convention(count_end: bool) -> str:
    return f"The end token counts for {'every' if count_end else 'no'} text."


def prefix_warning(weights: dict[str, float], extensible: Iterable[str] = ()) -> tuple[str, ...]:
    """Warn of the heaviest text that is a prefix of another, as " C" is of " C++".

    The `extensible` texts are known to be prefixes, even if no longer text has a weight.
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
