"""`Session`: one run of a model under a constraint, which can be stepped, rewound and branched.

    session = Session(model, Regex("[0-9]+"), prompt="Six times seven is ")
    step = session.step()        # One token, with its mask and its pruned mass.
    other = session.branch(0)    # The same run before that token.
    other.force("9")             # Another way on.

A session is three things put together: a `Scorer` for its prompt, a `CompiledConstraint`, and the
`History` of its steps. Branches share the first two. `step.py` has the algorithm.
"""

from __future__ import annotations

import operator
import os
import secrets
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, NoReturn, Protocol
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from playground import engines
from playground.constraints.convert import as_constraint
from playground.constraints.explain.check import Explanation
from playground.constraints.kinds import from_source
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.turn import ToolCall, Turn, read_turn
from playground.core.display import NotebookDisplay
from playground.core.errors import EngineError, InputError, ModelError, RunStopped, TokenRejected
from playground.core.trace import CachedPrefix, Outcome, Sampling, Step, Trace, Usage, text_of
from playground.core.trace_file import save_trace
from playground.decoding.callbacks.declared import source_of
from playground.decoding.callbacks.state import Callback
from playground.decoding.compiled import CompiledConstraint, compile_for_run
from playground.decoding.draw import DeadEnd, with_backtracking
from playground.decoding.explain import explain_token, first_refusal
from playground.decoding.history import History
from playground.decoding.lookahead import LookaheadOptions
from playground.decoding.step import decode_step
from playground.decoding.tool_turns import result_messages, with_reply, with_tools
from playground.engines.matcher import Matcher
from playground.models.base import Model
from playground.models.chat.options import without_prefill
from playground.models.chat.prompts import Messages
from playground.models.devices import out_of_memory
from playground.models.scorer import Scorer, TokenIds, require_logits

_DEAD_END = "Dead end: no token of this model can continue the text or end it."
_NO_WAY_OUT = "Dead end: every token here breaks the constraint, and backtracking found no way out."
_REWIND = "Rewind to take another way."


class Observer(Protocol):
    def observe(self, session: Session) -> AbstractContextManager[object]:
        """A context in which the session may change. It may do so even if it then raises."""


