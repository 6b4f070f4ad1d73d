"""`Session`: one run of a model under a constraint, which can be stepped, rewound and branched.

    session = Session(model, Regex("[0-9]+"), prompt="Six times seven is ")
    step = session.step()        # One token, with its mask and its pruned mass.
    other = session.branch(0)    # The same run before that token.
    other.force("9")             # Another way on.

A session is three things put together: a `Scorer` for its prompt, a `CompiledConstraint`, and the
`History` of its steps. Branches share the first two. `state.py` reads them, this file moves them,
and `step.py` has the algorithm.
"""

from __future__ import annotations

import operator
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, NoReturn, Protocol
from weakref import WeakSet

from playground.constraints.convert import as_constraint
from playground.constraints.instructions import instruction_for
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.arguments import check_types
from playground.core.errors import (
    Busy,
    EngineError,
    InputError,
    ModelError,
    RunStopped,
    TokenRejected,
)
from playground.core.sampling import LogitBias, checked_bias
from playground.core.trace import Outcome, Sampling, Step, Trace
from playground.decoding.callbacks.state import Callback
from playground.decoding.compiled import CompiledConstraint, compile_for_run
from playground.decoding.draw import DeadEnd, with_backtracking
from playground.decoding.explain import first_refusal
from playground.decoding.history import History
from playground.decoding.lookahead import LookaheadOptions
from playground.decoding.reopen import missing_code, reopened
from playground.decoding.state import RunParts, RunState
from playground.decoding.step import decode_step
from playground.decoding.tool_turns import result_messages, with_reply, with_tools
from playground.engines import EngineChoice
from playground.models.base import Model
from playground.models.chat.options import without_prefill
from playground.models.chat.prompts import Messages
from playground.models.custom_sampler import CustomDraw, Processor, SamplerFunction
from playground.models.devices import out_of_memory
from playground.models.scorer import Scorer

_DEAD_END = "Dead end: no token of this model can continue the text or end it."
_NO_WAY_OUT = "Dead end: every token here breaks the constraint, and backtracking found no way out."
_REWIND = "Rewind to take another way."


class Observer(Protocol):
    def observe(self, session: Session) -> AbstractContextManager[object]:
        """A context in which the session may change. It may do so even if it then raises."""


