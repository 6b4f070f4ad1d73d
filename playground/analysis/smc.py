"""Sequential Monte Carlo (SMC): decode many texts at once, and drop the unpromising ones early.

Importance sampling finishes every run, however little weight it has left. SMC advances its runs,
the particles, together, and each round has three phases:

1. Extend: each particle draws an allowed token.
2. Reweight: its weight is multiplied by the allowed mass.
3. Resample: if the weights have become too uneven, heavy particles are copied over light ones.

With these weights, the four new particles copy the second twice, and the last not at all:

>>> systematic_sample(np.array([0.25, 0.5, 0.25, 0.0]), 4, np.random.default_rng(0)).tolist()
[0, 1, 1, 2]

See Lew et al. 2023, "Sequential Monte Carlo Steering of Large Language Models using Probabilistic
Programs", and Douc et al. 2005, "Comparison of Resampling Schemes for Particle Filtering".
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from playground.analysis import importance
from playground.analysis.importance import Floats, Job, ProgressCallback, logsumexp, softmax
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import RunStopped
from playground.core.vocabulary import Token

if TYPE_CHECKING:
    from playground.decoding.session import Session

_ESS_THRESHOLD = 0.5  # Resample when the effective sample size is under this share of the count.


@dataclass(frozen=True)
class Round:
    """Each particle's new token (None if it had stopped) and its normalised weight after that.

    `effective` is the effective sample size. After resampling, particle `i` copies `parents[i]`.
    """

    tokens: tuple[Token | None, ...]
    weights: tuple[float, ...]
    effective: float
    parents: tuple[int, ...] | None


@dataclass(frozen=True)
class SmcResult(NotebookDisplay):
    """`session` holds the chosen particle's run, and `distribution` each finished text's weight."""

    distribution: dict[str, float]
    count_end: bool
    notes: tuple[str, ...]
    session: Session = field(repr=False)
    rounds: tuple[Round, ...] = field(repr=False)

    @property
    def text(self) -> str:
        return self.session.text


@dataclass
class _Particle:
    """Particles that have the same tokens may share one session."""

    session: Session
    log_weight: float = 0.0

    @property
    def is_active(self) -> bool:
        return self.session.stop_reason is None and self.log_weight > -math.inf


@check_types("count_end", "progress")
def smc(
    session: Session,
    particles: int = 32,
    *,
    max_tokens: int = 128,
    count_end: bool | None = None,
    progress: ProgressCallback | Literal[False] | None = None,
) -> SmcResult:
    """Decode from the session's prompt by sequential Monte Carlo. The session stays as it is.

    The particles are drawn at temperature 1, from the session's seed. A greedy session then takes
    the heaviest text, and any other draws one by weight. `count_end` and `progress` are those of
    `distortion`.
    """
    job = smc_job(session, particles, max_tokens, count_end)
    return importance.run_to_completion(job, progress)


def smc_job(
    session: Session, count: int, max_tokens: int, count_end: bool | None
) -> Job[SmcResult]:
    """`smc`, as a job that pauses after each round."""
    start = importance.proposal_session(session, "Sequential Monte Carlo")
    count = importance.positive_int("particles", count)
    count_end = importance.resolve_count_end(start, count_end)
    limit = min(importance.positive_int("max_tokens", max_tokens), start.context_left)
    rng = np.random.default_rng(start.sampling.seed)

    root = start.branch(0)
    particles = [_Particle(root) for _ in range(count)]
    rounds: list[Round] = []
    extensible: list[str] = []
    while len(rounds) < limit and _count_active(particles):
        tokens = _extend_and_reweight(particles, count_end, rng, extensible)
        log_weights = [particle.log_weight for particle in particles]
        if max(log_weights) == -math.inf:
            raise RunStopped(
                f"All {count:,} particles met dead ends by step {len(rounds)}.",
                hint="Use more particles, or a plain run, which can backtrack.",
            )
        weights = softmax(log_weights)
        effective = importance.effective_sample_size(log_weights)
        continues = len(rounds) + 1 < limit and _count_active(particles)
        parents = None
        # A copy starts with a fresh weight: the number of copies has taken the old one's place.
        if continues and effective < _ESS_THRESHOLD * count:
            parents = tuple(systematic_sample(weights, count, rng).tolist())
            particles = [_Particle(particles[parent].session) for parent in parents]
        rounds.append(Round(tokens, tuple(weights.tolist()), effective, parents))
        stopped = count - _count_active(particles)
        message = f"Step {len(rounds)}: {stopped} of {count} particles have stopped"
        yield message, max(stopped / count, len(rounds) / limit)

    finished = [particle for particle in particles if particle.session.stop_reason == "eos"]
    distribution = _weight_of_each_text(finished)
    chosen = _choose(finished or particles, session.sampling.temperature == 0, rng)
    # With the user's own sampling, `retake` marks as forced just the tokens that SMC changed.
    start.sampling, start.custom_draw = session.sampling, session.custom_draw
    start.retake(chosen.session.token_ids)
    start.cut_off()
    notes = () if count_end else importance.prefix_warning(distribution, extensible)
    notes += _cut_off_warning(particles, limit)
    return SmcResult(distribution, count_end, notes, start, tuple(rounds))


def systematic_sample(weights: Floats, count: int, rng: Generator) -> NDArray[np.intp]:
    """Draw `count` indices by weight, at evenly spaced points that share one random offset.

    Unlike independent draws, this never misses an index whose weight is 1 / count or more.
    """
    cumulative = weights.cumsum()
    points = (rng.random() + np.arange(count)) / count * cumulative[-1]
    drawn: NDArray[np.intp] = cumulative.searchsorted(points, side="right")
    return drawn.clip(max=np.flatnonzero(weights)[-1])  # The last point may round up to the total.


def _extend_and_reweight(
    particles: list[_Particle], count_end: bool, rng: Generator, extensible: list[str]
) -> tuple[Token | None, ...]:
    """Returns each particle's new token. Texts that may end or continue go into `extensible`."""
    groups: dict[Session, list[_Particle]] = {}
    for particle in particles:
        if particle.is_active:
            groups.setdefault(particle.session, []).append(particle)
    tokens: dict[Session, Token] = {}
    for session, allowed in zip(groups, importance.next_tokens(list(groups)), strict=True):
        if allowed.may_end_or_continue:
            extensible.append(session.text)
        log_probs = allowed.log_probs.copy()
        if not count_end:  # Ending costs nothing: the end tokens together get probability 1.
            log_probs[allowed.is_end] -= logsumexp(log_probs[allowed.is_end])
        log_allowed_mass = logsumexp(log_probs)
        for particle in groups[session]:
            particle.log_weight += log_allowed_mass
        if log_allowed_mass == -math.inf:  # A dead end.
            continue
        drawn = systematic_sample(softmax(log_probs), len(groups[session]), rng)
        token_ids = allowed.token_ids[drawn].tolist()
        children = _children(session, token_ids)
        for particle, token_id in zip(groups[session], token_ids, strict=True):
            particle.session = children[token_id]
            tokens[particle.session] = session.vocabulary.token(token_id)
    return tuple(tokens.get(particle.session) for particle in particles)


