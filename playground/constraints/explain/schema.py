"""Reasons that name a JSON path and a keyword."""

from __future__ import annotations

import json
from typing import Any

from playground.constraints.explain.reason import Reason, Span, first_character, listing
from playground.constraints.explain.schema_keywords import (
    Keyword,
    citing,
    culprits,
    keywords,
    number_reason,
    string_reason,
)
from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.json_text import span_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.alternatives import shapes
from playground.constraints.schema.places import parts_at, shapes_holding
from playground.constraints.schema.shapes import Shape

_BEGINS = {
    b'"': "string",
    b"{": "object",
    b"[": "array",
    b"t": "boolean",
    b"f": "boolean",
    b"n": "null",
}
_NUMERIC = b"0123456789+-.eE"
_WHITESPACE = {
    "flexible": "allows nothing, one space, or a newline and up to 32 spaces or tabs",
    "spaced": "is one space after each comma and colon, and none elsewhere",
    "compact": "allows no white space",
}


class SchemaNarrator:
    def __init__(self, constraint: JsonSchema) -> None:
        self._constraint = constraint

    def active(self, prefix: bytes) -> Reason:
        state = read_prefix(prefix)
        if state.expecting == "end":
            return Reason("the JSON value is complete")
        depth = len(state.containers) - (state.expecting in ("key", "separator"))
        parts = dict.fromkeys(s.parts[-1] for s in self._shapes(state, depth) if s.parts)
        spans = tuple(
            Span(*span_of(self._constraint.source, part.path)) for part in parts if part.path
        )
        what = "the members of" if depth < len(state.containers) else "the value at"
        return Reason(f"writing {what} {state.path(depth)}", state.path(depth), spans)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        state, byte, shown = read_prefix(prefix), rest[:1], first_character(prefix, rest)
        for depth in range(len(state.containers)):
            found = self._shapes(state, depth)
            if found and all(shape.listed is not None for shape in found) and not byte.isspace():
                return _not_listed(found, state.path(depth))
        if state.partial and state.expecting == "value":
            if reason := self._scalar(state, byte, shown):
                return reason
            state.finish(json.loads(state.partial))  # The number is sound, and the byte ends it.
        if byte.isspace() and not state.partial:
            return self._white_space(state)
        if state.expecting == "end":
            return Reason(f"the JSON value is complete, so {shown} cannot follow")
        if state.expecting == "value" and not (byte == b"]" and prefix.rstrip().endswith(b"[")):
            return self._value(state, byte, shown)
        closing = byte in (b"}", b"") and prefix.rstrip().endswith(b"{")
        if state.expecting == "key" and not closing:
            return self._key(state, byte, shown)
        if state.expecting == "colon" and byte != b":":
            return self._syntax(f"a colon after the name {state.containers[-1].key!r}", shown)
        if prefix.endswith((b",", b":")) or state.expecting == "colon":
            return self._white_space(state)
        return self._separator(state, byte, shown)

    def _white_space(self, state: JsonPrefix) -> Reason:
        if not state.containers:
            return Reason("white space is not written before or after the JSON value")
        rule = f'whitespace="{self._constraint.whitespace}"'
        return Reason(f"{rule} {_WHITESPACE[self._constraint.whitespace]}", rule)

    @staticmethod
    def _syntax(needed: str, shown: str) -> Reason:
        return Reason(f"JSON needs {needed}" + ("" if shown == "''" else f", not {shown}"))

    def _value(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        found, path = self._shapes(state, len(state.containers)), state.path()
        kind = "integer" if byte and byte in b"-0123456789" else _BEGINS.get(byte)
        fitting = [shape for shape in found if kind in shape.types]
        if kind == "integer" and fitting and (reason := self._scalar(state, byte, shown)):
            return reason
        if any(shape.listed is None for shape in fitting):
            if self._constraint.whitespace == "spaced" and state.containers:
                return self._white_space(state)
            return Reason(f"no {kind} can meet the schema at {path}")
        if found and all(shape.listed is not None for shape in fitting or found):
            return _not_listed(fitting or found, path)
        if cited := [keyword for shape in found for keyword in keywords(shape, "type")]:
            return _either(f"{shown} cannot begin" if byte else "the text still needs", cited, path)
        return self._syntax(f"a value at {path}", shown)

    def _scalar(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason | None:
        """None if the scalar is a finished number, and it is the byte after it that is wrong."""
        path, first = state.path(), (state.partial + byte)[:1]
        kind = _BEGINS.get(first, "integer")
        ends = not byte or (kind == "integer" and byte not in _NUMERIC)
        text = state.partial if ends else state.partial + byte
        found = [s for s in self._shapes(state, len(state.containers)) if kind in s.types]
        if kind in ("boolean", "null"):
            word = next(w for w in ("true", "false", "null") if w[0] == first.decode())
            return self._syntax(f"the rest of {word}", shown)
        if kind == "string" and ends:
            return Reason(f"the string at {path} is not closed")
        if ends and any(_lists(shape, text) for shape in found):
            return None
        blamed = [culprits(shape, text, ends) for shape in found if shape.listed is None]
        if not blamed:
            return _not_listed(found, path)
        if None in blamed:
            return None if ends else self._white_space(state)
        if not all(blamed):
            noun = "string" if kind == "string" else "number"
            return Reason(
                f"{shown} cannot come here in a JSON {noun}, at {path}"
                if byte
                else f"the number at {path} is not finished"
            )
        cited = blamed[0] or []
        return (
            string_reason(cited, byte, shown, path)
            if kind == "string"
            else number_reason(cited, text.decode(), path, ends)
        )

    def _key(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        depth = len(state.containers) - 1
        path, written = state.path(depth), state.containers[-1].members
        if not state.partial and byte != b'"':
            return self._syntax(f"a property name in quotes at {path}", shown)
        text = state.partial + byte
        shape = self._shapes(state, depth)[0]
        last = max(
            (shape.names.index(n) if n in shape.names else len(shape.names) for n in written),
            default=-1,
        )
        ahead = shape.names[last + 1 :]
        due = next((name for name in ahead if name in shape.required), None)
        if self._constraint.any_order:
            ahead, due = [name for name in shape.names if name not in written], None
        meant = [name for name in shape.names if _spelt(name).encode().startswith(text)]
        open_names = ahead[: ahead.index(due) + 1] if due is not None else ahead
        closed = _closed_by(shape, "additionalProperties")
        if meant and not set(meant) & set(ahead) and (closed or due is not None or byte == b'"'):
            order = f"{_spelt(meant[0])} cannot come here: each is written once, in the order of"
            return Reason(
                f"{order} properties at {path}",
                "properties",
                tuple(k.span for k in keywords(shape, "properties")),
            )
        for keyword in keywords(shape, "properties"):
            listed = keyword.part.keywords["properties"]
            if any(listed.get(name) is False for name in meant if name in open_names):
                return citing("the property cannot come here under", [keyword], path)
        options = listing(map(_spelt, open_names))
        if closed and not meant and not shape.name_patterns:
            return citing(
                "no such property, as", closed, path, f"; next is {options}" if options else ""
            )
        if due is not None:
            cited = [k for k in keywords(shape, "required") if due in k.part.keywords["required"]]
            return citing(f"{options} must come next, as", cited[:1], path)
        cited = keywords(shape, "propertyNames", "patternProperties", "maxProperties") + closed
        if not cited or not byte:
            return self._syntax(f"a property name, with the usual escapes, at {path}", shown)
        return citing(f"no property name goes on with {shown} under", cited, path)

    def _separator(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        depth = len(state.containers) - 1
        path, members = state.path(depth), state.containers[-1].members
        shape = self._shapes(state, depth)[0]
        is_object = isinstance(members, dict)
        noun, counted, closer = (
            ("object", "Properties", b"}") if is_object else ("array", "Items", b"]")
        )
        least, most = shape.counts(counted)
        if byte == b",":
            if most is not None and len(members) >= most:
                return citing(f"the {noun} is full, at", keywords(shape, "max" + counted), path)
            closing = ("additionalProperties",) if is_object else ("items", "additionalItems")
            cited = _closed_by(shape, *closing) or keywords(shape, *closing)
            return citing(
                "nothing more may follow, as" if cited else "nothing more fits", cited, path
            )
        if byte not in (closer, b""):
            return self._syntax(f"a comma or {closer.decode()} in the {noun} at {path}", shown)
        missing = [n for n in shape.names if is_object and n in shape.required and n not in members]
        if missing:
            cited = [
                k for k in keywords(shape, "required") if missing[0] in k.part.keywords["required"]
            ]
            return citing(f"{_spelt(missing[0])} is still missing from", cited[:1], path)
        if len(members) < least:
            return citing(
                f"a length of {len(members)} is under", keywords(shape, "min" + counted), path
            )
        return Reason(f"the {noun} at {path} is not closed")

    def _shapes(self, state: JsonPrefix, depth: int) -> list[Shape]:
        """The shapes that the value inside `depth` containers can have, given what it holds."""
        options = parts_at(self._constraint.document, state, depth)
        if depth < len(state.containers):
            return shapes_holding(options, state.containers[depth]) or [Shape()]
        found = (shape for parts in options for shape in shapes(parts) if shape.listed != [])
        return list(dict.fromkeys(found)) or [Shape()]


def _closed_by(shape: Shape, *names: str) -> list[Keyword]:
    return [k for k in keywords(shape, *names) if k.part.keywords[k.name] is False]


def _lists(shape: Shape, number: bytes) -> bool:
    try:
        return any(
            value == json.loads(number)
            for value in shape.listed or ()
            if not isinstance(value, bool)
        )
    except ValueError:
        return False


def _not_listed(found: list[Shape], path: str) -> Reason:
    cited = [keyword for shape in found for keyword in keywords(shape, "const", "enum")[:1]]
    return _either("the value must be as in", cited, path)


def _either(opening: str, cited: list[Keyword], path: str) -> Reason:
    rule = listing(map(str, cited), 3)
    return Reason(
        f"{opening} {rule} at {path}", rule, tuple(dict.fromkeys(k.span for k in cited[:20]))
    )


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
