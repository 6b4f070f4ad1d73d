"""`diagnose`: find which rules of a constraint changed a run's values, by running without them.

1. `conflicts` finds the steps at which a masked token might have been taken.
2. Each module in `_DESIGNERS` looks at those, and proposes an `Experiment` for each suspect rule.
3. An experiment runs the rest again without its rule, and compares the values: see `sameness`.
4. The causes are ranked, and for each the fixes are run until one brings the model's value back.

`keywords.py` is the simplest kind of experiment, and the one to read first.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from playground.analysis.diagnosis import (
    bounds,
    choices,
    json_syntax,
    keywords,
    properties,
    setup,
    traps,
    words,
)
from playground.analysis.diagnosis.conflicts import conflicts
from playground.analysis.diagnosis.experiments import Laboratory
from playground.analysis.diagnosis.inquiry import MAX_EXPERIMENTS, Inquiry
from playground.analysis.diagnosis.result import Cause, Diagnosis, Suspect
from playground.analysis.findings.finding import Evidence
from playground.analysis.importance import Job, ProgressCallback, positive_int, run_to_completion
from playground.core.arguments import check_types
from playground.core.trace import Trace

if TYPE_CHECKING:
    from playground.decoding.session import Session

__all__ = ["Cause", "Diagnosis", "Suspect", "diagnose", "diagnosis_job"]

# The budget goes to them in this order. Those that run only to the end of one value come first.
_DESIGNERS = (setup, keywords, json_syntax, traps, properties, choices, words, bounds)
_NEEDS_MODEL = "Testing needs the model: pass Session.from_trace(model, trace)."


@check_types("progress")
def diagnose(
    run: Session | Trace, *, max_tokens: int | None = None, progress: ProgressCallback | None = None
) -> Diagnosis:
    """The rules without which the run gives another value, most harmful first.

    The experiments take at most `max_tokens` forward passes: by default four times the run's steps,
    and 256 more. `progress(message, share)` is called at each step. Ctrl-C ends them, and returns
    what is proved by then. The run stays as it is. A saved trace has no model, and gets suspects.
    """
    job = diagnosis_job(run, max_tokens)
    try:
        return run_to_completion(job, progress)
    except KeyboardInterrupt as interrupt:  # It came from `progress`, or between two steps.
        try:
            job.throw(interrupt)
        except StopIteration as done:
            diagnosis: Diagnosis = done.value
            return diagnosis
        raise


def diagnosis_job(run: Session | Trace, max_tokens: int | None = None) -> Job[Diagnosis]:
    """The job works on its own copy of the run, so the user's may go on meanwhile."""
    if not isinstance(run, Trace) and hasattr(run, "branch"):
        run = run.branch(len(run.token_ids))
    evidence = Evidence(run)
    budget = 4 * len(evidence.steps) + 256 if max_tokens is None else max_tokens
    return _investigate(run, evidence, positive_int("max_tokens", budget))


def _investigate(run: Session | Trace, evidence: Evidence, budget: int) -> Job[Diagnosis]:
    if evidence.constraint is None or not evidence.answer_steps:
        return setup.without_experiments(evidence)
    found = list(conflicts(evidence))
    experiments = [each for module in _DESIGNERS for each in module.experiments(evidence, found)]
    experiments.sort(key=lambda experiment: experiment.is_fallback)
    if isinstance(run, Trace):
        suspects = dict.fromkeys(experiment.suspect for experiment in experiments)
        return Diagnosis(untested=(replace(each, remark=_NEEDS_MODEL) for each in suspects))

    inquiry = Inquiry(Laboratory(run, evidence, budget), experiments)
    try:
        yield from inquiry.test_suspects()
        yield from inquiry.find_fixes()
    except KeyboardInterrupt:
        partial = inquiry.diagnosis("The diagnosis was interrupted.")
        partial.was_interrupted = True
        return partial
    return inquiry.diagnosis(f"Only the first {MAX_EXPERIMENTS} suspects are tested.")
