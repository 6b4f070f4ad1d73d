"""Recognise the texts of a completion engine, byte by byte.

At a completion point the engine offers regexes, and each begins a partial match. Whenever one of
those could end, there is a new completion point, while the match may also go on: after `ab`, the
regex `[a-z]+` has matched and can still take a `c`. So the state is every partial match at once, as
in the simulation of an NFA.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex import tree
from playground.automata.regex.dfa import Boundary, DFAState, LazyDFA
from playground.automata.regex.parse import for_fullmatch, parse
from playground.automata.regex.python_re import check_regex
from playground.constraints.base import Declared, Procedural
from playground.constraints.regex import pattern_text
from playground.core.errors import ConstraintError, EngineError, OverLimit
from playground.core.timeouts.deadline import cached_property, check_deadline

Resume = Callable[[str, Boundary], "Point"]
"""Given the text that a regex matched and the boundary at its end, the next completion point."""


class Point(ABC):
    """A completion point. Equal ones are merged, however the text before them was split."""

    @abstractmethod
    def openings(self) -> list[tuple[DFAState, Resume]]:
        """The first state of each regex that may come next, and how to go on after it."""

    @abstractmethod
    def is_complete(self) -> bool: ...


@dataclass(frozen=True)
class CompletionPoints(Procedural):
    """The lowered form of a completion engine. `first_point` makes a new automaton at each call."""

    first_point: Callable[[], tuple[Point, LazyDFA]]
    equivalent: Declared | None = None

    what = "a completion engine"
    job = "runs completion engines"
    job_while_masking = "calls Python"

    def recogniser(self) -> CompletionRecogniser:
        return CompletionRecogniser(*self.first_point())


class PartialMatch(NamedTuple):
    """A regex in DFA state `state`, having read `piece` since its completion point."""

    state: int
    resume: Resume
    piece: bytes


@dataclass(eq=False)
class CompletionState:
    """The partial matches after some text. It is false if there are none."""

    table: ByteTable
    strands: list[PartialMatch]
    origin: list[Point] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.strands or self.origin)

    @cached_property
    def points(self) -> list[Point]:
        """The completion points here. The user's code runs only when they are needed."""
        exits = self.table.exits
        reached = (s.resume(s.piece.decode(), b) for s in self.strands if (b := exits[s.state]))
        return list(dict.fromkeys((*self.origin, *reached)))

    @cached_property
    def opened(self) -> list[PartialMatch]:
        """The partial matches that begin here."""
        openings = (opening for point in self.points for opening in point.openings())
        return [PartialMatch(self.table.state_id(state), resume, b"") for state, resume in openings]

    def after(self, byte: int) -> CompletionState:
        check_deadline()
        moved = []
        for state, resume, piece in (*self.strands, *self.opened):
            if (target := self.table.step(state, byte)) != DEAD:
                moved.append(PartialMatch(target, resume, piece + bytes([byte])))
        return CompletionState(self.table, moved)


class CompletionRecogniser:
    def __init__(self, origin: Point, automaton: LazyDFA) -> None:
        self.table = ByteTable()
        self.start = CompletionState(self.table, [], [origin])
        self._automaton = automaton

    @property
    def footprint(self) -> int:
        """About how many bytes its caches hold."""
        return 1800 * len(self.table) + 2500 * len(self._automaton.states)

    def feed(self, place: CompletionState, data: bytes) -> CompletionState:
        for byte in data:
            place = place.after(byte)
            if not place:
                break
        return place

    def accepts(self, place: CompletionState) -> bool:
        return any(point.is_complete() for point in place.points)


def answered_pattern(answer: object, question: str) -> tree.Node:
    """The pattern of a regex that the user's code returned. `question` names the call in errors."""
    try:
        return _fullmatch_pattern(pattern_text(answer))
    except OverLimit:
        raise
    except ConstraintError as error:
        raise EngineError(f"{question} returned {answer!r:.80}. {error.message}") from None


@lru_cache(maxsize=1024)
def _fullmatch_pattern(source: str) -> tree.Node:
    check_regex(source)
    pattern = for_fullmatch(parse(source))
    if construct := tree.irregular_construct(pattern):
        raise ConstraintError(f"It has {construct}, which no automaton can follow.")
    return pattern
