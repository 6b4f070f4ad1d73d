"""Lazy DFAs over characters. A state is a derivative, and is built when a text first reaches it.

A whole DFA can be exponentially large, but a text visits one state for each character (Cox,
"Regular Expression Matching in the Wild", 2010). A state is *live* if a match can still be
completed from it, which is the question that a mask asks about each token.

>>> from playground.automata.regex.parse import parse
>>> start = LazyDFA().fullmatch(parse("ab*c"))
>>> state = start.after(ord("a"))
>>> state.after(ord("b")) is state, state.live, state.after(ord("x"))
(True, True, None)

A pattern can have two meanings. With `fullmatch` it takes any text that it matches. With
`first_match` it takes only what `re.match` would, as a Lark terminal does. That depends on what
follows: `[a-z]+` cannot stop before a letter. So in place of a flag, an accepting state has an
`exit`: a `Boundary`, which holds a condition on the rest of the text.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar, cast

from playground.automata.graph import reachable, reaches
from playground.automata.regex import tree
from playground.automata.regex.derivatives import (
    FALSE,
    TRUE,
    Formula,
    LookbehindContext,
    both,
    either,
    matching,
    negation,
    starting_with,
)
from playground.automata.regex.partition import Partition, partition
from playground.automata.regex.tree import Chars, Node
from playground.core.timeouts.deadline import cached_property, check_deadline

MAX_SEARCHED_STATES = 20_000
_S = TypeVar("_S", bound="DFAState")


class Boundary(NamedTuple):
    """The point between two terminals."""

    guard: Formula  # What the rest of the text must satisfy, such as "starts with no letter".
    context: LookbehindContext

    @property
    def may_end(self) -> bool:
        return self.context.nullable(self.guard)


UNGUARDED = Boundary(TRUE, LookbehindContext({}))


class LazyDFA:
    """Builds the states of any number of patterns. Equal states are one object."""

    def __init__(self) -> None:
        self.states: dict[Hashable, DFAState] = {}
        self.liveness: dict[DFAState, bool] = {}
        self._starts: dict[Node, DFAState] = {}

    def fullmatch(self, pattern: Node) -> DFAState:
        """The start state for the texts that the pattern matches in full."""
        if pattern not in self._starts:
            context = LookbehindContext.at_start(pattern)
            self._starts[pattern] = self.intern(_FullMatchState, matching(pattern), context)
        return self._starts[pattern]

    def first_match(self, pattern: Node, boundary: Boundary) -> DFAState:
        """The start state at a boundary, whose context must cover this pattern's lookbehinds."""
        return self.intern(_FirstMatchState, ((pattern, TRUE),), *boundary)

    def following(self, boundary: Boundary) -> DFAState:
        """The start state for the texts that satisfy the boundary's guard."""
        return self.intern(_FullMatchState, *boundary)

    def intersection(self, state: DFAState, other: DFAState) -> DFAState:
        """The product construction: texts that both accept. Its exits are those of `state`."""
        return self.intern(_ProductState, state, other)

    def intern(self, kind: type[_S], *fields: Any) -> _S:
        check_deadline()
        key = (kind, *fields)
        if key not in self.states:
            self.states[key] = kind(self, *fields)
        return cast(_S, self.states[key])

    def release(self) -> None:
        """Free the states at once. They form cycles, which the garbage collector finds late."""
        for state in self.states.values():
            with suppress(AttributeError):
                del state.transitions
        for cache in (self.states, self.liveness, self._starts):
            cache.clear()


@dataclass(eq=False, repr=False)
class DFAState(ABC):
    automaton: LazyDFA

    @property
    @abstractmethod
    def exit(self) -> Boundary | None:
        """The boundary if this is an accepting state, else None."""

    @abstractmethod
    def char_sets(self) -> frozenset[Chars]:
        """The character sets on which the next state depends."""

    @abstractmethod
    def after(self, code: int) -> DFAState | None:
        """The state after a character, which need not be live. None if it is plainly dead."""

    def surely_live(self) -> bool:
        """A test that needs no search. False means "unknown"."""
        return self.exit is not None

    def distance(self) -> int:
        """A guess at how far an accepting state is, which steers the search for one."""
        return 0

    @cached_property
    def transitions(self) -> tuple[Partition, tuple[DFAState | None, ...]]:
        """The blocks of characters that this state tells apart, and the state after each."""
        blocks = partition(self.char_sets())
        return blocks, tuple(map(self.after, blocks.representatives))

    def successors(self) -> Iterator[DFAState]:
        _, targets = self.transitions
        return (state for state in dict.fromkeys(targets) if state is not None)

    @property
    def live(self) -> bool:
        """Whether some text leads from here to an accepting state."""
        return _is_live(self, DFAState.successors)

    def live_edges(self) -> list[tuple[Chars, DFAState]]:
        """Each block of characters that leads to a live state, with that state."""
        blocks, targets = self.transitions
        edges = zip(blocks.members, targets, strict=True)
        return [(members, target) for members, target in edges if target and target.live]

    def explore(self, budget: int = MAX_SEARCHED_STATES) -> list[DFAState]:
        """Build the whole DFA from this state on, and return its states."""
        return reachable([self], DFAState.successors, budget)


