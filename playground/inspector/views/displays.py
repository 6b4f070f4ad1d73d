"""Values as a cell's output: plain HTML with no script, so that a saved notebook shows it too."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

from playground.analysis.branches import Fork
from playground.analysis.compare import Comparison
from playground.analysis.distortion import Distortion
from playground.analysis.export import trace_of
from playground.analysis.smc import Particles
from playground.constraints.explain.check import Verdict
from playground.constraints.explain.explain import Explanation
from playground.core.trace import Step
from playground.inspector import assets
from playground.inspector.views import candidates, intervals, steps
from playground.inspector.views.distortion import distortion_table, particles_table
from playground.inspector.views.engines import engine_row
from playground.inspector.views.pairs import side_of
from playground.inspector.views.run import engine_view, outcome_view, totals
from playground.inspector.views.server import server_view
from playground.inspector.views.tokens import pieces_of, token_view

_EXCERPT = 200


def render(macro: str, *values: Any, **named: Any) -> str:
    """One macro of `displays.html`, in its frame. What is passed in is escaped."""
    macros = assets.template("displays.html").module
    return str(vars(macros)["frame"](vars(macros)[macro](*values, **named)))


@singledispatch
def html_of(value: Any) -> str:
    """A session or a trace, unless the value's type has a drawing of its own."""
    trace = trace_of(value)
    outcome = outcome_view(trace.outcome) if trace.outcome else None
    tokens = [side_of(step) for step in trace.steps]
    return render(
        "run",
        trace.model.name,
        tokens,
        outcome,
        engine_view(trace),
        totals(trace),
        server=server_view(trace),
    )


@html_of.register
def _step(step: Step) -> str:
    rows = candidates.listed(step)
    return render("step", step.index, steps.summary(step), steps.figures(step), rows)


@html_of.register
def _verdict(verdict: Verdict) -> str:
    text, at = verdict.text, len(verdict.text) if verdict.position is None else verdict.position
    start, end = max(0, at - _EXCERPT), at + 1 + _EXCERPT
    parts = [
        pieces_of(part.encode()) for part in (text[start:at], text[at : at + 1], text[at + 1 : end])
    ]
    return render("verdict", verdict, *parts, cut=(start > 0, end < len(text)))


@html_of.register
def _explanation(found: Explanation) -> str:
    fitting = pieces_of(found.token.token_bytes[: found.byte or 0])
    return render("explanation", found, token_view(*found.token), fitting)


@html_of.register
def _comparison(comparison: Comparison) -> str:
    runs = sorted(comparison.engines.values(), key=lambda run: run.refusal is not None)
    return render("comparison", [engine_row(comparison, run) for run in runs])


@html_of.register
def _fork(fork: Fork) -> str:
    rows = [
        (
            [side_of(step) for step in ending.steps],
            intervals.raw_probability(intervals.counted(ending.steps)),
            intervals.bits(intervals.counted(ending.steps)),
        )
        for ending in (fork.first, fork.second)
    ]
    return render("fork", fork.shared, rows)


@html_of.register
def _distortion(found: Distortion) -> str:
    return render("texts", distortion_table(found))


@html_of.register
def _particles(found: Particles) -> str:
    return render("texts", particles_table(found))
