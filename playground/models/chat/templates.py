"""Render a conversation by a chat template, after probing what the template would lose."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, count
from typing import Any

from playground.constraints.tools.styles import HERMES, LLAMA, MISTRAL, MISTRAL_ARGS, Style
from playground.core.errors import InputError
from playground.models.chat.fallback import NOTES, Conversation, how_to_call
from playground.models.chat.messages import Message

_MARK = "zq{}probe"
_MARKS = re.compile(_MARK.format("[0-9]+"))
_CALLED = "probed_call"
# How each family's template writes a call or, if it writes none, announces its tools.
_WRITES = {
    MISTRAL_ARGS: rf"\[TOOL_CALLS\]{_CALLED}.*\[ARGS\]",
    MISTRAL: rf"\[TOOL_CALLS\]\s*\[.*{_CALLED}",
    HERMES: rf"<tool_call>\s*\{{[^<]*{_CALLED}",
    LLAMA: rf'"name":\s*"{_CALLED}",\s*"parameters"',
}
_ANNOUNCES = {
    HERMES: "<tool_call>",
    MISTRAL: r"\[AVAILABLE_TOOLS\]|\[TOOL_CALLS\]",
    LLAMA: r"<\|python_tag\|>",
}
_NO_TEMPLATE = "This model has no chat template, so it reads a plain transcript"
_FOREIGN = (
    "The chat template shows no supported call syntax, so the system message asks for Hermes tags"
)


def call_style(tokenizer: Any) -> Style:
    """The model's own call syntax, or Hermes tags if it has none that is known."""
    return _own_style(tokenizer) or HERMES


def render(tokenizer: Any, conversation: Conversation) -> tuple[str, tuple[str, ...]]:
    """The prompt, and a note on each part that fell back. As few do as may be."""
    if not tokenizer.chat_template:
        plain = conversation.falling_back(set(conversation.parts) - {"system"}, HERMES)
        return plain.transcript(), _sentences([_NO_TEMPLATE])
    present = set(conversation.parts)
    own = _own_style(tokenizer) if {"tools", "calls"} & present else HERMES
    style, foreign = own or HERMES, own is None and "tools" in present
    forced = {"calls"} & present if foreign else set()
    if "results" in present and _copies_roles(tokenizer):
        forced.add("results")
    if style in (MISTRAL, MISTRAL_ARGS):
        conversation = replace(conversation, messages=list(map(_short_ids, conversation.messages)))
    parts = _least_fallback(tokenizer, conversation, style, forced, foreign)
    if foreign and "tools" not in parts:
        conversation = conversation.with_system(how_to_call(style))
    conversation = conversation.falling_back(parts, style)
    try:
        text = _apply(tokenizer, conversation)
    except Exception as error:  # A template may raise anything.
        raise InputError(f"messages: the model's chat template refused them: {error}") from error
    return text, _sentences([_FOREIGN] * foreign + [NOTES[part] for part in parts])


def _apply(tokenizer: Any, conversation: Conversation) -> str:
    text: str = tokenizer.apply_chat_template(
        list(conversation.messages),
        tools=list(conversation.tools) or None,
        documents=list(conversation.documents) or None,
        tokenize=False,
        add_generation_prompt=True,
    )
    return text


def _least_fallback(
    tokenizer: Any, conversation: Conversation, style: Style, forced: set[str], adds_system: bool
) -> tuple[str, ...]:
    """The probe is this very conversation, with a mark in each piece that must come through."""
    present = conversation.parts
    if not present:
        return ()
    marks = map(_MARK.format, count())
    probe = _marked(conversation, marks)
    if adds_system:
        probe = probe.with_system(next(marks))
    wanted = set(_MARKS.findall(repr(probe)))
    best, fewest_lost = tuple(present), len(wanted) + 1
    for parts in (c for size in range(len(present) + 1) for c in combinations(present, size)):
        if forced <= set(parts):
            text = _attempt(tokenizer, probe.falling_back(parts, style))
            lost = len(wanted) + 1 if text is None else len(wanted - set(_MARKS.findall(text)))
            if lost < fewest_lost:
                best, fewest_lost = parts, lost
            if not lost:
                break
    return best


def _marked(conversation: Conversation, marks: Iterator[str]) -> Conversation:
    def named(entry: dict[str, Any], **more: Any) -> dict[str, Any]:
        function = entry["function"]
        return entry | {"function": function | {"name": function["name"] + next(marks)} | more}

    def message(given: Message) -> Message:
        result = given | {"content": given["content"] and given["content"] + next(marks)}
        if calls := given.get("tool_calls"):
            result["tool_calls"] = [named(call, arguments={"a": next(marks)}) for call in calls]
        return result

    return Conversation(
        list(map(message, conversation.messages)),
        list(map(named, conversation.tools)),
        [
            document | {"title": next(marks), "text": next(marks)}
            for document in conversation.documents
        ],
    )


def _own_style(tokenizer: Any) -> Style | None:
    """None if the template takes tools, and shows no call syntax that is known."""
    if not tokenizer.chat_template:
        return HERMES
    parameters = {"type": "object", "properties": {"a": {"type": "string", "description": "a"}}}
    function = {"name": "probed_tool", "description": "a", "parameters": parameters}
    tools = [{"type": "function", "function": function}]
    call = {"id": "a" * 9, "type": "function", "function": {"name": _CALLED, "arguments": {}}}
    messages: list[Message] = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "a", "tool_call_id": call["id"], "name": "a"},
    ]
    texts = [_attempt(tokenizer, Conversation(messages[:n], tools)) or "" for n in (3, 2, 1)]
    if wrote := next((text for text in texts if _CALLED in text), None):
        return next((s for s, sign in _WRITES.items() if re.search(sign, wrote, re.S)), None)
    if str(function["name"]) not in texts[-1]:
        return HERMES
    return next((s for s, sign in _ANNOUNCES.items() if re.search(sign, texts[-1])), None)


def _copies_roles(tokenizer: Any) -> bool:
    """Whether it writes a result's role as it would any word, so the model never learnt it."""
    word, texts = _MARK.format(0), []
    for role in ("tool", word):
        roles = ("user", "assistant", role)
        texts.append(
            _attempt(tokenizer, Conversation([{"role": r, "content": "a"} for r in roles]))
        )
    known, unknown = texts
    return unknown is not None and known == unknown.replace(word, "tool")


def _attempt(tokenizer: Any, conversation: Conversation) -> str | None:
    try:
        return _apply(tokenizer, conversation)
    except Exception:  # A template may raise anything.
        return None


def _short_ids(message: Message) -> Message:
    """Mistral's templates take only ids of nine letters and digits."""

    def short(given: str) -> str:
        fits = re.fullmatch("[A-Za-z0-9]{9}", given)
        return given if fits else hashlib.sha256(ascii(given).encode()).hexdigest()[:9]

    result = dict(message)
    if "tool_call_id" in message:
        result["tool_call_id"] = short(message["tool_call_id"])
    if "tool_calls" in message:
        result["tool_calls"] = [call | {"id": short(call["id"])} for call in message["tool_calls"]]
    return result


def _sentences(notes: list[str]) -> tuple[str, ...]:
    return tuple(f"{note}, in the fallback form." for note in notes)
