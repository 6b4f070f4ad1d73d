"""What the model sees: the rendered prompt, token by token, and what looks wrong with it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from playground.core.arguments import check_types
from playground.core.vocabulary import Token
from playground.models.chat.messages import normalised

if TYPE_CHECKING:
    from playground.decoding.session import Session

# Turn markers of the common families, for a prompt that was templated for another model.
_TURN_MARKERS = re.compile(
    r"<\|(?:im_start|start_header_id|user|assistant|system)\|>|\[INST\]|<start_of_turn>"
)


@dataclass(frozen=True)
class PromptReport:
    tokens: tuple[Token, ...]
    warnings: tuple[str, ...]


@check_types()
def prompt_report(session: Session) -> PromptReport:
    prompt = session.prompt
    tokens = tuple(map(session.model.vocabulary.token, prompt.token_ids))
    warnings = list(prompt.notes)
    specials = {token.special_name for token in tokens if token.special_name}
    for number, message in enumerate(normalised(prompt.messages or ()), 1):
        content = message["content"]
        if marker := _TURN_MARKERS.search(content):
            warnings.append(
                f"The prompt is templated twice: message {number} already holds {marker[0]}. "
                "Give the message alone, or send the whole as a raw prompt."
            )
        elif typed := sorted(name for name in specials if name in content):
            warnings.append(f"Message {number} holds {typed[0]}, which is read as a special token.")
        if lost := _dropped_parts(message, prompt.text):
            warnings.append(f"The chat template dropped {' and '.join(lost)} of message {number}.")
    start = session.model.tokenizer.bos_token_id
    if prompt.token_ids[:2] == (start, start):
        warnings.append(f"The prompt begins with the start token {tokens[0].special_name} twice.")
    if lost_text := _first_lost_character(prompt.text, tokens):
        warnings.append(f"The tokenizer dropped or changed {lost_text!r}: no token spells it.")
    return PromptReport(tokens, tuple(warnings))


def _dropped_parts(message: Mapping[str, Any], rendered: str) -> list[str]:
    """The parts of a message whose text is not in the rendered prompt, plain or escaped."""

    def shown(text: str) -> bool:
        escaped = text.strip().encode("unicode_escape").decode().replace('"', '\\"')
        as_json = json.dumps(text.strip(), ensure_ascii=False)[1:-1]
        return any(form in rendered for form in (text.strip(), escaped, as_json))

    labels = ("role", "tool_call_id", "name") if message["role"] == "tool" else ("role",)
    parts = {key: value for key, value in message.items() if key not in labels}
    return [f"the {key}" for key, value in parts.items() if not all(map(shown, _texts(value)))]


def _texts(value: Any) -> Iterator[str]:
    """The strings in a part of a message, but for ids and types, which templates leave out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            if key not in ("type", "id"):
                yield from _texts(member)


def _first_lost_character(text: str, tokens: tuple[Token, ...]) -> str:
    """The first character of the text, white space aside, that the tokens do not hold in order."""
    pieces = (token.token_bytes or (token.special_name or "").encode() for token in tokens)
    spelt = iter(b"".join(pieces).decode(errors="replace"))
    # `in` consumes the iterator up to the match, so each character is sought after the last one.
    return next((c for c in text if not c.isspace() and c not in spelt), "")
