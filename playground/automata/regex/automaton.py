"""Lazy deterministic automata over characters, for the two meanings that a pattern can have.

- `whole`: any text that the pattern matches, as in `re.fullmatch`.
- `first_match`: the one text that `re.match` takes, as a Lark terminal does. Whether a match is
  that one depends on what follows (`[a-z]+` cannot stop before a letter), so it ends at a
  `Boundary` that holds a condition on the rest of the text.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from playground.automata.regex import tree
from playground.automata.regex.derivatives import (
    FALSE,
    TRUE,
    Context,
    Formula,
    both,
    either,
    matching,
    negation,
    starting_with,
)
from playground.automata.regex.partition import Partition, partition
from playground.automata.regex.search import reachable, reaches
from playground.automata.regex.tree import Chars, Node
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

SEARCH_BUDGET = 20_000
_S = TypeVar("_S", bound="State")


class Boundary(NamedTuple):
    """A place between terminals: what the rest of the text must satisfy, and what came before."""

    guard: Formula
    context: Context

    @property
    def may_end(self) -> bool:
        return self.context.holds_at_end(self.guard)


FREE = Boundary(TRUE, Context({}))


class Automaton:
    """Makes states on demand, each once."""

    def __init__(self) -> None:
        self.states: dict[Hashable, State] = {}
        self.liveness: dict[State, bool] = {}
        self._starts: dict[Node, State] = {}

    def whole(self, pattern: Node) -> State:
        if pattern not in self._starts:
            self._starts[pattern] = self.state(_Whole, matching(pattern), Context.at_start(pattern))
        return self._starts[pattern]

    def first_match(self, pattern: Node, boundary: Boundary) -> State:
        """The boundary's context must descend from one that was started with this pattern."""
        return self.state(_FirstMatch, ((pattern, TRUE),), *boundary)

    def following(self, boundary: Boundary) -> State:
        """Every text that may follow the boundary."""
        return self.state(_Whole, *boundary)

    def narrowed(self, state: State, within: State) -> State:
        """The texts of `state` that `within` takes too."""
        return self.state(_Narrowed, state, within)

    def release(self) -> None:
        """Forget every state. They form cycles, which the garbage collector finds only late."""
        for state in self.states.values():
            vars(state).pop("moves", None)
        for cache in (self.states, self.liveness, self._starts):
            cache.clear()

    def state(self, kind: type[_S], *fields: Any) -> _S:
        tick()
        key = (kind, *fields)
        if key not in self.states:
            self.states[key] = kind(self, *fields)
        return cast(_S, self.states[key])


@dataclass(eq=False, repr=False)
class State(ABC):
    automaton: Automaton

    @property
    @abstractmethod
    def exit(self) -> Boundary | None:
        """The boundary, if the pattern may end here."""

    @abstractmethod
    def sets(self) -> frozenset[Chars]: ...

    @abstractmethod
    def after(self, code: int) -> State | None: ...

    def surely_live(self) -> bool:
        return self.exit is not None

    @cached_property
    def moves(self) -> tuple[Partition, tuple[State | None, ...]]:
        """Blocks of characters, and the state that each leads to. That state need not be live."""
        blocks = partition(self.sets())
        return blocks, tuple(map(self.after, blocks.samples))

    def successors(self) -> Iterator[State]:
        return (state for state in dict.fromkeys(self.moves[1]) if state is not None)

    @property
    def live(self) -> bool:
        """Whether some text leads from here to an exit."""
        known = self.automaton.liveness
        return reaches(self, State.successors, lambda s: s.surely_live(), known, SEARCH_BUDGET)

    def ways(self) -> list[tuple[Chars, State]]:
        """Each block of characters that leads to a live state, with that state."""
        blocks, targets = self.moves
        return [(m, t) for m, t in zip(blocks.members, targets, strict=True) if t and t.live]

    def explore(self, budget: int = SEARCH_BUDGET) -> list[State]:
        """This state and all that it leads to."""
        return reachable([self], State.successors, budget)


@dataclass(eq=False, repr=False)
class _Whole(State):
    formula: Formula
    context: Context

    @cached_property
    def exit(self) -> Boundary | None:
        return FREE if self.context.holds_at_end(self.formula) else None

    def sets(self) -> frozenset[Chars]:
        return self.context.sets(self.formula)

    def after(self, code: int) -> State | None:
        formula = self.context.derive(self.formula, code)
        return self.automaton.state(_Whole, formula, self.context.after(code)) if formula else None

    def surely_live(self) -> bool:
        alone = (literal for clause in self.formula if len(clause) == 1 for literal in clause)
        return any(isinstance(n, Node) and n.plain for n in alone) or self.exit is not None


@dataclass(eq=False, repr=False)
class _FirstMatch(State):
    """`threads` are the ways to go on, best first. One wins if it ends and no better one does."""

    threads: tuple[tuple[Node, Formula], ...]
    guard: Formula
    context: Context

    @cached_property
    def _outlook(self) -> tuple[list[tuple[Chars, Node, Formula]], Formula]:
        """The threads that read on, and the condition under which one that ends here wins."""
        reading: list[tuple[Chars, Node, Formula]] = []
        wins, ended = FALSE, FALSE
        for node, condition in self.threads:
            for first, rest, extra in self.context.heads(node):
                tick()
                alive = both(both(condition, extra), negation(ended))
                if not alive:
                    continue
                if first is not None:
                    reading.append((first, rest, alive))
                    continue
                better = either(both(starting_with(tree.seq(f, r)), c) for f, r, c in reading)
                wins = either([wins, both(alive, negation(better))])
                ended = either([ended, both(condition, extra)])
        return reading, wins

    @cached_property
    def exit(self) -> Boundary | None:
        boundary = Boundary(both(self.guard, self._outlook[1]), self.context)
        return boundary if boundary.guard and self.automaton.following(boundary).live else None

    def sets(self) -> frozenset[Chars]:
        reading = self._outlook[0]
        conditions = self.context.sets(self.guard, *(condition for _, _, condition in reading))
        return conditions.union(first for first, _, _ in reading)

    def after(self, code: int) -> State | None:
        derive = self.context.derive
        moved = ((rest, derive(c, code)) for first, rest, c in self._outlook[0] if code in first)
        threads = tuple(dict.fromkeys(thread for thread in moved if thread[1]))
        guard = derive(self.guard, code) if threads else FALSE
        if not guard:
            return None
        return self.automaton.state(_FirstMatch, threads, guard, self.context.after(code))


@dataclass(eq=False, repr=False)
class _Narrowed(State):
    wide: State
    within: State

    @property
    def exit(self) -> Boundary | None:
        return self.wide.exit if self.within.exit else None

    def sets(self) -> frozenset[Chars]:
        return self.wide.sets() | self.within.sets()

    def after(self, code: int) -> State | None:
        within = self.within.after(code)
        wide = within and self.wide.after(code)
        return self.automaton.narrowed(wide, within) if wide and within else None


def is_empty(pattern: Node) -> bool:
    return pattern is tree.NOTHING if pattern.plain else not Automaton().whole(pattern).live
