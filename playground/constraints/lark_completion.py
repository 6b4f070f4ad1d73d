"""A completion engine made from a Lark grammar, whose terminals a subclass can narrow.

Each boundary between two terminals is a completion point, and the parser says which terminals may
follow. `narrow` adds what no grammar can say, such as that a column belongs to the chosen table.
This is how Synchromesh derives a completion engine from a parser. See `examples/sql.py`.
"""

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import lark
from cachetools import LRUCache

from playground.automata.parsing.earley import ChartColumn
from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex import tree
from playground.automata.regex.dfa import Boundary, DFAState, LazyDFA
from playground.automata.regex.flatten import pattern_of
from playground.automata.regex.write import write
from playground.constraints.completion import (
    CompletionEngine,
    CompletionPoints,
    CompletionRecogniser,
    CompletionState,
    Point,
    Resume,
    answered_pattern,
    ask,
)
from playground.constraints.grammar import Grammar
from playground.core.arguments import check_types
from playground.core.errors import ConstraintError, EngineError, UnsupportedConstraint
from playground.core.pickling import without_caches
from playground.core.vocabulary import utf8

_MAX_PREFIXES = 2_000
_MAX_BYTES = 50_000_000


class LarkCompletionEngine(CompletionEngine):
    """The texts of a Lark grammar. `allow_ws` permits white space around every terminal.

    Override `narrow` to restrict a terminal by what came before it.
    """

    validator = "lark"

    @check_types("allow_ws")
    def __init__(self, grammar: str, start: str = "start", allow_ws: bool = False) -> None:
        self._grammar = Grammar(grammar + "\n%ignore /\\s/\n" if allow_ws else grammar, start)
        if self._grammar.dialect:
            message = "A completion engine needs a grammar that lark takes, not llguidance's Lark."
            raise ConstraintError(message, hint="Write it in plain Lark, with no empty terminal.")
        self._start_caches()

    def _start_caches(self) -> None:
        self._lock = threading.RLock()
        self._by_prefix = LRUCache[str, CompletionState](_MAX_PREFIXES)
        self._patterns: dict[DFAState, tree.Node] = {}
        self._recogniser: CompletionRecogniser | None = None

    def __getstate__(self) -> dict[str, Any]:
        return without_caches(self, "_lock", "_by_prefix", "_patterns", "_recogniser")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_caches()

    def narrow(self, terminal: str, parsed: tuple[lark.Token, ...]) -> Any:
        """What the terminal may be after the tokens `parsed`, which leave out ignored text.

        Return a list or set of texts (an empty one forbids the terminal), a regex, or None to
        leave the terminal as the grammar has it.
        """
        return None

    def complete(self, prefix: str) -> re.Pattern[str]:
        """The terminals that may come next or, inside a terminal, what is left of it."""
        with self._lock:
            state = self._state_after(prefix)
            matches = state.opened if state.points else state.matches
            states = dict.fromkeys(s for match in matches for s in state.table.states(match.state))
            return re.compile(write(tree.alt(*map(self._pattern, states))))

    def is_complete(self, prefix: str) -> bool:
        with self._lock:
            return any(point.is_complete() for point in self._state_after(prefix).points)

    def validation_error(self, text: str) -> str | None:
        return self._grammar.validation_error(text) or super().validation_error(text)

    def lowered_form(self) -> CompletionPoints:
        """The less a subclass overrides, the more directly the grammar can be followed."""
        if overrides(self, "complete", "is_complete"):
            return super().lowered_form()
        equivalent = None if overrides(self, "narrow") else self._grammar
        return CompletionPoints(partial(_first_point, self), equivalent)

    def _pattern(self, state: DFAState) -> tree.Node:
        if state not in self._patterns:
            pattern = pattern_of(state)
            if pattern is None:
                raise EngineError("A terminal is too large for a regex. Override narrow instead.")
            self._patterns[state] = pattern
        return self._patterns[state]

    def _state_after(self, prefix: str) -> CompletionState:
        """Goes on from the longest prefix in the cache, as a run asks about ever longer texts."""
        if self._recogniser is None or self._recogniser.footprint > _MAX_BYTES:
            self._recogniser = CompletionRecogniser(*_first_point(self))
            self._by_prefix.clear()
            self._patterns.clear()
        known = next((n for n in range(len(prefix), 0, -1) if prefix[:n] in self._by_prefix), 0)
        state = self._by_prefix.get(prefix[:known], self._recogniser.start)
        state = self._by_prefix[prefix] = self._recogniser.feed(state, utf8(prefix[known:]))
        return state


