"""The fallback form: what a chat template drops, written into plain messages.

`docs/tools.md` shows it.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from playground.constraints.tools.styles import Style, written
from playground.core.documents import Document
from playground.models.chat.messages import Message

NOTES = {
    "tools": "The chat template drops tools, so they stand in the system message",
    "documents": "The chat template drops documents, so they stand in the system message",
    "calls": "The chat template drops or refuses earlier calls, so they stand in the messages",
    "results": "The chat template has no place for tool results, so they stand in user messages",
    "system": "The chat template drops or refuses the system message, so it opens the user's",
}
"""Each part that can fall back, in the order in which they are tried."""


@dataclass(frozen=True)
class Conversation:
    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    documents: Sequence[Document] = ()

    @property
    def parts(self) -> list[str]:
        """Those of `NOTES` that it has, or has once others fall back."""
        roles = {message["role"] for message in self.messages}
        has_calls = any("tool_calls" in message for message in self.messages)
        has_system = "system" in roles or self.tools or self.documents
        present = self.tools, self.documents, has_calls, "tool" in roles, has_system
        return [part for part, is_there in zip(NOTES, present, strict=True) if is_there]

    def falling_back(self, parts: Collection[str], style: Style) -> Conversation:
        result = self
        if "tools" in parts:
            listed = "\n".join(_json(tool["function"]) for tool in self.tools)
            text = f"You have these tools:\n<tools>\n{listed}\n</tools>\n{how_to_call(style)}"
            result = replace(result.with_system(text), tools=())
        if "documents" in parts:
            result = replace(result.with_system(documents_text(self.documents)), documents=())
        messages = list(result.messages)
        if "calls" in parts:
            messages = [_calls_as_text(message, style) for message in messages]
        if "results" in parts:
            messages = _as_user([_result_as_text(m) for m in messages], "tool")
        if "system" in parts:
            messages = _as_user(messages, "system")
        return replace(result, messages=messages)

    def with_system(self, text: str) -> Conversation:
        first, *rest = self.messages
        if first["role"] == "system":
            return replace(self, messages=[_extended(first, text, "\n\n"), *rest])
        return replace(self, messages=[{"role": "system", "content": text}, first, *rest])

    def transcript(self) -> str:
        """For a model with no chat template."""
        turns = (f"{m['role'].capitalize()}: {m['content']}\n\n" for m in self.messages)
        return "".join(turns) + "Assistant:\n"


def how_to_call(style: Style) -> str:
    return f"To call a tool, reply with only this:\n{written(style, [('...', '{...}')])}"


def documents_text(documents: Sequence[Document]) -> str:
    return "\n".join(["You have these documents:", *map(_document, documents)])


def _document(document: Document) -> str:
    fields = " ".join(f"{key}={_json(value)}" for key, value in document.items() if key != "text")
    return f"<document {fields}>\n{document['text']}\n</document>"


def _calls_as_text(message: Message, style: Style) -> Message:
    if "tool_calls" not in message:
        return message
    functions = (call["function"] for call in message["tool_calls"])
    text = written(style, ((f["name"], _json(f["arguments"])) for f in functions))
    return _extended({k: v for k, v in message.items() if k != "tool_calls"}, text, "\n")


def _result_as_text(message: Message) -> Message:
    if message["role"] != "tool":
        return message
    content = f"{message.get('name', 'A tool')} returned: {message['content']}"
    # Without the last sentence, a small model only repeats its call.
    return {"role": "tool", "content": f"{content}\nUse this result to answer in words."}


def _as_user(messages: Sequence[Message], role: str) -> list[Message]:
    """The role's messages become the user's. Neighbours merge, as turns may have to alternate."""
    result: list[Message] = []
    for before, message in zip([None, *messages], messages, strict=False):
        roles = {message["role"], before and before["role"]}
        if role in roles and roles <= {role, "user"}:
            result[-1] = _extended(result[-1], message["content"], "\n\n")
        else:
            result.append(message | {"role": "user"} if message["role"] == role else message)
    return result


def _extended(message: Message, text: str, gap: str) -> Message:
    return message | {"content": gap.join(filter(None, [message["content"], text]))}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
