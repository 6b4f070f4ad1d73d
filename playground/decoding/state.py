"""`RunState`: the parts of a session, and all that can be read from them without a step."""

from __future__ import annotations

import os
import sys
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.constraints.explain.check import Explanation
from playground.constraints.tools.turn import ToolCall, Turn, read_turn
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import InputError
from playground.core.trace import CachedPrefix, Outcome, Sampling, Step, Trace, Usage, text_of
from playground.core.trace_file import save_trace
from playground.decoding.callbacks.declared import source_of
from playground.decoding.compiled import CompiledConstraint
from playground.decoding.explain import explain_token
from playground.decoding.history import History
from playground.engines.matcher import Matcher
from playground.models.base import Model
from playground.models.custom_sampler import CustomDraw
from playground.models.scorer import Scorer, TokenIds, require_logits


class RunParts(NamedTuple):
    """Branches share all of these but the history."""

    scorer: Scorer
    compiled: CompiledConstraint
    history: History
    custom_draw: CustomDraw | None = None


class RunState(NotebookDisplay):
    """A scorer for one prompt, a compiled constraint, and the steps so far. `Session` moves it."""

    def __init__(self, model: Model, sampling: Sampling, parts: RunParts) -> None:
        scorer, compiled, history, custom_draw = parts
        self.model = model
        self.sampling = sampling
        self.custom_draw = custom_draw
        self.scorer = scorer
        self._compiled = compiled
        self._history = history
        self.prompt = scorer.prompt
        self.constraint = compiled.constraint
        self.whole_constraint = compiled.whole
        self.engine = compiled.engine
        self.callbacks = compiled.callbacks
        # This is the model's vocabulary, but a special token of the reply's format spells its name.
        self.vocabulary = compiled.start.vocabulary
        self.outcome: Outcome | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that make this session anew. Any tools are in the constraint."""
        prompt, custom = self.prompt, self.custom_draw
        return {
            "constraint": self.constraint,
            "prompt": prompt.as_given if prompt.messages is None else None,
            "messages": prompt.messages,
            "show_schema": bool(prompt.shown),
            "prefix_stop": prompt.prefix_stop,
            "documents": prompt.documents or None,
            "thinking": prompt.thinking,
            "template_kwargs": prompt.template_kwargs,
            "engine": self._compiled.requested_engine,
            "callbacks": self.callbacks,
            "logits_processor": custom and custom.processors,
            "sampler": custom and custom.sampler,
            **asdict(self.sampling),
        }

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
        drawn_by = self.custom_draw.unsaved if self.custom_draw else []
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
            unsaved=(*self._compiled.unsaved, *drawn_by),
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

    @check_types()
    def explain(self, token: int | str, step: int | None = None) -> Explanation:
        """Why a token is allowed or masked now, or at a past step. A text means its first token."""
        return explain_token(self.whole_constraint, self._history, token, self._index(step))

    @check_types()
    def save(self, path: str | os.PathLike[str]) -> None:
        save_trace(self.trace, path)

    def _index(self, step: int | None) -> int:
        count = len(self.token_ids)
        if step is not None and not (isinstance(step, Integral) and 0 <= step <= count):
            raise InputError(f"There is no step {step!r} in a run of {count}.")
        return count if step is None else step
