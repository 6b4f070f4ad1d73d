"""Both distributions of any language, from masked runs and their importance weights.

The runs are plain sessions, so `masked` is just what decoding does. Masking overstates a run by one
over the product of its allowed masses, so that product is its weight in `conditional`.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from playground.analysis import importance
from playground.analysis.distortion.result import Distortion
from playground.analysis.importance import Ways, Work
from playground.core.errors import EngineError, InputError, RunStopped

if TYPE_CHECKING:
    from playground.decoding.session import Session

SAMPLES = 64
_AT_ONCE = 64
_FEW = 10  # Effective samples.


@dataclass
class _Run:
    """`credits` holds the log-weight that it gives to each accepted text on its way."""

    session: Session
    log_weight: float = 0.0
    credits: dict[str, float] = field(default_factory=dict)

    def step(self, ways: Ways, count_end: bool) -> None:
        session, count = self.session, len(self.session.steps)
        if ways.is_end.any() and not count_end:
            self._credit()
        with suppress(RunStopped):
            session.step()
        if session.outcome and session.outcome.reason == "error":
            raise EngineError(session.outcome.message)
        # The weights are those of runs that never go back, so one that does counts for nothing.
        went_on = len(session.steps) > count
        self.log_weight += importance.log_sum(ways.log_probs) if went_on else -math.inf
        if session.stop_reason == "eos" and count_end:
            self._credit()

    def _credit(self) -> None:
        if self.log_weight > -math.inf:
            self.credits[self.session.text] = self.log_weight


def estimate(start: Session, count: int, max_tokens: int, count_end: bool) -> Work[Distortion]:
    limit = min(max_tokens, importance.room_of(start))
    seeds = np.random.default_rng(start.sampling.seed).integers(2**63, size=count).tolist()
    texts, credits, extensible = list[str](), list[dict[str, float]](), list[str]()
    for first in range(0, count, _AT_ONCE):
        live = runs = [_Run(importance.reseeded(start, s)) for s in seeds[first : first + _AT_ONCE]]
        while live:
            for run, ways in zip(live, importance.ways_on([r.session for r in live]), strict=True):
                if ways.is_end.any() and not ways.is_end.all() and not extensible:
                    extensible.append(run.session.text)
                run.step(ways, count_end)
            live = [r for r in live if not r.session.stop_reason and len(r.session.steps) < limit]
            done = first + len(runs) - len(live)
            taken = [len(run.session.steps) for run in live]
            message = f"{done:,} of {count:,} samples have stopped"
            step = f"Step {max(taken)}: " if taken else ""
            yield step + message, (done + sum(taken) / limit) / count
        texts += [run.session.text for run in runs if run.session.stop_reason == "eos"]
        credits += [run.credits for run in runs if run.credits]

    if not credits:
        raise InputError(
            f"None of the {count:,} samples reached an accepted text within {limit:,} tokens "
            "and without a dead end.",
            hint="Raise the token limit or the number of samples.",
        )
    weights = importance.shares([weight for each in credits for weight in each.values()])
    masked = importance.by_text(texts, [1 / count] * len(texts))
    conditional = importance.by_text((text for each in credits for text in each), weights)
    effective = importance.effective_number([importance.log_sum([*c.values()]) for c in credits])
    notes = () if count_end else importance.prefix_warning(conditional, extensible)
    if lost := count - len(texts):
        notes += (
            f"{lost:,} of {count:,} masked runs met a dead end or were cut off at {limit:,} tokens."
            " Longer texts are in neither distribution.",
        )
    if effective < _FEW:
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
