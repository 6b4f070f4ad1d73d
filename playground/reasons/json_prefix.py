"""Where the beginning of a JSON text stands: its open containers, and what comes next."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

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


def read_prefix(text: bytes) -> JsonPrefix:
    """The text must begin some JSON text."""
    state = JsonPrefix()
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.isspace():
            continue
        if token in (b"{", b"["):
            state.containers.append(Container({} if token == b"{" else []))
            state.expecting = "key" if token == b"{" else "value"
        elif token in (b"}", b"]"):
            state.finish(state.containers.pop().members)
        elif token in (b":", b","):
            in_object = isinstance(state.containers[-1].members, dict)
            state.expecting = "key" if token == b"," and in_object else "value"
        elif (
            match.end() == len(text)
            and not match["closed"]
            and token not in (b"true", b"false", b"null")
        ):
            state.partial = token
        elif state.expecting == "key":
            state.containers[-1].key, state.expecting = json.loads(token), "colon"
        else:
            state.finish(json.loads(token))
    return state


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