@dataclass(eq=False, repr=False)
class _FullMatchState(DFAState):
    formula: Formula
    context: LookbehindContext

    @cached_property
    def exit(self) -> Boundary | None:
        return UNGUARDED if self.context.nullable(self.formula) else None

    def char_sets(self) -> frozenset[Chars]:
        return self.context.char_sets(self.formula)

    def after(self, code: int) -> DFAState | None:
        derivative = self.context.derive(self.formula, code)
        if not derivative:
            return None
        return self.automaton.intern(_FullMatchState, derivative, self.context.after(code))

    def surely_live(self) -> bool:
        # A plain regex always matches something, so a clause of just that can be satisfied.
        alone = (literal for clause in self.formula if len(clause) == 1 for literal in clause)
        return any(isinstance(n, Node) and n.plain for n in alone) or self.exit is not None

    def distance(self) -> int:
        # Unsteered, a search of `[a-z]+-[0-9]` under a bound on the length tries only letters.
        def still_needed(clause: frozenset[Node | Formula]) -> int:
            return sum(tree.shortest_length(each) for each in clause if isinstance(each, Node))

        return min(map(still_needed, self.formula))


@dataclass(eq=False, repr=False)
class _FirstMatchState(DFAState):
    """Runs the paths of a backtracking matcher side by side, in priority order, as a Pike VM does.

    A thread is what is left of the pattern, with a condition from its lookaheads. A thread that
    ends is the match only if no thread of higher priority goes on to match too.
    """

    threads: tuple[tuple[Node, Formula], ...]
    guard: Formula  # What is left of the guard at which the terminal began.
    context: LookbehindContext

    @cached_property
    def _closure(self) -> tuple[list[tuple[Chars, Node, Formula]], Formula]:
        """The monomials that read a character, and the condition for the match to end here."""
        reading: list[tuple[Chars, Node, Formula]] = []
        match_ends = FALSE
        better_has_ended = FALSE
        for node, thread_condition in self.threads:
            for first, rest, own_condition in self.context.linear_form(node):
                check_deadline()
                condition = both(thread_condition, own_condition)
                alive = both(condition, negation(better_has_ended))
                if not alive:
                    continue
                if first is not None:
                    reading.append((first, rest, alive))
                    continue
                better_will_match = either(
                    both(starting_with(tree.seq(f, r)), c) for f, r, c in reading
                )
                match_ends = either([match_ends, both(alive, negation(better_will_match))])
                better_has_ended = either([better_has_ended, condition])
        return reading, match_ends

    @cached_property
    def exit(self) -> Boundary | None:
        _, match_ends = self._closure
        boundary = Boundary(both(self.guard, match_ends), self.context)
        return boundary if boundary.guard and self.automaton.following(boundary).live else None

    def char_sets(self) -> frozenset[Chars]:
        reading, _ = self._closure
        found = self.context.char_sets(self.guard, *(condition for _, _, condition in reading))
        return found.union(first for first, _, _ in reading)

    def after(self, code: int) -> DFAState | None:
        reading, _ = self._closure
        derive = self.context.derive
        moved = ((rest, derive(c, code)) for first, rest, c in reading if code in first)
        threads = tuple(dict.fromkeys((rest, condition) for rest, condition in moved if condition))
        guard = derive(self.guard, code) if threads else FALSE
        if not guard:
            return None
        return self.automaton.intern(_FirstMatchState, threads, guard, self.context.after(code))


@dataclass(eq=False, repr=False)
class _ProductState(DFAState):
    left: DFAState
    right: DFAState

    @property
    def exit(self) -> Boundary | None:
        return self.left.exit if self.right.exit else None

    def char_sets(self) -> frozenset[Chars]:
        return self.left.char_sets() | self.right.char_sets()

    def after(self, code: int) -> DFAState | None:
        right = self.right.after(code)
        left = right and self.left.after(code)
        return self.automaton.intersection(left, right) if left and right else None


def is_empty(pattern: Node) -> bool:
    """Whether the pattern matches no text at all."""
    return pattern is tree.NOTHING if pattern.plain else not _has_match(pattern)


@lru_cache(maxsize=1024)
def _has_match(pattern: Node) -> bool:
    def successors(state: DFAState) -> Iterator[DFAState]:
        """One at a time, as the first that is tried often settles the question."""
        return filter(None, map(state.after, partition(state.char_sets()).representatives))

    return _is_live(LazyDFA().fullmatch(pattern), successors)


def _is_live(start: DFAState, successors: Callable[[DFAState], Iterator[DFAState]]) -> bool:
    is_goal, distance = methodcaller("surely_live"), methodcaller("distance")
    known = start.automaton.liveness
    return reaches(start, successors, is_goal, known, MAX_SEARCHED_STATES, distance)
