r"""The lexer and the parser together: after each byte, can the text still be completed?

A token may stop in the middle of a terminal, or span several. So a `Position` is not a parser state
alone, but every `Lexeme` that the text may be in the middle of. Like Lark's Earley parser with its
dynamic lexer, the recogniser tries all the terminals that the parser expects, side by side.

>>> from playground import Grammar
>>> recogniser = Recogniser(Grammar('start: "if" | NAME "="\nNAME: /[a-z]+/').syntax)
>>> position = recogniser.feed(recogniser.start, b"if")
>>> [lexeme.terminal for lexeme in position], recogniser.accepts(position)
(['IF', 'NAME'], True)
>>> recogniser.feed(position, b"?")
()
"""

from typing import Any, NamedTuple, Protocol

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.parsing.earley import ChartColumn, EarleyParser, ItemSet
from playground.automata.parsing.lexer import Boundaries, Lexer
from playground.automata.parsing.viability import Viability
from playground.automata.regex.derivatives import TRUE
from playground.automata.regex.dfa import Boundary
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import check_deadline


class PrefixRecogniser(Protocol):
    """Follows a text through a constraint: a grammar, a completion engine or quoted documents.

    A position is immutable, and is falsy if no accepted text begins with what was fed.
    """

    start: Any

    @property
    def footprint(self) -> int:
        """About how many bytes its caches hold."""

    def feed(self, position: Any, data: bytes, /) -> Any: ...
    def accepts(self, position: Any, /) -> bool: ...


class Lexeme(NamedTuple):
    """A terminal that is being read."""

    state: int  # Its DFA state, as a row of the `ByteTable`.
    terminal: str
    ignored: bool  # It is `%ignore`d text, which the parser never sees.
    column: ChartColumn  # The parser's state before it.

    @property
    def next_column(self) -> ChartColumn:
        """The parser's state once the terminal has ended."""
        return self.column if self.ignored else self.column.after(self.terminal)


Position = tuple[Lexeme, ...]


class Recogniser:
    def __init__(self, syntax: Syntax, folds_recursion: bool = False) -> None:
        self.syntax = syntax
        self.lexer = Lexer(syntax)
        self.parser = EarleyParser(self.lexer.bnf, folds_recursion)
        self.table = ByteTable()
        self.viability = Viability(self.lexer) if self.lexer.conflict else None
        # A text starts as if some ignored text had just ended.
        state = self.table.add_final_state(self.lexer.start_boundary)
        self.start: Position = (Lexeme(state, "", True, self.parser.start),)
        if not self.can_finish(self.parser.start, frozenset([self.lexer.start_boundary])):
            self.start = ()
        self._start_states: dict[tuple[str, Boundary], int] = {}
        self._by_first_byte: dict[tuple[ItemSet, int, object], list[tuple[str, bool]]] = {}
        self._exits: dict[int, Boundaries] = {}

    @property
    def footprint(self) -> int:
        entries = self.parser.cache_size + len(self._by_first_byte)
        return 1800 * len(self.table) + 2500 * len(self.lexer.automaton.states) + 130 * entries

    def feed(self, position: Position, data: bytes) -> Position:
        for byte in data:
            position = self._step(position, byte)
            if not position:
                break
        return position

    def accepts(self, position: Position) -> bool:
        """Whether the text may end here."""
        for lexeme in position:
            boundary = self.table.exits[lexeme.state]
            if boundary and lexeme.next_column.accepting and boundary.may_end:
                return True
        return False

    def next_terminals(self, kernel: ItemSet) -> list[tuple[str, bool]]:
        """The terminals that may come next in a column, each with whether it is ignored."""
        ignored = [(name, True) for name in self.syntax.ignore]
        return [(name, False) for name in sorted(kernel.terminals)] + ignored

    def start_state(self, terminal: str, boundary: Boundary) -> int:
        """The row of the table in which a terminal starts."""
        if (terminal, boundary) not in self._start_states:
            state = self.lexer.start_state(terminal, boundary)
            self._start_states[terminal, boundary] = self.table.state_id(state)
        return self._start_states[terminal, boundary]

    def first_bytes(self, terminal: str, boundary: Boundary) -> int:
        """A bitset of the bytes that can begin the terminal. It ignores the guard, to be cheap."""
        return self.table.first_bytes(self.start_state(terminal, Boundary(TRUE, boundary.context)))

    def exits(self, state: int) -> Boundaries:
        """Every boundary at which a terminal that is in this state can still end."""
        if state not in self._exits:
            exits = map(self.lexer.exits, self.table.states(state))
            self._exits[state] = frozenset().union(*exits)
        return self._exits[state]

    def can_finish(self, column: ChartColumn, exits: Boundaries) -> bool:
        """Whether the text can be completed from one of the boundaries."""
        return self.viability is None or any(self.viability.is_viable(column, b) for b in exits)

    def _step(self, position: Position, byte: int) -> Position:
        table = self.table
        moved: list[Lexeme] = []
        for lexeme in position:
            check_deadline()
            state, terminal, ignored, column = lexeme
            # The byte may continue this terminal.
            if (target := table.step(state, byte)) != DEAD:
                moved.append(Lexeme(target, terminal, ignored, column))
            # Or this terminal ends, and the byte begins one that the parser expects next.
            if (boundary := table.exits[state]) is not None:
                column = lexeme.next_column
                for terminal, ignored in self._starting_with(byte, column.kernel, boundary):
                    if (target := table.step(self.start_state(terminal, boundary), byte)) != DEAD:
                        moved.append(Lexeme(target, terminal, ignored, column))
        if self.viability:
            moved = [m for m in moved if self.can_finish(m.next_column, self.exits(m.state))]
        return self._merged(moved) if len(moved) > 1 else tuple(moved)

    def _starting_with(
        self, byte: int, kernel: ItemSet, boundary: Boundary
    ) -> list[tuple[str, bool]]:
        key = kernel, byte, boundary.context
        if key not in self._by_first_byte:
            self._by_first_byte[key] = [
                (terminal, ignored)
                for terminal, ignored in self.next_terminals(kernel)
                if self.first_bytes(terminal, boundary) & (1 << byte)
            ]
        return self._by_first_byte[key]

    def _merged(self, lexemes: list[Lexeme]) -> Position:
        """Unite lexemes that differ only in their column, or ambiguity would multiply them."""
        merged: dict[tuple[int, str, bool], Lexeme] = {}
        for lexeme in lexemes:
            key = lexeme[:3]
            other = merged.setdefault(key, lexeme)
            if other.column is not lexeme.column:
                merged[key] = Lexeme(*key, self.parser.union(other.column, lexeme.column))
        return tuple(merged.values())
