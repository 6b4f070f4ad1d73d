"""Any token at a step as a row, its course over a run, and what sampling removed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from playground.core.trace import Candidate, Step
from playground.inspector.views import intervals, numbers
from playground.inspector.views.candidates import CandidateView, candidate_view
from playground.inspector.views.reasons import ReasonView, reason_view

if TYPE_CHECKING:
    from playground.analysis.tokens import Removed, Standing
    from playground.decoding.session import Session

_REFUSED = ("masked", "struck")


@dataclass(frozen=True)
class StandingView:
    """`reason` is there if the constraint refuses it, even where an inexact mask does not."""

    candidate: CandidateView
    rank: int | None
    reason: ReasonView | None


@dataclass(frozen=True)
class CoursePoint:
    """`log10` is of the probability. It is None where that is 0 or, if not `known`, not kept."""

    log10: float | None
    known: bool
    allowed: bool
    text: str


@dataclass(frozen=True)
class Course:
    points: tuple[CoursePoint, ...]
    summary: str


def standing_view(session: Session, standing: Standing) -> StandingView:
    step, token = session.steps[standing.step], standing.token
    view, reason = candidate_view(step, _candidate(standing)), None
    if standing.fate in ("top-k", "top-p"):
        view = replace(view, status=standing.fate)
    if standing.fate in _REFUSED or not step.exact:
        found = session.explain(token.token_id, step.index)
        reason = None if found.allowed else reason_view(session.constraint, found)
    return StandingView(view, standing.rank, reason)


def course_view(steps: Sequence[Step], standings: Sequence[Standing]) -> Course:
    points = tuple(map(_point, standings))
    bound = "" if all(step.exact for step in steps) else "at most "
    allowed = sum(point.allowed for point in points)
    summary = f"Allowed at {bound}{allowed:,} of {len(points):,} steps (solid bars)."
    known = [
        (s.probability, s.step) for s in standings if s.probability is not None and not s.is_bound
    ]
    if unknown := len(points) - len(known):
        why = "was not listed" if any(s.is_bound for s in standings) else "is no longer kept"
        summary += f" At {unknown:,} its probability {why}, and only a line is drawn."
    elif known:
        peak, index = max(known, key=lambda pair: pair[0])
        summary += f" Likeliest at step {index}: {numbers.probability_percent(peak)}."
    return Course(points, f"{summary} Height is probability, on a log scale from 1e-8 to 1.")


def removed_view(step: Step, removed: Removed) -> tuple[str, ...]:
    """One phrase for each cut, in shares of the raw model's probability."""
    pruned = intervals.pruned(step)
    phrases = [f"The constraint removed {_tokens(removed.constraint.count)} ({pruned})"]
    cuts = {"top-k": removed.top_k, "top-p": removed.top_p, "left:": removed.left}
    for name, share in cuts.items():
        mass = numbers.probability_percent(share.mass) if share.mass else "0%"
        phrases.append(f"{name} {share.count:,} ({mass})")
    return tuple(phrases)


def _candidate(standing: Standing) -> Candidate:
    assert standing.log_prob is not None
    token_id, text, name, is_end = standing.token
    in_mask = standing.fate != "masked"
    return Candidate(token_id, text, standing.log_prob, in_mask, name, is_end, standing.is_bound)


def _tokens(count: int) -> str:
    return f"{count:,} token{'' if count == 1 else 's'}"


def _point(standing: Standing) -> CoursePoint:
    facts = [] if standing.log_prob is None else [intervals.probability(_candidate(standing))]
    log_prob = None if standing.is_bound else standing.log_prob
    facts += [] if standing.rank is None else [f"rank {standing.rank:,}"]
    facts.append(f"cut by {standing.fate}" if "top" in standing.fate else standing.fate)
    log10 = None if log_prob is None or log_prob == -math.inf else log_prob / math.log(10)
    text = f"step {standing.step}: {', '.join(facts)}"
    return CoursePoint(log10, log_prob is not None, standing.fate not in _REFUSED, text)
