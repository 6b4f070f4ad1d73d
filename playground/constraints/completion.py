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
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from playground.automata.regex.dfa import Boundary, DFAState, LazyDFA
from playground.constraints.base import Constraint
from playground.constraints.completion_points import (
    CompletionPoints,
    Point,
    Resume,
    answered_pattern,
)
from playground.core.errors import EngineError
from playground.core.trace import ConstraintSource

T = TypeVar("T")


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


def ask(method: Callable[..., T], *arguments: Any) -> T:
    """Call the user's code. What it raises becomes an `EngineError` that names it."""
    try:
        return method(*arguments)
    except EngineError:
        raise
    except Exception as error:
        name = getattr(method, "__qualname__", "The engine").rpartition("<locals>.")[2]
        raise EngineError(f"{name} raised {type(error).__name__}: {error}") from error
