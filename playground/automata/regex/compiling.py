"""Python's `re` reads a user's pattern: its faults get a place, and its time a bound."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from re import _parser
from typing import Any

from playground.core.errors import ConstraintError, line_and_column
from playground.core.timeouts.deadline import Deadline, tick
from playground.core.timeouts.workers import isolated

SHORT = 500
"""`re` compiles a pattern of so many characters quickly, whatever they are."""
_HINTS = {
    r"bad escape \p": r"Python's re has no \p{…}. List the ranges, or use [^\W\d_] for a letter.",
    "unknown extension ?<": "Python names a group with (?P<name>…).",
    "bad escape": "Write a backslash itself as \\\\.",
    "missing )": "Close the group, or write \\( for the character itself.",
    "unbalanced parenthesis": "Open the group, or write \\) for the character itself.",
    "unterminated character set": "Close the class with ], or write \\[ for the character itself.",
    "nothing to repeat": "Put a backslash before *, + or ? to mean the character itself.",
    "multiple repeat": "Put the first repeat in a group, or escape the second sign.",
    "bad character range": "A range runs upward. Put - last in the class to mean a hyphen.",
}


def check_regex(pattern: str) -> None:
    """Raise a `ConstraintError` if `re` cannot compile the pattern."""
    if len(pattern) <= SHORT:
        compile_here(pattern)
    else:
        with Deadline("compile_seconds", "Reading the regex"):
            isolated(precompile, pattern)


def precompile(pattern: str) -> None:
    """For a worker: a compiled pattern that came back from it would be compiled again."""
    compile_here(pattern)


@lru_cache(maxsize=256)
def compile_here(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """For a `SHORT` pattern, or in a worker."""
    with _placing_faults(pattern):
        return re.compile(pattern, flags)


def parsed(pattern: str) -> Any:
    """The tree of `re`'s own parser."""
    with _placing_faults(pattern):
        return _parser.parse(pattern if len(pattern) <= SHORT else _Ticking(pattern))


class _Ticking(str):
    """The parser reads one character at a time, which lets a deadline in."""

    def __getitem__(self, index: Any) -> str:
        tick()
        return str.__getitem__(self, index)


@contextmanager
def _placing_faults(pattern: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            yield
    except ConstraintError:
        raise
    except re.error as error:
        line, column = line_and_column(pattern, error.pos or 0)
        hints = (hint for start, hint in _HINTS.items() if error.msg.startswith(start))
        hint = next(hints, "The syntax is that of Python's re module.")
        raise ConstraintError(
            f"The regex is malformed: {error.msg}.", line=line, column=column, hint=hint
        ) from None
    except (OverflowError, ValueError) as error:
        raise ConstraintError(f"The regex is malformed: {error}.") from None
