"""Bring any server's response into one form: a `LoggedReply` for each choice.

A response that was not streamed is read as a stream of one chunk. Each reader adds a chunk to the
replies so far, and `_READERS` tells by a chunk's fields whose it is.

>>> chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in ("4", "2")]
>>> read_replies(chunks)[0].text
'42'
"""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from playground.analysis.audit import logprobs
from playground.analysis.audit.logprobs import Position
from playground.analysis.audit.loose_json import Json, at, first_of, list_at, text_at
from playground.core.errors import InputError

_AT_LIMIT = {"length", "limit", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_STOPPED_BY_SERVER = {
    *("content_filter", "content_filtered", "guardrail_intervened", "safety", "recitation"),
    *("blocklist", "prohibited_content", "spii", "abort", "error", "failed", "cancelled"),
}
# The server has thrown the model's output away, since it could not use it.
_MALFORMED = {
    *("malformed_function_call", "unexpected_tool_call", "malformed_response"),
    *("malformed_tool_use", "malformed_model_output"),
}
_ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "ping")
_OUTPUT_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call")
_BEDROCK_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop")


@dataclass
class Call:
    """A tool call. Arguments that the server has parsed are written as JSON again."""

    name: str = ""
    arguments: str = ""


@dataclass
class LoggedReply:
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    calls: defaultdict[object, Call] = field(default_factory=lambda: defaultdict(Call))
    positions: list[Position] = field(default_factory=list)
    finish: str = ""  # Why it ended, in the server's word.
    stop_string: str = ""
    calls_hosted_tool: bool = False  # One that the provider defines, such as its web search.

    def finishes(self, reason: Any, stop_string: Any = None) -> None:
        """Take a chunk's reason, if it has one."""
        if isinstance(reason, str) and reason not in ("", "none"):
            self.finish = reason.lower()
        if isinstance(stop_string, str):
            self.stop_string = stop_string

    def adds_call(self, key: object, name: Any, arguments: Any) -> None:
        """A piece of the call that has this key. With no key, it is a whole call."""
        call = self.calls[object() if key is None else key]
        call.name = call.name or str(name or "")
        is_text = isinstance(arguments, str | None)
        call.arguments += arguments or "" if is_text else json.dumps(arguments, ensure_ascii=False)

    @property
    def is_malformed(self) -> bool:
        return self.finish in _MALFORMED

    @property
    def interruption(self) -> str | None:
        """What ended it, if that was not the model. It completes "It was cut off …"."""
        if self.finish in _AT_LIMIT:
            return "at the token limit"
        if self.finish in _STOPPED_BY_SERVER:
            return f"by the server ({self.finish})"
        return "where the stream breaks off" if self.finish == "unfinished" else None


Replies = defaultdict[Any, LoggedReply]
"""By the index of their choice."""


def read_replies(chunks: list[Json]) -> list[LoggedReply]:
    """Raises `InputError` if the response is an error, or of no known shape."""
    replies: Replies = defaultdict(LoggedReply)
    for chunk in chunks:
        if reader := _reader_of(chunk):
            try:
                reader(chunk, replies)
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise InputError(f"The response is damaged: {error}.") from None
    failure = next(filter(None, map(error_in, chunks)), None)
    if failure and not any(reply.text or reply.calls for reply in replies.values()):
        raise InputError(f"The server answered with an error: {failure}")
    if not replies:
        hint = "Give the whole body that the server sent, or the list of its chunks."
        raise InputError("The response holds no reply.", hint=hint)
    is_stream = len(chunks) > 1 or any(at(c, "delta") for c in list_at(chunks[0], "choices"))
    for reply in replies.values():
        if not reply.finish and is_stream:
            reply.finish = "error" if failure else "unfinished"
    has_indices = all(isinstance(key, int) for key in replies)
    return [replies[key] for key in (sorted(replies) if has_indices else replies)]


def is_response(value: Any) -> bool:
    return isinstance(value, dict) and _reader_of(value) is not None


def is_chunk(value: Json) -> bool:
    """Whether it is only a piece of a streamed response."""
    kind, choices = text_at(value, "type"), list_at(value, "choices")
    if choices or "choices" in value:
        return all(map(_is_streamed_choice, filter(None, choices)))
    is_event = kind.startswith(("response.", *_ANTHROPIC_EVENTS)) or _is_bedrock_event(value)
    is_open = any(not at(each, "finish_reason") for each in list_at(value, "candidates"))
    return is_event or is_open or False in (value.get("done"), value.get("stop"))


def _is_streamed_choice(choice: Json) -> bool:
    return "delta" in choice or first_of(choice, "message", "finish_reason") is None


def begins_stream(chunk: Json) -> bool:
    """Whether it is the first event of a stream whose events have no id."""
    return chunk.get("type") in ("message_start", "response.created") or "messageStart" in chunk


def error_in(value: Any) -> str | None:
    """The message of a server's error."""
    error = value if at(value, "object") == "error" else at(value, "error")
    return str(first_of(error, "message") or at(error, "error", "message") or error or "") or None


