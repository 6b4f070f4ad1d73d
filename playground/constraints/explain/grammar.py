"""Reasons that name a grammar's open rule and the terminals that it expects."""

from __future__ import annotations

import re
from itertools import accumulate

from playground.automata.parsing.outlook import Expectation, expectations
from playground.automata.parsing.recogniser import Recogniser
from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.explain.tracker import Tracker
from playground.constraints.grammar import Grammar
from playground.core.timeouts.deadline import tick


class GrammarNarrator:
    def __init__(self, constraint: Grammar, tracker: Tracker) -> None:
        self._source = constraint.source
        self._tracker = tracker
        self._lines = [0, *accumulate(len(line) + 1 for line in self._source.split("\n"))]

    def active(self, prefix: bytes) -> Reason:
        return self._expecting(self.expected(prefix), "{rule} expects {terminals}")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        expected = self.expected(prefix)
        if not rest:
            return self._expecting(expected, "{rule} still needs {terminals}")
        shown = first_character(prefix, rest)
        if all(expectation.ignored for expectation in expected):
            return Reason(f"the text is complete, so {shown} cannot follow")
        begun = [e for e in expected if e.begun]
        if begun and not any(not e.begun for e in expected):
            sentence = "{rule} is in the middle of {terminals}, which cannot go on with {shown}"
            return self._expecting(begun, sentence, shown)
        return self._expecting(expected, "{rule} expects {terminals}, not {shown}", shown)

    def expected(self, prefix: bytes) -> list[Expectation]:
        position = self._tracker.position(prefix)
        reader: Recogniser = self._tracker.reader
        return expectations(reader, position)

    def _expecting(self, expected: list[Expectation], sentence: str, shown: str = "") -> Reason:
        named = [e for e in expected if not e.ignored] or [e for e in expected if e.begun]
        if not named:
            return Reason("the text is complete")
        shared = [
            rules[0]
            for rules in zip(*(e.rules for e in named), strict=False)
            if len(set(rules)) == 1
        ]
        rule = f"rule {shared[-1].name}" if shared else "the grammar"
        terminals = listing(shortened(e.terminal.name) for e in named)
        spans = dict.fromkeys(span for e in named if (span := self._span(e)))
        return Reason(
            sentence.format(rule=rule, terminals=terminals, shown=shown), terminals, tuple(spans)
        )

    def _span(self, expectation: Expectation) -> Span | None:
        """Where the innermost rule uses the terminal, or else where the terminal is defined."""
        tick()
        name = expectation.terminal.name
        lines = [rule.line for rule in expectation.rules[-1:]] + [expectation.terminal.line]
        for line in filter(None, lines):
            start = self._lines[line - 1]
            end = next(
                (s for s in self._lines[line:-1] if not self._source[s:].lstrip().startswith("|")),
                None,
            )
            edges = r"\b" if name.isidentifier() else ""
            if use := re.compile(edges + re.escape(name) + edges).search(
                self._source, start, end or len(self._source)
            ):
                return Span(*use.span())
        return None
