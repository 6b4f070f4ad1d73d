"""Python's `re` on a user's pattern. It cannot be interrupted, and it stops every other thread.

So a match is made here only if it surely is quick, and else in a worker process.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, Literal

from playground.automata.regex.compiling import SHORT, compile_here, parsed, precompile
from playground.core.errors import OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline
from playground.core.timeouts.workers import isolated

Method = Literal["fullmatch", "search"]
_FEW_STEPS = 5_000_000


def matches(method: Method, pattern: str, text: str) -> bool:
    """What `re.fullmatch` or `re.search` says. Raises `OverLimit` if it takes too long."""
    if len(pattern) <= SHORT and _is_quick(method, pattern, 1 << len(text).bit_length()):
        return _matches(method, pattern, text)
    with Deadline("step_seconds", "Matching the regex"):
        if len(pattern) > SHORT:  # Compiling it is no part of the match.
            isolated(precompile, pattern)
        try:
            return isolated(_matches, method, pattern, text, seconds=limits.match_seconds)
        except TimeoutError:
            raise backtracking(pattern) from None


def backtracking(pattern: str) -> OverLimit:
    what = f"The regex {pattern[:60]!r} backtracks too long on this text, as nested repeats can"
    return limits.refusal("match_seconds", what, OverLimit)


def _matches(method: Method, pattern: str, text: str) -> bool:
    return getattr(compile_here(pattern), method)(text) is not None


@lru_cache(maxsize=4096)
def _is_quick(method: Method, pattern: str, length: int) -> bool:
    ways, steps = _cost(parsed(pattern), length)
    return (ways + steps) * (length if method == "search" else 1) <= _FEW_STEPS


def _cost(sequence: Any, length: int) -> tuple[float, float]:
    """Upper bounds: in how many ways the items can match from one place, and the steps to try all.

    It reads `re`'s own tree, since ours has lost the twins that make `(a|a)*` slow.
    """
    ways, steps = 1.0, 1.0
    for op, argument in sequence:
        own_ways, own_steps = _item_cost(str(op), argument, length)
        ways, steps = ways * own_ways, steps + ways * own_steps
    return ways, steps


def _item_cost(op: str, argument: Any, length: int) -> tuple[float, float]:
    match op:
        case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY" | "AT" | "FAILURE":
            return 1, 1
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT":
            return _cost(argument[-1], length)
        case "BRANCH":
            costs = [_cost(branch, length) for branch in argument[1]]
            return sum(ways for ways, _ in costs), sum(steps for _, steps in costs)
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, body = argument
            each, steps = _cost(body, length)
            turns = min(most, least + length)
            if each == 1:
                return turns - least + 1, turns * steps + 1
            if turns * math.log2(each) < math.log2(_FEW_STEPS):
                return 2 * each**turns, 2 * each**turns * steps
    return math.inf, math.inf
