"""A model, as `load_model` returns it: it renders prompts, and makes a scorer for each."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from playground.constraints.tools.styles import Style
from playground.core.documents import checked_documents
from playground.core.errors import InputError
from playground.core.trace import ModelInfo, Prompt
from playground.core.vocabulary import Vocabulary
from playground.models.chat.prefixes import prefix_length
from playground.models.chat.prompts import Messages, chat_prompt, raw_prompt
from playground.models.chat.templates import call_style
from playground.models.scorer import Scorer, TokenIds, require_logits


def Wanted(*parts: Any) -> Any:  # OLD
    return parts


class Model(ABC):
    """A tokenizer, and a way from tokens to scores. Any number of sessions may share one."""

    name: str
    vocabulary: Vocabulary
    device: torch.device
    context_length: int | None
    whole_logits = True  # OLD: session.scorer.max_logprobs is None

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._tokenizer_lock = threading.Lock()

    @property
    @abstractmethod
    def info(self) -> ModelInfo: ...

    @abstractmethod
    def scorer(self, prompt: Prompt) -> Scorer:
        """A new scorer for the prompt, with caches of its own."""

    def prefetch(self, batch: Sequence[tuple[Scorer, TokenIds]]) -> None:  # noqa: B027
        """Score these completions together, if that is quicker than one by one."""

    def read(self, prompt: Prompt) -> Any:  # OLD: model.scorer(prompt)
        return self.scorer(prompt)

    def compute(self, wanted: Sequence[Any]) -> list[list[Any]]:  # OLD: require_logits
        from types import SimpleNamespace

        ((scorer, ids, rows),) = wanted
        prefixes = [ids[:end] for end in range(len(ids) - rows + 1, len(ids) + 1)]
        return [[SimpleNamespace(logits=x) for x in require_logits(scorer, prefixes)]]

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
        checked = () if documents is None else checked_documents(documents)
        if messages is None and (tools or checked):
            messages = [{"role": "user", "content": "" if prompt is None else prompt}]

        def raw(text: str) -> Prompt:
            return raw_prompt(self.tokenizer, text)

        def chat(messages: Messages) -> Prompt:
            return chat_prompt(self.tokenizer, messages, tools, checked)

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
