"""Whether a prefix is *viable* (can be completed), in a grammar whose lexer has a conflict.

In `start: "a" INT INT | "b"`, no text begins with "a", because the first INT takes every digit.
The parser alone cannot see that. So the rules are run over the lexer's boundaries, as when a
grammar is intersected with a finite automaton (Bar-Hillel, Perles and Shamir, 1961).
"""

from collections.abc import Iterator

from playground.automata.graph import reaches
from playground.automata.parsing.bnf import END, Body
from playground.automata.parsing.earley import ChartColumn
from playground.automata.parsing.lexer import Boundaries, Lexer
from playground.automata.regex.dfa import Boundary
from playground.core.timeouts.deadline import check_deadline

# A completed rule: the column where it began (None for the root), its name, and where it ended.
_Completed = tuple[ChartColumn | None, str, Boundary]
_MAX_SEARCHED = 1_000_000


class Viability:
    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        self._reaches_end: dict[_Completed, bool] = {}
        self._viable: dict[tuple[ChartColumn, Boundary], bool] = {}
        # Where each symbol can end, by where it starts. For the rules, this is a fixed point.
        self._ends: dict[tuple[str, Boundary], Boundaries] = {
            (terminal, boundary): lexer.after(terminal, boundary)
            for last, boundary in lexer.boundaries
            for terminal in lexer.bnf.follow[last]
        }
        boundaries = {boundary for _, boundary in lexer.boundaries}
        changed = True
        while changed:
            changed = False
            for name, body in lexer.bnf.productions:
                for boundary in boundaries:
                    known = self._ends.get((name, boundary), frozenset())
                    if new := self._ends_of(body, boundary) - known:
                        self._ends[name, boundary] = known | new
                        changed = True

    def is_viable(self, column: ChartColumn, boundary: Boundary) -> bool:
        """Whether some text that starts at this boundary completes the column's open rules."""
        if (column, boundary) not in self._viable:
            starts: list[_Completed] = [(None, "", boundary)] if column.accepting else []
            for origin, item_set in column.entries.items():
                for rule, rest in item_set.items:
                    starts += ((origin, rule, end) for end in self._ends_of(rest, boundary))
            self._viable[column, boundary] = any(
                reaches(start, self._parents, self._ends_text, self._reaches_end, _MAX_SEARCHED)
                for start in starts
            )
        return self._viable[column, boundary]

    def _ends_of(self, symbols: Body, boundary: Boundary) -> Boundaries:
        check_deadline()
        ends = frozenset([boundary])
        for symbol in symbols:
            ends = frozenset().union(*(self._ends.get((symbol, end), ()) for end in ends))
        return ends

    def _parents(self, completed: _Completed) -> Iterator[_Completed]:
        """Every way to complete a rule that was waiting for this one."""
        column, rule, boundary = completed
        for item, origin in column.waiting_for(rule) if column else ():
            yield from ((origin, item.rule, end) for end in self._ends_of(item.rest[1:], boundary))

    def _ends_text(self, completed: _Completed) -> bool:
        column, _, boundary = completed
        return column is None and bool(self._lexer.after(END, boundary))
