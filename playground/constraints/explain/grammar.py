"""Reasons for a grammar: the rule that is open, and the terminals that the parser expects."""

import re
from itertools import accumulate

from playground.automata.parsing.expectations import Expectation, expectations
from playground.automata.parsing.tracker import Tracker
from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.grammar import Grammar
from playground.core.timeouts.deadline import check_deadline


class GrammarNarrator:
    def __init__(self, constraint: Grammar, tracker: Tracker) -> None:
        self._source = constraint.source
        self._tracker = tracker
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._source.split("\n"))]

    def active(self, prefix: bytes) -> Reason:
        return self._naming(self._expected(prefix), "expects")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        expected = self._expected(prefix)
        if not rest:
            return self._naming(expected, "still needs")
        shown = first_character(prefix, rest)
        if all(expectation.ignored for expectation in expected):
            return Reason(f"the text is complete, so {shown} cannot follow")
        if all(expectation.begun for expectation in expected):
            closing = f", which cannot go on with {shown}"
            return self._naming(expected, "is in the middle of", closing)
        return self._naming(expected, "expects", f", not {shown}")

    def _expected(self, prefix: bytes) -> list[Expectation]:
        position = self._tracker.position(prefix)  # First, since it may replace the recogniser.
        return expectations(self._tracker.recogniser, position)

    def _naming(self, expected: list[Expectation], verb: str, closing: str = "") -> Reason:
        # An %ignore terminal may come almost anywhere, so it is named only if it is all there is.
        named = [e for e in expected if not e.ignored] or [e for e in expected if e.begun]
        if not named:
            return Reason("the text is complete")
        # The subject is the innermost rule that is open around all the terminals.
        levels = zip(*(e.rules for e in named), strict=False)
        common = [rules[0] for rules in levels if len(set(rules)) == 1]
        subject = f"rule {common[-1].name}" if common else "the grammar"
        terminals = listing(shortened(e.terminal.name) for e in named)
        spans = dict.fromkeys(filter(None, map(self._span, named)))
        return Reason(f"{subject} {verb} {terminals}{closing}", terminals, tuple(spans))

    def _span(self, expectation: Expectation) -> Span | None:
        """Where the innermost rule uses the terminal, or else where the terminal is defined."""
        check_deadline()
        name = expectation.terminal.name
        boundary = r"\b" if name.isidentifier() else ""
        use = re.compile(boundary + re.escape(name) + boundary)
        lines = [rule.line for rule in expectation.rules[-1:]] + [expectation.terminal.line]
        for line in filter(None, lines):
            # A definition goes on over the lines that begin with "|".
            later = self._line_starts[line:-1]
            ends = (start for start in later if not self._source[start:].lstrip().startswith("|"))
            end = next(ends, len(self._source))
            if found := use.search(self._source, self._line_starts[line - 1], end):
                return Span(*found.span())
        return None
