"""For a constraint that no automaton can follow: a wider one that can, and a check of the rest."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import regex

from playground.automata.regex import tree
from playground.automata.regex.matching import backtracking
from playground.automata.regex.parse import REFERENCES
from playground.automata.regex.write import write
from playground.automata.syntax import Syntax
from playground.constraints.base import Declared
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.limits import limits
from playground.core.vocabulary import unfinished

_MOST_POSITIONS = 20_000  # The regex package writes counted repeats out, and takes no deadline.


class Relaxation(Protocol):
    """`syntax` accepts at least the constraint's texts. `constructs` names what it leaves out."""

    syntax: Syntax
    constructs: tuple[str, ...]

    def fault(self, text: bytes, checked: int) -> str | None:
        """Why surely no accepted text begins so. The first `checked` bytes are known good."""

    def may_fault(self, token: bytes) -> bool:
        """False if `fault` surely finds nothing new in this token."""


def relaxation_of(constraint: Declared) -> Relaxation | None:
    """None if the constraint's own syntax is exact."""
    if isinstance(constraint, JsonSchema):
        return _LateKeywords(constraint) if constraint.late_keywords else None
    if isinstance(constraint, ToolCalls):
        return _LateArguments(constraint) if constraint.late_keywords else None
    irregular = any(t.irregular_construct for t in constraint.syntax.terminals.values())
    return _WiderPatterns(constraint) if irregular else None


class _LateKeywords:
    def __init__(self, schema: JsonSchema) -> None:
        from playground.constraints.schema import late  # It imports jsonschema.

        self.syntax = schema.syntax
        self.constructs = _late_keywords(schema)
        self._check = late.LateCheck(schema.document, self.constructs, schema.any_order)
        self._may_close = late.MAY_CLOSE

    def fault(self, text: bytes, checked: int) -> str | None:
        return self._check.fault(text, checked)

    def may_fault(self, token: bytes) -> bool:
        return bool(self._may_close.search(token))


class _LateArguments:
    def __init__(self, calls: ToolCalls) -> None:
        from playground.constraints.schema import late  # It imports jsonschema.

        self._calls, self._may_close = calls, late.MAY_CLOSE
        self._checks = {
            name: late.LateCheck(tool.schema.document, _late_keywords(tool.schema), False)
            for name, tool in calls.tools.items()
        }
        self.syntax = calls.syntax
        self.constructs = tuple(dict.fromkeys(keyword for _, keyword in calls.late_keywords))

    def fault(self, text: bytes, checked: int) -> str | None:
        written = text.decode(errors="surrogateescape")
        found = self._calls.scan(written)
        for call in found.calls if found else ():
            start, end = (
                len(written[:at].encode(errors="surrogateescape")) for at in (call.start, call.end)
            )
            if fault := self._checks[call.name].fault(text[start:end], max(0, checked - start)):
                return f"in the arguments of {call.name}, {fault}"
        return None

    def may_fault(self, token: bytes) -> bool:
        return bool(self._may_close.search(token))


class _WiderPatterns:
    def __init__(self, constraint: Declared) -> None:
        exact = constraint.syntax
        found = (terminal.irregular_construct for terminal in exact.terminals.values())
        self.constructs = tuple(dict.fromkeys(filter(None, found)))
        terminals = {
            name: replace(terminal, pattern=cover(terminal.pattern, not exact.first_match))
            for name, terminal in exact.terminals.items()
        }
        self.syntax: Syntax = replace(exact, terminals=terminals, first_match=False).pruned()
        self._partial = None
        if isinstance(constraint, Regex):
            (terminal,) = exact.terminals.values()
            sets = (n for n in tree.descendants(terminal.pattern) if isinstance(n, tree.Chars))
            self._edges = {edge for s in sets for low, high in s.ranges for edge in (low, high + 1)}
            self._source, references = constraint.pattern, _references_only(terminal.pattern)
            if tree.unrolled_length(references) <= _MOST_POSITIONS:
                with suppress(regex.error):  # It refers to a group inside a lookaround.
                    self._partial = regex.compile(write(references))

    def fault(self, text: bytes, checked: int) -> str | None:
        return (
            None
            if self._may_begin(text)
            else f"the text does not meet {' or '.join(self.constructs)}"
        )

    def may_fault(self, token: bytes) -> bool:
        return self._partial is not None

    def _may_begin(self, data: bytes) -> bool:
        """False only if no accepted text begins so. A grammar is judged only when it is whole."""
        if self._partial is None:
            return True
        part = unfinished(data)
        text = data.removesuffix(part).decode(errors="ignore")
        endings = self._characters_beginning(part, text) if part else [""]
        try:
            match, seconds = self._partial.fullmatch, limits.match_seconds
            texts = (text + ending for ending in endings)
            return any(match(t, partial=True, concurrent=True, timeout=seconds) for t in texts)
        except TimeoutError:
            raise backtracking(self._source) from None

    def _characters_beginning(self, part: bytes, text: str) -> list[str]:
        """One of each kind that the pattern tells apart, and each that a reference could repeat."""
        missing = (part[0] >= 0xE0) + (part[0] >= 0xF0) + 2 - len(part)
        low = part[0] & 0x7F >> len(part) + missing
        for byte in part[1:]:
            low = low << 6 | byte & 0x3F
        low, high = low << 6 * missing, (low + 1 << 6 * missing) - 1
        lowest = (0x80, 0x800, 0x10000)[len(part) + missing - 2]
        codes = {max(low, lowest), *self._edges, *map(ord, text + text.lower() + text.upper())}
        return [
            chr(code) for code in codes if max(low, lowest) <= code <= high and code in tree.ANY
        ]


def cover(pattern: tree.Node, keep_lookaround: bool) -> tree.Node:
    """A pattern that an automaton can follow, and that matches at least as much."""

    def widen(leaf: tree.Node) -> tree.Node:
        if isinstance(leaf, tree.Irregular):
            return cover(leaf.cover, keep_lookaround)
        return tree.EMPTY if isinstance(leaf, tree.Look) and not keep_lookaround else leaf

    return tree.map_leaves(pattern, widen)


def _references_only(pattern: tree.Node) -> tree.Node:
    """Partial matching misses some prefixes beside lookaround and atomic groups, so drop those."""

    def widen(leaf: tree.Node) -> tree.Node:
        if isinstance(leaf, tree.Irregular) and leaf.construct in REFERENCES:
            parts = tuple(map(_references_only, leaf.parts))
            return tree.irregular(leaf.construct, leaf.template, parts, leaf.cover)
        if isinstance(leaf, tree.Irregular):
            return _references_only(leaf.cover)
        return tree.EMPTY if isinstance(leaf, tree.Look) else leaf

    return tree.map_leaves(pattern, widen)


def _late_keywords(schema: JsonSchema) -> tuple[str, ...]:
    return tuple(dict.fromkeys(keyword for _, keyword in schema.late_keywords))
