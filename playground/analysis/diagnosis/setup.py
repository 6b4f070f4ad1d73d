"""Experiments on what stands around the constraint: the prompt's end, budgets, a forced call."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from playground.analysis.diagnosis import wording
from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    NoVerdict,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.harm import Harm, Severity
from playground.analysis.diagnosis.regions import region_at
from playground.analysis.diagnosis.result import Diagnosis, Suspect
from playground.analysis.diagnosis.sameness import same_value
from playground.analysis.findings import tokenization
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls

_FREE_TOKENS = 24
_BUDGET = re.compile(r'(?<="max_tokens":)\s*([0-9]+)')


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    assert run.source is not None
    assert run.constraint is not None
    region = region_at(run.constraint, b"", run.output[:1])
    for note in tokenization.first_token(run):
        if (
            note.kind == "trailing_space"
            and note.fix
            and not isinstance(run.constraint, JsonSchema)
        ):
            suspect = Suspect("$", "prompt", "the space that ends the prompt", 0)
            yield Experiment(suspect, region, partial(_test, suspect, note.fix, _answer))
    budgeted = next((step for step in run.answer_steps if step.at_budget), None)
    if budgeted and run.source.kind == "sequence":
        doubled = _BUDGET.sub(lambda budget: f" {2 * int(budget[1]) + 16}", run.source.source)
        fix = Fix("Raise max_tokens", replace(run.source, source=doubled))
        suspect = Suspect("$", "max_tokens", "the budget of the free text", budgeted.index)
        yield Experiment(suspect, region, partial(_test, suspect, fix, _last_part))
    if isinstance(run.constraint, ToolCalls) and run.constraint.choice == "required" and conflicts:
        suspect = Suspect("$", "tool_choice", "tool_choice", run.answer_steps[0].index)
        yield Experiment(suspect, region, partial(_test_tool_choice, suspect, run.constraint))


def without_experiments(run: Evidence) -> Diagnosis:
    """A run that has no constraint has no cause. One that has no answer yet has no verdict."""
    if run.source is None:
        return Diagnosis(is_constrained=False)
    remark = "The run has not begun its answer."
    if run.constraint is None:
        remark = "A saved run holds only the name of a completion engine."
    return Diagnosis(untested=[Suspect("$", run.source.kind, "the constraint", 0, remark=remark)])


def _test(
    suspect: Suspect, fix: Fix, value_in: Callable[[TrialRun], str], lab: Laboratory
) -> Job[Effect | str]:
    """Here the fix is the experiment itself."""
    got = value_in(TrialRun(lab.session))

    def is_mended(trial: TrialRun) -> bool:
        return trial.has_ended and not same_value(got, value_in(trial))

    trial = yield from lab.with_fix(fix)
    if not trial.has_ended:
        raise NoVerdict("Without it, the run goes on for too long to compare.")
    if not is_mended(trial):
        return wording.SAME_VALUE
    without = value_in(trial)
    title = f"{suspect.rule.capitalize()} changed the answer."
    text = f"After the fix the model writes {wording.shown(without)}; before, {wording.shown(got)}."
    cause = proved(suspect, suspect.step, got, without, title, text, "Checked by running the fix.")
    # Whatever else was pruned after this point may only have followed from it.
    return Effect(cause, Harm(Severity.CHANGED, math.inf), [fix], is_mended)


def _test_tool_choice(suspect: Suspect, tools: ToolCalls, lab: Laboratory) -> Job[Effect | str]:
    """A forced call proves no cause, since words in its place may only announce that call."""
    free = tools.under("auto")

    def called(trial: TrialRun) -> str | None:
        scan = free.scan(_answer(trial))
        return scan.calls[0].name if scan and scan.calls else None

    def has_called(trial: TrialRun) -> bool:
        return called(trial) is not None

    trial = yield from lab.rerun(free.describe(), suspect.step, has_called, _FREE_TOKENS)
    if name := called(trial):
        if name == called(TrialRun(lab.session)):
            return "With `auto`, the model calls the same tool."
        raise NoVerdict(f"With `auto` the model calls {code(name)}.")
    written = wording.shown(_answer(trial), trial.has_ended)
    raise NoVerdict(f"With `auto` the model begins with no call, but with {written}.")


def _answer(trial: TrialRun) -> str:
    return trial.answer.decode(errors="replace")


def _last_part(trial: TrialRun) -> str:
    answer, whole = trial.answer, trial.session.constraint
    assert whole is not None
    return answer[region_at(whole, answer[:-1], answer[-1:]).start :].decode(errors="replace")
