"""A run as one HTML file: the renderer, with the answers to what it will ask."""

from __future__ import annotations

import base64
import gzip
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from playground.analysis.export import Run, trace_of
from playground.analysis.findings import next_big_prune
from playground.constraints.base import Constraint
from playground.core.errors import ConstraintError, InputError, TraceError
from playground.core.trace import Trace
from playground.examples.engines import constraint_for
from playground.inspector import assets
from playground.inspector.messages import Choices, Problem, Reply
from playground.inspector.recording import Recording
from playground.inspector.setups import setup_of_trace
from playground.inspector.views import timeline
from playground.inspector.views.displays import html_of

_REFUSAL = Problem("run", "That needs the model or its tokenizer, and this file holds neither.")


def export_html(run: Run, path: str | os.PathLike[str]) -> Path:
    """Write a session or a trace as a page that steps, explains and plots with no network."""
    if not trace_of(run).steps:
        raise InputError("The run has no steps to show.", hint="Call step() or run() first.")
    text, target = html_file(run), Path(path)
    try:
        target.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise TraceError(f"The run cannot be exported to {target}: {error.strerror}.") from None
    return target


def html_file(run: Run | Recording) -> str:
    if isinstance(run, Trace | Recording):
        recording, constraint = run if isinstance(run, Recording) else Recording(run), None
    else:
        recording, constraint = Recording.of(run), run.constraint
    trace = recording.trace
    data = {
        "renderer": assets.renderer(),
        "opened": _opened(recording),
        "answers": _answers(recording, constraint),
        "refusal": _REFUSAL,
        "plotly": _packed_plotly(),
    }
    return assets.template("file.html").render(
        title=" ".join(trace.text.split())[:60] or "A run",
        still=html_of(trace),
        data=json.loads(json.dumps(data, default=vars)),
        script=assets.host_script("file.js"),
    )


def _opened(recording: Recording) -> Reply:
    setup = setup_of_trace(recording.trace)
    programs = (setup.constraint.source,) if setup.constraint.kind == "python" else ()
    functions = tuple(c.text for c in setup.callbacks if c.kind == "function")
    reply = Reply(restored=setup, timeline=timeline.chart(), max_tokens=len(recording.trace.steps))
    reply.choices = Choices((), "", (setup.model,), False, (setup.engine,), programs, functions)
    recording.show(reply, "file")
    return reply


def _answers(recording: Recording, constraint: Constraint | None) -> dict[str, list[object]]:
    """By query, a list with one answer, or with one for each step."""
    steps, source = recording.trace.steps, recording.trace.constraint
    answers: dict[str, list[object]] = {
        "next_big_prune": [next_big_prune(steps, after) for after in range(-1, len(steps))],
        "findings": [] if recording.findings is None else [recording.findings],
        "prompt": [recording.prompt] if recording.prompt else [],
        **{name: [answer] for name, answer in recording.measured.items()},
    }
    with suppress(ConstraintError):  # A trace holds only the name of its user's completion engine.
        if constraint is None and source:
            constraint = constraint_for(source)
        answers["why"] = [recording.why(step.index, constraint) for step in steps]
    return answers


@cache
def _packed_plotly() -> str:
    return base64.b64encode(gzip.compress(assets.PLOTLY.read_bytes(), 6, mtime=0)).decode()
