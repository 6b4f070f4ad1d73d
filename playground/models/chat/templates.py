"""Apply a chat template to a conversation, so that the model gets to read all of it.

A chat template is a Jinja program that comes with the tokenizer. Many drop what they were not
written for, and say nothing: SmolLM2's drops `tools=`. So the template is *probed*. It is applied
to the same conversation with a unique marker in each text, and a marker that does not come out was
dropped. The fewest features that bring all markers through are then written in the fallback form.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, count
from typing import Any

from playground.constraints.tools.styles import (
    GAP,
    HERMES,
    LLAMA,
    MISTRAL,
    MISTRAL_ARGS,
    NAME,
    Style,
    pieces,
)
from playground.core.errors import InputError
from playground.models.chat.calls import learn_calls
from playground.models.chat.fallback import FALLBACK_NOTES, CallShape, Conversation
from playground.models.chat.messages import Message
from playground.models.chat.options import PREFILL
from playground.models.chat.thinking import ThinkingFormat, learn_thinking

_MARKER = "zq{}probe"
_ANY_MARKER = re.compile(_MARKER.format("[0-9]+"))
_TOOL_NAME = "probed_tool"
_CALL_NAME = "probed_call"
# A built-in style is known by how a template writes an earlier call.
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
    "The model's own call syntax could not be learnt from its chat template, so the system message "
    "lists the tools and asks for Hermes tags"
)
# Models write these too, as their makers document, though no template does.
_LLAMA_TYPED = f'{{"type": "function", "name": "{NAME}", "parameters": '
_HARMONY_ADDRESS = f" to=functions.{NAME}<|channel|>commentary"
_HARMONY_HEADS = [
    f"{address}{json}<|message|>"
    for address in (_HARMONY_ADDRESS, f"<|channel|>commentary to=functions.{NAME}")
    for json in (" <|constrain|>json", " json", "")
]


@dataclass(frozen=True)
class CallFormat:
    """If the template has calls of its own that could not be learnt, ours are `foreign` to it."""

    style: Style = HERMES
    shape: CallShape = "usual"
    is_foreign: bool = False


def render_conversation(
    tokenizer: Any, conversation: Conversation, call_format: Callable[[], CallFormat]
) -> tuple[str, tuple[str, ...]]:
    """The text of the prompt, and a note on each feature that is in the fallback form."""
    features = set(conversation.features)
    if not tokenizer.chat_template:
        plain = conversation.with_fallback(features - {"system"}, HERMES)
        return plain.transcript(), _sentences([_NO_TEMPLATE])
    calls = call_format() if features & {"tools", "calls"} else CallFormat()
    conversation = replace(conversation, shape=calls.shape)
    # The template's own section on tools would ask for one syntax, and ours for another.
    asks_for_hermes = calls.is_foreign and "tools" in features
    forced = features & {"tools", "calls"} if asks_for_hermes else set()
    if "results" in features and _echoes_any_role(tokenizer):
        forced.add("results")
    if calls.style.name in (MISTRAL.name, MISTRAL_ARGS.name):
        conversation = replace(conversation, messages=list(map(_short_ids, conversation.messages)))
    fallback = _smallest_fallback(tokenizer, conversation, calls.style, forced)
    notes = FALLBACK_NOTES | ({"tools": _UNKNOWN_STYLE} if asks_for_hermes else {})
    conversation = conversation.with_fallback(fallback, calls.style)
    try:
        return _apply(tokenizer, conversation), _sentences([notes[each] for each in fallback])
    except Exception as error:  # A template may raise anything.
        works_without = _try_apply(tokenizer, replace(conversation, template_kwargs={}))
        field = "template_kwargs" if works_without else "messages"
        raise InputError(f"{field}: the model's chat template refused them: {error}") from error


def call_format(
    tokenizer: Any, thinking: ThinkingFormat, end_tokens: Sequence[str], kwargs: Mapping[str, Any]
) -> CallFormat:
    """What is learnt from the template, and what a built-in style for such a template takes."""
    if not tokenizer.chat_template:
        return CallFormat()

    def render(probe: Conversation) -> str | None:
        return _try_apply(
            tokenizer, replace(probe, template_kwargs={**kwargs, **probe.template_kwargs})
        )

    built_in, is_shown = _built_in_style(render)
    learnt = learn_calls(render, thinking, end_tokens)
    if learnt is None:
        style = built_in or HERMES
        return CallFormat(_with_documented(style), is_foreign=is_shown and built_in is None)
    style = learnt.style
    if built_in and learnt.is_read_by(built_in):
        style = built_in
    elif built_in and not style.parameters:
        roles = ("openings", "joins", "closings", "bare")
        frames = {role: getattr(built_in, role) + getattr(style, role) for role in roles}
        style = replace(style, name=built_in.name, **frames)
    return CallFormat(_with_documented(style), learnt.shape)


def _with_documented(style: Style) -> Style:
    if style.name == LLAMA.name:
        return replace(
            style,
            openings=(*style.openings, pieces(LLAMA.openers[0] + _LLAMA_TYPED)),
            joins=(*style.joins, pieces("}; " + _LLAMA_TYPED)),
            # White space in front must not turn a call into unchecked free text.
            bare=tuple((GAP, *frame) for frame in (*style.bare, pieces(_LLAMA_TYPED))),
        )
    if any("".join(frame).startswith(_HARMONY_ADDRESS) for frame in style.bare):
        heads = tuple(map(pieces, _HARMONY_HEADS))
        return replace(style, bare=tuple(dict.fromkeys(style.bare + heads)))
    return style


def _built_in_style(render: Callable[[Conversation], str | None]) -> tuple[Style | None, bool]:
    """The built-in style that the template shows, and whether it shows tools or calls at all."""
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
        text = render(Conversation(messages[:length], tools)) or ""
        if _CALL_NAME in text:
            return _first_found(_WRITTEN_CALLS, text), True
    return (_first_found(_TOOL_TAGS, text), True) if _TOOL_NAME in text else (None, False)


def _first_found(patterns: dict[Style, str], text: str) -> Style | None:
    return next((style for style in patterns if re.search(patterns[style], text, re.DOTALL)), None)


def _smallest_fallback(
    tokenizer: Any, conversation: Conversation, style: Style, forced: set[str]
) -> tuple[str, ...]:
    """The fewest features, `forced` among them, whose fallback loses the fewest markers."""
    features = conversation.features
    if not features:
        return ()
    markers = map(_MARKER.format, count())
    probe = _with_markers(conversation, markers)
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
        conversation.shape,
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
    apply: Callable[[list[Message]], str] = partial(
        tokenizer.apply_chat_template,
        tools=list(conversation.tools) or None,
        documents=list(conversation.documents) or None,
        tokenize=False,
        **{"add_generation_prompt": begins_reply, **conversation.template_kwargs},
    )
    messages = conversation.shaped_messages
    text = apply(messages)
    question = next((m["content"].strip() for m in reversed(messages) if m["role"] == "user"), "")
    if question not in text:  # A multimodal model's template may read only lists of parts.
        with suppress(Exception):
            parts = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]
            if question in (from_parts := apply(parts)):
                return from_parts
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
