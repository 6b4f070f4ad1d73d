"""The Distortion tab's two long jobs: importance sampling, and sequential Monte Carlo.

A job is a generator, which runs for a tenth of a second each time the renderer asks for
"continue_job". So it needs no thread, other visitors are served in between, and it stops by itself
when its tab closes.
"""

from dataclasses import dataclass
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from playground.analysis.distortion import Distortion, distortion_job
from playground.analysis.importance import Job
from playground.analysis.smc import SmcResult, smc_job
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.inspector.handlers.registry import RequestContext, Runs, slow_query
from playground.inspector.setups import whole_number
from playground.inspector.views.distortion import (
    TextTable,
    distortion_table,
    particles_chart,
    particles_table,
)

_SLICE_SECONDS = 0.1
# A page has one job at most. The job has its own session, so the page's run may change meanwhile.
_jobs: WeakKeyDictionary[Runs, Job[Distortion | SmcResult]] = WeakKeyDictionary()


@dataclass(frozen=True)
class JobProgress:
    message: str
    share: float


@dataclass(frozen=True)
class JobResult:
    """Sequential Monte Carlo also gives a plotly figure, and the tokens of the run it chose."""

    table: TextTable
    figure: dict[str, Any] | None = None
    token_ids: tuple[int, ...] = ()


_STARTED = JobProgress("Reading the prompt", 0.0)


@slow_query("distortion")
def start_distortion(
    context: RequestContext, count: float | None = None, count_end: bool | None = None
) -> JobProgress:
    samples = _checked_count(count, "samples")
    max_tokens = context.max_tokens_or_default
    job = distortion_job(context.session, count_end, samples, max_tokens, may_search=True)
    _jobs[context.runs] = job
    return _STARTED


@slow_query("particles")
def start_particles(
    context: RequestContext, count: float | None = None, count_end: bool | None = None
) -> JobProgress:
    particle_count = _checked_count(count, "particles")
    max_tokens = context.max_tokens_or_default
    _jobs[context.runs] = smc_job(context.session, particle_count, max_tokens, count_end)
    return _STARTED


@slow_query("continue_job")
def continue_job(context: RequestContext) -> JobProgress | JobResult:
    job = _jobs.pop(context.runs, None)  # It is put back only if it neither ends nor fails.
    if job is None:
        raise InputError("The work was cancelled, or the server lost it.", hint="Start it again.")
    deadline = monotonic() + _SLICE_SECONDS
    try:
        progress = next(job)
        while monotonic() < deadline:
            progress = next(job)
    except StopIteration as done:
        found = done.value
        if isinstance(found, Distortion):
            return JobResult(distortion_table(found))
        token_ids = tuple(found.session.token_ids)
        return JobResult(particles_table(found), particles_chart(found.rounds), token_ids)
    _jobs[context.runs] = job
    return JobProgress(*progress)


@slow_query("cancel_job")
def cancel_job(context: RequestContext) -> None:
    _jobs.pop(context.runs, None)


def _checked_count(typed: float | None, noun: str) -> int:
    count = whole_number(f"The number of {noun}", typed, least=1)
    limits.check("n", count, f"There are {count:,} {noun}")
    return count
