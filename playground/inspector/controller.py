"""One person's runs: actions in, view state out, errors as data. It knows no host."""

from __future__ import annotations

import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from playground.core.errors import InputError, RunStopped, TokenRejected
from playground.core.limits import limits
from playground.core.trace_file import loads
from playground.decoding.callbacks.declared import declared_callbacks
from playground.examples.engines import constraint_for
from playground.inspector.choices import choices
from playground.inspector.messages import (
    Problem,
    Reply,
    Request,
    Setup,
    read_arguments,
    read_request,
    write_reply,
)
from playground.inspector.model_registry import ModelRegistry, status_of
from playground.inspector.problems import Refused, lost_run, placed
from playground.inspector.queries.conversation import CONVERSATION_QUERIES
from playground.inspector.queries.editor import EDITOR_QUERIES
from playground.inspector.queries.link import LINK_QUERIES
from playground.inspector.queries.question import Question, Shown
from playground.inspector.queries.reading import READING_QUERIES
from playground.inspector.queries.tab import TAB_QUERIES
from playground.inspector.setups import checked, session_for, setup_of_trace, whole
from playground.inspector.views import timeline
from playground.inspector.views.run import run_view
from playground.inspector.views.vocabulary_map import vocabulary_map

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.inspector.runs import Runs
    from playground.models.base import Model

_log = logging.getLogger(__name__)
_QUICK_QUERIES = EDITOR_QUERIES | LINK_QUERIES | CONVERSATION_QUERIES | READING_QUERIES


