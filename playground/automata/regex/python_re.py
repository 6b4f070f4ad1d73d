"""Python's own `re` on a user's pattern, with readable errors and a bound on its time.

`re` backtracks, so `(a|a)+b` can run for years. It cannot be interrupted, and it holds the GIL.
So it runs in this process only where it is sure to be quick, and otherwise in a worker.
"""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from re import _parser
from typing import Any, Literal

from playground.core.errors import ConstraintError, OverLimit, line_and_column
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline, check_deadline
from playground.core.timeouts.workers import run_in_worker

_Method = Literal["fullmatch", "search"]
SHORT_PATTERN = 500  # `re` compiles this many characters quickly, whatever they are.
_QUICK_STEPS = 5_000_000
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
_CLASS_OR_COUNT = re.compile(
    r"\\.|\[\^?\]?(?:\[:\^?\w++:\]|[^]\\]|\\.)*+\]?|\{[0-9, ]++\}", re.DOTALL
)
_DIALECTS = (
    (
        r".\[:\^?\w+:\]",
        "Python and ECMAScript see single characters, where Rust sees a POSIX class. "
        "List the characters, as in [0-9].",
    ),
    (
        r"\A\[.+(?:&&|~~|--)[^]]",
        "Python and ECMAScript see plain characters, where Rust sees an operation on sets. "
        "List the characters that are meant.",
    ),
    (
        r"\A\[\^?\]",
        "Python takes the first ] for a character, where ECMAScript ends the class at it. "
        "Write \\] for the character, or [\\s\\S] for any one.",
    ),
    (r"\A\{,", "Python sees a count from 0, which ECMAScript and Rust do not. Write the 0."),
    (
        r"\A\{(?=.* ) *[0-9]",
        "Python and ECMAScript see plain characters, where Rust sees a count. Drop the spaces.",
    ),
)


def check_regex(pattern: str) -> None:
    """Raise a `ConstraintError` if `re` cannot compile the pattern."""
    if len(pattern) <= SHORT_PATTERN:
        compile_here(pattern)
    else:
        with Deadline("compile_seconds", "Reading the regex"):
            run_in_worker(_precompile, pattern)


def matches(method: _Method, pattern: str, text: str) -> bool:
    """What `re.fullmatch` or `re.search` says. Raises `OverLimit` if it takes too long."""
    is_short = len(pattern) <= SHORT_PATTERN
    if is_short and is_quick(method, pattern, text):
        return _matches(method, pattern, text)
    with Deadline("step_seconds", "Matching the regex"):
        if not is_short:  # Compiling must not count against `match_seconds`.
            run_in_worker(_precompile, pattern)
        return match_in_worker(partial(_matches, method), pattern, text, pattern)


def is_quick(method: _Method, pattern: str, text: str) -> bool:
    """Whether a backtracking matcher is sure to be quick on this text."""
    rounded_length = 1 << len(text).bit_length()  # So that texts share the cached estimate.
    return _is_quick(method, pattern, rounded_length)


def match_in_worker(
    match: Callable[[Any, str], bool], pattern: object, text: str, source: str
) -> bool:
    """`source` is the pattern as a message quotes it."""
    try:
        return run_in_worker(match, pattern, text, seconds=limits.match_seconds)
    except TimeoutError:
        what = f"The regex {source[:60]!r} backtracks too long on this text, as nested repeats can"
        raise limits.refusal("match_seconds", what, OverLimit) from None


def misreadings(pattern: str) -> list[str]:
    """A sentence on each construct that `re` takes, but not as other dialects mean it."""
    found: list[str] = []
    for token in _CLASS_OR_COUNT.findall(pattern):
        bare = re.sub(r"\\.", "x", token, flags=re.DOTALL)
        found += (f"In {token[:60]}, {text}" for sign, text in _DIALECTS if re.search(sign, bare))
    return list(dict.fromkeys(found))


@lru_cache(maxsize=256)
def compile_here(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """`re.compile` with no time limit. Call it only on a short pattern, or in a worker."""
    with _readable_errors(pattern):
        return re.compile(pattern, flags)


def parse_opcodes(pattern: str) -> Any:
    """The tree of `re`'s own parser: a list of (opcode, argument) pairs."""
    with _readable_errors(pattern):
        return _parser.parse(pattern if len(pattern) <= SHORT_PATTERN else _Interruptible(pattern))


class _Interruptible(str):
    """`re`'s parser indexes its input for each character, which lets us check the deadline."""

    def __getitem__(self, index: Any) -> str:
        check_deadline()
        return str.__getitem__(self, index)


@contextmanager
def _readable_errors(pattern: str) -> Iterator[None]:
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


def _precompile(pattern: str) -> None:
    """Returns nothing, since unpickling a compiled pattern would compile it in the parent."""
    compile_here(pattern)


def _matches(method: _Method, pattern: str, text: str) -> bool:
    return getattr(compile_here(pattern), method)(text) is not None


@lru_cache(maxsize=4096)
def _is_quick(method: _Method, pattern: str, length: int) -> bool:
    paths, steps = _worst_case(parse_opcodes(pattern), length)
    starts = length if method == "search" else 1
    return (paths + steps) * starts <= _QUICK_STEPS


def _worst_case(sequence: Any, length: int) -> tuple[float, float]:
    """Upper bounds on the paths by which a sequence can match, and on the steps to try them all.

    It reads `re`'s tree, since ours merges the equal options that make `(a|a)*` slow.
    """
    paths = steps = 1.0
    for op, argument in sequence:
        item_paths, item_steps = _worst_case_of_item(str(op), argument, length)
        steps += paths * item_steps
        paths *= item_paths
    return paths, steps


def _worst_case_of_item(op: str, argument: Any, length: int) -> tuple[float, float]:
    match op:
        case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY" | "AT" | "FAILURE":
            return 1, 1
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT":
            return _worst_case(argument[-1], length)
        case "BRANCH":
            costs = [_worst_case(branch, length) for branch in argument[1]]
            return sum(paths for paths, _ in costs), sum(steps for _, steps in costs)
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, body = argument
            paths, steps = _worst_case(body, length)
            iterations = min(most, least + length)
            if paths == 1:
                return iterations - least + 1, iterations * steps + 1
            if iterations * math.log2(paths) < math.log2(_QUICK_STEPS):
                return 2 * paths**iterations, 2 * paths**iterations * steps
    return math.inf, math.inf