# These are functions, so that they take no names from the user's subclass.


def overrides(engine: LarkCompletionEngine, *methods: str) -> bool:
    """Whether the engine has its own version of any of these methods."""
    own = {name: getattr(getattr(engine, name), "__func__", None) for name in methods}
    return any(method is not getattr(LarkCompletionEngine, name) for name, method in own.items())


def grammar_of(engine: LarkCompletionEngine) -> Grammar:
    return engine._grammar


def terminal_of(resume: Resume) -> str | None:
    """The terminal that a partial match is reading, as the grammar calls it, if there is one."""
    if not isinstance(resume, _AfterTerminal) or resume.skipped:
        return None
    return resume.point.recogniser.syntax.terminals[resume.terminal].label


def _first_point(engine: LarkCompletionEngine) -> tuple[Point, LazyDFA]:
    """The point before any text, and the automaton that its states belong to."""
    syntax = engine._grammar.syntax
    for terminal in syntax.terminals.values():
        if construct := terminal.irregular_construct:
            message = f"A completion engine cannot take {construct} in {terminal.label}."
            raise UnsupportedConstraint(message, line=terminal.line)
    recogniser = Recogniser(syntax)
    if not recogniser.start:
        raise engine._grammar.unsatisfiable()
    lexer = recogniser.lexer
    first = _ParsePoint(engine, recogniser, recogniser.parser.start, lexer.start_boundary)
    return first, lexer.automaton


@dataclass(frozen=True)
class _ParsePoint(Point):
    """A completion point that is known by the parser's state and the tokens parsed so far."""

    engine: LarkCompletionEngine = field(compare=False)
    recogniser: Recogniser = field(compare=False)
    column: ChartColumn
    boundary: Boundary
    parsed: tuple[lark.Token, ...] = ()

    def openings(self) -> list[tuple[DFAState, Resume]]:
        found: list[tuple[DFAState, Resume]] = []
        for terminal, skipped in self.recogniser.next_terminals(self.column.kernel):
            state = self.recogniser.lexer.start_state(terminal, self.boundary)
            answer = None if skipped else ask(self.engine.narrow, terminal, self.parsed)
            if answer is not None:
                within = state.automaton.fullmatch(_narrowing(answer, terminal))
                state = state.automaton.intersection(state, within)
            if self._can_finish(terminal, skipped, state):
                found.append((state, _AfterTerminal(self, terminal, skipped)))
        return found

    def is_complete(self) -> bool:
        return self.column.accepting and self.boundary.may_end

    def _can_finish(self, terminal: str, skipped: bool, state: DFAState) -> bool:
        recogniser = self.recogniser
        if recogniser.viability is None:
            return True
        column = self.column if skipped else self.column.after(terminal)
        return recogniser.can_finish(column, recogniser.lexer.exits(state))


@dataclass(frozen=True, eq=False)
class _AfterTerminal:
    """How to go on from a point once a terminal has matched. It is a `Resume`."""

    point: _ParsePoint
    terminal: str
    skipped: bool

    def __call__(self, piece: str, boundary: Boundary) -> Point:
        point = self.point
        column, parsed = point.column, point.parsed
        if not self.skipped:
            column = column.after(self.terminal)
            parsed = (*parsed, lark.Token(self.terminal, piece))
        return _ParsePoint(point.engine, point.recogniser, column, boundary, parsed)


def _narrowing(answer: object, terminal: str) -> tree.Node:
    if isinstance(answer, str) or not isinstance(answer, Collection):
        return answered_pattern(answer, f"narrow({terminal!r}, …)")
    if not all(isinstance(text, str) for text in answer):
        raise EngineError(
            f"narrow({terminal!r}, …) returned {answer!r:.80}, which is not all texts."
        )
    return _choices(frozenset(map(str, answer)))


@lru_cache(maxsize=256)
def _choices(texts: frozenset[str]) -> tree.Node:
    return tree.alt(*map(tree.literal, sorted(texts)))
