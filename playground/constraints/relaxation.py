r"""Relax a regex or a grammar that has a pattern which no automaton can follow.

A backreference is the usual case. `(["'])\w+\1` is masked as `["']\w+["']`, which accepts more. A
token that then closes the wrong quote is caught by the partial matching of the `regex` package,
which says whether a text can still become a match. A grammar is checked only when its text ends.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import regex

from playground.automata.regex import tree
from playground.automata.regex.parse import REFERENCES
from playground.automata.regex.python_re import match_in_worker
from playground.automata.regex.write import write
from playground.automata.syntax import Syntax
from playground.constraints.base import ExactSyntax, RelaxedSyntax
from playground.constraints.refusals import irregular_refusal
from playground.core.timeouts.deadline import Deadline
from playground.core.vocabulary import partial_char

_MAX_POSITIONS = 20_000  # The regex package unrolls counted repeats, and cannot be interrupted.
_QUICK_SECONDS = 0.1


def relax_patterns(syntax: Syntax, regex_source: str | None = None) -> ExactSyntax | RelaxedSyntax:
    """The syntax, relaxed only if it must be. Give `regex_source` if it is that of one regex."""
    found = (terminal.irregular_construct for terminal in syntax.terminals.values())
    constructs = tuple(dict.fromkeys(filter(None, found)))
    if not constructs:
        return ExactSyntax(syntax)
    terminals = {
        name: replace(terminal, pattern=cover(terminal.pattern, not syntax.first_match))
        for name, terminal in syntax.terminals.items()
    }
    wider = replace(syntax, terminals=terminals, first_match=False).pruned()
    prefixes = _prefix_test(syntax, regex_source) if regex_source else None

    def violation(text: bytes, checked: int) -> str | None:
        if prefixes is None or prefixes.may_begin_with(text):
            return None
        return f"the text does not meet {' or '.join(constructs)}"

    return RelaxedSyntax(
        ExactSyntax(wider),
        constructs,
        violation,
        may_violate=lambda token: prefixes is not None,
        refusal=partial(irregular_refusal, syntax),
        needs_backtracking=True,
    )


def cover(pattern: tree.Node, keep_lookaround: bool) -> tree.Node:
    """A pattern that an automaton can follow, and that matches at least as much."""

    def widen(leaf: tree.Node) -> tree.Node:
        if isinstance(leaf, tree.Irregular):
            return cover(leaf.cover, keep_lookaround)
        return tree.EMPTY if isinstance(leaf, tree.Lookaround) and not keep_lookaround else leaf

    return tree.map_leaves(pattern, widen)


def _references_only(pattern: tree.Node) -> tree.Node:
    """Partial matching misses some prefixes beside lookaround and atomic groups, so drop those."""

    def widen(leaf: tree.Node) -> tree.Node:
        if isinstance(leaf, tree.Irregular) and leaf.construct in REFERENCES:
            parts = tuple(map(_references_only, leaf.parts))
            return tree.irregular(leaf.construct, leaf.template, parts, leaf.cover)
        if isinstance(leaf, tree.Irregular):
            return _references_only(leaf.cover)
        return tree.EMPTY if isinstance(leaf, tree.Lookaround) else leaf

    return tree.map_leaves(pattern, widen)


def _prefix_test(syntax: Syntax, source: str) -> _PrefixTest | None:
    (terminal,) = syntax.terminals.values()
    references = _references_only(terminal.pattern)
    if tree.unrolled_length(references) <= _MAX_POSITIONS:
        with suppress(regex.error):  # A reference to a group inside a dropped lookaround.
            return _PrefixTest(regex.compile(write(references)), terminal.pattern, source)
    return None


def _is_prefix(compiled: Any, text: str, timeout: float | None = None) -> bool:
    return bool(compiled.fullmatch(text, partial=True, concurrent=True, timeout=timeout))


class _PrefixTest:
    def __init__(self, compiled: Any, pattern: tree.Node, source: str) -> None:
        self._compiled = compiled
        self._source = source
        sets = (node for node in tree.descendants(pattern) if isinstance(node, tree.Chars))
        self._range_edges = {e for s in sets for low, high in s.ranges for e in (low, high + 1)}

    def may_begin_with(self, data: bytes) -> bool:
        """False only if no match begins with these bytes, which may end inside a character."""
        tail = partial_char(data)
        text = data.removesuffix(tail).decode(errors="ignore")
        endings = self._characters_beginning(tail, text) if tail else [""]
        return any(self._may_match(text + end) for end in endings)

    def _may_match(self, text: str) -> bool:
        """The package's timeout counts all threads' CPU time, so a worker decides a slow match."""
        with suppress(TimeoutError):
            return _is_prefix(self._compiled, text, _QUICK_SECONDS)
        with Deadline("step_seconds", "Matching the regex"):
            return match_in_worker(_is_prefix, self._compiled, text, self._source)

    def _characters_beginning(self, tail: bytes, text: str) -> list[str]:
        """Characters whose UTF-8 begins with `tail`, enough to stand for all of them.

        That is one from each range that the pattern tells apart, and each that a backreference
        could repeat from the text.
        """
        length = 2 + (tail[0] >= 0xE0) + (tail[0] >= 0xF0)
        known_bits = tail[0] & 0x7F >> length
        for byte in tail[1:]:
            known_bits = known_bits << 6 | byte & 0x3F
        missing_bits = 6 * (length - len(tail))
        low = max(known_bits << missing_bits, {2: 0x80, 3: 0x800, 4: 0x10000}[length])
        high = (known_bits + 1 << missing_bits) - 1
        codes = {low, *self._range_edges, *map(ord, text + text.lower() + text.upper())}
        return [chr(code) for code in codes if low <= code <= high and code in tree.ANY]
