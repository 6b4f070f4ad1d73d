"""A completion engine made from a Lark grammar, whose terminals a subclass can narrow."""

from __future__ import annotations

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import lark

from playground.automata.parsing.earley import Column
from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex import tree
from playground.automata.regex.automaton import Automaton, Boundary, State
from playground.automata.regex.flatten import pattern_of
from playground.automata.regex.write import write
from playground.constraints.completion import CompletionEngine, ask
from playground.constraints.completion_points import (
    Follower,
    Place,
    Point,
    PrefixPoint,
    Resume,
    answered_pattern,
)
from playground.constraints.grammar import Grammar
from playground.core.errors import EngineError, UnsupportedConstraint
from playground.core.vocabulary import utf8

_PLACES_KEPT = 2_000
_MEMORY = 50_000_000


class LarkCompletionEngine(CompletionEngine):
    """The texts of a Lark grammar. `allow_ws` permits white space around every terminal.

    Override `narrow` to restrict a terminal by what came before it.
    """

    validator = "lark"

    def __init__(self, grammar: str, start: str = "start", allow_ws: bool = False) -> None:
        self._grammar = Grammar(grammar + "\n%ignore /\\s/\n" if allow_ws else grammar, start)
        self._lock = threading.RLock()
        self._places: dict[str, Place] = {}
        self._patterns: dict[State, tree.Node] = {}
        self._follower: Follower | None = None

    def narrow(self, terminal: str, parsed: tuple[lark.Token, ...]) -> Any:
        """What the terminal may be after the tokens `parsed`, which leave out ignored text.

        Return a list or set of texts (an empty one forbids the terminal), a regex, or None to
        leave the terminal as the grammar has it.
        """
        return None

    def complete(self, prefix: str) -> re.Pattern[str]:
        """The terminals that may come next or, inside a terminal, what is left of it."""
        with self._lock:
            place = self._place(prefix)
            strands = place.opened if place.points else place.strands
            states = dict.fromkeys(
                s for strand in strands for s in place.table.states(strand.state)
            )
            return re.compile(write(tree.alt(*map(self._pattern, states))))

    def is_complete(self, prefix: str) -> bool:
        with self._lock:
            return any(point.is_complete() for point in self._place(prefix).points)

    def fault(self, text: str) -> str | None:
        return self._grammar.fault(text) or super().fault(text)

    def _pattern(self, state: State) -> tree.Node:
        if state not in self._patterns:
            pattern = pattern_of(state)
            if pattern is None:
                raise EngineError("A terminal is too large for a regex. Override narrow instead.")
            self._patterns[state] = pattern
        return self._patterns[state]

    def _place(self, prefix: str) -> Place:
        """Goes on from the longest prefix that it has seen."""
        if self._follower is None or self._follower.footprint > _MEMORY:
            self._follower, self._places, self._patterns = Follower(*origin_of(self)), {}, {}
        known = next((n for n in range(len(prefix), 0, -1) if prefix[:n] in self._places), 0)
        place = self._places.pop(prefix[:known], self._follower.start)
        self._places[prefix[:known]] = place
        self._places[prefix] = self._follower.feed(place, utf8(prefix[known:]))
        if len(self._places) > _PLACES_KEPT:
            del self._places[next(iter(self._places))]
        return self._places[prefix]


def overrides(engine: LarkCompletionEngine, *methods: str) -> bool:
    own = {name: getattr(getattr(engine, name), "__func__", None) for name in methods}
    return any(method is not getattr(LarkCompletionEngine, name) for name, method in own.items())


def grammar_of(engine: LarkCompletionEngine) -> Grammar:
    return engine._grammar


def origin_of(engine: LarkCompletionEngine) -> tuple[Point, Automaton]:
    """The point before any text, and the automaton that its states belong to."""
    syntax = engine._grammar.syntax
    for terminal in syntax.terminals.values():
        if construct := terminal.irregular_construct:
            message = f"A completion engine cannot take {construct} in {terminal.label}."
            raise UnsupportedConstraint(message, line=terminal.line)
    recogniser = Recogniser(syntax)
    if not recogniser.start:
        raise engine._grammar.unsatisfiable()
    lexicon = recogniser.lexicon
    return _ParsePoint(
        engine, recogniser, recogniser.parser.start, lexicon.begin
    ), lexicon.automaton


@dataclass(frozen=True)
class _ParsePoint(Point):
    engine: LarkCompletionEngine = field(compare=False)
    recogniser: Recogniser = field(compare=False)
    column: Column
    boundary: Boundary
    parsed: tuple[lark.Token, ...] = ()

    def openings(self) -> list[tuple[State, Resume]]:
        found: list[tuple[State, Resume]] = []
        for terminal, skipped in self.recogniser.options(self.column.open):
            state = self.recogniser.lexicon.state(terminal, self.boundary)
            answer = None if skipped else ask(self.engine.narrow, terminal, self.parsed)
            if answer is not None:
                within = state.automaton.whole(_narrowing(answer, terminal))
                state = state.automaton.narrowed(state, within)
            if self._leads_on(terminal, skipped, state):
                found.append((state, partial(self._resume, terminal, skipped)))
        return found

    def is_complete(self) -> bool:
        return self.column.accepting and self.boundary.may_end

    def _leads_on(self, terminal: str, skipped: bool, state: State) -> bool:
        recogniser = self.recogniser
        if recogniser.finishing is None:
            return True
        column = self.column if skipped else self.column.after(terminal)
        return recogniser.can_finish(column, recogniser.lexicon.exits(state))

    def _resume(self, terminal: str, skipped: bool, piece: str, boundary: Boundary) -> Point:
        column, parsed = self.column, self.parsed
        if not skipped:
            column, parsed = column.after(terminal), (*parsed, lark.Token(terminal, piece))
        return _ParsePoint(self.engine, self.recogniser, column, boundary, parsed)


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


def first_point(engine: CompletionEngine) -> tuple[Point, Automaton]:
    """A subclass that leaves both of Synchromesh's methods alone is followed by terminals."""
    if isinstance(engine, LarkCompletionEngine) and not overrides(
        engine, "complete", "is_complete"
    ):
        return origin_of(engine)
    automaton = Automaton()
    return PrefixPoint(engine, automaton), automaton
