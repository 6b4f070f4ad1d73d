"""What all constraints have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from playground.automata.syntax import Syntax
from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import NOTHING_SPENT, Deadline, Spent, current
from playground.core.trace import ConstraintSource


class Constraint(ABC):
    """A set of accepted texts."""

    validator: ClassVar[str]
    """The name of what judges a whole text, knowing nothing about masks."""
    noun: ClassVar[str] = "constraint"
    notes: tuple[str, ...] = ()
    """What `load_constraint` assumed in reading it."""
    lowering_seconds = 0.0
    _spent_reading = NOTHING_SPENT

    @abstractmethod
    def describe(self) -> ConstraintSource: ...

    @abstractmethod
    def fault(self, text: str) -> str | None:
        """What the validator has against a whole text, or None if it is valid."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

    def deadline(self, doing: str) -> Deadline:
        """For a job that may have to compile it. The time that reading it took is spent."""
        return Deadline("compile_seconds", f"{doing} the {self.noun}", self._spent_reading)

    def validating(self) -> Deadline:
        return Deadline("step_seconds", f"Validating the text with {self.validator}")


class Declared(Constraint):
    """A constraint that is written down, and so can be lowered to a `Syntax`."""

    hint_if_empty: ClassVar[str]
    _syntax: Syntax | None = None

    @abstractmethod
    def _lower(self) -> Syntax: ...

    @contextmanager
    def _reading(self, source: str) -> Iterator[None]:
        check_size(source, self.noun)
        with self.deadline("Reading"):
            before = current().spent
            yield
            after = current().spent
        self._spent_reading = Spent(after.seconds - before.seconds, after.cpu - before.cpu)

    @property
    def syntax(self) -> Syntax:
        if self._syntax is None:
            with self.deadline("Compiling") as deadline:
                self._syntax = self._lower().pruned()
            self.lowering_seconds = deadline.seconds
        if self._syntax.is_empty:
            raise self.unsatisfiable()
        return self._syntax

    def unsatisfiable(self) -> ConstraintError:
        return ConstraintError(f"No text satisfies this {self.noun}.", hint=self.hint_if_empty)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Declared) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(self.describe())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.describe().source!r})"


class Lowered(Declared):
    """A syntax that was made here, to be compiled as a part of something else."""

    hint_if_empty = "Look for conditions that exclude each other."

    def __init__(self, syntax: Syntax) -> None:
        self._given = syntax

    def describe(self) -> ConstraintSource:
        return ConstraintSource("syntax", hex(id(self)))

    def fault(self, text: str) -> str | None:
        raise NotImplementedError("Only a constraint that the user wrote has a validator.")

    def _lower(self) -> Syntax:
        return self._given


def check_size(source: str, noun: str) -> None:
    what = f"The {noun} has {len(source):,} characters"
    limits.check("constraint_characters", len(source), what, OverLimit)
