"""The only decoding loop. The page, the widget and the library all drive a `Session`."""

from __future__ import annotations

import copy
import operator
import os
import secrets
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray

from playground import engines
from playground.constraints.base import Constraint
from playground.constraints.convert import as_constraint, from_source
from playground.constraints.explain.explain import Explanation
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.turn import ToolCall
from playground.core.display import Displayed
from playground.core.errors import EngineError, InputError, ModelError, RunStopped, TokenRejected
from playground.core.trace import (
    CachedPrefix,
    EngineInfo,
    Outcome,
    Prompt,
    Sampling,
    Step,
    Trace,
    Usage,
    text_of,
)
from playground.core.trace_file import save_trace
from playground.core.vocabulary import Vocabulary
from playground.decoding.callbacks.declared import source_of
from playground.decoding.callbacks.matcher import Steered
from playground.decoding.callbacks.state import Callback
from playground.decoding.explaining import explain_token, first_refused
from playground.decoding.history import Course
from playground.decoding.judging import judged
from playground.decoding.logit_store import Completion, LogitStore, rows_after
from playground.decoding.place import Place
from playground.decoding.planning import plan
from playground.decoding.stepping import DeadEnd, take_step
from playground.decoding.stopwatch import Stopwatch
from playground.decoding.turns import result_messages, turn_of, with_tools
from playground.decoding.watching import announced
from playground.engines.matcher import Matcher, Unconstrained
from playground.models.base import Model
from playground.models.chat.prompts import Messages
from playground.models.local.devices import out_of_memory

_DEAD_END = "Dead end: no token of this model can continue the text or end it."
_NO_WAY_OUT = "Dead end: every token here breaks the constraint, and backtracking found no way out."


