"""A session's tools: the constraint that they make, and the turn that follows their results."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from playground.constraints.base import Constraint
from playground.constraints.convert import as_constraint
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.turn import ToolCall
from playground.core.errors import InputError
from playground.core.trace import Prompt
from playground.models.chat.messages import normalised
from playground.models.chat.options import PREFILL


def with_tools(
    constraint: object, tools: object, tool_choice: object, parallel: bool | None
) -> Constraint | None:
    """The constraint of a whole reply. With tools, the given one governs a reply with no call."""
    answer = None if constraint is None else as_constraint(constraint)
    if tools is not None and tools not in ([], ()):
        return ToolCalls(tools, tool_choice, parallel, answer)
    if tool_choice not in (None, "none", "auto"):
        raise InputError(f"tool_choice: {tool_choice!r} needs tools, and none are given.")
    return answer


def result_messages(calls: Sequence[ToolCall], results: object) -> list[dict[str, Any]]:
    """The `tool` messages that answer the calls. A result that is not a text is sent as JSON."""
    if not calls:
        raise InputError("The run has made no whole tool call, so there is nothing to answer.")
    if isinstance(results, Mapping) and results.keys() == {call.id for call in calls}:
        results = [results[call.id] for call in calls]
    if not isinstance(results, list | tuple) or len(results) != len(calls):
        raise InputError(
            f"The run made {len(calls)} call{'s' * (len(calls) > 1)}, and each needs one result.",
            hint="Give a list in the order of tool_calls, or a dict by their ids.",
        )
    texts = (
        result
        if isinstance(result, str)
        else json.dumps(result, ensure_ascii=False, default=_as_json)
        for result in results
    )
    pairs = zip(calls, texts, strict=True)
    return [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs]


def with_reply(prompt: Prompt, reply: dict[str, Any]) -> list[Mapping[str, Any]]:
    """The prompt's messages and then the reply, which is one message with any prefill."""
    messages = list(prompt.messages or ())
    if prompt.template_kwargs.get(PREFILL):
        [prefill] = normalised([messages.pop()])
        begun = "" if prompt.reply.closing else prefill["content"]  # Else it began the reasoning.
        reply = reply | {"content": begun + (reply["content"] or "") or None}
    return [*messages, reply]


def _as_json(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
