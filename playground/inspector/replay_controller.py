"""The page with no model: it replays the examples' recordings and saved runs."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

from playground.analysis.findings import next_big_prune
from playground.core.errors import InputError, ModelError
from playground.core.trace import Outcome
from playground.core.trace_file import loads
from playground.examples import load_examples
from playground.inspector.choices import default_model
from playground.inspector.controller import Controller
from playground.inspector.exports import EXPORTS, SavedFile
from playground.inspector.html_file import html_file
from playground.inspector.messages import (
    ModelStatus,
    Problem,
    Reply,
    Request,
    Setup,
    read_arguments,
)
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.problems import lost_run, placed
from playground.inspector.queries.editor import check_texts
from playground.inspector.queries.link import link_to
from playground.inspector.queries.reading import READING_QUERIES
from playground.inspector.recording import Recording
from playground.inspector.recordings import Recorded, recorded, with_kinds
from playground.inspector.setups import setup_of_trace

_NEED_NO_RUN: tuple[str, ...] = ("samples", "plain_grammar", "read_link", "read_file")
_NEED_NO_RUN += ("picks", "offered", *READING_QUERIES)
_ORIGIN = "No model is running. Examples and saved runs replay, and test texts work."


def _needs_model(what: str = "That") -> ModelError:
    return ModelError(
        f"{what} needs a model, and the playground was started with --no-model.",
        hint="Test texts work without one. Choose an example, or open a saved run, to replay it.",
    )


class NoModels(ModelRegistry):
    def __init__(self) -> None:
        names = [default_model(), *(example.model for example in load_examples().values())]
        super().__init__(names, "cpu", any_model=False)

    def fetch(self, name: str) -> NoReturn:
        raise _needs_model()


class ReplayController(Controller):
    """Step shows one more step of the recording whose setup is the one that is typed."""

    def __init__(self, registry: ModelRegistry) -> None:
        super().__init__(registry)
        self._opened: list[Recorded] = []
        self._source: Recorded | None = None
        self._so_far: Recording | None = None
        self._run_id = ""

    def _open(self, request: Request, reply: Reply) -> None:
        super()._open(request, reply)
        reply.recorded = _ORIGIN

    def _load(self, request: Request, reply: Reply) -> None:
        reply.model = ModelStatus(request.typed.model, True, "recorded", chat=True)

    def _reset(self, request: Request, reply: Reply) -> None:
        self._begin(self._recorded(request.typed))
        self._reveal(0, request, reply)

    def _regrow(self, request: Request, reply: Reply) -> None:
        self._reset(request, reply)

    def _step(self, request: Request, reply: Reply) -> None:
        if self._source is None or self._source.setup != request.typed:
            self._begin(self._recorded(request.typed))
        count = len(self._shown_run().trace.steps)
        if count == len(self._whole().trace.steps):
            raise _needs_model("Going on from the end of a recording")
        with placed("sampling"):
            limit = self._limit(request)
        self._reveal(count + (count < limit), request, reply, limit)

    def _retake(self, request: Request, reply: Reply) -> None:
        """A link's tokens can be shown as far as they are the recording's."""
        count, steps = len(self._shown_run().trace.steps), self._whole().trace.steps
        for token_id in read_arguments(request.args).token_ids:
            if count == len(steps) or steps[count].token_id != token_id:
                error = _needs_model(f"From step {count} the run is not the recorded one, so it")
                reply.problem = Problem.of(error, "run")
                break
            count += 1
        self._reveal(count, request, reply)

    def _open_file(self, request: Request, reply: Reply) -> None:
        trace = loads(read_arguments(request.args).text)
        opened = Recorded(setup_of_trace(trace), with_kinds(Recording(trace)))
        self._opened, reply.restored = [opened], opened.setup
        self._begin(opened)
        self._reveal(len(trace.steps), request, reply)

    def _require_runs(self) -> NoReturn:
        raise _needs_model("Another branch")

    def _query(self, request: Request) -> object:
        if request.name in _NEED_NO_RUN:
            return super()._query(request)
        question, name = self._question(request, request.args), request.name
        if name == "check":
            return check_texts(question, lambda: self._shown_run().trace.steps)
        if name == "link":
            ran = self._source and self._source.setup == question.typed
            return link_to(question, self._shown_run().trace if ran else None)
        run = self._shown_run()
        if name == "html":
            return SavedFile("run.html", html_file(run))
        if name in EXPORTS:
            return EXPORTS[name](run.trace, question)
        if name == "why":
            return run.why(question.args.step)
        if name == "next_big_prune":
            return next_big_prune(run.trace.steps, question.args.after)
        held = {"findings": run.findings, "prompt": run.prompt, **run.measured}
        if (answer := held.get(name)) is None:
            raise _needs_model()
        return answer

    def _recorded(self, setup: Setup) -> Recorded:
        """The run on show comes first, so that Reset keeps a saved run with an example's setup."""
        shipped: Iterable[Recorded | None] = map(recorded, load_examples())
        for group in ([self._source], shipped, self._opened):
            if found := next((one for one in group if one and one.setup == setup), None):
                return found
        raise _needs_model("What is typed was not recorded. Running it")

    def _begin(self, source: Recorded) -> None:
        self._source, self._run_id = source, secrets.token_hex(8)
        self._so_far = _first(source.recording, 0)

    def _reveal(self, count: int, request: Request, reply: Reply, limit: int | None = None) -> None:
        run = _first(self._whole(), count)
        if limit is not None and count >= limit and run.trace.outcome is None:
            cut_off = Outcome("length", f"The run was cut off at {count} tokens.", False)
            run = replace(run, trace=replace(run.trace, outcome=cut_off))
        self._so_far, seen = run, request.seen
        run.show(reply, self._run_id, min(seen.steps, count) if seen.run == self._run_id else 0)

    def _whole(self) -> Recording:
        if self._source is None:
            raise lost_run()
        return self._source.recording

    def _shown_run(self) -> Recording:
        if self._so_far is None:
            raise InputError("There is no run yet.")
        return self._so_far


def controller_for(registry: ModelRegistry) -> Controller:
    return ReplayController(registry) if isinstance(registry, NoModels) else Controller(registry)


def _first(whole: Recording, count: int) -> Recording:
    trace = whole.trace
    if count == len(trace.steps):
        return whole
    findings = whole.findings and tuple(f for f in whole.findings if f.step < count)
    first = replace(trace, steps=trace.steps[:count], outcome=None)
    return replace(whole, trace=first, findings=findings)
