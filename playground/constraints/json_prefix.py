"""Where the beginning of a JSON text stands: its open containers, and what comes next."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from playground.bounds.deadline import tick

_TOKEN = re.compile(rb'\s+|[][{}:,]|"(?:[^"\\]|\\.)*(?:(?P<closed>")|\\)?|[^][{}:,"\s]+', re.DOTALL)
Expecting = Literal["value", "key", "colon", "separator", "end"]


@dataclass
class Container:
    """An open object or array, with its finished members. `key` is the one whose value is next."""

    members: dict[str, Any] | list[Any]
    key: str | None = None

    @property
    def step(self) -> str | int:
        return len(self.members) if isinstance(self.members, list) else self.key or ""


@dataclass
class JsonPrefix:
    """`partial` is the text of a key or a scalar that has begun and may not have ended."""

    containers: list[Container] = field(default_factory=list)
    expecting: Expecting = "value"
    partial: bytes = b""

    def path(self, depth: int | None = None) -> str:
        """The JSONPath of the value that is being written, or of the container at `depth`."""
        return "$" + "".join(_step(container.step) for container in self.containers[:depth])

    def finish(self, value: Any) -> None:
        self.partial, self.expecting = b"", "separator" if self.containers else "end"
        if self.containers:
            members = self.containers[-1].members
            if isinstance(members, list):
                members.append(value)
            else:
                members[self.containers[-1].key or ""] = value


def read_prefix(
    text: bytes,
    closed: Callable[[JsonPrefix, Any, int], None] | None = None,
    opened: Callable[[JsonPrefix, int], None] | None = None,
) -> JsonPrefix:
    """The text must begin some JSON text.

    `closed` hears of each name and value before it is stored, with how many bytes it took to close.
    `opened` hears of each value before it is read, with the offset of its first byte.
    """
    state = JsonPrefix()

    def finish(value: Any, end: int) -> None:
        if closed:
            closed(state, value, end)
        if state.expecting == "key":
            state.containers[-1].key, state.expecting = value, "colon"
        else:
            state.finish(value)

    for match in _TOKEN.finditer(text):
        tick()
        token = match[0]
        if token.isspace():
            continue
        if opened and state.expecting == "value" and token != b"]":
            opened(state, match.start())
        if token in (b"{", b"["):
            state.containers.append(Container({} if token == b"{" else []))
            state.expecting = "key" if token == b"{" else "value"
        elif token in (b"}", b"]"):
            state.expecting = "value"
            finish(state.containers.pop().members, match.end())
        elif token in (b":", b","):
            in_object = isinstance(state.containers[-1].members, dict)
            state.expecting = "key" if token == b"," and in_object else "value"
        elif (
            match.end() == len(text)
            and not match["closed"]
            and token not in (b"true", b"false", b"null")
        ):
            state.partial = token
        else:
            finish(json.loads(token), match.end() + (token[:1] in b"-0123456789"))
    return state


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
