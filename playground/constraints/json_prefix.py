"""Where the beginning of a JSON text stands: its open containers, and what comes next."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from playground.constraints.json_text import parse_float
from playground.core.timeouts.deadline import check_deadline

_TOKEN = re.compile(
    rb'\s+|[][{}:,]|"(?:[^"\\]++|\\.)*+(?:(?P<closed>")|\\)?|[^][{}:,"\s]+', re.DOTALL
)
_WORDS = b"true", b"false", b"null"
Expecting = Literal["value", "key", "colon", "separator", "end"]
Closed = Callable[["JsonPrefix", Any, int], None]
"""Hears of each name and value before it is stored, with how many bytes it took to close."""
Opened = Callable[["JsonPrefix", int], None]
"""Hears of each value before it is read, with the offset of its first byte."""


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
    length: int = 0

    def path(self, depth: int | None = None) -> str:
        """The JSONPath of the value that is being written, or of the container at `depth`."""
        return path_of(container.step for container in self.containers[:depth])

    def copy(self) -> JsonPrefix:
        """It shares the values that have closed, which nothing changes."""
        containers = [Container(c.members.copy(), c.key) for c in self.containers]
        return JsonPrefix(containers, self.expecting, self.partial, self.length)

    def after(
        self, data: bytes, closed: Closed | None = None, opened: Opened | None = None
    ) -> JsonPrefix:
        """Where the text stands after more bytes, with which it must still begin some JSON text."""
        text, offset = self.partial + data, self.length - len(self.partial)
        if self.partial.startswith(b'"') and b'"' not in data:
            return JsonPrefix(self.containers, self.expecting, text, offset + len(text))
        state = self.copy()
        state.partial, state.length = b"", offset + len(text)
        for match in _TOKEN.finditer(text):
            check_deadline()
            token, start, end = match[0], offset + match.start(), offset + match.end()
            if token.isspace():
                continue
            if opened and state.expecting == "value" and token != b"]" and start >= self.length:
                opened(state, start)
            if token in (b"{", b"["):
                state.containers.append(Container({} if token == b"{" else []))
                state.expecting = "key" if token == b"{" else "value"
            elif token in (b"}", b"]"):
                state.expecting = "value"
                state._close(state.containers.pop().members, end, closed)
            elif token in (b":", b","):
                in_object = isinstance(state.containers[-1].members, dict)
                state.expecting = "key" if token == b"," and in_object else "value"
            elif end == state.length and not match["closed"] and token not in _WORDS:
                state.partial = token
            else:
                value = json.loads(token, parse_float=parse_float)
                state._close(value, end + (token[:1] in b"-0123456789"), closed)
        return state

    def finish(self, value: Any) -> None:
        self.partial, self.expecting = b"", "separator" if self.containers else "end"
        if self.containers:
            members = self.containers[-1].members
            if isinstance(members, list):
                members.append(value)
            else:
                members[self.containers[-1].key or ""] = value

    def _close(self, value: Any, end: int, closed: Closed | None) -> None:
        if closed:
            closed(self, value, end)
        if self.expecting == "key":
            self.containers[-1].key, self.expecting = value, "colon"
        else:
            self.finish(value)


def read_prefix(
    text: bytes, closed: Closed | None = None, opened: Opened | None = None
) -> JsonPrefix:
    """The text must begin some JSON text."""
    return JsonPrefix().after(text, closed, opened)


def path_of(steps: Iterable[str | int]) -> str:
    """The JSONPath that these names and indices spell."""
    return "$" + "".join(map(_step, steps))


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
