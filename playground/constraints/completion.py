"""A constraint that is a program: the completion engine of Synchromesh (Poesia et al., 2022).

The program is asked for a regex of what may come next. When that regex has matched, the text is at
a *completion point*, and the program is asked again. This one wants a letter, then the same again:

>>> import playground as pg
>>> class Twice(CompletionEngine):
...     def complete(self, prefix):
...         return ["[a-z]", prefix, None][len(prefix)]
...     def is_complete(self, prefix):
...         return len(prefix) == 2
>>> pg.check(Twice(), "aa").status, pg.check(Twice(), "ab").status
('accepted', 'rejected')

Each offered regex begins a partial match. Whenever one of those could end, there is a new
completion point, while the match may also go on: after `ab`, `[a-z]+` has matched and can still
take a `c`. So the recogniser's state is every partial match at once, as in simulating an NFA.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex import tree
from playground.automata.regex.dfa import Boundary, DFAState, LazyDFA
from playground.automata.regex.parse import for_fullmatch, parse
from playground.automata.regex.python_re import check_regex
from playground.constraints.base import Constraint, Procedural, SyntaxConstraint
from playground.constraints.regex import pattern_text
from playground.core.errors import ConstraintError, EngineError, OverLimit
from playground.core.timeouts.deadline import cached_property, check_deadline
from playground.core.trace import ConstraintSource

T = TypeVar("T")
Resume = Callable[[str, Boundary], "Point"]
"""Given the text that a regex matched and the boundary at its end, the next completion point."""


class CompletionEngine(Constraint):
    """Subclass it with `complete` and `is_complete`. Both must depend on the prefix alone.

    The empty text is a completion point. So is a completion point followed by any text that
    `complete` of it matches whole. The accepted texts are the completion points that are complete.
    Offer only what can be finished: the mask cannot see a dead end that lies ahead.
    """

    validator = "is_complete"
    is_cacheable = False  # Its description is only a name, and its code may have changed.

    @abstractmethod
    def complete(self, prefix: str) -> Any:
        """A regex, as a str or compiled, for the next piece of text. None if nothing may follow."""

    @abstractmethod
    def is_complete(self, prefix: str) -> bool:
        """Whether the text may end here."""

    def describe(self) -> ConstraintSource:
        return ConstraintSource("python", type(self).__name__)

    def validation_error(self, text: str) -> str | None:
        return None if ask(self.is_complete, text) else "is_complete says that it is not complete."

    def lowered_form(self) -> CompletionPoints:
        def first_point() -> tuple[Point, LazyDFA]:
            automaton = LazyDFA()
            return _PrefixPoint(self, automaton), automaton

        return CompletionPoints(first_point)


class DuckTypedEngine(CompletionEngine):
    """Wraps any object with the two methods, such as an engine written for Synchromesh."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def complete(self, prefix: str) -> Any:
        return ask(self._engine.complete, prefix)

    def is_complete(self, prefix: str) -> bool:
        return bool(ask(self._engine.is_complete, prefix))

    def describe(self) -> ConstraintSource:
        return ConstraintSource("python", type(self._engine).__name__)


class Point(ABC):
    """A completion point. Equal ones are merged, however the text before them was split."""

    @abstractmethod
    def openings(self) -> list[tuple[DFAState, Resume]]:
        """The first state of each regex that may come next, and how to go on after it."""

    @abstractmethod
    def is_complete(self) -> bool: ...


@dataclass(frozen=True)
class _PrefixPoint(Point):
    """A completion point that is known by the whole text before it."""

    engine: CompletionEngine = field(compare=False)
    automaton: LazyDFA = field(compare=False)
    prefix: str = ""

    def openings(self) -> list[tuple[DFAState, Resume]]:
        answer = ask(self.engine.complete, self.prefix)
        if answer is None:
            return []
        pattern = answered_pattern(answer, f"complete({self.prefix[-40:]!r})")
        return [(self.automaton.fullmatch(pattern), self._resume)]

    def is_complete(self) -> bool:
        return bool(ask(self.engine.is_complete, self.prefix))

    def _resume(self, piece: str, boundary: Boundary) -> Point:
        return _PrefixPoint(self.engine, self.automaton, self.prefix + piece)


@dataclass(frozen=True)
class CompletionPoints(Procedural):
    """The lowered form of a completion engine. `first_point` makes a new automaton at each call."""

    first_point: Callable[[], tuple[Point, LazyDFA]]
    equivalent: SyntaxConstraint | None = None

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
    matches: list[PartialMatch]
    origin: list[Point] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.matches or self.origin)

    @cached_property
    def points(self) -> list[Point]:
        """The completion points here. The user's code runs only when they are needed."""
        exits = self.table.exits
        reached = (m.resume(m.piece.decode(), b) for m in self.matches if (b := exits[m.state]))
        return list(dict.fromkeys((*self.origin, *reached)))

    @cached_property
    def opened(self) -> list[PartialMatch]:
        """The partial matches that begin here."""
        openings = (opening for point in self.points for opening in point.openings())
        return [PartialMatch(self.table.state_id(state), resume, b"") for state, resume in openings]

    def after(self, byte: int) -> CompletionState:
        check_deadline()
        moved = []
        for state, resume, piece in (*self.matches, *self.opened):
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

    def feed(self, position: CompletionState, data: bytes) -> CompletionState:
        for byte in data:
            position = position.after(byte)
            if not position:
                break
        return position

    def accepts(self, position: CompletionState) -> bool:
        return any(point.is_complete() for point in position.points)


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


def ask(method: Callable[..., T], *arguments: Any) -> T:
    """Call the user's code. What it raises becomes an `EngineError` that names it."""
    try:
        return method(*arguments)
    except EngineError:
        raise
    except Exception as error:
        name = getattr(method, "__qualname__", "The engine").rpartition("<locals>.")[2]
        raise EngineError(f"{name} raised {type(error).__name__}: {error}") from error
