"""Synchromesh's completion engine: a constraint that is a program."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from playground.constraints.base import Constraint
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

    @abstractmethod
    def complete(self, prefix: str) -> Any:
        """A regex, as a str or compiled, for the next piece of text. None if nothing may follow."""

    @abstractmethod
    def is_complete(self, prefix: str) -> bool:
        """Whether the text may end here."""

    def describe(self) -> ConstraintSource:
        return ConstraintSource("python", type(self).__name__)

    def fault(self, text: str) -> str | None:
        return None if ask(self.is_complete, text) else "is_complete says that it is not complete."


class Adopted(CompletionEngine):
    """Any object with the two methods, such as an engine written for Synchromesh."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def complete(self, prefix: str) -> Any:
        return ask(self._engine.complete, prefix)

    def is_complete(self, prefix: str) -> bool:
        return bool(ask(self._engine.is_complete, prefix))

    def describe(self) -> ConstraintSource:
        return ConstraintSource("python", type(self._engine).__name__)


def ask(method: Callable[..., T], *arguments: Any) -> T:
    """Call the user's code. What it raises becomes an `EngineError` that names it."""
    try:
        return method(*arguments)
    except EngineError:
        raise
    except Exception as error:
        name = getattr(method, "__qualname__", "The engine").rpartition("<locals>.")[2]
        raise EngineError(f"{name} raised {type(error).__name__}: {error}") from error
