"""Reasons for a JSON Schema, which name a path and a keyword: "34 is over maximum: 30 at $.age".

The text is read as JSON up to the refused byte. What JSON expects there (a value, a name, a
separator) picks the method, and the subschemas that apply there supply the keyword.
"""

import json

from playground.automata.parsing.bookmark import Bookmark
from playground.constraints.explain.reason import Reason, Span, first_character, listing
from playground.constraints.explain.schema_keywords import (
    cite_all,
    cite_any,
    keyword_span,
    number_reason,
    refusing_keywords,
    string_reason,
)
from playground.constraints.json_prefix import JsonPrefix
from playground.constraints.json_text import span_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.conjunction import Conjunction
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.partial import terms_at

_WORDS = {b"t": "true", b"f": "false", b"n": "null"}
_TYPE_BY_FIRST_BYTE = {
    b'"': "string",
    b"{": "object",
    b"[": "array",
    b"t": "boolean",
    b"f": "boolean",
    b"n": "null",
} | {bytes([byte]): "integer" for byte in b"-0123456789"}
_NUMBER_BYTES = b"0123456789+-.eE"
_WHITESPACE = {
    "flexible": "allows nothing, one space, or a newline and up to 32 spaces or tabs",
    "spaced": "is one space after each comma and colon, and none elsewhere",
    "compact": "allows no white space",
}


