"""Measure the distortion: by a search if the language is small, else by importance sampling."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from playground.analysis import importance
from playground.analysis.distortion.result import Distortion
from playground.analysis.distortion.search import enumerate_language, search
from playground.analysis.importance import NextTokens, ProgressCallback, Work, logsumexp
from playground.core.errors import EngineError, InputError, RunStopped

if TYPE_CHECKING:
    from playground.decoding.session import Session

_SAMPLES = 64
_TOLERANCE = 1e-6
_BATCH_SIZE = 64
_FEW_EFFECTIVE_SAMPLES = 10


def distortion(
    session: Session,
    *,
    count_end: bool | None = None,
    samples: int | None = None,
    max_tokens: int = 128,
    tolerance: float = _TOLERANCE,
    progress: ProgressCallback | None = None,
) -> Distortion:
    """Both distributions after the session's prompt, at temperature 1. The session stays as it is.

    A small finite language is searched until at most `tolerance` is unexplored. Any other, or any
    at all if `samples` is given, is estimated from runs of at most `max_tokens`. With `count_end`,
    a text's conditional probability includes the end token's: the default in a chat only.
    `progress(message, share)` is called after each batch, and cancels by raising.
    """
    count = _SAMPLES if samples is None else samples
    work = measuring(session, count_end, count, max_tokens, samples is None, tolerance)
    return importance.run_to_completion(work, progress)


def measuring(
    session: Session,
    count_end: bool | None,
    samples: int,
    max_tokens: int,
    may_search: bool,
    tolerance: float = _TOLERANCE,
) -> Work[Distortion]:
    """`distortion`, as a job that pauses after each batch."""
    start = importance.proposal_session(session, "Distortion")
    count_end = importance.resolve_count_end(start, count_end)
    limit = min(importance.positive_int("max_tokens", max_tokens), start.context_left)
    if not (isinstance(tolerance, Real) and 0 <= tolerance < 1):
        raise InputError(f"tolerance must be 0 or more and below 1, not {tolerance!r}.")
    if may_search and (language := enumerate_language(start.matcher)):
        return search(start, *language, count_end, tolerance)
    return _importance_sampling(
        start, importance.positive_int("samples", samples), limit, count_end
    )


@dataclass
class _Sample:
    """One ordinary constrained run. `accepted` maps the texts that it counts for to log-weights.

    If the end token does not count, those are all the accepted texts that the run passes.
    """

    session: Session
    log_weight: float = 0.0
    accepted: dict[str, float] = field(default_factory=dict)

    def step(self, allowed: NextTokens, count_end: bool) -> None:
        session = self.session
        if allowed.is_end.any() and not count_end:
            self._accept()
        length = len(session.steps)
        with suppress(RunStopped):
            session.step()
        if session.outcome and session.outcome.reason == "error":
            raise EngineError(session.outcome.message)
        # The weight is right only for a run that never backtracks, so one that does gets weight 0.
        advanced = len(session.steps) > length
        self.log_weight += logsumexp(allowed.log_probs) if advanced else -math.inf
        if session.stop_reason == "eos" and count_end:
            self._accept()

    def _accept(self) -> None:
        if self.log_weight > -math.inf:
            self.accepted[self.session.text] = self.log_weight


def _importance_sampling(
    start: Session, count: int, limit: int, count_end: bool
) -> Work[Distortion]:
    """Counting the runs gives `masked`, and adding up their weights gives `conditional`."""
    seeds = np.random.default_rng(start.sampling.seed).integers(2**63, size=count).tolist()
    finished: list[str] = []
    accepted: list[dict[str, float]] = []
    extensible: list[str] = []
    for first in range(0, count, _BATCH_SIZE):
        batch = [_Sample(start.branch(0)) for _ in seeds[first : first + _BATCH_SIZE]]
        for sample, seed in zip(batch, seeds[first:], strict=False):
            sample.session.sampling = replace(start.sampling, seed=seed)
        active = batch
        while active:
            rows = importance.next_tokens([sample.session for sample in active])
            for sample, allowed in zip(active, rows, strict=True):
                if allowed.may_end_or_continue and not extensible:
                    extensible.append(sample.session.text)
                sample.step(allowed, count_end)
            active = [
                s for s in active if not s.session.stop_reason and len(s.session.steps) < limit
            ]
            stopped = first + len(batch) - len(active)
            lengths = [len(sample.session.steps) for sample in active]
            step = f"Step {max(lengths)}: " if lengths else ""
            message = f"{step}{stopped:,} of {count:,} samples have stopped"
            yield message, (stopped + sum(lengths) / limit) / count
        finished += [sample.session.text for sample in batch if sample.session.stop_reason == "eos"]
        accepted += [sample.accepted for sample in batch if sample.accepted]

    if not accepted:
        raise InputError(
            f"None of the {count:,} samples reached an accepted text within {limit:,} tokens "
            "and without a dead end.",
            hint="Raise the token limit or the number of samples.",
        )
    masked = importance.sum_by_text(finished, [1 / count] * len(finished))
    texts = [text for run in accepted for text in run]
    weights = importance.softmax([log_weight for run in accepted for log_weight in run.values()])
    conditional = importance.sum_by_text(texts, weights)
    effective = importance.effective_sample_size([logsumexp([*run.values()]) for run in accepted])

    notes = () if count_end else importance.prefix_warning(conditional, extensible)
    if lost := count - len(finished):
        notes += (
            f"{lost:,} of {count:,} masked runs met a dead end or were cut off at {limit:,} tokens."
            " Longer texts are in neither distribution.",
        )
    if effective < _FEW_EFFECTIVE_SAMPLES:
        notes += ("Few samples carry the weight, so the estimate is rough. Take more.",)
    return Distortion(
        masked=masked | {text: 0.0 for text in conditional if text not in masked},
        conditional=conditional | {text: 0.0 for text in masked if text not in conditional},
        count_end=count_end,
        unfinished=lost / count,
        samples=count,
        effective_samples=effective,
        notes=notes,
    )
