"""A run as one HTML file, which needs no server and no network.

The file holds the renderer and the replies to what it will ask. Those replies come from the same
handlers that answer the page, called here in advance on a recording of the run.
"""

import base64
import gzip
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps

from playground.analysis.export import Run, trace_of
from playground.analysis.findings import is_big_prune
from playground.constraints.base import Constraint
from playground.core.arguments import check_types
from playground.core.errors import ConstraintError, InputError, TraceError
from playground.core.files import write_file
from playground.core.trace import Trace
from playground.examples.completion_engines import constraint_for, using_prebuilt
from playground.inspector import assets
from playground.inspector.handlers import actions
from playground.inspector.handlers.registry import Handler, RequestContext, slow_query
from playground.inspector.handlers.run import find_next_big_prune, list_fields, why
from playground.inspector.handlers.sharing import SavedFile
from playground.inspector.protocol import Envelope, Menus, Problem, Reply
from playground.inspector.recorded_runs import RecordedRuns
from playground.inspector.recording import Recording
from playground.inspector.setups import programs_of
from playground.inspector.views.displays import html_of

_REFUSAL = Problem("run", "That needs the model or its tokenizer, and this file holds neither.")


@dataclass(frozen=True)
class AnsweredQuery:
    name: str
    args: dict[str, int]
    answer: object


@dataclass(frozen=True)
class FileData:
    """What `adapters/file.js` reads. `refusal` answers any request that is not in `queries`."""

    renderer: assets.RendererFiles
    plotly: str  # Its source, gzipped and in base64.
    opened: Reply
    queries: list[AnsweredQuery]
    refusal: Problem


@check_types("path")
def export_html(run: Run, path: str | os.PathLike[str]) -> Path:
    """Write a session or a trace as a page that steps, explains and plots with no network."""
    if not trace_of(run).steps:
        raise InputError("The run has no steps to show.", hint="Call step() or run() first.")
    text = html_file(run)
    target = Path(path)
    try:
        write_file(target, text.encode(errors="replace"))
    except OSError as error:
        raise TraceError(f"The run cannot be exported to {target}: {error.strerror}.") from None
    return target


@slow_query("html")
def save_html(context: RequestContext) -> SavedFile:
    runs = context.runs
    run = runs.revealed if isinstance(runs, RecordedRuns) else context.session
    return SavedFile("run.html", html_file(run))


def html_file(run: Run | Recording) -> str:
    recording = run if isinstance(run, Recording) else Recording.of(run)
    constraint = None if isinstance(run, Trace | Recording) else run.constraint
    trace = recording.trace
    setup = recording.setup
    functions = tuple(c.text for c in setup.callbacks if c.kind == "function")
    # The menus offer only what the run used.
    menus = Menus((setup.model,), (setup.engine,), programs_of(setup), functions)
    runs = RecordedRuns(menus, recording)
    context = RequestContext(Envelope(action="open"), runs, len(trace.steps), threading.RLock())
    opened = actions.open_renderer.function(context)
    queries = _answer_queries(context, recording, constraint)
    data = FileData(assets.renderer(), _packed_plotly(), opened, queries, _REFUSAL)
    return assets.template("file.html").render(
        title=" ".join(trace.text.split())[:60] or "A run",
        still=html_of(trace),
        data=htmlsafe_json_dumps(data, default=vars),
        script=assets.host_script("file.js"),
    )


def _answer_queries(
    context: RequestContext, recording: Recording, constraint: Constraint | None
) -> list[AnsweredQuery]:
    def ask(handler: Handler, **args: int) -> AnsweredQuery:
        return AnsweredQuery(handler.name, args, handler.function(context, **args))

    steps = range(len(recording.trace.steps))
    queries = [
        AnsweredQuery(name, {} if step is None else {"step": step}, answer)
        for (name, step), answer in recording.stored_answers.items()
    ]
    big_prunes = (step.index for step in recording.trace.steps if is_big_prune(step))
    next_prune: int | None = -1
    for after in (-1, *steps):
        if after == next_prune:  # Up to there, the last answer holds.
            next_prune = next(big_prunes, None)
        queries.append(AnsweredQuery(find_next_big_prune.name, {"after": after}, next_prune))
    source = recording.trace.constraint
    # A trace cannot rebuild a user's own completion engine. Such a file has no reasons.
    with suppress(ConstraintError):
        built_once = {source: constraint or constraint_for(source)} if source else {}
        with using_prebuilt(built_once):
            queries += [ask(why, step=step) for step in steps]
            queries.append(ask(list_fields))
    return queries


@cache
def _packed_plotly() -> str:
    return base64.b64encode(gzip.compress(assets.PLOTLY.read_bytes(), 6, mtime=0)).decode()
