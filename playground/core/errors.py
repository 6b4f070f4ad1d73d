"""One family of errors, so that the editor, the library and a notebook show the same message."""

from pickle import PicklingError
from typing import Any


class PlaygroundError(Exception):
    """A problem that the user can fix. `str(error)` is the whole message, ready to show.

    `line` and `column` point into the constraint's source, from 1. They are None if unknown.
    """

    def __init__(
        self,
        message: str,
        *,
        line: int | None = None,
        column: int | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.column = column
        self.hint = hint

    def __str__(self) -> str:
        location = ""
        if self.line is not None:
            column = "" if self.column is None else f", column {self.column}"
            location = f" (line {self.line}{column})"
        return self.message + location + (f"\nHint: {self.hint}" if self.hint else "")

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling skips the constructor, since some subclasses take other arguments."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class ConstraintError(PlaygroundError, ValueError):
    """The constraint is malformed, nothing satisfies it, or it cannot be compiled correctly."""


class UnsupportedConstraint(ConstraintError):
    """The constraint is valid, but this engine would get its masks wrong. Another may take it."""


class TokenRejected(PlaygroundError, ValueError):
    """The token may not come next. Nothing was changed."""


class EngineError(PlaygroundError):
    """An engine failed in the middle of a text, so there is no mask to give."""


class EngineFailed(UnsupportedConstraint):
    """Another library crashed or hung over the constraint, in a process of its own."""


class OverLimit(ConstraintError, EngineError):
    """The constraint needs more time, memory or nesting than a limit allows, even in mid-text."""


class Busy(EngineError):
    """The work was crowded out or killed, so there is no verdict. It may succeed another time."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="This is no fault of the constraint. Try again.")


class ModelError(PlaygroundError):
    """A model or its tokenizer cannot be loaded or run."""


class InputError(PlaygroundError, ValueError):
    """A prompt, a text or a setting cannot be used."""


class WrongType(InputError, TypeError):
    """An argument is not of the type that its function takes."""


class Unpicklable(InputError, PicklingError):
    """A constraint or a vocabulary holds code that pickle cannot store."""


class RunStopped(PlaygroundError):
    """The run cannot take another step from here. Rewinding reopens it."""


class TraceError(PlaygroundError, ValueError):
    """A saved run cannot be written or read."""


def line_and_column(source: str, offset: int) -> tuple[int, int]:
    """The line and the column of a character offset, both counted from 1."""
    return source.count("\n", 0, offset) + 1, offset - source.rfind("\n", 0, offset)
