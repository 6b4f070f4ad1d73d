"""Lexer and parser together: where a text stands after each byte."""

from __future__ import annotations

from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.parsing.earley import Column, Group, Parser
from playground.automata.parsing.finishing import Finishing
from playground.automata.parsing.lexicon import Boundaries, Lexicon
from playground.automata.regex.automaton import Boundary
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import tick


class Thread(NamedTuple):
    """One way to read the text: its end is inside `terminal`, which began in `column`.

    `skipped` marks ignored text, which leaves the column as it is.
    """

    state: int
    terminal: str
    skipped: bool
    column: Column

    @property
    def onward(self) -> Column:
        return self.column if self.skipped else self.column.after(self.terminal)


Position = tuple[Thread, ...]
"""Every way to read the text so far. Empty if no accepted text begins with it."""


class Recogniser:
    """Like Lark's Earley parser, it tries each expected terminal, with its own first match."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.lexicon = Lexicon(syntax)
        self.parser = Parser(self.lexicon.rules)
        self.table = ByteTable()
        self.finishing = Finishing(self.lexicon) if self.lexicon.clash else None
        begin, column = self.lexicon.begin, self.parser.start
        self.start: Position = (Thread(self.table.resting(begin), "", True, column),)
        if self.finishing and not self.finishing.possible(column, begin):
            self.start = ()
        self._starts: dict[tuple[str, Boundary], int] = {}
        self._openers: dict[tuple[Group, int, object], list[tuple[str, bool]]] = {}
        self._exits: dict[int, Boundaries] = {}

    @property
    def footprint(self) -> int:
        """About how many bytes its caches hold."""
        states = len(self.lexicon.automaton.states)
        return (
            1800 * len(self.table) + 2500 * states + 130 * (self.parser.weight + len(self._openers))
        )

    def feed(self, position: Position, data: bytes) -> Position:
        for byte in data:
            position = self._step(position, byte)
            if not position:
                break
        return position

    def accepts(self, position: Position) -> bool:
        exits = self.table.exits
        return any((b := exits[t.state]) and t.onward.accepting and b.may_end for t in position)

    def options(self, group: Group) -> list[tuple[str, bool]]:
        """The terminals that may come next, each with whether it is skipped."""
        skipped = [(name, True) for name in self.syntax.ignore]
        return [(name, False) for name in sorted(group.terminals)] + skipped

    def begin(self, terminal: str, boundary: Boundary) -> int:
        """The state in which a terminal starts."""
        if (terminal, boundary) not in self._starts:
            state = self.lexicon.state(terminal, boundary)
            self._starts[terminal, boundary] = self.table.number(state)
        return self._starts[terminal, boundary]

    def first_bytes(self, terminal: str, boundary: Boundary) -> int:
        """At least the bytes that can begin the terminal, found without a state for this guard."""
        unguarded = boundary._replace(guard=self.lexicon.begin.guard)
        return self.table.first_bytes(self.begin(terminal, unguarded))

    def exits(self, state: int) -> Boundaries:
        if state not in self._exits:
            self._exits[state] = frozenset().union(
                *map(self.lexicon.exits, self.table.states(state))
            )
        return self._exits[state]

    def can_finish(self, column: Column, exits: Boundaries) -> bool:
        return self.finishing is None or any(self.finishing.possible(column, b) for b in exits)

    def _step(self, position: Position, byte: int) -> Position:
        table = self.table
        moved: list[Thread] = []
        for thread in position:
            tick()
            state, terminal, skipped, column = thread
            if (target := table.step(state, byte)) != DEAD:
                moved.append(Thread(target, terminal, skipped, column))
            if (boundary := table.exits[state]) is not None:
                column = thread.onward
                for terminal, skipped in self._opened_by(column.open, byte, boundary):
                    if (target := table.step(self.begin(terminal, boundary), byte)) != DEAD:
                        moved.append(Thread(target, terminal, skipped, column))
        if self.finishing:
            moved = [t for t in moved if self.can_finish(t.onward, self.exits(t.state))]
        return self._merged(moved) if len(moved) > 1 else tuple(moved)

    def _opened_by(self, group: Group, byte: int, boundary: Boundary) -> list[tuple[str, bool]]:
        key = group, byte, boundary.context
        if key not in self._openers:
            options = self.options(group)
            self._openers[key] = [
                o for o in options if self.first_bytes(o[0], boundary) >> byte & 1
            ]
        return self._openers[key]

    def _merged(self, threads: list[Thread]) -> Position:
        """One thread for each lexer state, so that an ambiguous text does not multiply them."""
        merged: dict[tuple[int, str, bool], Thread] = {}
        for thread in threads:
            twin = merged.setdefault(thread[:3], thread)
            if twin.column is not thread.column:
                merged[thread[:3]] = twin._replace(
                    column=self.parser.union(twin.column, thread.column)
                )
        return tuple(merged.values())
