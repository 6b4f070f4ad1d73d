"""Values as a cell's output: plain HTML with no script, so that a saved notebook shows it too."""

from functools import singledispatch
from typing import Any

from playground.analysis.branches import BranchComparison
from playground.analysis.compare import Comparison
from playground.analysis.distortion import Distortion
from playground.analysis.export import trace_of
from playground.analysis.smc import SmcResult
from playground.constraints.explain.check import Explanation, Verdict
from playground.core.trace import Step
from playground.inspector import assets
from playground.inspector.views import candidates, steps
from playground.inspector.views.branches import ending_figures, step_chips
from playground.inspector.views.distortion import distortion_table, particles_table
from playground.inspector.views.engines import engine_rows
from playground.inspector.views.run import engine_view, outcome_view, totals
from playground.inspector.views.server import server_view
from playground.inspector.views.tokens import pieces_of, token_view

_CHARACTERS_AROUND = 200


def render(macro: str, *values: Any, **named: Any) -> str:
    """One macro of `displays.html`, in its frame. What is passed in is escaped."""
    macros = assets.template("displays.html").module
    return str(vars(macros)["frame"](vars(macros)[macro](*values, **named)))


@singledispatch
def html_of(value: Any) -> str:
    """A session or a trace, unless the value's type has a drawing of its own."""
    trace = trace_of(value)
    return render(
        "run",
        model=trace.model.name,
        chips=step_chips(trace.steps),
        outcome=outcome_view(trace.outcome) if trace.outcome else None,
        engine=engine_view(trace),
        totals=totals(trace),
        server=server_view(trace),
    )


@html_of.register
def _step(step: Step) -> str:
    rows = [candidates.candidate_view(step, c) for c in candidates.shown(step)]
    return render("step", step.index, steps.summary(step), steps.figures(step), rows)


@html_of.register
def _verdict(verdict: Verdict) -> str:
    text = verdict.text
    at = len(text) if verdict.position is None else verdict.position
    start, end = max(0, at - _CHARACTERS_AROUND), at + 1 + _CHARACTERS_AROUND
    parts = text[start:at], text[at : at + 1], text[at + 1 : end]
    before, refused, after = (pieces_of(part.encode()) for part in parts)
    return render("verdict", verdict, before, refused, after, cut=(start > 0, end < len(text)))


@html_of.register
def _explanation(explanation: Explanation) -> str:
    fitting = pieces_of(explanation.token.token_bytes[: explanation.byte or 0])
    return render("explanation", explanation, token_view(*explanation.token), fitting)


@html_of.register
def _comparison(comparison: Comparison) -> str:
    return render("comparison", engine_rows(comparison))


@html_of.register
def _fork(fork: BranchComparison) -> str:
    endings = fork.first.steps, fork.second.steps
    rows = [(step_chips(ending), *ending_figures(ending)) for ending in endings]
    return render("fork", fork.shared, rows)


@html_of.register
def _distortion(distortion: Distortion) -> str:
    return render("texts", distortion_table(distortion))


@html_of.register
def _particles(particles: SmcResult) -> str:
    return render("texts", particles_table(particles))
