"""What all constraints have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

from playground.constraints.syntax import Syntax
from playground.errors import ConstraintError
from playground.trace import ConstraintSource


class Constraint(ABC):
    """A set of accepted texts."""

    validator: ClassVar[str]
    """The name of what judges a whole text, knowing nothing about masks."""

    @abstractmethod
    def describe(self) -> ConstraintSource: ...

    @abstractmethod
    def fault(self, text: str) -> str | None:
        """What the validator has against a whole text, or None if it is valid."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()


class Declared(Constraint):
    """A constraint that is written down, and so can be lowered to a `Syntax`."""

    noun: ClassVar[str]
    hint_if_empty: ClassVar[str]

    @abstractmethod
    def _lower(self) -> Syntax: ...

    @cached_property
    def syntax(self) -> Syntax:
        try:
            syntax = self._lower().pruned()
        except RecursionError:
            raise ConstraintError(f"The {self.noun} nests too deeply.") from None
        if syntax.is_empty:
            raise self.unsatisfiable()
        return syntax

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

    noun = "constraint"
    hint_if_empty = "Look for conditions that exclude each other."

    def __init__(self, syntax: Syntax) -> None:
        self._given = syntax

    def describe(self) -> ConstraintSource:
        return ConstraintSource("syntax", hex(id(self)))

    def fault(self, text: str) -> str | None:
        raise NotImplementedError("Only a constraint that the user wrote has a validator.")

    def _lower(self) -> Syntax:
        return self._given