class Controller:
    """With a `registry` it makes sessions from the setups it is sent; else it drives `session`.

    `max_tokens` is where a run is cut off when a request names no limit. What needs a session is
    imported once there is one, so that the page is up before torch is.
    """

    def __init__(
        self,
        registry: ModelRegistry | None = None,
        session: Session | None = None,
        max_tokens: int = 128,
    ) -> None:
        self._registry = registry
        self._max_tokens = max_tokens
        self._runs = _new_runs(session, None) if session else None
        self._shown: Shown | None = None
        self._lock = threading.RLock()
        # A quick query need not wait for a slow one. It does wait for a step, whose measured
        # times would include its work. Whoever takes both locks takes this one first.
        self._quiet = threading.Lock()

    @property
    def _actions(self) -> dict[str, Callable[[Request, Reply], None]]:
        """Not stored: as a cycle it would keep a closed tab's logits until the next collection."""
        return {
            "open": self._open,
            "load": self._load,
            "step": self._step,
            "reset": self._reset,
            "retake": self._retake,
            "branch": self._branch,
            "switch": self._switch,
            "open_file": self._open_file,
            "regrow": self._regrow,
        }

    @property
    def session(self) -> Session | None:
        """The session of the branch on show."""
        return self._runs.session if self._runs else None

    @property
    def size(self) -> int:
        """About how much memory its runs take, in steps."""
        return self._runs.size if self._runs else 0

    def answer(self, text: str) -> str:
        """Carry out a request and return the reply, both as JSON. Never raises."""
        reply = Reply()
        try:
            with placed("run"):
                request = read_request(text)
                if request.action == "query":
                    reply.answer = self._query(request)
                elif request.action in self._actions:
                    with self._quiet, self._lock:
                        self._actions[request.action](request, reply)
                else:
                    raise InputError(f"There is no action called {request.action!r}.")
            return write_reply(reply)
        except Refused as refusal:
            problem = refusal.problem
        except Exception as error:
            _log.exception("An action failed")
            message = f"The playground failed: {type(error).__name__}: {error}"
            problem = Problem("run", message, "This is its own fault. Its log has the details.")
        return write_reply(Reply(problem=problem, model=reply.model))

    def _query(self, request: Request) -> object:
        name = request.name
        if name in _QUICK_QUERIES:
            with self._quiet:
                return _QUICK_QUERIES[name](self._question(request, request.args))
        with self._lock:
            session = self._question(request, {}).session
            if name in TAB_QUERIES:
                return TAB_QUERIES[name](session, request.args)
            from playground.inspector.queries.run import RUN_QUERIES

            if name not in RUN_QUERIES:
                raise InputError(f"There is no query called {name!r}.")
            return RUN_QUERIES[name](self._question(request, request.args))

    def _question(self, request: Request, args: dict[str, object]) -> Question:
        limit, seen = self._max_tokens, request.seen.run
        with suppress(InputError):  # A limit that is half typed stops a step, but no question.
            limit = self._limit(request)
        return Question(read_arguments(args), request.setup, limit, seen, self._shown, self._lock)

    def _open(self, request: Request, reply: Reply) -> None:
        reply.timeline = timeline.chart()
        reply.max_tokens = self._max_tokens
        if self._registry:
            reply.choices = choices(self._registry)
        if self.session:
            reply.model = status_of(self.session.model)
            self._show(request, reply)

    def _load(self, request: Request, reply: Reply) -> None:
        self._model(request.setup, reply)

    def _step(self, request: Request, reply: Reply) -> None:
        """Take one step, in a new branch if the setup has changed."""
        with placed("sampling"):
            limit = self._limit(request)
        setup, runs = request.setup, self._runs
        if runs is None and request.seen.run is not None:
            raise lost_run()
        if setup and (runs is None or setup != runs.setup) and not self._take_edit(setup, reply):
            return
        session = self._require_runs().session
        if len(session.steps) < limit:
            args = read_arguments(request.args)
            drafts = args.drafts or (None if request.playing else False)
            with suppress(RunStopped):  # The run's outcome says why.
                session.step(jump_forward=args.jump_forward, drafts=drafts)
        self._cut_off_at(limit)
        self._show(request, reply)

    def _take_edit(self, setup: Setup, reply: Reply) -> bool:
        """False if the model is still loading. A fault leaves the runs alone."""
        runs = self._runs
        if runs and runs.can_replay(setup):
            replay = runs.replay(setup)
            keep = len(replay.session.steps) if replay.diverges_at is None else replay.diverges_at
            runs.edit(replay.session.branch(keep), setup)
        elif (session := self._new_session(setup, reply)) is None:
            return False
        elif runs:
            runs.edit(session, setup)
        else:
            self._runs = _new_runs(session, setup)
        return True

    def _reset(self, request: Request, reply: Reply) -> None:
        if request.setup is None:
            runs = self._require_runs()
            if len(runs.tree.all) == 1:
                runs.session.rewind(0)
            else:
                runs.start(runs.session.branch(0), None, "started again", in_place=runs.is_spare)
        elif session := self._new_session(request.setup, reply):
            self._start(session, request.setup, "started afresh")
        else:
            return
        self._show(request, reply)

    def _retake(self, request: Request, reply: Reply) -> None:
        """Add the tokens of a link to the run, as far as they still fit."""
        args, session = read_arguments(request.args), self._require_runs().session
        if args.vocabulary not in (None, session.model.vocabulary.fingerprint):
            raise InputError(
                "The link's tokens are not this model's: its vocabulary has changed.",
                hint="The constraint and the prompt are restored. Play makes a new run.",
            )
        start = len(session.steps)
        try:
            forced, jumped = ({start + i for i in some} for some in (args.forced, args.jumped))
            session.retake(args.token_ids, forced, jumped)
        except (TokenRejected, RunStopped, InputError) as error:
            message = f"The run is restored only up to step {len(session.steps)}. {error.message}"
            reply.problem = Problem("run", message)
        with suppress(InputError):
            self._cut_off_at(self._limit(request))
        self._show(request, reply)

    def _branch(self, request: Request, reply: Reply) -> None:
        args, runs = read_arguments(request.args), self._require_runs()
        with placed("branch"):
            runs.branch(args.step, args.text if args.token_id is None else args.token_id)
        self._show(request, reply)

    def _switch(self, request: Request, reply: Reply) -> None:
        runs = self._require_runs()
        runs.tree.switch(read_arguments(request.args).name)
        reply.restored, reply.model = runs.setup, status_of(runs.session.model)
        self._show(request, reply)

    def _open_file(self, request: Request, reply: Reply) -> None:
        """Show a saved run with its own figures and times, ready to go on."""
        trace = loads(read_arguments(request.args).text)
        setup = setup_of_trace(trace)
        if (model := self._model(setup, reply)) is None:
            return
        from playground.decoding.session import Session

        constraint = constraint_for(trace.constraint) if trace.constraint else None
        # A run may name Python functions that this server lacks. Its steps open all the same.
        functions = self._registry.functions if self._registry else {}
        usable = tuple(c for c in setup.callbacks if c.kind != "function" or c.text in functions)
        setup = setup.model_copy(update={"callbacks": usable})
        session = Session.from_trace(
            model, trace, constraint, declared_callbacks(usable, functions)
        )
        self._start(session, setup, "opened from a file")
        reply.restored = setup
        self._show(request, reply)

    def _regrow(self, request: Request, reply: Reply) -> None:
        """Begin a branch that the server has lost. The page then retakes its tokens."""
        args, setup = read_arguments(request.args), request.typed
        if (session := self._new_session(setup, reply)) is None:
            return
        if self._runs is None:
            self._runs = _new_runs(session, setup, args.text)
        else:
            self._runs.regrow(session, setup, args.name, args.step, args.text)
        self._show(request, reply)

    def _start(self, session: Session, setup: Setup, label: str) -> None:
        """The run on show stays as a branch, unless nothing would be lost with it."""
        runs = self._runs
        if runs is None or self._registry is None:
            self._runs = _new_runs(session, setup)
            return
        examples = {e.title: e.setup for e in choices(self._registry).examples}
        count = len(runs.session.steps)
        redone = setup == runs.setup and not session.steps
        unused = count == 0 or (count == 1 and runs.setup in examples.values())
        if not session.steps:
            label = next((title for title, its in examples.items() if its == setup), label)
        runs.start(session, setup, label, in_place=runs.is_spare and (redone or unused))

    def _new_session(self, setup: Setup, reply: Reply) -> Session | None:
        parts = checked(setup, self._registry.functions if self._registry else {})
        model = self._model(setup, reply)
        return None if model is None else session_for(setup, model, *parts)

    def _model(self, setup: Setup | None, reply: Reply) -> Model | None:
        if self._registry is None or setup is None:
            raise InputError("The model cannot be changed here.")
        with placed("model"):
            reply.model, model = self._registry.fetch(setup.model)
        return model

    def _cut_off_at(self, limit: int) -> None:
        session = self._require_runs().session
        if len(session.steps) >= limit and session.stop_reason is None:
            session.cut_off()

    def _show(self, request: Request, reply: Reply) -> None:
        runs, last, seen = self._require_runs(), self._shown, request.seen
        trace, vocabulary = runs.session.trace, runs.session.model.vocabulary
        run_id = secrets.token_hex(8)
        if last and last.session is runs.session:
            kept = sum(a is b for a, b in zip(last.steps, trace.steps, strict=False))
            if kept == len(last.steps):  # Else it was rewound, and is no longer what was sent.
                run_id = last.run_id
        self._shown = Shown(run_id, runs.session, trace.steps, runs)
        known = min(seen.steps, len(trace.steps)) if seen.run == run_id else 0
        reply.run_id, reply.run = run_id, run_view(trace, runs.session.vocabulary, known)
        reply.branches = runs.view()
        if seen.vocabulary != vocabulary.fingerprint:
            reply.vocabulary = vocabulary_map(vocabulary)

    def _limit(self, request: Request) -> int:
        if "max_tokens" not in request.model_fields_set:
            return self._max_tokens
        limit = whole("The token limit", request.max_tokens, least=1)
        limits.check("tokens", limit, f"The token limit is {limit:,}")
        return limit

    def _require_runs(self) -> Runs:
        if self._runs is None:
            raise lost_run()
        return self._runs


def _new_runs(session: Session, setup: Setup | None, label: str = "") -> Runs:
    from playground.inspector.runs import Runs

    return Runs(session, setup, label)