class Session(Displayed):
    """A model writing under a constraint, one measured step at a time.

    Give a raw `prompt` or chat `messages`. `constraint` may be None. Temperature 0 is greedy.
    `seed=None` picks a seed, which `sampling.seed` then holds. `callbacks` maps JSON paths to
    functions that supply the values there. `prefix_stop` ends the part of the prompt that other
    runs may share: a text of the prompt, or a position in it. `tools` constrain the reply to valid
    calls, and `constraint` then governs a reply that makes none. A session is not thread-safe.
    """

    constraint: Constraint | None
    engine: EngineInfo
    _course: Course
    _outcome: Outcome | None

    def __init__(
        self,
        model: Model,
        constraint: object = None,
        *,
        prompt: str | None = None,
        messages: Messages | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = 0,
        engine: str = "auto",
        callbacks: Mapping[str, Callback] | None = None,
        prefix_stop: int | str | None = None,
        tools: object = None,
        tool_choice: object = None,
        parallel_tool_calls: bool | None = None,
        documents: object = None,
    ) -> None:
        seed = secrets.randbits(32) if seed is None else seed
        sampling = Sampling(temperature, top_k or 0, 1.0 if top_p is None else top_p, seed)
        whole = with_tools(constraint, tools, tool_choice, parallel_tool_calls)
        listed = whole.definitions if isinstance(whole, ToolCalls) else ()
        rendered = model.render(prompt, messages, prefix_stop, listed, documents)
        self._open(model, rendered, sampling, callbacks)
        self._constrain(whole, engine)

    @staticmethod
    def from_trace(
        model: Model,
        trace: Trace,
        constraint: object = None,
        callbacks: Mapping[str, Callback] | None = None,
    ) -> Session:
        """Go on with a saved run. Pass again what is code: a completion engine, callbacks."""
        if trace.model.vocabulary_fingerprint != model.vocabulary.fingerprint:
            raise InputError(f"The run was made with {trace.model.name}, which has other tokens.")
        if not all(0 <= i < model.vocabulary.size for i in trace.prompt.token_ids or [-1]):
            raise InputError("The run's prompt holds no tokens, or some that the model lacks.")
        if constraint is None and trace.constraint is not None:
            constraint = from_source(trace.constraint)
        known = trace.engine.exact and trace.engine.name in engines.ENGINES
        session = Session.__new__(Session)
        session._open(model, trace.prompt, trace.sampling, callbacks)
        session._constrain(constraint, trace.engine.name if known else "auto")
        with suppress(ValueError, IndexError):  # Text that is not JSON is refused just below.
            session._course.matcher.recall(trace.steps)
        session._course.retrace(trace.steps)
        reading = session._logits.reading
        session._outcome, reading.cached, reading.usage = trace.outcome, trace.cached, trace.usage
        if session.engine.name == trace.engine.name:
            session.engine = trace.engine
        return session

    def step(self, *, jump_forward: bool | None = False, drafts: bool | None = False) -> Step:
        """Take one token. Raises `RunStopped` if the run has ended or can go no further.

        The two switches are those of `run`. With them, one pass may serve the next steps too.
        """
        return self._step(None, jump_forward, drafts)

    def run(
        self, max_tokens: int = 256, *, jump_forward: bool | None = None, drafts: bool | None = None
    ) -> str:
        """Step until the run stops, at most `max_tokens` more times, and return the text.

        `jump_forward` takes forced text in its usual spelling, in one pass, which changes the
        distribution. `drafts` checks guesses from the prompt in one pass, and changes no token.
        Left at None, both are off on a local model. A server is asked for drafts, and forced text
        is jumped wherever it would cost a request.
        """
        if not isinstance(max_tokens, Integral) or max_tokens < 0:
            raise InputError(f"max_tokens must be a whole number, 0 or more, not {max_tokens!r}.")
        try:
            for left in range(max_tokens, 0, -1):
                self._step(None, jump_forward, drafts, left)
        except RunStopped:
            return self.text
        self.cut_off()
        return self.text

    def cut_off(self) -> None:
        """End an open run here, as a token limit does. Another step reopens it."""
        if self.stop_reason in (None, "length"):
            self._cut_off("length", f"The run was cut off at {len(self._steps)} tokens.")

    def force(self, tokens: int | str) -> Step:
        """Take a token id, or a text's usual tokens, in place of drawing. Returns the last step.

        If the constraint refuses any of them, raises `TokenRejected` and takes none.
        """
        self._require_open()
        vocabulary = self.vocabulary
        token_ids = vocabulary.encode(tokens) if isinstance(tokens, str) else [tokens]
        if not token_ids:
            raise InputError("There is nothing to force in an empty text.")
        if (room := self.context_left) < len(token_ids):
            raise InputError(
                f"The text has {len(token_ids):,} tokens, and the context has room for {room:,}."
            )
        try:
            refusal = first_refused(self.constraint, self._course, token_ids)
        except EngineError as error:
            self._stop("error", str(error), error)
        if refusal:
            raise TokenRejected(str(refusal))
        return [self._step(operator.index(token_id)) for token_id in token_ids][-1]

    @announced
    def rewind(self, keep: int) -> None:
        """Keep the first `keep` steps. Stepping again gives the same tokens."""
        if not isinstance(keep, Integral) or not 0 <= keep <= len(self._steps):
            raise InputError(f"Cannot keep {keep!r} steps of a run that has {len(self._steps)}.")
        if keep == len(self._steps) and self.stop_reason == "eos":
            return
        self._go_back(keep)

    def branch(self, keep: int) -> Session:
        """An independent session with the first `keep` steps. This one stays as it is."""
        twin = copy.copy(self)
        twin._course = self._course.fork()
        twin.rewind(keep)
        return twin

    def under(self, constraint: object, engine: str = "auto") -> Session:
        """A session with no steps, under another constraint, that reuses the forward passes."""
        twin = copy.copy(self)
        if constraint is None or not isinstance(as_constraint(constraint), JsonSchema):
            twin.callbacks = {}
        twin._constrain(constraint, engine)
        return twin

    def with_own_logits(self) -> Session:
        """A session with no steps and an empty cache of logits, so that it evicts none of ours."""
        twin = self.branch(0)
        twin._logits = LogitStore(self.model, self.prompt)
        return twin

    def with_results(self, results: object, tool_choice: object = "auto") -> Session:
        """A session for the next turn, after one result for each of `tool_calls`.

        `results` is a list in their order, or a dict by their ids.
        """
        answers, calls = result_messages(self.tool_calls, results), self.constraint
        assert isinstance(calls, ToolCalls)
        return Session(
            self.model,
            calls.under(tool_choice),
            messages=[*(self.prompt.messages or ()), self.message, *answers],
            documents=self.prompt.documents,
            engine=self._asked_engine,
            **vars(self.sampling),
        )

    def retake(
        self, token_ids: Iterable[int], forced: Collection[int] = (), jumped: Collection[int] = ()
    ) -> None:
        """Take these tokens as steps. Those that would not have been drawn are marked as forced.

        `forced` and `jumped` hold the indices of the steps that were so taken the first time.
        """
        for token_id in token_ids:
            if (index := len(self._steps)) not in forced:
                before = self._course.fork()
                with suppress(RunStopped):
                    step = self.step(jump_forward=index in jumped)
                    if (step.index, step.token_id) == (index, token_id):
                        continue
                if self.stop_reason == "error":
                    return
                self._course, self._outcome = before, None
            self.force(token_id)

    def log_probs(self, step: int | None = None) -> NDArray[np.float32]:
        """The raw model's log-probability of every token at a step, by default the next one."""
        return self._logits.after(self._token_ids(step)).logits.log_softmax(0).cpu().numpy()

    def logits_after(self, completions: Sequence[Completion]) -> list[torch.Tensor]:
        """The logits after the prompt and each completion, in one batch. Do not change them."""
        return [row.logits for row in rows_after([(self._logits, c) for c in completions])]

    def kept_logits(self, step: int) -> torch.Tensor | None:
        """A step's logits, or None if they would take a forward pass. Do not change them."""
        kept = self._logits.kept(self._token_ids(step))
        return kept and kept.logits

    def explain(self, token: int | str, step: int | None = None) -> Explanation:
        """Why a token is allowed or masked now, or at a past step. A text means its first token."""
        index, ended = len(self._token_ids(step)), self.stop_reason == "eos"
        return explain_token(self.constraint, self._course, token, index, ended)

    def save(self, path: str | os.PathLike[str]) -> None:
        save_trace(self.trace, path)

    @property
    def steps(self) -> list[Step]:
        return list(self._steps)

    @property
    def text(self) -> str:
        """The completion alone."""
        return text_of(self._steps)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls whose arguments are whole."""
        return [call for call in turn_of(self, self.text).calls if call.closed]

    @property
    def message(self) -> dict[str, Any]:
        """The completion as the assistant's message, in OpenAI's format."""
        return turn_of(self, self.text).message

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's, in which a special token of the call syntax spells its name."""
        return self._course.matcher.vocabulary

    @property
    def cached(self) -> CachedPrefix:
        """What the prefix cache spared this prompt. It is known after the first step."""
        return self._logits.reading.cached

    @property
    def usage(self) -> Usage:
        """What a server was asked for this prompt, with failed requests, rewinds and branches."""
        return self._logits.reading.usage

    @property
    def outcome(self) -> Outcome | None:
        return self._outcome

    @property
    def stop_reason(self) -> str | None:
        """None while the run is open, then "eos", "length", "dead_end" or "error"."""
        return self._outcome.reason if self._outcome else None

    @property
    def valid(self) -> bool | None:
        """The validator's verdict. False if the run was cut off; None if open or unconstrained."""
        return self._outcome.valid if self._outcome else None

    @property
    def trace(self) -> Trace:
        source = self.constraint.describe() if self.constraint else None
        settings = self.model.info, source, self.engine, self.prompt, self.sampling
        callbacks = tuple(source_of(path, function) for path, function in self.callbacks.items())
        return Trace(
            *settings, tuple(self._steps), self._outcome, callbacks, self.cached, self.usage
        )

    @property
    def _steps(self) -> list[Step]:
        return self._course.steps

    @property
    def token_ids(self) -> Completion:
        return self._course.token_ids

    @property
    def matcher(self) -> Matcher:
        """A fork of the matcher after the last step."""
        return self._course.matcher.fork()

    @property
    def context_left(self) -> int:
        """How many more steps the context holds."""
        limit = self.model.context_length or sys.maxsize
        return limit + 1 - len(self.prompt.token_ids) - len(self._steps)

    @property
    def _can_step(self) -> bool:
        return self.stop_reason not in ("eos", "dead_end") and self.context_left > 0

    def _open(
        self,
        model: Model,
        prompt: Prompt,
        sampling: Sampling,
        callbacks: Mapping[str, Callback] | None,
    ) -> None:
        self.model, self.prompt, self.sampling = model, prompt, sampling
        self._logits = LogitStore(model, prompt)
        self.callbacks = dict(callbacks or {})
        self._answers: dict[tuple[str, str, str], object] = {}

    def _constrain(self, constraint: object, engine: str) -> None:
        self.constraint = None if constraint is None else as_constraint(constraint)
        if isinstance(self.constraint, ToolCalls):
            self.constraint = self.constraint.changed(style=self.model.call_style)
        self._asked_engine = engine
        start: Matcher = Unconstrained(self.model.vocabulary)
        if self.constraint is not None:
            start = engines.compile(self.constraint, self.model.vocabulary, engine)
        if self.callbacks:
            start = Steered(start, self.constraint, self.callbacks, self._answers)
        self.engine = EngineInfo(start.engine, start.exact, start.compile_seconds, start.notes)
        self._course, self._outcome = Course(start), None

    def _token_ids(self, before: int | None = None) -> Completion:
        count = len(self._steps)
        if before is not None and not (isinstance(before, Integral) and 0 <= before <= count):
            raise InputError(f"There is no step {before!r} in a run of {count}.")
        return self._course.token_ids[:before]

    @announced
    def _step(
        self,
        forced: int | None,
        jump: bool | None = False,
        drafts: bool | None = False,
        left: int = sys.maxsize,
    ) -> Step:
        self._require_open()
        course = self._course
        while True:
            index, watch = len(course.steps), Stopwatch(self.model.device)
            try:
                with watch.host("mask"):
                    course.plan = plan(self._logits, course, jump, drafts, left, self.context_left)
                place = Place(
                    self._logits, self.sampling, course.token_ids, course.detour, course.plan
                )
                with out_of_memory("The step ran out of memory.", "Close other runs, and go on."):
                    step = take_step(place, course.matcher, forced, watch)
                break
            except DeadEnd:
                if not course.backtrack():
                    self._go_back(index)
                    self._stop("dead_end", _DEAD_END if course.matcher.exact else _NO_WAY_OUT)
            except (EngineError, ModelError) as error:
                self._go_back(index)
                self._stop("error", str(error), error)
            except KeyboardInterrupt:  # The matcher may be one token ahead of the steps.
                self._go_back(index)
                raise
        course.add(step)
        self._outcome = judged(self.constraint, self.text) if step.chosen.is_end else None
        return step

    def _go_back(self, keep: int) -> None:
        self._course.go_back(keep)
        self._outcome = None

    def _require_open(self) -> None:
        if self.stop_reason == "eos":
            raise RunStopped("The run has ended.", hint="Rewind to take another way.")
        if self._outcome and self._outcome.reason == "dead_end":
            raise RunStopped(self._outcome.message, hint="Rewind to take another way.")
        if self.context_left <= 0:
            limit = self.model.context_length
            self._stop("length", f"The run was cut off: the context of {limit:,} tokens is full.")

    def _stop(self, reason: str, message: str, cause: Exception | None = None) -> NoReturn:
        self._cut_off(reason, message)
        raise RunStopped(message) from cause

    @announced
    def _cut_off(self, reason: str, message: str) -> None:
        self._outcome = Outcome(reason, message, None if self.constraint is None else False)
