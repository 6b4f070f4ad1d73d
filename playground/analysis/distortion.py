"""Masking token by token does not sample from the model conditioned on the constraint.

Say that the constraint accepts " New Zealand" and " Manhattan". The model gives " New" 0.4 and
" Manhattan" 0.02, and after " New" it gives " Zealand" only 0.001, since it meant " York".

Locally constrained decoding, as every engine does it, renormalises at each step and never looks
ahead. The conditional distribution renormalises once, over whole texts. Each writes " New Zealand"
with this probability:

>>> round(0.4 / (0.4 + 0.02), 2)
0.95
>>> round(0.4 * 0.001 / (0.4 * 0.001 + 0.02), 2)
0.02

That gap is the distortion (Park et al. 2024, "Grammar-Aligned Decoding"). `importance` has the
weight that turns the first distribution into the second. This module estimates both with it, or,
for a constraint with few texts, has `language_search` find them to any precision. `smc` uses the
weights while it decodes.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np

from playground.analysis import importance
from playground.analysis.importance import Job, NextTokens, ProgressCallback, logsumexp, softmax
from playground.analysis.language_search import SearchTree, enumerate_language
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import EngineError, InputError, RunStopped

if TYPE_CHECKING:
    from playground.decoding.session import Session

_SAMPLES = 64
_TOLERANCE = 1e-6
_BATCH_SIZE = 64
_FEW_EFFECTIVE_SAMPLES = 10


@dataclass(frozen=True)
class Distortion(NotebookDisplay):
    """`masked` is the distribution of locally constrained decoding, and `conditional` is the
    model's, given that the text is accepted. Both are at temperature 1, the likeliest text first.

    A search sets `unexplored`, the most by which any of its figures can be off. An estimate sets
    `samples` and `effective_samples`. `unfinished` is the share of masked runs that end in no text.
    """

    masked: dict[str, float]
    conditional: dict[str, float]
    count_end: bool
    unfinished: float = 0.0
    unexplored: float | None = None
    samples: int | None = None
    effective_samples: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def distance(self) -> float:
        """The total variation distance: 0 if they agree, 1 if they share no text."""
        # `masked` lacks the unfinished runs. Summing where `conditional` is larger counts them too.
        gaps = (share - self.masked.get(text, 0.0) for text, share in self.conditional.items())
        return min(1.0, float(sum(gap for gap in gaps if gap > 0)))

    @property
    def method(self) -> str:
        """How the figures were found, and what the end token counts for."""
        if self.unexplored is None:
            how = (
                f"Estimated from {self.samples:,} weighted samples, whose effective number is "
                f"{self.effective_samples:,.1f}. A text that no sample wrote is missed."
            )
        elif self.unexplored:
            how = f"Searched over all spellings, with probability {self.unexplored:.2g} unexplored."
        else:
            how = "Searched over all spellings, with nothing unexplored."
        return f"{how} {importance.end_convention(self.count_end)}"

    def __repr__(self) -> str:
        texts = self.ranked()
        rows = [f"{self.masked[t]:>9.3g} {self.conditional[t]:>12.3g}  {t!r}" for t in texts[:20]]
        more = [f"and {len(texts) - 20:,} more"] if len(texts) > 20 else []
        head = [f"Distance {self.distance:.3g}. {self.method}", "   masked  conditional"]
        return "\n".join([*head, *rows, *more, *self.notes])

    def ranked(self) -> list[str]:
        """Every text, by the larger of its two probabilities."""
        return sorted(self.conditional, key=lambda t: -max(self.masked[t], self.conditional[t]))


@check_types("count_end", "progress")
def distortion(
    session: Session,
    *,
    count_end: bool | None = None,
    samples: int | None = None,
    max_tokens: int = 128,
    tolerance: float = _TOLERANCE,
    progress: ProgressCallback | Literal[False] | None = None,
) -> Distortion:
    """Both distributions after the session's prompt, at temperature 1. The session stays as it is.

    A small finite language is searched until at most `tolerance` is unexplored. Any other, or any
    at all if `samples` is given, is estimated from runs of at most `max_tokens`. With `count_end`,
    a text's conditional probability includes the end token's: the default in a chat only.
    `progress(message, share)` is called after each batch, and cancels by raising.
    """
    count = _SAMPLES if samples is None else samples
    job = distortion_job(session, count_end, count, max_tokens, samples is None, tolerance)
    return importance.run_to_completion(job, progress)


def distortion_job(
    session: Session,
    count_end: bool | None,
    samples: int,
    max_tokens: int,
    may_search: bool,
    tolerance: float = _TOLERANCE,
) -> Job[Distortion]:
    """`distortion`, as a job that pauses after each batch."""
    start = importance.proposal_session(session, "Distortion")
    count_end = importance.resolve_count_end(start, count_end)
    limit = min(importance.positive_int("max_tokens", max_tokens), start.context_left)
    if not (isinstance(tolerance, Real) and 0 <= tolerance < 1):
        raise InputError(f"tolerance must be 0 or more and below 1, not {tolerance!r}.")
    if may_search and (language := enumerate_language(start.matcher)):
        return _search(SearchTree(start, *language, count_end), tolerance)
    count = importance.positive_int("samples", samples)
    return _importance_sampling(start, count, limit, count_end)


def _search(tree: SearchTree, tolerance: float) -> Job[Distortion]:
    unexplored, cause = yield from tree.search(tolerance)
    log_probs = list(tree.log_probs.values())
    if max(log_probs) == -math.inf:
        raise InputError(f"The search reached {cause} before it found a whole text.")
    conditional = importance.sum_by_text(tree.log_probs, softmax(log_probs))
    notes = () if tree.count_end else importance.prefix_warning(conditional)
    if unexplored > tolerance:
        notes += (f"The search stopped at {cause}, with {unexplored:.2g} unexplored.",)
    if tree.unfinished:
        notes += (f"Masking runs into a dead end with probability {tree.unfinished:.2g}.",)
    masked = importance.sum_by_text(tree.masked, tree.masked.values())
    return Distortion(masked, conditional, tree.count_end, tree.unfinished, unexplored, notes=notes)


@dataclass
class _WeightedRun:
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
) -> Job[Distortion]:
    """Counting the runs gives `masked`, and adding up their weights gives `conditional`."""
    seeds = np.random.default_rng(start.sampling.seed).integers(2**63, size=count).tolist()
    finished: list[str] = []
    accepted: list[dict[str, float]] = []
    extensible: list[str] = []
    for first in range(0, count, _BATCH_SIZE):
        batch = [_WeightedRun(start.branch(0)) for _ in seeds[first : first + _BATCH_SIZE]]
        for sample, seed in zip(batch, seeds[first:], strict=False):
            sample.session.sampling = replace(start.sampling, seed=seed)
        active = batch
        while active:
            rows = importance.next_tokens([sample.session for sample in active])
            for sample, allowed in zip(active, rows, strict=True):
                if allowed.may_end_or_continue and not extensible:
                    extensible.append(sample.session.text)
                sample.step(allowed, count_end)
            running = (sample for sample in active if not sample.session.stop_reason)
            active = [sample for sample in running if len(sample.session.steps) < limit]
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
    weights = softmax([log_weight for run in accepted for log_weight in run.values()])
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
