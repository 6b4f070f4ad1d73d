"""What a session needs of a model."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from playground.constraints.tools.styles import Style
from playground.core.documents import checked_documents
from playground.core.errors import InputError
from playground.core.trace import CachedPrefix, ModelInfo, Prompt, Usage
from playground.core.vocabulary import Vocabulary
from playground.models.chat.prefixes import prefix_length
from playground.models.chat.prompts import Messages, chat_prompt, raw_prompt
from playground.models.chat.templates import call_style
from playground.models.clock import Span


@dataclass(frozen=True)
class Cost:
    """The time behind `rows` rows of logits. A `warm_up` did more than a step usually does."""

    spans: tuple[Span, ...]
    rows: int
    warm_up: bool

    @property
    def seconds_a_row(self) -> float:
        return sum(span.seconds for span in self.spans) / self.rows


class Row(NamedTuple):
    """Logits in float32 on the model's device, which may still be computing them."""

    logits: torch.Tensor
    cost: Cost


class Reading:
    """A model's memory of one prompt and of what was written after it."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.cached = CachedPrefix()
        self.usage = Usage()


class Wanted(NamedTuple):
    """A row of logits after each of the last `rows` tokens of the prompt and the completion."""

    reading: Reading
    completion: tuple[int, ...]
    rows: int = 1


class Model(ABC):
    """A tokenizer, and a way from tokens to logits. Any number of sessions may share one."""

    name: str
    vocabulary: Vocabulary
    device: torch.device
    context_length: int | None
    whole_logits = True  # A server gives only the top of the distribution, and `compute` raises.

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._tokenizer_lock = threading.Lock()

    @property
    @abstractmethod
    def info(self) -> ModelInfo: ...

    @abstractmethod
    def read(self, prompt: Prompt) -> Reading: ...

    @abstractmethod
    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        """In as few passes as may be. Any thread may call it."""

    def __repr__(self) -> str:
        return f"Model({self.name!r}, device={self.info.device!r}, dtype={self.info.dtype!r})"

    @property
    def has_chat_template(self) -> bool:
        return bool(self.tokenizer.chat_template)

    @property
    def call_style(self) -> Style:
        with self._tokenizer_lock:
            return call_style(self.tokenizer)

    def render(
        self,
        prompt: str | None,
        messages: Messages | None,
        prefix_stop: int | str | None = None,
        tools: Messages = (),
        documents: object = None,
    ) -> Prompt:
        """`tools` are in OpenAI's format. With them or documents, a `prompt` is the user's turn."""
        if prompt is not None and messages is not None:
            raise InputError("Give either a prompt or messages, not both.")
        shelf = () if documents is None else checked_documents(documents)
        if messages is None and (tools or shelf):
            messages = [{"role": "user", "content": "" if prompt is None else prompt}]

        def raw(text: str) -> Prompt:
            return raw_prompt(self.tokenizer, text)

        def chat(messages: Messages) -> Prompt:
            return chat_prompt(self.tokenizer, messages, tools, shelf)

        with self._tokenizer_lock:
            rendered = raw("" if prompt is None else prompt) if messages is None else chat(messages)
            self._check(rendered)
            fixed = prefix_length(rendered, prefix_stop, self.tokenizer, chat)
        return replace(rendered, prefix_length=fixed)

    def _check(self, prompt: Prompt) -> None:
        if self.context_length and len(prompt.token_ids) > self.context_length:
            raise InputError(
                f"The prompt has {len(prompt.token_ids):,} tokens, which is more than "
                f"the model's context of {self.context_length:,}.",
                hint="Shorten the prompt.",
            )
        if (largest := max(prompt.token_ids)) >= self.vocabulary.size:
            piece = self.tokenizer.convert_ids_to_tokens(largest)
            raise InputError(f"The prompt holds {piece!r}, a token that the weights do not have.")