def _children(session: Session, token_ids: list[int]) -> dict[int, Session]:
    """A session for each distinct token, one step longer. The first token reuses `session`."""
    first, *others = dict.fromkeys(token_ids)
    children = {first: session} | {other: session.branch(len(session.steps)) for other in others}
    for token_id, child in children.items():
        child.force(token_id)
    return children


def _count_active(particles: list[_Particle]) -> int:
    return sum(particle.is_active for particle in particles)


def _weights(particles: list[_Particle]) -> Floats:
    return softmax([particle.log_weight for particle in particles])


def _weight_of_each_text(particles: list[_Particle]) -> dict[str, float]:
    texts = (particle.session.text for particle in particles)
    return importance.sum_by_text(texts, _weights(particles))


def _choose(particles: list[_Particle], greedy: bool, rng: Generator) -> _Particle:
    if greedy:  # The draw below then only picks among the tokenizations of the heaviest text.
        heaviest = next(iter(_weight_of_each_text(particles)))
        particles = [particle for particle in particles if particle.session.text == heaviest]
    return particles[systematic_sample(_weights(particles), 1, rng).item()]


def _cut_off_warning(particles: list[_Particle], limit: int) -> tuple[str, ...]:
    cut_off = [particle.is_active for particle in particles]
    if not any(cut_off):
        return ()
    share = _weights(particles)[cut_off].sum()
    return (
        f"{sum(cut_off):,} of {len(particles):,} particles, with {share:.1%} of the weight, were "
        f"cut off at {limit:,} tokens. Only finished texts are listed.",
    )
