"""Masks for a `Syntax`.

The trie is walked once for each lexer state. That sorts the tokens into those that stay inside the
terminal and the few that leave it, at a `_Frontier`. A frontier is walked once for each terminal
that may come next, and so on. None of this depends on the parser, so it is all kept. A mask then
only follows these kept walks along the terminals that the parser expects.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from playground.automata.parsing.byte_table import bits_of
from playground.automata.parsing.earley import Column, Group
from playground.automata.parsing.lexicon import Boundaries
from playground.automata.parsing.recogniser import Position, Recogniser
from playground.automata.regex.automaton import Boundary
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import tick
from playground.core.vocabulary import Mask, pack, unpack
from playground.engines.csd.trie import Indices, Trie

_FEW = 512


@dataclass(eq=False)
class _Tokens:
    """A set of tokens: a few ids, or the bits of an integer, which unite in a microsecond."""

    ids: list[Indices] = field(default_factory=list)
    bits: int = 0

    def add(self, other: _Tokens) -> None:
        self.ids += other.ids
        if other.bits:
            self.bits |= other.bits


@dataclass(frozen=True, eq=False)
class _Walk:
    """Tokens that end inside one terminal, by where it can then end, and the ways out of it."""

    inside: list[tuple[Boundaries, _Tokens]]
    exits: list[_Frontier]


@dataclass(eq=False)
class _Frontier:
    """Trie nodes whose byte would be the first of a terminal that begins at `boundary`."""

    nodes: Indices
    boundary: Boundary
    first_bytes: int
    walks: dict[str, _Walk | None] = field(default_factory=dict)
    plans: dict[Group, _Plan] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Plan:
    """A frontier under some expected terminals: the sure tokens, and the walks that go on."""

    sure: _Tokens
    open: list[tuple[str, bool, _Walk]]


class GrammarMachine(Recogniser):
    def __init__(self, syntax: Syntax, trie: Trie) -> None:
        super().__init__(syntax)
        self._trie = trie
        self._roots: dict[int, _Walk] = {}
        self._frontiers: dict[tuple[bytes, Boundary], _Frontier] = {}
        self._masks: dict[frozenset[tuple[int, Column]], bytes] = {}
        self._held = 0

    @property
    def footprint(self) -> int:
        return super().footprint + self._held

    def release(self) -> None:
        self.parser.release()
        self.lexicon.automaton.release()
        self._frontiers.clear()

    def mask(self, position: Position) -> Mask:
        key = frozenset([(thread.state, thread.onward) for thread in position])
        if (bits := self._masks.get(key)) is not None:
            return unpack(bits, self._trie.size)
        mask = self._trie.add_twins(self._as_mask(self._collect(key)))
        self._masks[key] = bits = pack(mask)
        self._held += len(bits) + 500
        return mask

    def _collect(self, threads: frozenset[tuple[int, Column]]) -> _Tokens:
        allowed = _Tokens()
        pending = [(self._root_walk(state), column) for state, column in threads]
        if not self.finishing:
            for walk, _ in pending:
                allowed.add(walk.inside[0][1])
        seen: set[tuple[_Frontier, Column]] = set()
        used: set[_Plan] = set()
        while pending:
            tick()
            walk, column = pending.pop()
            for exits, tokens in walk.inside if self.finishing else ():
                if self.can_finish(column, exits):
                    allowed.add(tokens)
            for frontier in walk.exits:
                if (frontier, column) in seen:
                    continue
                seen.add((frontier, column))
                plan = frontier.plans.get(column.open) or self._plan(frontier, column.open)
                if plan not in used:
                    used.add(plan)
                    allowed.add(plan.sure)
                for terminal, skipped, onward in plan.open:
                    pending.append((onward, column if skipped else column.after(terminal)))
        return allowed

    def _root_walk(self, state: int) -> _Walk:
        if state not in self._roots:
            walk = self._roots[state] = self._walk(state, self._trie.top)
            if boundary := self.table.exits[state]:
                walk.exits.extend(self._frontier(self._trie.top, boundary))
        return self._roots[state]

    def _plan(self, frontier: _Frontier, group: Group) -> _Plan:
        sure, open_walks = _Tokens(), []
        for terminal, skipped in self.options(group):
            tick()
            if terminal not in frontier.walks:
                walk = None
                if frontier.first_bytes & self.first_bytes(terminal, frontier.boundary):
                    walk = self._walk(self.begin(terminal, frontier.boundary), frontier.nodes)
                frontier.walks[terminal] = walk
                self._held += 60
            if walk := frontier.walks[terminal]:
                if not self.finishing:
                    sure.add(walk.inside[0][1])
                if walk.exits or self.finishing:
                    open_walks.append((terminal, skipped, walk))
        frontier.plans[group] = _Plan(self._compact(sure), open_walks)
        self._held += 500 + 80 * len(open_walks)
        return frontier.plans[group]

    def _walk(self, state: int, nodes: Indices) -> _Walk:
        trie, table = self._trie, self.table
        nodes, states = trie.walk(table, state, nodes)
        inside = [(frozenset[Boundary](), nodes)]
        if self.finishing:
            by_exits: dict[Boundaries, list[int]] = {}
            for end in np.unique(states).tolist():
                by_exits.setdefault(self.exits(end), []).append(end)
            inside = [(exits, nodes[np.isin(states, ends)]) for exits, ends in by_exits.items()]
        frontiers = []
        exit_numbers = table.exit_numbers[states]
        for number in np.flatnonzero(np.bincount(exit_numbers)).tolist():
            if boundary := table.boundaries[number]:
                frontiers += self._frontier(
                    trie.children(nodes[exit_numbers == number])[0], boundary
                )
        self._held += 600
        return _Walk(
            [(e, self._compact(_Tokens([trie.tokens_at(n)]))) for e, n in inside], frontiers
        )

    def _frontier(self, nodes: Indices, boundary: Boundary) -> list[_Frontier]:
        """One frontier, or none if the boundary lets no node through."""
        following = self.table.row(self.table.number(self.lexicon.automaton.following(boundary)))
        nodes = nodes[following[self._trie.bytes[nodes]] != 0]
        if not len(nodes):
            return []
        key = nodes.tobytes(), boundary
        if key not in self._frontiers:
            first_bytes = bits_of(np.bincount(self._trie.bytes[nodes], minlength=256) > 0)
            self._frontiers[key] = _Frontier(np.frombuffer(key[0], np.intp), boundary, first_bytes)
            self._held += len(key[0]) + 900
        return [self._frontiers[key]]

    def _compact(self, tokens: _Tokens) -> _Tokens:
        count = sum(map(len, tokens.ids))
        if count > _FEW or tokens.bits:
            self._held += self._trie.size // 7
            return _Tokens([], bits_of(self._as_mask(tokens)))
        self._held += 8 * count + 250
        return _Tokens([np.concatenate(tokens.ids)] if count else [])

    def _as_mask(self, tokens: _Tokens) -> Mask:
        size = self._trie.size
        if tokens.bits:
            mask = unpack(tokens.bits.to_bytes((size + 7) // 8, "little"), size)
        else:
            mask = np.zeros(size, np.bool_)
        if tokens.ids:
            mask[np.concatenate(tokens.ids)] = True
        return mask