class Session(NotebookDisplay):
    """A model writing under a constraint, one measured step at a time.

    Give a raw `prompt` or chat `messages`. `constraint` may be None. Temperature 0 is greedy.
    `seed=None` picks a seed, which `sampling.seed` then holds. `callbacks` maps JSON paths to
    functions that supply the values there. `prefix_stop` ends the part of the prompt that other
    runs may share: a text of the prompt, or a position in it. `tools` constrain the reply to valid
    calls, and `constraint` then governs a reply that makes none. With `thinking`, which is True or
    a budget in tokens, the model reasons first, and the constraint governs the answer after that.
    `template_kwargs` go to the chat template. A session is not thread-safe.
    """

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
        thinking: bool | int | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        # A session that is made from another run gets its parts ready-made.
        _parts: tuple[Scorer, CompiledConstraint, History] | None = None,
    ) -> None:
        seed = secrets.randbits(32) if seed is None else seed
        self.sampling = Sampling(temperature, top_k or 0, 1.0 if top_p is None else top_p, seed)
        if _parts is None:
            constraint = with_tools(constraint, tools, tool_choice, parallel_tool_calls)
            definitions = constraint.definitions if isinstance(constraint, ToolCalls) else ()
            rendered = model.render(
                prompt, messages, prefix_stop, definitions, documents, thinking, template_kwargs
            )
            compiled = compile_for_run(model, rendered, constraint, engine, callbacks, {})
            _parts = model.scorer(rendered), compiled, History.starting_at(compiled.start)
        self.model = model
        self.scorer, self._compiled, self._history = _parts
        self.prompt = self.scorer.prompt
        self.constraint = self._compiled.constraint
        self.whole_constraint = self._compiled.whole
        self.engine = self._compiled.engine
        self.callbacks = self._compiled.callbacks
        # This is the model's vocabulary, but a special token of the reply's format spells its name.
        self.vocabulary = self._compiled.start.vocabulary
        self.outcome: Outcome | None = None
        self.observers: WeakSet[Observer] = WeakSet()

    # Taking steps.

    def step(self, *, jump_forward: bool | None = False, drafts: bool | None = False) -> Step:
        """Take one token. Raises `RunStopped` if the run has ended or can go no further.

        The two switches are those of `run`. With them, one pass may serve the next steps too.
        """
        return self._step(LookaheadOptions(jump_forward, drafts))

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
        with suppress(RunStopped):
            for steps_left in range(max_tokens, 0, -1):
                self._step(LookaheadOptions(jump_forward, drafts, steps_left))
            self.cut_off()
        return self.text

    def force(self, tokens: int | str) -> Step:
        """Take a token id, or a text's usual tokens, in place of drawing. Returns the last step.

        If the constraint refuses any of them, raises `TokenRejected` and takes none.
        """
        self._require_open()
        token_ids = self.vocabulary.encode(tokens) if isinstance(tokens, str) else [tokens]
        if not token_ids:
            raise InputError("There is nothing to force in an empty text.")
        if (room := self.context_left) < len(token_ids):
            raise InputError(
                f"The text has {len(token_ids):,} tokens, and the context has room for {room:,}."
            )
        try:
            refusal = first_refusal(self.whole_constraint, self._history, token_ids)
        except EngineError as error:
            self._stop("error", str(error), error)
        if refusal:
            raise TokenRejected(str(refusal))
        for token_id in token_ids:
            step = self._step(LookaheadOptions(), forced=operator.index(token_id))
        return step

    def retake(
        self, token_ids: Iterable[int], forced: Collection[int] = (), jumped: Collection[int] = ()
    ) -> None:
        """Take another run's tokens. Those that would not have been drawn are marked as forced.

        `forced` and `jumped` hold the indices of the steps that were so taken the first time.
        """
        for token_id in token_ids:
            if (index := len(self.token_ids)) not in forced:
                before = self._history.fork()
                with suppress(RunStopped):
                    step = self.step(jump_forward=index in jumped)
                    if (step.index, step.token_id) == (index, token_id):
                        continue
                if self.stop_reason == "error":
                    return
                self._history, self.outcome = before, None
            self.force(token_id)

    def cut_off(self) -> None:
        """End an open run here, as a token limit does. Another step reopens it."""
        if self.stop_reason in (None, "length"):
            self._end_early("length", f"The run was cut off at {len(self.token_ids)} tokens.")

    def rewind(self, keep: int) -> None:
        """Keep the first `keep` steps. Stepping again gives the same tokens."""
        with self._changing():
            count = len(self.token_ids)
            if not isinstance(keep, Integral) or not 0 <= keep <= count:
                raise InputError(f"Cannot keep {keep!r} steps of a run that has {count}.")
            if keep < count or self.stop_reason != "eos":
                self._history.truncate(keep)
                self.outcome = None

    # Making other sessions.

    def branch(self, keep: int) -> Session:
        """An independent session with the first `keep` steps. This one stays as it is."""
        branch = self._with(self.scorer, self._compiled, self._history.fork())
        branch.outcome = self.outcome
        branch.rewind(keep)
        return branch

    def under(self, constraint: object, engine: str = "auto") -> Session:
        """A session with no steps, under another constraint, that reuses the forward passes."""
        is_schema = constraint is not None and isinstance(as_constraint(constraint), JsonSchema)
        callbacks = self.callbacks if is_schema else None
        results = self._compiled.callback_results
        compiled = compile_for_run(self.model, self.prompt, constraint, engine, callbacks, results)
        return self._with(self.scorer, compiled, History.starting_at(compiled.start))

    def with_own_logits(self) -> Session:
        """A session with no steps and its own cache of logits, so that it evicts none of ours."""
        scorer = self.model.scorer(self.prompt)
        return self._with(scorer, self._compiled, History.starting_at(self._compiled.start))

    def with_results(self, results: object, tool_choice: object = "auto") -> Session:
        """A session for the next turn, after one result for each of `tool_calls`.

        `results` is a list in their order, or a dict by their ids.
        """
        answers = result_messages(self.tool_calls, results)
        assert isinstance(self.constraint, ToolCalls)
        return Session(
            self.model,
            self.constraint.under(tool_choice),
            messages=[*with_reply(self.prompt, self.message), *answers],
            documents=self.prompt.documents,
            thinking=self.prompt.thinking,
            template_kwargs=without_prefill(self.prompt.template_kwargs),
            engine=self._compiled.requested_engine,
            **asdict(self.sampling),
        )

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
        has_engine = trace.engine.exact and trace.engine.name in engines.ENGINES
        engine = trace.engine.name if has_engine else "auto"
        compiled = compile_for_run(model, trace.prompt, constraint, engine, callbacks, {})
        if compiled.engine.name == trace.engine.name:  # Keep the run's own notes and compile time.
            compiled = replace(compiled, engine=trace.engine)
        history = History.starting_at(compiled.start)
        history.restore(trace.steps)
        scorer = model.scorer(trace.prompt)
        scorer.stats.cached, scorer.stats.usage = trace.cached, trace.usage
        session = Session(model, _parts=(scorer, compiled, history), **asdict(trace.sampling))
        session.outcome = trace.outcome
        return session

    # Reading the run.

    @property
    def steps(self) -> list[Step]:
        return list(self._history.steps)

    @property
    def token_ids(self) -> TokenIds:
        return self._history.token_ids

    @property
    def text(self) -> str:
        """The whole completion, with any reasoning."""
        return text_of(self._history.steps)

    @property
    def reasoning(self) -> str:
        """What the model wrote in its thinking block, without the markers. Empty if it has none."""
        return self.prompt.reply.split(self.text).reasoning

    @property
    def answer(self) -> str:
        """The text after the reasoning, which the constraint governs."""
        return self.prompt.reply.split(self.text).answer

    @property
    def matcher(self) -> Matcher:
        """A fork of the matcher after the last step."""
        return self._history.matcher.fork()

    @property
    def context_left(self) -> int:
        """How many more steps the context holds. The last token drawn is never read."""
        limit = self.model.context_length or sys.maxsize
        return limit + 1 - len(self.prompt.token_ids) - len(self.token_ids)

    @property
    def stop_reason(self) -> str | None:
        """None while the run is open, then "eos", "length", "dead_end" or "error"."""
        return self.outcome.reason if self.outcome else None

    @property
    def valid(self) -> bool | None:
        """The validator's verdict. False if the run was cut off.

        None if the run is open or unconstrained, or if the validator failed. `outcome` says which.
        """
        return self.outcome.valid if self.outcome else None

    @property
    def cached(self) -> CachedPrefix:
        """What the prefix cache spared this prompt. It is known after the first step."""
        return self.scorer.stats.cached

    @property
    def usage(self) -> Usage:
        """What a server was asked for this prompt, with failed requests, rewinds and branches."""
        return self.scorer.stats.usage

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls whose arguments are whole."""
        return [call for call in self.turn(self.text).calls if call.closed]

    @property
    def message(self) -> dict[str, Any]:
        """The completion as the assistant's message, in OpenAI's format."""
        return self.turn(self.text).message

    @property
    def trace(self) -> Trace:
        return Trace(
            model=self.model.info,
            constraint=self.constraint.describe() if self.constraint else None,
            engine=self.engine,
            prompt=self.prompt,
            sampling=self.sampling,
            steps=tuple(self._history.steps),
            outcome=self.outcome,
            callbacks=tuple(source_of(*callback) for callback in self.callbacks.items()),
            cached=self.cached,
            usage=self.usage,
        )

    def turn(self, text: str, final: bool = True) -> Turn:
        """The reasoning, content and calls in a text of this run. Unless `final`, it may grow."""
        # The ids of the calls are made from these, so that the same run has the same ids.
        salt = self.prompt.token_ids, self.sampling.seed
        reasoning, answer, _ = self.prompt.reply.split(text, final)
        return replace(read_turn(self.constraint, answer, final, salt), reasoning=reasoning)

    def log_probs(self, step: int | None = None) -> NDArray[np.float32]:
        """The raw model's log-probability of every token at a step, by default the next one."""
        (logits,) = require_logits(self.scorer, [self.token_ids[: self._index(step)]])
        return logits.log_softmax(0).cpu().numpy()

    def explain(self, token: int | str, step: int | None = None) -> Explanation:
        """Why a token is allowed or masked now, or at a past step. A text means its first token."""
        return explain_token(self.whole_constraint, self._history, token, self._index(step))

    def save(self, path: str | os.PathLike[str]) -> None:
        save_trace(self.trace, path)

    def _step(self, options: LookaheadOptions, forced: int | None = None) -> Step:
        """Take a step, and turn whatever ends the run into its outcome."""

        def take_step() -> Step:
            bounded = replace(options, context_left=self.context_left)
            with out_of_memory("The step ran out of memory.", "Close other runs, and go on."):
                return decode_step(self.scorer, self._history, self.sampling, bounded, forced)

        with self._changing():
            self._require_open()
            self.outcome = None
            try:
                step = with_backtracking(self._history, take_step)
            except DeadEnd:
                self._stop("dead_end", _DEAD_END if self._compiled.start.exact else _NO_WAY_OUT)
            except (EngineError, ModelError) as error:
                self._stop("error", str(error), error)
            if step.chosen.is_end:
                self.outcome = self._compiled.validate(self.answer)
            return step

    def _require_open(self) -> None:
        if self.stop_reason == "eos":
            raise RunStopped("The run has ended.", hint=_REWIND)
        if self.outcome and self.outcome.reason == "dead_end":
            raise RunStopped(self.outcome.message, hint=_REWIND)
        if self.context_left <= 0:
            limit = self.model.context_length
            self._stop("length", f"The run was cut off: the context of {limit:,} tokens is full.")

    def _stop(self, reason: str, message: str, cause: Exception | None = None) -> NoReturn:
        self._end_early(reason, message)
        raise RunStopped(message) from cause

    def _end_early(self, reason: str, message: str) -> None:
        with self._changing():
            self.outcome = Outcome(reason, message, None if self.constraint is None else False)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with ExitStack() as stack:
            for observer in list(self.observers):
                stack.enter_context(observer.observe(self))
            yield

    def _with(self, scorer: Scorer, compiled: CompiledConstraint, history: History) -> Session:
        return Session(self.model, _parts=(scorer, compiled, history), **asdict(self.sampling))

    def _index(self, step: int | None) -> int:
        count = len(self.token_ids)
        if step is not None and not (isinstance(step, Integral) and 0 <= step <= count):
            raise InputError(f"There is no step {step!r} in a run of {count}.")
        return count if step is None else step