def _openai_choices(chunk: Json, replies: Replies) -> None:
    """Chat and Completions, from OpenAI, vLLM, SGLang, llama.cpp and the many like them."""
    for number, choice in enumerate(chunk["choices"]):
        reply = replies[number if choice.get("index") is None else choice["index"]]
        _chat_message(first_of(choice, "message", "delta"), reply)
        reply.text += "" if at(choice, "message", "content") else text_at(choice, "text")
        reply.positions += logprobs.from_choice(at(choice, "logprobs"))
        reply.finishes(at(choice, "finish_reason"), first_of(choice, "stop_reason", "matched_stop"))


def _chat_message(message: Any, reply: LoggedReply) -> None:
    reply.text += text_at(message, "content")
    for block in list_at(message, "content"):
        _content_block(block, reply)
    reply.reasoning += str(first_of(message, "reasoning_content", "reasoning", "thinking") or "")
    reply.refusal += text_at(message, "refusal")
    for call in list_at(message, "tool_calls"):
        inner = first_of(call, "function", "custom")
        # Some servers give each streamed call the index 0, and tell them apart by their ids.
        key = at(call, "id") or _latest_call(reply, at(call, "index"))
        is_whole = key is None or ("index" not in call and at(inner, "name"))
        arguments = first_of(inner, "arguments", "input")
        reply.adds_call(
            None if is_whole else (at(call, "index"), key), at(inner, "name"), arguments
        )
    if older := at(message, "function_call"):
        reply.adds_call(0, at(older, "name"), at(older, "arguments"))


def _latest_call(reply: LoggedReply, index: Any) -> object:
    """The id of the last streamed call with this index, or else the index."""
    keys = (key for key in reversed(reply.calls) if isinstance(key, tuple))
    return next((call_id for own, call_id in keys if index in (own, None)), index)


def _content_block(block: Any, reply: LoggedReply, key: object = None) -> None:
    """A block of Anthropic's or Bedrock's, a part of Gemini's, or a streamed piece of one."""
    if at(block, "thought") is True or at(block, "type") in ("reasoning_text", "summary_text"):
        reply.reasoning += text_at(block, "text")
    else:
        reply.text += text_at(block, "text")
    thought = at(block, "reasoning_content")
    reply.reasoning += text_at(block, "thinking") or text_at(thought, "text")
    reply.reasoning += text_at(thought, "reasoning_text", "text")
    reply.refusal += text_at(block, "refusal")
    reply.positions += logprobs.from_rows(list_at(block, "logprobs"))
    reply.calls_hosted_tool |= at(block, "type") in ("server_tool_use", "mcp_tool_use")
    is_call = at(block, "type") == "tool_use"
    if call := block if is_call else first_of(block, "tool_use", "function_call"):
        # A streamed call begins with empty arguments, which its later pieces replace.
        reply.adds_call(key, at(call, "name"), first_of(call, "input", "args") or None)
    elif key in reply.calls:
        reply.adds_call(key, None, at(block, "partial_json"))


def _openai_response(response: Json, replies: Replies) -> None:
    """The Responses API."""
    reply = replies[0]
    for item in response["output"]:
        if at(item, "type") in ("function_call", "custom_tool_call"):
            reply.adds_call(None, at(item, "name"), first_of(item, "arguments", "input"))
        elif text_at(item, "type").endswith(("_call", "_approval_request")):
            reply.calls_hosted_tool = True
        elif at(item, "type") in ("message", "reasoning") and at(item, "phase") != "commentary":
            for block in list_at(item, "content") or list_at(item, "summary"):
                _content_block(block, reply)
    reply.finishes(at(response, "incomplete_details", "reason") or at(response, "status"))


def _openai_response_event(event: Json, replies: Replies) -> None:
    """The last event repeats the whole response. The others count if the stream breaks off."""
    reply, kind = replies[0], event["type"].removeprefix("response.")
    delta, item, key = text_at(event, "delta"), at(event, "item"), at(event, "output_index") or 0
    if kind in ("completed", "incomplete", "failed"):
        if list_at(event, "response", "output"):
            replies[0] = LoggedReply()
        _openai_response({"output": []} | event["response"], replies)
        replies[0].positions = replies[0].positions or reply.positions
    elif kind == "output_text.delta":
        _content_block({"text": delta, "logprobs": at(event, "logprobs")}, reply)
    elif kind == "refusal.delta":
        reply.refusal += delta
    elif at(item, "type") in ("function_call", "custom_tool_call"):
        reply.adds_call(key, at(item, "name"), None)
    elif kind in ("function_call_arguments.delta", "custom_tool_call_input.delta"):
        reply.adds_call(key, None, delta)


def _anthropic(message: Json, replies: Replies) -> None:
    reply = replies[0]
    for block in list_at(message, "content"):
        _content_block(block, reply)
    piece = first_of(message, "content_block", "delta")
    _content_block(piece, reply, at(message, "index"))
    for holder in (message, piece):
        reply.finishes(at(holder, "stop_reason"), at(holder, "stop_sequence"))
    if reply.finish == "refusal":
        reply.refusal = reply.text or "(no words)"