class SchemaNarrator:
    """Below, `byte` is the refused byte, or empty for the end. `shown` is its quoted character."""

    def __init__(self, constraint: JsonSchema) -> None:
        self._constraint = constraint
        self._bookmark = Bookmark(JsonPrefix(), JsonPrefix.after)

    def active(self, prefix: bytes) -> Reason:
        state = self._bookmark.read(prefix)
        if state.expecting == "end":
            return Reason("the JSON value is complete")
        between_members = state.expecting in ("key", "separator")
        depth = len(state.containers) - between_members
        terms = self._terms(state, depth)
        innermost = dict.fromkeys(term.subschemas[-1] for term in terms if term.subschemas)
        spans = tuple(Span(*span_of(self._constraint.source, s.path)) for s in innermost if s.path)
        what = "the members of" if between_members else "the value at"
        return Reason(f"writing {what} {state.path(depth)}", state.path(depth), spans)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        state = self._bookmark.read(prefix)
        byte = rest[:1]
        shown = first_character(prefix, rest)
        for depth in range(len(state.containers)):  # An enum may list whole arrays and objects.
            terms = self._terms(state, depth)
            if all(term.enum is not None for term in terms) and not byte.isspace():
                return _not_in_enum(terms, state.path(depth))
        if state.partial and state.expecting == "value":
            if reason := self._in_scalar(state, byte, shown):
                return reason
            state.finish(json.loads(state.partial))  # The number is valid, and the byte ends it.
        if byte.isspace() and not state.partial:
            return self._white_space(state)
        if state.expecting == "end":
            return Reason(f"the JSON value is complete, so {shown} cannot follow")
        last_mark = prefix.rstrip()[-1:]
        closes_empty_array = last_mark == b"[" and byte == b"]"
        closes_empty_object = last_mark == b"{" and byte in (b"}", b"")
        if state.expecting == "value" and not closes_empty_array:
            return self._at_value(state, byte, shown)
        if state.expecting == "key" and not closes_empty_object:
            return self._in_name(state, byte, shown)
        if state.expecting == "colon" and byte != b":":
            return _json_needs(f"a colon after the name {state.containers[-1].key!r}", shown)
        if prefix.endswith((b",", b":")) or state.expecting == "colon":
            return self._white_space(state)
        return self._at_separator(state, byte, shown)

    def _white_space(self, state: JsonPrefix) -> Reason:
        if not state.containers:
            return Reason("white space is not written before or after the JSON value")
        rule = f'whitespace="{self._constraint.whitespace}"'
        return Reason(f"{rule} {_WHITESPACE[self._constraint.whitespace]}", rule)

    def _at_value(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        """The byte would begin a value."""
        path = state.path()
        terms = self._terms(state, len(state.containers))
        kind = _TYPE_BY_FIRST_BYTE.get(byte)
        fitting = [term for term in terms if kind in term.types]
        if kind == "integer" and fitting and (reason := self._in_scalar(state, byte, shown)):
            return reason
        if any(term.enum is None for term in fitting):
            if self._constraint.whitespace == "spaced" and state.containers:
                return self._white_space(state)
            return Reason(f"no {kind} can meet the schema at {path}")
        if all(term.enum is not None for term in fitting or terms):
            return _not_in_enum(fitting or terms, path)
        if types := [keyword for term in terms for keyword in term.keywords("type")]:
            opening = f"{shown} cannot begin" if byte else "the text still needs"
            return cite_any(opening, types, path)
        return _json_needs(f"a value at {path}", shown)

    def _in_scalar(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason | None:
        """None if the scalar is a valid number, and what is wrong is the byte after it."""
        path = state.path()
        first = (state.partial + byte)[:1]
        if first in _WORDS:
            return _json_needs(f"the rest of {_WORDS[first]}", shown)
        kind = _TYPE_BY_FIRST_BYTE.get(first, "integer")
        ends = not byte or (kind == "integer" and byte not in _NUMBER_BYTES)
        if kind == "string" and ends:
            return Reason(f"the string at {path} is not closed")
        text = state.partial if ends else state.partial + byte
        terms = [term for term in self._terms(state, len(state.containers)) if kind in term.types]
        if ends and any(_enum_has_number(term, text) for term in terms):
            return None
        blamed = [refusing_keywords(term, text, ends) for term in terms if term.enum is None]
        if not blamed:
            return _not_in_enum(terms, path)
        if None in blamed:  # Some term takes the scalar.
            return None if ends else self._white_space(state)
        if [] in blamed and not byte:
            return Reason(f"the number at {path} is not finished")
        if [] in blamed:
            noun = "string" if kind == "string" else "number"
            return Reason(f"{shown} cannot come here in a JSON {noun}, at {path}")
        if kind == "string":
            return string_reason(blamed[0] or [], byte, shown, path)
        return number_reason(blamed[0] or [], text.decode(), path, ends)

    def _in_name(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        """The byte would begin or continue the name of a property."""
        depth = len(state.containers) - 1
        path = state.path(depth)
        if not state.partial and byte != b'"':
            return _json_needs(f"a property name in quotes at {path}", shown)
        term = self._terms(state, depth)[0]
        ahead, due = self._names_ahead(term, list(state.containers[-1].members))
        allowed = ahead if due is None else ahead[: ahead.index(due) + 1]
        intended = [n for n in term.names if _quoted(n).encode().startswith(state.partial + byte)]
        closed_by = _false_keywords(term, "additionalProperties")

        passed = intended and not set(intended) & set(ahead)
        if passed and (closed_by or due is not None or byte == b'"'):
            text = f"{_quoted(intended[0])} cannot come here: each is written once, in the order of"
            spans = tuple(map(keyword_span, term.keywords("properties")))
            return Reason(f"{text} properties at {path}", "properties", spans)
        for keyword in term.keywords("properties"):
            if any(keyword.value.get(name) is False for name in intended if name in allowed):
                return cite_all("the property cannot come here under", [keyword], path)
        options = listing(map(_quoted, allowed))
        if closed_by and not intended and not term.name_patterns:
            closing = f"; next is {options}" if options else ""
            return cite_all("no such property, as", closed_by, path, closing)
        if due is not None:
            return cite_all(f"{options} must come next, as", _requiring(term, due), path)
        cited = term.keywords("propertyNames", "patternProperties", "maxProperties") + closed_by
        if not cited or not byte:
            return _json_needs(f"a property name, with the usual escapes, at {path}", shown)
        return cite_all(f"no property name goes on with {shown} under", cited, path)

    def _names_ahead(self, term: Conjunction, written: list[str]) -> tuple[list[str], str | None]:
        """The declared names that may still come, and the first of them that cannot be skipped."""
        names = term.names
        if self._constraint.any_order:
            return [name for name in names if name not in written], None
        positions = (names.index(name) if name in names else len(names) for name in written)
        ahead = names[max(positions, default=-1) + 1 :]
        return ahead, next((name for name in ahead if name in term.required), None)

    def _at_separator(self, state: JsonPrefix, byte: bytes, shown: str) -> Reason:
        """The byte stands where a comma or a closing bracket belongs."""
        depth = len(state.containers) - 1
        path = state.path(depth)
        members = state.containers[-1].members
        term = self._terms(state, depth)[0]
        is_object = isinstance(members, dict)
        noun, closer = ("object", b"}") if is_object else ("array", b"]")
        counted = "Properties" if is_object else "Items"
        least, most = term.size_range(counted)
        if byte == b"," and most is not None and len(members) >= most:
            return cite_all(f"the {noun} is full, at", term.keywords("max" + counted), path)
        if byte == b",":
            names = ("additionalProperties",) if is_object else ("items", "additionalItems")
            cited = _false_keywords(term, *names) or term.keywords(*names)
            opening = "nothing more may follow, as" if cited else "nothing more fits"
            return cite_all(opening, cited, path)
        if byte not in (closer, b""):
            return _json_needs(f"a comma or {closer.decode()} in the {noun} at {path}", shown)
        for name in term.names if is_object else ():
            if name in term.required and name not in members:
                opening = f"{_quoted(name)} is still missing from"
                return cite_all(opening, _requiring(term, name), path)
        if len(members) < least:
            opening = f"a length of {len(members)} is under"
            return cite_all(opening, term.keywords("min" + counted), path)
        return Reason(f"the {noun} at {path} is not closed")

    def _terms(self, state: JsonPrefix, depth: int) -> list[Conjunction]:
        return terms_at(self._constraint.document, state, depth)


def _json_needs(needed: str, shown: str) -> Reason:
    return Reason(f"JSON needs {needed}" + ("" if shown == "''" else f", not {shown}"))


def _not_in_enum(terms: list[Conjunction], path: str) -> Reason:
    cited = [keyword for term in terms for keyword in term.keywords("const", "enum")[:1]]
    return cite_any("the value must be as in", cited, path)


def _enum_has_number(term: Conjunction, text: bytes) -> bool:
    try:
        number = json.loads(text)
    except ValueError:
        return False
    return any(value == number and not isinstance(value, bool) for value in term.enum or ())


def _false_keywords(term: Conjunction, *names: str) -> list[Keyword]:
    return [keyword for keyword in term.keywords(*names) if keyword.value is False]


def _requiring(term: Conjunction, name: str) -> list[Keyword]:
    """The first `required` that lists the name."""
    return [keyword for keyword in term.keywords("required") if name in keyword.value][:1]


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
