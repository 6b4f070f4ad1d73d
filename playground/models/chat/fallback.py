"""The fallback form: what a chat template would drop, written into the text of plain messages.

>>> system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}
>>> from playground.constraints.tools.styles import HERMES
>>> Conversation([system, user]).with_fallback(["system"], HERMES).messages
[{'role': 'user', 'content': 'Be brief.\\n\\nHi'}]
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from playground.constraints.tools.styles import Style, written
from playground.core.documents import Document
from playground.models.chat.messages import Message

FALLBACK_NOTES = {
    "tools": "The chat template drops tools, so they stand in the system message",
    "documents": "The chat template drops documents, so they stand in the system message",
    "calls": "The chat template drops or refuses earlier calls, so they stand in the messages",
    "results": "The chat template has no place for tool results, so they stand in user messages",
    "system": "The chat template drops or refuses the system message, so it opens the user's",
}
"""The features of a conversation that have a fallback form, in the order in which it is tried."""


@dataclass(frozen=True)
class Conversation:
    """The arguments of `apply_chat_template`."""

    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    documents: Sequence[Document] = ()
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def features(self) -> list[str]:
        """The keys of `FALLBACK_NOTES` that it uses."""
        roles = {message["role"] for message in self.messages}
        used = {
            "tools": self.tools,
            "documents": self.documents,
            "calls": any("tool_calls" in message for message in self.messages),
            "results": "tool" in roles,
            "system": "system" in roles or self.tools or self.documents,  # Their fallback adds one.
        }
        return [feature for feature in FALLBACK_NOTES if used[feature]]

    def with_fallback(self, features: Collection[str], style: Style) -> Conversation:
        result = self
        if "tools" in features:
            listed = "\n".join(_json(tool["function"]) for tool in self.tools)
            text = f"You have these tools:\n<tools>\n{listed}\n</tools>\n{how_to_call(style)}"
            result = replace(result.with_system(text), tools=())
        if "documents" in features:
            result = replace(result.with_system(documents_text(self.documents)), documents=())
        messages = list(result.messages)
        if "calls" in features:
            messages = [_calls_as_text(message, style) for message in messages]
        if "results" in features:
            messages = _as_user([_result_as_text(m) for m in messages], "tool")
        if "system" in features:
            messages = _as_user(messages, "system")
        return replace(result, messages=messages)

    def with_system(self, text: str) -> Conversation:
        """With the text added to the system message, or as a new one."""
        first, *rest = self.messages
        if first["role"] == "system":
            return replace(self, messages=[_extended(first, text, "\n\n"), *rest])
        return replace(self, messages=[{"role": "system", "content": text}, first, *rest])

    def with_last(self, text: str, before_reply: bool = False) -> Conversation:
        """With the text added to the last message, or to the last that is not the assistant's."""
        messages = list(self.messages)
        index = -2 if before_reply and len(messages) > 1 else -1
        messages[index] = _extended(messages[index], text, "\n\n")
        return replace(self, messages=messages)

    def transcript(self) -> str:
        """The prompt for a model that has no chat template."""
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
    """Give a role's messages to the user. Neighbours merge, since turns may have to alternate."""
    result: list[Message] = []
    previous_role = None
    for message in messages:
        if {previous_role, message["role"]} in ({role}, {role, "user"}):
            result[-1] = _extended(result[-1], message["content"], "\n\n")
        else:
            result.append(message | {"role": "user"} if message["role"] == role else message)
        previous_role = message["role"]
    return result


def _extended(message: Message, text: str, separator: str) -> Message:
    return message | {"content": separator.join(filter(None, [message["content"], text]))}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
