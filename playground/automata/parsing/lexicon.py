"""The terminals' automata, and the boundaries at which one terminal can hand over to the next."""

from __future__ import annotations

from collections.abc import Iterator

from playground.automata.parsing.rules import BEGIN, END, Rules
from playground.automata.regex.automaton import FREE, Automaton, Boundary, State
from playground.automata.regex.derivatives import TRUE, Context
from playground.automata.regex.search import TooManyStates, reachable
from playground.automata.syntax import Syntax
from playground.core.errors import UnsupportedConstraint
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

MOST_BOUNDARIES = 200
Boundaries = frozenset[Boundary]


class Lexicon:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.rules = Rules(syntax)
        self.automaton = Automaton()
        self.begin = FREE
        if syntax.first_match:
            patterns = (terminal.pattern for terminal in syntax.terminals.values())
            self.begin = Boundary(TRUE, Context.at_start(*patterns))
        self._exits: dict[State, Boundaries] = {}
        self._reads: dict[tuple[str, Boundary], Boundaries] = {}
        self._gaps: dict[Boundary, list[Boundary]] = {}

    def state(self, terminal: str, boundary: Boundary) -> State:
        pattern = self.syntax.terminals[terminal].pattern
        if self.syntax.first_match:
            return self.automaton.first_match(pattern, boundary)
        return self.automaton.whole(pattern)

    def exits(self, state: State) -> Boundaries:
        """Every boundary at which the terminal can end from here."""
        if state not in self._exits:
            self._exits[state] = frozenset(s.exit for s in state.explore() if s.exit)
        return self._exits[state]

    def read(self, terminal: str, boundary: Boundary) -> Boundaries:
        """Every boundary that reading the terminal from this one can lead to."""
        tick()
        if (terminal, boundary) not in self._reads:
            try:
                # A guard is mostly settled by the first character, so these states are known ones.
                following = self.state(terminal, boundary).successors()
                self._reads[terminal, boundary] = frozenset().union(*map(self.exits, following))
            except TooManyStates as error:
                entry = self.syntax.terminals[terminal]
                message = f"The terminal {entry.label} is too complex. {error.message}"
                raise UnsupportedConstraint(message, line=entry.line, hint=error.hint) from None
        return self._reads[terminal, boundary]

    def gap(self, boundary: Boundary) -> list[Boundary]:
        """The boundary itself, and those that ignored text leads to."""
        if boundary not in self._gaps:
            self._gaps[boundary] = reachable([boundary], self._skip, MOST_BOUNDARIES)
        return self._gaps[boundary]

    def reach(self, terminal: str, boundary: Boundary) -> Boundaries:
        """As `read`, with ignored text before the terminal. `END` leads to possible ends."""
        if terminal == END:
            return frozenset(b for b in self.gap(boundary) if b.may_end)
        return frozenset().union(*(self.read(terminal, b) for b in self.gap(boundary)))

    @cached_property
    def junctions(self) -> list[tuple[str, Boundary]]:
        """Each boundary that can occur, with the last terminal before it that was not ignored."""

        def onward(junction: tuple[str, Boundary]) -> Iterator[tuple[str, Boundary]]:
            last, boundary = junction
            yield from ((last, skipped) for skipped in self.gap(boundary))
            for terminal in sorted(self.rules.follow[last] - {END}):
                yield from ((terminal, b) for b in self.read(terminal, boundary))

        budget = MOST_BOUNDARIES * (len(self.syntax.terminals) + 1)
        return reachable([(BEGIN, self.begin)], onward, budget)

    @cached_property
    def clash(self) -> tuple[str, str] | None:
        """Two neighbours of which the second cannot always follow the first, as in `NAME NAME`.

        With no clash, every text that the lexer and the parser each allow can be finished.
        """
        for last, boundary in self.junctions if self.syntax.first_match else ():
            for terminal in sorted(self.rules.follow[last]):
                if not self.reach(terminal, boundary):
                    return last, terminal
        return None

    def _skip(self, boundary: Boundary) -> Iterator[Boundary]:
        return (b for terminal in self.syntax.ignore for b in self.read(terminal, boundary))
