"""Follow a text through completion points: places where code says what may come next."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex import anchors, tree
from playground.automata.regex.automaton import Automaton, Boundary, State
from playground.automata.regex.compiling import check_regex
from playground.automata.regex.parse import parse
from playground.constraints.completion import CompletionEngine, ask
from playground.constraints.regex import pattern_text
from playground.core.errors import ConstraintError, EngineError, OverLimit
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

Resume = Callable[[str, Boundary], "Point"]
"""Given the text of a piece and the boundary at its end, the point that it leads to."""


class Point(ABC):
    """Equal points are one place, however the text before them was split."""

    @abstractmethod
    def openings(self) -> list[tuple[State, Resume]]: ...

    @abstractmethod
    def is_complete(self) -> bool: ...


class Strand(NamedTuple):
    """One way to read the text: `piece` has been read since the last completion point."""

    state: int
    resume: Resume
    piece: bytes


@dataclass(eq=False)
class Place:
    """Every way to read the text so far. The user's code runs only when a point is needed."""

    table: ByteTable
    strands: list[Strand]
    origin: list[Point] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.strands or self.origin)

    @cached_property
    def points(self) -> list[Point]:
        exits = self.table.exits
        reached = (s.resume(s.piece.decode(), b) for s in self.strands if (b := exits[s.state]))
        return list(dict.fromkeys((*self.origin, *reached)))

    @cached_property
    def opened(self) -> list[Strand]:
        openings = (opening for point in self.points for opening in point.openings())
        return [Strand(self.table.number(state), resume, b"") for state, resume in openings]

    def after(self, byte: int) -> Place:
        tick()
        moved = []
        for state, resume, piece in (*self.strands, *self.opened):
            if (target := self.table.step(state, byte)) != DEAD:
                moved.append(Strand(target, resume, piece + bytes([byte])))
        return Place(self.table, moved)


class Follower:
    def __init__(self, origin: Point, automaton: Automaton) -> None:
        self.table = ByteTable()
        self.start = Place(self.table, [], [origin])
        self._automaton = automaton

    @property
    def footprint(self) -> int:
        """About how many bytes its caches hold."""
        return 1800 * len(self.table) + 2500 * len(self._automaton.states)

    def feed(self, place: Place, data: bytes) -> Place:
        for byte in data:
            place = place.after(byte)
            if not place:
                break
        return place

    def accepts(self, place: Place) -> bool:
        return any(point.is_complete() for point in place.points)


@dataclass(frozen=True)
class PrefixPoint(Point):
    """A point of an engine that is asked about the whole text so far."""

    engine: CompletionEngine = field(compare=False)
    automaton: Automaton = field(compare=False)
    prefix: str = ""

    def openings(self) -> list[tuple[State, Resume]]:
        answer = ask(self.engine.complete, self.prefix)
        if answer is None:
            return []
        pattern = answered_pattern(answer, f"complete({self.prefix[-40:]!r})")
        return [(self.automaton.whole(pattern), self._resume)]

    def is_complete(self) -> bool:
        return bool(ask(self.engine.is_complete, self.prefix))

    def _resume(self, piece: str, boundary: Boundary) -> Point:
        return PrefixPoint(self.engine, self.automaton, self.prefix + piece)


def answered_pattern(answer: object, question: str) -> tree.Node:
    """The whole texts of a regex that the user's code returned."""
    try:
        return _whole_texts(pattern_text(answer))
    except OverLimit:
        raise
    except ConstraintError as error:
        raise EngineError(f"{question} returned {answer!r:.80}. {error.message}") from None


@lru_cache(maxsize=1024)
def _whole_texts(source: str) -> tree.Node:
    check_regex(source)
    pattern = anchors.fullmatch(parse(source))
    if construct := tree.irregular_construct(pattern):
        raise ConstraintError(f"It has {construct}, which no automaton can follow.")
    return pattern
