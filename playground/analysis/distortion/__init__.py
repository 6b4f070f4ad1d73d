"""How far masking token by token is from sampling the model conditioned on the constraint."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

from playground.analysis import importance
from playground.analysis.distortion.language import small_language
from playground.analysis.distortion.result import Distortion
from playground.analysis.distortion.samples import SAMPLES, estimate
from playground.analysis.distortion.search import explore
from playground.analysis.importance import Progress, Work
from playground.core.errors import InputError

if TYPE_CHECKING:
    from playground.decoding.session import Session

__all__ = ["Distortion", "distortion", "measuring"]

TOLERANCE = 1e-6


def distortion(
    session: Session,
    *,
    count_end: bool | None = None,
    samples: int | None = None,
    max_tokens: int = 128,
    tolerance: float = TOLERANCE,
    progress: Progress | None = None,
) -> Distortion:
    """Both distributions after the session's prompt, at temperature 1. The session stays as it is.

    A small finite language is searched until at most `tolerance` is unexplored. Any other, or any
    at all if `samples` is given, is estimated from runs of at most `max_tokens`. With `count_end`,
    a text's conditional probability includes the end token's: the default in a chat only.
    `progress(message, share)` is called after each batch, and cancels by raising.
    """
    count = SAMPLES if samples is None else samples
    work = measuring(session, count_end, count, max_tokens, samples is None, tolerance)
    return importance.finish(work, progress)


def measuring(
    session: Session,
    count_end: bool | None,
    samples: int,
    max_tokens: int,
    may_search: bool,
    tolerance: float = TOLERANCE,
) -> Work[Distortion]:
    start = importance.start_of(session, "Distortion")
    count_end = importance.counts_end(start, count_end)
    max_tokens = importance.positive("max_tokens", max_tokens)
    if not (isinstance(tolerance, Real) and 0 <= tolerance < 1):
        raise InputError(f"tolerance must be 0 or more and below 1, not {tolerance!r}.")
    if may_search and (language := small_language(importance.matcher_of(start))):
        return explore(start, *language, count_end, tolerance)
    return estimate(start, importance.positive("samples", samples), max_tokens, count_end)
