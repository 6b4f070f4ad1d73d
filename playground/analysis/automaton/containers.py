"""A schema's open JSON containers. A token leaves by the first piece of JSON that it writes."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable

from playground.analysis.automaton.junction import Frame
from playground.constraints.explain.reason import shortened
from playground.constraints.json_prefix import read_prefix

_CLOSING = re.compile(rb'(?:[^"\\]|\\.)*"', re.DOTALL)
_PIECES = {
    b"": "white space",
    b"{": "an object",
    b"[": "an array",
    b"}": "the object’s end",
    b"]": "the array’s end",
    b",": "a comma",
    b":": "a colon",
    b"t": "true",
    b"f": "false",
    b"n": "null",
}
_MEMBERS_NAMED = 4


class JsonJunction:
    def __init__(self, prefix: bytes) -> None:
        self._state = state = read_prefix(prefix)
        self._noun = "property name" if state.expecting == "key" else "string"
        # After an odd number of backslashes, the token's first character is escaped.
        self._escape = b"\\" * ((len(state.partial) - len(state.partial.rstrip(b"\\"))) % 2)
        frames = [
            Frame(state.path(depth), _contents(container.members))
            for depth, container in enumerate(state.containers)
        ]
        begun = shortened(state.partial.decode(errors="ignore"))
        if state.expecting in ("value", "colon"):
            frames.append(Frame(state.path(), f"so far {begun}" if begun else "not begun"))
        elif begun:
            frames.append(Frame(begun, "a property name, begun"))
        self.frames = tuple(frames)

    def way_of(self, token: bytes) -> Hashable:
        partial = self._state.partial
        if partial.startswith(b'"'):
            closes = b'"' in token and _CLOSING.match(self._escape + token)
            return f"the {self._noun}’s end" if closes else f"more of the {self._noun}"
        if partial[:1].isalpha():
            return f"the rest of {_PIECES[partial[:1]]}"
        first = token.lstrip()[:1]
        if first == b'"':
            return f"a {self._noun}"
        return _PIECES.get(first, "more of the number" if partial else "a number")

    def describe(self, way: str) -> tuple[str, str | None]:
        return way, None


def _contents(members: dict[str, object] | list[object]) -> str:
    if isinstance(members, list):
        return f"array of {len(members):,} so far"
    names = [shortened(json.dumps(name, ensure_ascii=False), 24) for name in members]
    shown = "…, " * (len(names) > _MEMBERS_NAMED) + ", ".join(names[-_MEMBERS_NAMED:])
    return f"object with {shown}" if names else "object"
