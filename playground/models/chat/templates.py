"""Apply a chat template to a conversation, so that the model gets to read all of it.

A chat template is a Jinja program that comes with the tokenizer. Many drop what they were not
written for, and say nothing: SmolLM2's drops `tools=`. So the template is *probed*. It is applied
to the same conversation with a unique marker in each text, and a marker that does not come out was
dropped. The fewest features that bring all markers through are then written in the fallback form.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count
from typing import Any

from playground.constraints.tools.styles import HERMES, LLAMA, MISTRAL, MISTRAL_ARGS, Style
from playground.core.errors import InputError
from playground.models.chat.fallback import FALLBACK_NOTES, Conversation, how_to_call
from playground.models.chat.messages import Message
from playground.models.chat.options import PREFILL
from playground.models.chat.thinking import ThinkingFormat, learn_thinking

_MARKER = "zq{}probe"
_ANY_MARKER = re.compile(_MARKER.format("[0-9]+"))
_TOOL_NAME = "probed_tool"
_CALL_NAME = "probed_call"
# A family's call syntax is known by how its template writes an earlier call.
_WRITTEN_CALLS = {
    MISTRAL_ARGS: rf"\[TOOL_CALLS\]{_CALL_NAME}.*\[ARGS\]",
    MISTRAL: rf"\[TOOL_CALLS\]\s*\[.*{_CALL_NAME}",
    HERMES: rf"<tool_call>\s*\{{[^<]*{_CALL_NAME}",
    LLAMA: rf'"name":\s*"{_CALL_NAME}",\s*"parameters"',
}
# If the template writes no earlier calls, it is known by the tags with which it lists the tools.
_TOOL_TAGS = {
    HERMES: "<tool_call>",
    MISTRAL: r"\[AVAILABLE_TOOLS\]|\[TOOL_CALLS\]",
    LLAMA: r"<\|python_tag\|>",
}
_NO_TEMPLATE = "This model has no chat template, so it reads a plain transcript"
_UNKNOWN_STYLE = (
    "The chat template shows no supported call syntax, so the system message asks for Hermes tags"
)


def render_conversation(tokenizer: Any, conversation: Conversation) -> tuple[str, tuple[str, ...]]:
    """The text of the prompt, and a note on each feature that is in the fallback form."""
    features = set(conversation.features)
    if not tokenizer.chat_template:
        plain = conversation.with_fallback(features - {"system"}, HERMES)
        return plain.transcript(), _sentences([_NO_TEMPLATE])
    native_style = native_call_style(tokenizer) if features & {"tools", "calls"} else HERMES
    style = native_style or HERMES
    # If its own call syntax is unknown, the model is asked for ours, and earlier calls must agree.
    asks_for_hermes = native_style is None and "tools" in features
    forced = features & {"calls"} if asks_for_hermes else set()
    if "results" in features and _echoes_any_role(tokenizer):
        forced.add("results")
    if style in (MISTRAL, MISTRAL_ARGS):
        conversation = replace(conversation, messages=list(map(_short_ids, conversation.messages)))
    fallback = _smallest_fallback(tokenizer, conversation, style, forced, asks_for_hermes)
    notes = [FALLBACK_NOTES[feature] for feature in fallback]
    if asks_for_hermes:
        notes.insert(0, _UNKNOWN_STYLE)
        if "tools" not in fallback:  # The fallback form of the tools says this already.
            conversation = conversation.with_system(how_to_call(style))
    conversation = conversation.with_fallback(fallback, style)
    try:
        return _apply(tokenizer, conversation), _sentences(notes)
    except Exception as error:  # A template may raise anything.
        raise InputError(f"messages: the model's chat template refused them: {error}") from error


def native_call_style(tokenizer: Any) -> Style | None:
    """The call syntax that the template shows, or Hermes tags if it takes no tools at all.

    None if it takes tools, and shows no syntax that is known here.
    """
    if not tokenizer.chat_template:
        return HERMES
    parameters = {"type": "object", "properties": {"a": {"type": "string", "description": "a"}}}
    function = {"name": _TOOL_NAME, "description": "a", "parameters": parameters}
    tools = [{"type": "function", "function": function}]
    call = {"id": "a" * 9, "type": "function", "function": {"name": _CALL_NAME, "arguments": {}}}
    messages: list[Message] = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "a", "tool_call_id": call["id"], "name": "a"},
    ]
    for length in (3, 2, 1):  # A template may refuse the result, or the call too.
        text = _try_apply(tokenizer, Conversation(messages[:length], tools)) or ""
        if _CALL_NAME in text:
            return _first_found(_WRITTEN_CALLS, text)
    return _first_found(_TOOL_TAGS, text) if _TOOL_NAME in text else HERMES


def _first_found(patterns: dict[Style, str], text: str) -> Style | None:
    return next((style for style in patterns if re.search(patterns[style], text, re.DOTALL)), None)


def _smallest_fallback(
    tokenizer: Any, conversation: Conversation, style: Style, forced: set[str], adds_system: bool
) -> tuple[str, ...]:
    """The fewest features, `forced` among them, whose fallback loses the fewest markers."""
    features = conversation.features
    if not features:
        return ()
    markers = map(_MARKER.format, count())
    probe = _with_markers(conversation, markers)
    if adds_system:
        probe = probe.with_system(next(markers))
    expected = set(_ANY_MARKER.findall(repr(probe)))
    lost: dict[tuple[str, ...], int] = {}
    for size in range(len(features) + 1):
        for subset in filter(forced.issubset, combinations(features, size)):
            if (text := _try_apply(tokenizer, probe.with_fallback(subset, style))) is not None:
                lost[subset] = len(expected - set(_ANY_MARKER.findall(text)))
                if not lost[subset]:
                    return subset
    return min(lost, key=lost.__getitem__, default=tuple(features))


def _with_markers(conversation: Conversation, markers: Iterator[str]) -> Conversation:
    def mark_function(entry: dict[str, Any], **changes: Any) -> dict[str, Any]:
        function = entry["function"]
        return entry | {"function": function | {"name": function["name"] + next(markers)} | changes}

    def mark_message(message: Message) -> Message:
        marked = message | {"content": message["content"] and message["content"] + next(markers)}
        if calls := message.get("tool_calls"):
            marked["tool_calls"] = [mark_function(c, arguments={"a": next(markers)}) for c in calls]
        return marked

    return Conversation(
        list(map(mark_message, conversation.messages)),
        list(map(mark_function, conversation.tools)),
        [d | {"title": next(markers), "text": next(markers)} for d in conversation.documents],
        conversation.template_kwargs,
    )


def _echoes_any_role(tokenizer: Any) -> bool:
    """Whether it writes the role "tool" as it would any word. Then the model never learnt it."""

    def ending_with(role: str) -> str | None:
        messages = [{"role": each, "content": "a"} for each in ("user", "assistant", role)]
        return _try_apply(tokenizer, Conversation(messages))

    nonsense = _MARKER.format(0)
    text = ending_with(nonsense)
    return text is not None and ending_with("tool") == text.replace(nonsense, "tool")


def thinking_format(tokenizer: Any, end_tokens: Sequence[str]) -> ThinkingFormat:
    def render(messages: Sequence[Message], prompts: bool, kwargs: Mapping[str, Any]) -> str | None:
        kwargs = {**kwargs, "add_generation_prompt": prompts}
        return _try_apply(tokenizer, Conversation(messages, template_kwargs=kwargs))

    return learn_thinking(render, end_tokens) if tokenizer.chat_template else ThinkingFormat()


def _apply(tokenizer: Any, conversation: Conversation) -> str:
    begins_reply = not conversation.template_kwargs.get(PREFILL)
    text: str = tokenizer.apply_chat_template(
        list(conversation.messages),
        tools=list(conversation.tools) or None,
        documents=list(conversation.documents) or None,
        tokenize=False,
        **{"add_generation_prompt": begins_reply, **conversation.template_kwargs},
    )
    return text


def _try_apply(tokenizer: Any, conversation: Conversation) -> str | None:
    try:
        return _apply(tokenizer, conversation)
    except Exception:  # A template may raise anything.
        return None


def _short_ids(message: Message) -> Message:
    """Mistral's templates take only call ids of nine letters and digits."""

    def short(call_id: str) -> str:
        fits = re.fullmatch("[A-Za-z0-9]{9}", call_id)
        return call_id if fits else hashlib.sha256(ascii(call_id).encode()).hexdigest()[:9]

    result = dict(message)
    if "tool_call_id" in message:
        result["tool_call_id"] = short(message["tool_call_id"])
    if "tool_calls" in message:
        result["tool_calls"] = [call | {"id": short(call["id"])} for call in message["tool_calls"]]
    return result


def _sentences(notes: list[str]) -> tuple[str, ...]:
    return tuple(f"{note}, in the fallback form." for note in notes)
