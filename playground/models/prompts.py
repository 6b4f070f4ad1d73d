"""Turn a raw prompt or chat messages into the tokens that the model reads."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from playground.errors import InputError
from playground.trace import Prompt
from playground.vocabulary import utf8

Messages = Sequence[Mapping[str, Any]]


def raw_prompt(tokenizer: Any, text: str) -> Prompt:
    utf8(text)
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


def chat_prompt(tokenizer: Any, messages: Messages) -> Prompt:
    if not tokenizer.chat_template:
        raise InputError("This model has no chat template.", hint="Give it a raw prompt.")
    example = 'Write them as [{"role": "user", "content": "…"}].'
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise InputError("The messages must be a list of at least one message.", hint=example)
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping) or not {"role", "content"} <= message.keys():
            raise InputError(f"Message {number} needs a role and a content.", hint=example)
    try:
        copies = json.loads(json.dumps([dict(message) for message in messages]))
        text = tokenizer.apply_chat_template(copies, tokenize=False, add_generation_prompt=True)
    except Exception as error:  # A template may raise anything.
        raise InputError(f"The model's chat template refused the messages: {error}") from error
    utf8(text)
    token_ids = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    return Prompt(text, tuple(token_ids), tuple(copies))
