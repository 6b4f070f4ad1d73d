"""The Distortion tab's long work, in slices: it goes on only while the renderer asks for more.

So it needs no thread, others get their turn between slices, and a tab that closes stops it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from playground.analysis.distortion import Distortion, measuring
from playground.analysis.importance import Work
from playground.analysis.smc import Particles, decoding
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.inspector.queries.question import Question
from playground.inspector.runs import Runs
from playground.inspector.setups import whole
from playground.inspector.views import particles
from playground.inspector.views.distortion import TextTable, distortion_table, particles_table

_SLICE_SECONDS = 0.1
_under_way: WeakKeyDictionary[Runs, Work[Distortion | Particles]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Progress:
    message: str
    share: float


@dataclass(frozen=True)
class Weighed:
    """Particles also have a figure, and the tokens of the run that they chose."""

    table: TextTable
    figure: dict[str, Any] | None = None
    token_ids: tuple[int, ...] = ()


def _count(question: Question, name: str) -> int:
    count = whole(f"The number of {name}", question.args.count, least=1)
    limits.check("n", count, f"There are {count:,} {name}")
    return count


def _distortion(question: Question) -> Progress:
    count, count_end = _count(question, "samples"), question.args.count_end
    work = measuring(question.session, count_end, count, question.max_tokens, may_search=True)
    return _begin(question, work)


def _particles(question: Question) -> Progress:
    count, count_end = _count(question, "particles"), question.args.count_end
    return _begin(question, decoding(question.session, count, question.max_tokens, count_end))


def _begin(question: Question, work: Work[Distortion | Particles]) -> Progress:
    _under_way[question.shown.runs] = work
    return Progress("Reading the prompt", 0.0)


def _more(question: Question) -> Progress | Weighed:
    # The work has its own session, so the run on show is free to change meanwhile.
    runs, until = (question.latest or question.shown).runs, monotonic() + _SLICE_SECONDS
    if (work := _under_way.pop(runs, None)) is None:
        raise InputError("The work was cancelled, or the server lost it.", hint="Start it again.")
    try:
        report = next(work)
        while monotonic() < until:
            report = next(work)
    except StopIteration as done:
        return _weighed(done.value)
    _under_way[runs] = work
    return Progress(*report)


def _weighed(found: Distortion | Particles) -> Weighed:
    if isinstance(found, Distortion):
        return Weighed(distortion_table(found))
    token_ids = tuple(step.token_id for step in found.session.steps)
    return Weighed(particles_table(found), particles.figure(found.rounds), token_ids)


def _cancel(question: Question) -> None:
    _under_way.pop((question.latest or question.shown).runs, None)


WEIGHING_QUERIES: dict[str, Callable[[Question], object]] = {
    "distortion": _distortion,
    "particles": _particles,
    "weigh_more": _more,
    "weigh_cancel": _cancel,
}
