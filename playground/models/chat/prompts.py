"""Turn a raw prompt or chat messages into the tokens that the model reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from playground.core.documents import Document
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.core.trace import Prompt
from playground.core.vocabulary import utf8
from playground.models.chat.fallback import Conversation
from playground.models.chat.messages import copied, normalised
from playground.models.chat.templates import render

Messages = Sequence[Mapping[str, Any]]


def raw_prompt(tokenizer: Any, text: str) -> Prompt:
    _check(text)
    bare = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    marked = tokenizer("a", return_special_tokens_mask=True)
    # What the tokenizer puts before a text is kept. An end token after it would end the text.
    opening = marked["input_ids"][: marked["special_tokens_mask"].index(0)]
    token_ids = bare if bare[: len(opening)] == opening else opening + bare
    if not token_ids:
        if tokenizer.bos_token_id is None:
            raise InputError(
                "The prompt is empty, and this model has no start token to begin from.",
                hint="Write at least one character.",
            )
        token_ids = [tokenizer.bos_token_id]
    return Prompt(text, tuple(token_ids))


def chat_prompt(
    tokenizer: Any, messages: Messages, tools: Messages = (), documents: Sequence[Document] = ()
) -> Prompt:
    """With tools or documents, a model that has no chat template reads a plain transcript."""
    copies, shelf = copied(messages), tuple(documents)
    conversation = Conversation(normalised(copies), list(map(dict, tools)), shelf)
    if not tokenizer.chat_template and not set(conversation.parts) - {"system"}:
        raise InputError("This model has no chat template.", hint="Give it a raw prompt.")
    text, notes = render(tokenizer, conversation)
    _check(text)
    if tokenizer.chat_template:
        token_ids = tuple(tokenizer.encode(text, add_special_tokens=False, verbose=False))
    else:
        token_ids = raw_prompt(tokenizer, text).token_ids
    return Prompt(text, token_ids, tuple(copies), tools=tuple(tools), documents=shelf, notes=notes)


def _check(text: str) -> None:
    """Before the tokenizer sees it, which takes a second for each million characters."""
    limits.check("prompt_characters", len(text), f"The prompt has {len(text):,} characters")
    utf8(text)
