"""Check the user's `thinking` and `template_kwargs`, and make the template's arguments of them."""

import difflib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Integral
from typing import Any

import jinja2
import jinja2.meta

from playground.core.errors import InputError
from playground.models.chat.thinking import SWITCHES

PREFILL = "continue_final_message"
"""With this argument, the model goes on with the last message, which is the assistant's own."""
# A template reads these, but they are ours to give. The others would steer transformers itself.
_RESERVED = {"messages", "tools", "documents", "add_generation_prompt", "conversation"}
_RESERVED |= {"chat_template", "tokenize", "padding", "truncation", "max_length", "return_tensors"}
_RESERVED |= {"return_dict", "return_assistant_tokens_mask", "tokenizer_kwargs", "self"}
_RESERVED |= {"raise_exception", "strftime_now", "bos_token", "eos_token", "pad_token", "unk_token"}
_GENERATION_TAG = re.compile(r"\{%[-+]?\s*(?:end)?generation\s*[-+]?%\}")  # transformers adds it.


@dataclass(frozen=True)
class ChatOptions:
    """`thinking` is as `Session` takes it: None, True, False or a budget in tokens."""

    thinking: bool | int | None = None
    template_kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def is_on(self) -> bool | None:
        """Whether the model is to think. None if the user has not said."""
        if self.thinking is not None:
            return self.thinking is not False
        return next((self.template_kwargs[s] for s in SWITCHES if s in self.template_kwargs), None)

    @property
    def budget(self) -> int | None:
        return None if isinstance(self.thinking, bool) else self.thinking

    @property
    def is_prefill(self) -> bool:
        return bool(self.template_kwargs.get(PREFILL))


def checked_options(
    thinking: object, template_kwargs: object, known: Collection[str]
) -> ChatOptions:
    """`known` are the names that the chat template reads."""
    if not isinstance(thinking, bool | None):
        if not isinstance(thinking, Integral) or int(thinking) < 0:
            raise InputError(
                f"thinking must be True, False or a budget of 0 or more tokens, not {thinking!r}."
            )
        thinking = int(thinking)
    given = {} if template_kwargs is None else template_kwargs
    if not isinstance(given, Mapping):
        raise InputError(f"template_kwargs must be a dict, not {type(given).__name__}.")
    try:
        options = ChatOptions(thinking, json.loads(json.dumps(dict(given), allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"template_kwargs must hold only JSON values: {error}.") from None
    for name, value in options.template_kwargs.items():
        if name in _RESERVED:
            raise InputError(f"template_kwargs cannot set {name!r}, which the session sets itself.")
        if name in (*SWITCHES, PREFILL):
            if not isinstance(value, bool):
                raise InputError(f"template_kwargs: {name} must be true or false, not {value!r}.")
            if name != PREFILL and value != options.is_on:
                raise InputError(f"template_kwargs: {name}={value} contradicts the other setting.")
        elif name not in known:
            similar = difflib.get_close_matches(name, sorted({*known, *SWITCHES} - _RESERVED))
            hint = f"Did you mean {' or '.join(similar)}?" if similar else None
            message = f"template_kwargs: this model's chat template has no argument {name!r}."
            raise InputError(message, hint=hint)
    return options


def without_prefill(template_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in template_kwargs.items() if name != PREFILL}


@lru_cache(maxsize=16)
def template_variables(template: str) -> frozenset[str]:
    """The names that the template reads, and does not define itself."""
    source = _GENERATION_TAG.sub("", template)
    try:
        tree = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(source)
        return frozenset(jinja2.meta.find_undeclared_variables(tree))
    except jinja2.TemplateError:
        return frozenset()  # Rendering it will give the error.