class Session(RunState):
    """A model writing under a constraint, one measured step at a time.

    Give a raw `prompt`, as a text or as token ids, or chat `messages`. `constraint` may be None.
    Temperature 0 is greedy. `min_p`, the penalties and `logit_bias` mean what they do in vLLM.
    `seed=None` picks a seed, which `sampling.seed` then holds. `callbacks` maps JSON paths to
    functions that supply the values there. `prefix_stop` ends the part of the prompt that other
    runs may share: a text of the prompt, or a position in it. `tools` constrain the reply to valid
    calls, and `constraint` then governs a reply that makes none. With `thinking`, which is True or
    a budget in tokens, the model reasons first, and the constraint governs the answer after that.
    `template_kwargs` go to the chat template. `show_schema` puts the constraint into the prompt,
    which the model otherwise never sees. `engine` may be a function that makes a `Matcher`.
    `logits_processor` is as in transformers, and `sampler(logits, rng)` returns a token id.
    A session is not thread-safe.
    """

    @check_types("model", "prompt", "top_k", "callbacks", "parallel_tool_calls")
    def __init__(
        self,
        model: Model,
        constraint: object = None,
        *,
        prompt: str | Sequence[int] | None = None,
        messages: Messages | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = 0,
        min_p: float = 0.0,
        repetition_penalty: float = 1.0,
        frequency_penalty: float = 0.0,
        presence_penalty: float = 0.0,
        logit_bias: LogitBias | None = None,
        engine: EngineChoice = "auto",
        callbacks: Mapping[str, Callback] | None = None,
        prefix_stop: int | str | None = None,
        tools: object = None,
        tool_choice: object = None,
        parallel_tool_calls: bool | None = None,
        documents: object = None,
        thinking: bool | int | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        show_schema: bool = False,
        logits_processor: Processor | Sequence[Processor] | None = None,
        sampler: SamplerFunction | None = None,
        # A session that is made from another run gets its parts ready-made.
        _parts: RunParts | None = None,
    ) -> None:
        seed = secrets.randbits(32) if seed is None else seed
        cuts = top_k or 0, 1.0 if top_p is None else top_p
        penalties = repetition_penalty, frequency_penalty, presence_penalty
        sampling = Sampling(temperature, *cuts, seed, min_p, *penalties, checked_bias(logit_bias))
        if _parts is None:
            constraint = with_tools(constraint, tools, tool_choice, parallel_tool_calls)
            definitions = constraint.definitions if isinstance(constraint, ToolCalls) else ()
            if not isinstance(show_schema, bool):
                raise InputError(f"show_schema must be True or False, not {show_schema!r}.")
            shown = instruction_for(constraint) if show_schema else ""
            options = thinking, template_kwargs, shown
            rendered = model.render(prompt, messages, prefix_stop, definitions, documents, *options)
            compiled = compile_for_run(model, rendered, constraint, engine, callbacks, {})
            _parts = RunParts(model.scorer(rendered), compiled, History.starting_at(compiled.start))
        if custom := CustomDraw.of(logits_processor, sampler):
            _parts = _parts._replace(custom_draw=custom)
        check_fits(sampling, model, has_code=bool(custom))
        super().__init__(model, sampling, _parts)
        self.observers: WeakSet[Observer] = WeakSet()

    # Taking steps.

    @check_types()
    def step(self, *, jump_forward: bool | None = False, drafts: bool | None = False) -> Step:
        """Take one token. Raises `RunStopped` if the run has ended or can go no further.

        The two switches are those of `run`. With them, one pass may serve the next steps too.
        """
        return self._step(LookaheadOptions(jump_forward, drafts))

    @check_types()
    def run(
        self, max_tokens: int = 256, *, jump_forward: bool | None = None, drafts: bool | None = None
    ) -> str:
        """Step until the run stops, at most `max_tokens` more times, and return the text.

        `jump_forward` takes forced text in its usual spelling, in one pass, which changes the
        distribution. `drafts` checks guesses from the prompt in one pass, and changes no token.
        Left at None, both are off on a local model. A server is asked for drafts, and forced text
        is jumped wherever it would cost a request.
        """
        if max_tokens < 0:
            raise InputError(f"max_tokens must be a whole number, 0 or more, not {max_tokens!r}.")
        with suppress(RunStopped):
            for steps_left in range(max_tokens, 0, -1):
                self._step(LookaheadOptions(jump_forward, drafts, steps_left))
            self.cut_off()
        return self.text

    @check_types()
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
        except Busy:
            raise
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

    @check_types("keep")
    def under(self, constraint: object, engine: EngineChoice = "auto", keep: int = 0) -> Session:
        """A session under another constraint, that reuses the forward passes.

        It begins with our first `keep` steps, as they were measured here. The prompt stays as it
        is, even where it shows the old constraint.
        """
        is_schema = constraint is not None and isinstance(as_constraint(constraint), JsonSchema)
        callbacks = self.callbacks if is_schema else None
        results = self._compiled.callback_results
        compiled = compile_for_run(self.model, self.prompt, constraint, engine, callbacks, results)
        history = History.starting_at(compiled.start)
        history.restore(self.steps[: self._index(keep)])
        return self._with(self.scorer, compiled, history)

    def restarted(self, **changes: Any) -> Session:
        """A new session with the same `settings`, but for these. Its prompt is rendered again."""
        if "prompt" in changes or "messages" in changes:
            changes = {"prompt": None, "messages": None} | changes
        return Session(self.model, **self.settings | changes)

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
        return self.restarted(
            constraint=self.constraint.under(tool_choice),
            messages=[*with_reply(self.prompt, self.message), *answers],
            template_kwargs=without_prefill(self.prompt.template_kwargs),
            prefix_stop=None,
        )

    @staticmethod
    @check_types("model", "trace", "callbacks")
    def from_trace(
        model: Model,
        trace: Trace,
        constraint: object = None,
        callbacks: Mapping[str, Callback] | None = None,
        *,
        engine: EngineChoice | None = None,
        logits_processor: Processor | Sequence[Processor] | None = None,
        sampler: SamplerFunction | None = None,
    ) -> Session:
        """Go on with a saved run. Pass again what is code, such as all in `trace.unsaved`."""
        if logits_processor is None:
            logits_processor = missing_code(trace, "logits_processor")
        if sampler is None:
            sampler = next(iter(missing_code(trace, "sampler")), None)
        session = Session(
            model,
            logits_processor=logits_processor,
            sampler=sampler,
            _parts=reopened(model, trace, constraint, callbacks, engine),
            **asdict(trace.sampling),
        )
        session.outcome = trace.outcome
        return session

    def _step(self, options: LookaheadOptions, forced: int | None = None) -> Step:
        """Take a step, and turn whatever ends the run into its outcome."""

        def take_step() -> Step:
            bounded = replace(options, context_left=self.context_left)
            with out_of_memory("The step ran out of memory.", "Close other runs, and go on."):
                return decode_step(
                    self.scorer, self._history, self.sampling, bounded, forced, self.custom_draw
                )

        with self._changing():
            self._require_open()
            self.outcome = None
            try:
                step = with_backtracking(self._history, take_step)
            except DeadEnd:
                self._stop("dead_end", _DEAD_END if self._compiled.start.exact else _NO_WAY_OUT)
            except Busy:  # That is no outcome. The run stays open, and the step can be taken again.
                raise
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
        parts = RunParts(scorer, compiled, history, self.custom_draw)
        return Session(self.model, _parts=parts, **asdict(self.sampling))


def check_fits(sampling: Sampling, model: Model, has_code: bool = False) -> None:
    """Refuse the ways of drawing that this model cannot serve."""
    needs_logits = ["A sampler or a logits processor"] if has_code else sampling.adjustments
    if needs_logits and model.info.is_remote:
        message = f"{needs_logits[0]} needs every logit, and a server gives only a few."
        raise InputError(message, hint="Load the model here, with no base_url.")
    for token_id, _ in sampling.logit_bias:
        if token_id >= model.vocabulary.size:
            message = f"logit_bias names token {token_id}, which this model's vocabulary lacks."
            raise InputError(message, hint="Token ids differ from one tokenizer to another.")
