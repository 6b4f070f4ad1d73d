"""Find where the fixed part of a prompt ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from numbers import Integral
from typing import Any

from playground.core.errors import InputError
from playground.core.trace import Prompt
from playground.models.chat.prompts import Messages, raw_prompt

_ANOTHER_QUESTION = {"role": "user", "content": "¤"}


def prefix_length(
    prompt: Prompt, stop: int | str | None, tokenizer: Any, chat: Callable[[Messages], Prompt]
) -> int:
    """In tokens. The last one is never part of it, since its logits are the first step's."""
    other: Sequence[int] = ()
    if stop is not None:
        text = prompt.text[: _characters(prompt.text, stop)]
        if prompt.messages is not None:
            other = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        elif text:
            other = raw_prompt(tokenizer, text).token_ids
    elif prompt.messages is not None:
        # Only the template knows where it puts tools and documents, so it is asked again.
        system = takewhile(lambda m: m["role"] in ("system", "developer"), prompt.messages)
        try:
            other = chat([*system, _ANOTHER_QUESTION]).token_ids
        except InputError:
            return 0
    return shared_length(prompt.token_ids[:-1], other)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def _characters(text: str, stop: int | str) -> int:
    if isinstance(stop, str):
        if not stop or stop not in text:
            raise InputError(f"prefix_stop is {stop!r}, which does not stand in the prompt.")
        return text.index(stop) + len(stop)
    if isinstance(stop, bool) or not isinstance(stop, Integral) or not 0 <= stop <= len(text):
        raise InputError(
            f"prefix_stop must be a text of the prompt, or a position from 0 to {len(text):,}, "
            f"not {stop!r}."
        )
    return int(stop)
