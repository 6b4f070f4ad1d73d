"""One person's run: actions in, view state out, errors as data. It knows no host."""

from __future__ import annotations

import logging
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from playground.errors import ConstraintError, InputError, PlaygroundError, RunStopped
from playground.examples.engines import constraint_for
from playground.trace import Sampling, Step
from playground.ui.choices import choices
from playground.ui.messages import (
    Problem,
    Reply,
    Request,
    SamplingFields,
    SavedFile,
    Seen,
    Setup,
    read_request,
    write_reply,
)
from playground.ui.shelf import Shelf, status_of
from playground.ui.tab_queries import TAB_QUERIES
from playground.views import timeline
from playground.views.run import run_view
from playground.views.vocabulary_map import vocabulary_map

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.local import Model

_log = logging.getLogger(__name__)


class Controller:
    """With a `shelf` it makes sessions from the setups that it is sent; else it drives `session`.

    `max_tokens` is where a run is cut off when a request names no limit.
    """

    def __init__(
        self, shelf: Shelf | None = None, session: Session | None = None, max_tokens: int = 128
    ) -> None:
        self.session = session
        self._shelf = shelf
        self._max_tokens = max_tokens
        self._setup: Setup | None = None
        self._run_id = secrets.token_hex(8)
        self._shown: list[Step] = []
        self._lock = threading.Lock()
        self._actions: dict[str, Callable[[Request, Reply], None]] = {
            "open": self._open,
            "load": self._load,
            "step": self._step,
            "reset": self._reset,
            "save": self._save,
            "query": self._query,
        }

    def answer(self, text: str) -> str:
        """Carry out a request and return the reply, both as JSON. Never raises."""
        reply = Reply()
        try:
            with self._lock, _placed("run"):
                request = read_request(text)
                if request.action not in self._actions:
                    raise InputError(f"There is no action called {request.action!r}.")
                self._actions[request.action](request, reply)
            return write_reply(reply)
        except _Refused as refusal:
            problem = refusal.problem
        except Exception as error:
            _log.exception("An action failed")
            message = f"The playground failed: {type(error).__name__}: {error}"
            problem = Problem("run", message, "This is its own fault. Its log has the details.")
        return write_reply(Reply(problem=problem, model=reply.model))

    def _open(self, request: Request, reply: Reply) -> None:
        reply.timeline = {"series": timeline.series(), "layout": timeline.layout()}
        reply.max_tokens = self._max_tokens
        if self._shelf:
            reply.choices = choices(self._shelf)
        if self.session:
            reply.model = status_of(self.session.model)
            self._show(self.session, request.seen, reply)

    def _load(self, request: Request, reply: Reply) -> None:
        self._model(request.setup, reply)

    def _step(self, request: Request, reply: Reply) -> None:
        """Take one step, in a new run if the setup has changed."""
        with _placed("sampling"):
            limit = self._limit(request)
        if request.setup is not None and request.setup != self._setup:
            if self.session is None and request.seen.run is not None:
                raise _lost_run()
            if not self._begin(request.setup, reply):
                return
        session = self._require_session()
        if len(session.steps) < limit:
            with suppress(RunStopped):  # The run's outcome says why.
                session.step()
        if len(session.steps) >= limit and session.stop_reason is None:
            session.run(max_tokens=0)
        self._show(session, request.seen, reply)

    def _reset(self, request: Request, reply: Reply) -> None:
        if request.setup is None:
            self._require_session().rewind(0)
        elif not self._begin(request.setup, reply):
            return
        self._show(self._require_session(), request.seen, reply)

    def _save(self, request: Request, reply: Reply) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.json")
            self._require_session().save(path)
            reply.file = SavedFile(path.name, path.read_text(encoding="utf-8"))

    def _query(self, request: Request, reply: Reply) -> None:
        if request.name not in TAB_QUERIES:
            raise InputError(f"There is no query called {request.name!r}.")
        reply.answer = TAB_QUERIES[request.name](self._require_session(), request.args)

    def _begin(self, setup: Setup, reply: Reply) -> bool:
        """Replace the run, unless the model is still loading. A fault leaves the old run alone."""
        with _placed("sampling"):
            sampling = _sampling(setup.sampling)
        with _placed("constraint"):
            constraint = constraint_for(setup.constraint)
        if (model := self._model(setup, reply)) is None:
            return False
        from playground.decoding.session import Session  # The page is up before torch is imported.

        with _placed("prompt"):
            self.session = Session(
                model,
                constraint,
                prompt=None if setup.chat else setup.prompt,
                messages=[{"role": "user", "content": setup.prompt}] if setup.chat else None,
                engine=setup.engine,
                **vars(sampling),
            )
        self._setup, self._run_id, self._shown = setup, secrets.token_hex(8), []
        return True

    def _model(self, setup: Setup | None, reply: Reply) -> Model | None:
        if self._shelf is None or setup is None:
            raise InputError("The model cannot be changed here.")
        with _placed("model"):
            reply.model, model = self._shelf.fetch(setup.model)
        return model

    def _show(self, session: Session, seen: Seen, reply: Reply) -> None:
        trace, vocabulary = session.trace, session.model.vocabulary
        kept = sum(a is b for a, b in zip(self._shown, trace.steps, strict=False))
        if kept < len(self._shown):  # Rewound: what a renderer holds is no longer this run.
            self._run_id = secrets.token_hex(8)
        self._shown = list(trace.steps)
        known = min(seen.steps, len(trace.steps)) if seen.run == self._run_id else 0
        reply.run_id, reply.run = self._run_id, run_view(trace, vocabulary, known)
        if seen.vocabulary != vocabulary.fingerprint:
            reply.vocabulary = vocabulary_map(vocabulary)

    def _limit(self, request: Request) -> int:
        if "max_tokens" not in request.model_fields_set:
            return self._max_tokens
        return _whole("The token limit", request.max_tokens, least=1)

    def _require_session(self) -> Session:
        if self.session is None:
            raise _lost_run()
        return self.session


class _Refused(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


@contextmanager
def _placed(place: str) -> Iterator[None]:
    """Say beside which part of the page an error belongs."""
    try:
        yield
    except PlaygroundError as error:
        where = "constraint" if isinstance(error, ConstraintError) else place
        raise _Refused(Problem.of(error, where)) from error


def _lost_run() -> InputError:
    return InputError("The server no longer holds this run.", hint="Reset starts it again.")


def _sampling(fields: SamplingFields) -> Sampling:
    if fields.temperature is None or fields.top_p is None:
        raise InputError(f"{'Temperature' if fields.temperature is None else 'Top-p'} is empty.")
    top_k, seed = _whole("Top-k", fields.top_k), _whole("The seed", fields.seed)
    return Sampling(fields.temperature, top_k, fields.top_p, seed)


def _whole(name: str, value: float | None, least: int = 0) -> int:
    if value is None or not least <= value < 2**53 or value != int(value):
        raise InputError(f"{name} must be a whole number from {least}, of at most 15 digits.")
    return int(value)
