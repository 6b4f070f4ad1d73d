"""Searches of a graph that is given by its successor function, and may be too large."""

import math
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from typing import TypeVar

from playground.core.errors import UnsupportedConstraint
from playground.core.timeouts.deadline import check_deadline

T = TypeVar("T")


class TooManyStates(UnsupportedConstraint):
    def __init__(self, budget: float) -> None:
        super().__init__(
            f"The automaton has more than {budget:,} states.",
            hint="Shorten the counted repeats, or simplify what must hold at the same time.",
        )


def reachable(
    starts: Iterable[T], successors: Callable[[T], Iterable[T]], budget: float = math.inf
) -> list[T]:
    """Every node that can be reached, in breadth-first order."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        check_deadline()
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
        if len(found) > budget:
            raise TooManyStates(budget)
    return found


def reaches(
    start: T,
    successors: Callable[[T], Iterable[T]],
    is_goal: Callable[[T], bool],
    known: dict[T, bool],
    budget: int,
    distance: Callable[[T], int] = lambda _: 0,
) -> bool:
    """Whether a search finds a goal. `known` holds the answers of earlier searches.

    It goes on from the node whose `distance` to a goal seems least, and depth-first among equals.
    """
    if start in known:
        return known[start]
    came_from: dict[T, T | None] = {start: None}
    pending = [(0, 0, start)] if not is_goal(start) else []
    goal = None if pending else start
    while pending and goal is None:
        check_deadline()
        _, _, node = heappop(pending)
        for successor in successors(node):
            if successor in came_from or known.get(successor) is False:
                continue
            came_from[successor] = node
            if successor in known or is_goal(successor):
                goal = successor
                break
            heappush(pending, (distance(successor), -len(came_from), successor))
        if len(came_from) > budget:
            raise TooManyStates(budget)
    if goal is None:
        known.update(dict.fromkeys(came_from, False))
    while goal is not None:  # Every node on the path to the goal reaches it too.
        known[goal] = True
        goal = came_from[goal]
    return known[start]