def _bedrock(response: Json, replies: Replies) -> None:
    """The Converse API."""
    reply = replies[0]
    for block in list_at(response, "output", "message", "content"):
        _content_block(block, reply)
    event = first_of(response, "contentBlockStart", "contentBlockDelta")
    _content_block(first_of(event, "start", "delta"), reply, at(event, "contentBlockIndex") or 0)
    reply.finishes(at(response.get("messageStop", response), "stop_reason"))


def _gemini(response: Json, replies: Replies) -> None:
    for number, candidate in enumerate(list_at(response, "candidates")):
        reply = replies[candidate.get("index") or number]
        for part in list_at(candidate, "content", "parts"):
            _content_block(part, reply)
        reply.positions += logprobs.from_gemini(at(candidate, "logprobs_result"))
        reply.finishes(at(candidate, "finish_reason"))
    if reason := at(response, "prompt_feedback", "block_reason"):
        replies[0].refusal = f"The prompt was blocked: {reason}."


def _ollama(response: Json, replies: Replies) -> None:
    reply = replies[0]
    _chat_message(response.get("message", response), reply)
    reply.text += text_at(response, "response")
    reply.positions += logprobs.from_rows(list_at(response, "logprobs"))
    reply.finishes(at(response, "done_reason") or (response["done"] and "stop"))


def _llama_cpp(response: Json, replies: Replies) -> None:
    """llama-server's own /completion."""
    reply = replies[response.get("index") or 0]
    reply.text += response["content"]
    reply.positions += logprobs.from_rows(list_at(response, "completion_probabilities"))
    if response["stop"]:
        older = "limit" if at(response, "stopped_limit") else "eos"
        reply.finishes(at(response, "stop_type") or older, at(response, "stopping_word"))


def _sglang(response: Json, replies: Replies) -> None:
    """SGLang's own /generate. Each chunk repeats the text so far."""
    meta_info = response["meta_info"]
    reply = replies[at(meta_info, "id"), at(response, "index")]
    reply.text, reply.positions = response["text"], logprobs.from_sglang(meta_info)
    ending = at(meta_info, "finish_reason")
    reply.finishes(at(ending, "type"), at(ending, "matched"))


def _vllm_offline(response: Json, replies: Replies) -> None:
    """A `RequestOutput` of vLLM's `LLM.generate`."""
    _openai_choices({"choices": [o | {"logprobs": None} for o in response["outputs"]]}, replies)


def _plain_generation(response: Json, replies: Replies) -> None:
    """Text Generation Inference, and Bedrock's Llama models."""
    replies[0].text += first_of(response, "generated_text", "generation")
    replies[0].finishes(at(response, "details", "finish_reason") or at(response, "stop_reason"))


def _bare_message(message: Json, replies: Replies) -> None:
    """A log that has kept only the assistant's message."""
    _chat_message(message, replies[0])


def _is_anthropic(chunk: Json) -> bool:
    is_message = isinstance(chunk.get("content"), list) and "stop_reason" in chunk
    return is_message or text_at(chunk, "type").startswith(_ANTHROPIC_EVENTS)


def _is_bedrock_event(chunk: Json) -> bool:
    return any(name in chunk for name in (*_BEDROCK_EVENTS, "messageStop"))


def _has(chunk: Json, **kinds: type) -> bool:
    return all(isinstance(at(chunk, name), kind) for name, kind in kinds.items())


_Reader = Callable[[Json, Replies], None]
_READERS: list[tuple[_Reader, Callable[[Json], object]]] = [
    (_openai_choices, lambda c: _has(c, choices=list) and all(map(_is_object, c["choices"]))),
    (_openai_response_event, lambda c: text_at(c, "type").startswith("response.")),
    (_openai_response, lambda c: _has(c, output=list) and _is_response_object(c)),
    (_anthropic, _is_anthropic),
    (_bedrock, lambda c: list_at(c, "output", "message", "content") or _is_bedrock_event(c)),
    (_gemini, lambda c: _has(c, candidates=list) or _has(c, prompt_feedback=dict)),
    (_ollama, lambda c: _has(c, done=bool) and (_has(c, message=dict) or _has(c, response=str))),
    (_llama_cpp, lambda c: _has(c, content=str, stop=bool)),
    (_sglang, lambda c: _has(c, text=str, meta_info=dict)),
    (_vllm_offline, lambda c: any(text_at(each, "text") for each in list_at(c, "outputs"))),
    (_plain_generation, lambda c: _has(c, generated_text=str) or _has(c, generation=str)),
    (_bare_message, lambda c: c.get("role") == "assistant"),
]


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _is_response_object(chunk: Json) -> bool:
    items = chunk["output"]
    is_typed = bool(items) and all(at(i, "type") in _OUTPUT_ITEMS for i in items)
    return chunk.get("object") == "response" or is_typed


def _reader_of(chunk: Json) -> _Reader | None:
    return next((reader for reader, claims in _READERS if claims(chunk)), None)
