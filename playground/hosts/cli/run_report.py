"""A run in a terminal's words, and as JSON. The figures are worded as the page words them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from playground.analysis.export import steps_frame
from playground.core.trace import Candidate, Step, Trace
from playground.inspector.views import intervals, numbers
from playground.inspector.views.run import engine_view, totals
from playground.inspector.views.server import server_view
from playground.inspector.views.tokens import token_view

if TYPE_CHECKING:
    from playground.decoding.session import Session


def summary(trace: Trace) -> str:
    message = trace.outcome.message if trace.outcome else "The run was interrupted."
    figures = [f"{len(trace.steps):,} steps", totals(trace) if trace.constraint else ""]
    lines = [message, " · ".join(filter(None, figures)), engine_view(trace).summary]
    return "\n".join([*lines, server.summary] if (server := server_view(trace)) else lines)


def step_table(trace: Trace) -> str:
    rows = [("step", "token", "allowed", "pruned", "overhead", "likeliest masked token")]
    rows += map(_cells, trace.steps)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (zip(row, "><>>><", widths, strict=True) for row in rows)
    return "\n".join("  ".join(f"{c:{side}{n}}" for c, side, n in row).rstrip() for row in cells)


def _cells(step: Step) -> tuple[str, str, str, str, str, str]:
    masked = (
        f"{_label(c)} ({numbers.probability_percent(c.probability)})" for c in step.top_masked
    )
    return (
        str(step.index),
        "≈ " * bool(step.partial and step.partial.approximate) + _label(step.chosen),
        f"{'' if step.exact else '≤ '}{step.allowed_count:,}",
        "only the end" if step.only_end else intervals.pruned(step),
        numbers.duration(step.timing.overhead),
        next(masked, ""),
    )


def _label(candidate: Candidate) -> str:
    label = token_view(*candidate.token).label
    return label if candidate.token_bytes else f"‹{label}›"


def run_record(session: Session, notes: list[str]) -> dict[str, object]:
    trace, outcome = session.trace, session.outcome
    calls = [{"name": call.name, "arguments": call.arguments} for call in session.tool_calls]
    steps = steps_frame(trace).astype({"draft_token_id": "Int64"}).to_dict("records")
    return {
        "ok": trace.stop_reason not in (None, "error") and trace.valid is not False,
        "text": trace.text,
        "valid": trace.valid,
        "stop_reason": trace.stop_reason,
        "message": outcome and outcome.message,
        "tool_calls": calls,
        "model": trace.model.name,
        "engine": trace.engine.name,
        "exact": trace.engine.exact and all(len(set(s.pruned_interval)) == 1 for s in trace.steps),
        **({} if session.model.whole_logits else {"usage": vars(trace.usage)}),
        "log_allowed_mass": _finite(trace.log_allowed_mass),
        "notes": notes,
        "steps": [{k: _finite(v) for k, v in step.items()} for step in steps],
    }


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
