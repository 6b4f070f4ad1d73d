"""Values as a cell's output: plain HTML with no script, so that a saved notebook shows it too."""

import heapq
from collections.abc import Sequence
from typing import Any

from playground.analysis.audit import Audit, LogAudit
from playground.analysis.branches import BranchComparison
from playground.analysis.compare import Comparison
from playground.analysis.diagnosis.result import Diagnosis
from playground.analysis.distortion import Distortion
from playground.analysis.export import trace_of
from playground.analysis.smc import SmcResult
from playground.analysis.studies.study import Study
from playground.analysis.studies.tuning import Tuning
from playground.constraints.explain.check import Explanation, Verdict
from playground.core.trace import Step
from playground.inspector import assets
from playground.inspector.views import audits, candidates, steps
from playground.inspector.views.branches import ending_figures, step_chips
from playground.inspector.views.distortion import distortion_table, particles_table
from playground.inspector.views.engines import engine_rows
from playground.inspector.views.run import engine_view, outcome_view, reasoning_view, totals
from playground.inspector.views.server import server_view
from playground.inspector.views.studies import study_tables, tuning_table
from playground.inspector.views.tokens import pieces_of, token_view

_CHARACTERS_AROUND = 200
_MOST_PRUNED = 3


def render(macro: str, *values: Any, **named: Any) -> str:
    """One macro of `displays.html`, in its frame. What is passed in is escaped."""
    macros = assets.template("displays.html").module
    return str(vars(macros)["frame"](vars(macros)[macro](*values, **named)))


def html_of(value: Any) -> str:
    """Any value that has no drawing of its own must be a session or a trace."""
    match value:
        case Step():
            rows = [candidates.candidate_view(value, c) for c in candidates.shown(value)]
            return render("step", value.index, steps.summary(value), steps.figures(value), rows)
        case Verdict():
            return _verdict(value)
        case Explanation():
            fitting = pieces_of(value.token.token_bytes[: value.byte or 0])
            return render("explanation", value, token_view(*value.token), fitting)
        case Diagnosis():
            return render("diagnosis", value)
        case Comparison():
            return render("comparison", engine_rows(value))
        case BranchComparison():
            endings = value.first.steps, value.second.steps
            sides = [(step_chips(ending), *ending_figures(ending)) for ending in endings]
            return render("fork", value.shared, sides)
        case Distortion():
            return render("texts", distortion_table(value))
        case SmcResult():
            return render("texts", particles_table(value))
        case Study():
            return render("study", value.summary, study_tables(value))
        case Audit():
            return render("study", "", audits.audit_tables(value))
        case LogAudit():
            return render("study", value.summary, [audits.fields_table(value)])
        case Tuning():
            return render("study", "", [tuning_table(value)])
    trace = trace_of(value)
    return render(
        "run",
        model=trace.model.name,
        chips=step_chips(trace.steps),
        overruled=_most_overruled(trace.steps),
        outcome=outcome_view(trace.outcome) if trace.outcome else None,
        engine=engine_view(trace),
        totals=totals(trace),
        reasoning=reasoning_view(trace),
        notes=trace.prompt.notes,
        server=server_view(trace),
    )


def saved_copy(value: Any, key: str) -> str:
    """What a saved notebook shows in place of the widget called `key`."""
    return assets.template("saved_widget.html").render(body=html_of(value), key=key)


def _most_overruled(run: Sequence[Step]) -> dict[int, steps.StepSummary]:
    """The few steps that pruned the most and refused the model's favourite, by their index."""
    counted = [step for step in run if not step.only_end and not step.inserted]
    worst = heapq.nlargest(_MOST_PRUNED, counted, key=lambda step: step.pruned_mass)
    summaries = {step.index: steps.summary(step) for step in worst}
    return {index: summaries[index] for index in sorted(summaries) if summaries[index].overruled}


def _verdict(verdict: Verdict) -> str:
    text = verdict.text
    at = len(text) if verdict.position is None else verdict.position
    start, end = max(0, at - _CHARACTERS_AROUND), at + 1 + _CHARACTERS_AROUND
    parts = text[start:at], text[at : at + 1], text[at + 1 : end]
    before, refused, after = (pieces_of(part.encode()) for part in parts)
    return render("verdict", verdict, before, refused, after, cut=(start > 0, end < len(text)))
