"""Sequential Monte Carlo: decode many texts at once, and favour those that the mask cost least.

A particle's weight is the product of the allowed mass along its way. That is just the factor by
which masking overstates its text, so the weighted particles follow the conditional distribution.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.analysis import importance
from playground.analysis.importance import Floats, Progress, Ways, Work
from playground.core.display import Displayed
from playground.core.errors import RunStopped
from playground.core.vocabulary import Token

if TYPE_CHECKING:
    from playground.decoding.session import Session

PARTICLES = 32
_RESAMPLE_BELOW = 0.5  # Of the particles, as an effective number.


@dataclass(frozen=True)
class Round:
    """One step of all particles: each one's token, None if it had stopped, and its weight after.

    If they were then resampled, `parents` says which particle each new one copies.
    """

    tokens: tuple[Token | None, ...]
    weights: tuple[float, ...]
    effective: float
    parents: tuple[int, ...] | None


@dataclass(frozen=True)
class Particles(Displayed):
    """`session` holds the chosen particle's run, and `distribution` each finished text's weight."""

    distribution: dict[str, float]
    count_end: bool
    notes: tuple[str, ...]
    session: Session = field(repr=False)
    rounds: tuple[Round, ...] = field(repr=False)

    @property
    def text(self) -> str:
        return self.session.text


class _Particle(NamedTuple):
    """Particles with the same tokens share one session."""

    session: Session
    log_weight: float

    @property
    def is_live(self) -> bool:
        return self.session.stop_reason is None and self.log_weight > -math.inf


def smc(
    session: Session,
    particles: int = PARTICLES,
    *,
    max_tokens: int = 128,
    count_end: bool | None = None,
    progress: Progress | None = None,
) -> Particles:
    """Decode from the session's prompt by sequential Monte Carlo. The session stays as it is.

    The particles are drawn at temperature 1, from the session's seed. A greedy session then takes
    the heaviest text, and any other draws one by weight. `count_end` and `progress` are those of
    `distortion`.
    """
    return importance.finish(decoding(session, particles, max_tokens, count_end), progress)


def decoding(
    session: Session, count: int, max_tokens: int, count_end: bool | None
) -> Work[Particles]:
    start = importance.start_of(session, "Sequential Monte Carlo")
    count, count_end = (
        importance.positive("particles", count),
        importance.counts_end(start, count_end),
    )
    limit = min(importance.positive("max_tokens", max_tokens), importance.room_of(start))
    rng = np.random.default_rng(start.sampling.seed)
    swarm = [_Particle(start.branch(0), 0.0)] * count
    rounds, extensible = list[Round](), list[str]()
    while len(rounds) < limit and any(particle.is_live for particle in swarm):
        tokens = _step(swarm, count_end, rng, extensible)
        log_weights = [particle.log_weight for particle in swarm]
        if max(log_weights) == -math.inf:
            raise RunStopped(
                f"All {count:,} particles met dead ends by step {len(rounds)}.",
                hint="Use more particles, or a plain run, which can backtrack.",
            )
        weights, effective = (
            importance.shares(log_weights),
            importance.effective_number(log_weights),
        )
        goes_on = len(rounds) + 1 < limit and any(particle.is_live for particle in swarm)
        parents = None
        if goes_on and effective < _RESAMPLE_BELOW * count:
            parents = tuple(_evenly(weights, count, rng).tolist())
            swarm = [_Particle(swarm[parent].session, 0.0) for parent in parents]
        rounds.append(Round(tokens, tuple(weights.tolist()), effective, parents))
        stopped = sum(not particle.is_live for particle in swarm)
        message = f"Step {len(rounds)}: {stopped} of {count} particles have stopped"
        yield message, max(stopped / count, len(rounds) / limit)

    finished = [particle for particle in swarm if particle.session.stop_reason == "eos"]
    distribution = _weights_by_text(finished)
    start.sampling = session.sampling
    _retake_one(start, finished or swarm, rng)
    notes = () if count_end else importance.prefix_warning(distribution, extensible)
    return Particles(distribution, count_end, notes + _cut_off(swarm, limit), start, tuple(rounds))


def _step(
    swarm: list[_Particle], count_end: bool, rng: np.random.Generator, extensible: list[str]
) -> tuple[Token | None, ...]:
    """Give each live particle a token, and multiply its weight by the mass it was drawn from."""
    groups: dict[Session, list[int]] = {}
    for index, particle in enumerate(swarm):
        if particle.is_live:
            groups.setdefault(particle.session, []).append(index)
    tokens: list[Token | None] = [None] * len(swarm)
    for (session, members), ways in zip(
        groups.items(), importance.ways_on(list(groups)), strict=True
    ):
        if ways.is_end.any() and not ways.is_end.all():
            extensible.append(session.text)
        log_probs = ways.log_probs if count_end else _with_free_end(ways)
        log_mass = importance.log_sum(log_probs)
        heirs = [session] * len(members)
        if log_mass > -math.inf:
            drawn = _evenly(importance.shares(log_probs), len(members), rng)
            heirs = _grown(session, ways.token_ids[drawn].tolist())
        for index, heir in zip(members, heirs, strict=True):
            swarm[index] = _Particle(heir, swarm[index].log_weight + log_mass)
            tokens[index] = heir.steps[-1].chosen.token if log_mass > -math.inf else None
    return tuple(tokens)


def _with_free_end(ways: Ways) -> Floats:
    """Where the end token does not count, ending has probability 1."""
    free = ways.log_probs.copy()
    if ways.is_end.any():
        free[ways.is_end] -= importance.log_sum(free[ways.is_end])
    return free


def _evenly(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Systematic draws: whatever has a weight of 1 / count or more is sure to be among them."""
    total = weights.cumsum()
    points = (rng.random() + np.arange(count)) / count * total[-1]
    drawn: NDArray[np.intp] = total.searchsorted(points, side="right")
    return drawn.clip(max=np.flatnonzero(weights)[-1])  # A point can be rounded up to the total.


def _grown(session: Session, token_ids: list[int]) -> list[Session]:
    """A session for each token, one step longer. The first is the given one."""
    first, *others = dict.fromkeys(token_ids)
    heirs = {first: session} | {other: session.branch(len(session.steps)) for other in others}
    for token_id, heir in heirs.items():
        heir.force(token_id)
    return [heirs[token_id] for token_id in token_ids]


def _weights_by_text(particles: list[_Particle]) -> dict[str, float]:
    weights = importance.shares([particle.log_weight for particle in particles])
    return importance.by_text((particle.session.text for particle in particles), weights)


def _retake_one(start: Session, particles: list[_Particle], rng: np.random.Generator) -> None:
    """Only the tokens that the session would not have drawn itself end up marked as forced."""
    if start.sampling.temperature == 0:
        heaviest = next(iter(_weights_by_text(particles)))
        particles = [particle for particle in particles if particle.session.text == heaviest]
    (drawn,) = _evenly(importance.shares([particle.log_weight for particle in particles]), 1, rng)
    start.retake(step.token_id for step in particles[drawn].session.steps)
    start.cut_off()


def _cut_off(swarm: list[_Particle], limit: int) -> tuple[str, ...]:
    live = [particle.is_live for particle in swarm]
    if not any(live):
        return ()
    share = importance.shares([particle.log_weight for particle in swarm])[live].sum()
    return (
        f"{sum(live):,} of {len(swarm):,} particles, with {share:.1%} of the weight, were cut off "
        f"at {limit:,} tokens. Only finished texts are listed.",
    )
