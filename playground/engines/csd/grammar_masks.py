r"""Masks for a grammar: Synchromesh's trie walk, with the lexer's share of the work cached.

Most allowed tokens stay inside the current terminal, whatever the parser expects after it (XGrammar
calls them context-independent: Dong et al. 2024). So the trie is walked once for each lexer state.
That `_Walk` also finds the *frontiers*: the trie nodes at which a token runs on past the terminal's
end. A frontier is in turn walked once for each terminal that may start there. A mask is then the
union of the cached walks along the sequences of terminals that the parser accepts.

After "[1" below, "2" stays inside the number, while "2]" and "]" cross a frontier into "]":

>>> from playground import Grammar, Vocabulary
>>> tokens = [b"", b"2", b"2]", b"]", b"]]", b"["]
>>> syntax = Grammar('start: "[" /[0-9]+/ "]"').syntax
>>> masker = GrammarMasker(syntax, Trie(Vocabulary(tokens, eos_ids=[0])))
>>> bits = masker.packed_mask(masker.feed(masker.start, b"[1"))
>>> [tokens[token_id] for token_id in np.flatnonzero(unpack_mask(bits, len(tokens)))]
[b'2', b'2]', b']']
"""

from __future__ import annotations

from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from playground.automata.parsing.byte_table import DEAD, StateIds, bitset
from playground.automata.parsing.earley import ChartColumn, ItemSet
from playground.automata.parsing.lexer import Boundaries
from playground.automata.parsing.recogniser import Position, Recogniser
from playground.automata.regex.dfa import Boundary
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import check_deadline
from playground.core.vocabulary import Mask, pack_mask, unpack_mask
from playground.engines.csd.trie import Indices, Trie

_MAX_LISTED_IDS = 512
_WIDE_STATE_BYTES = 26  # A state that reads a whole alphabet allows a large share of the tokens.


@dataclass(eq=False)
class _TokenSet:
    """A small set is arrays of ids. A large one is a bitset, whose union takes a microsecond."""

    ids: list[Indices] = field(default_factory=list)
    bits: int = 0

    def add(self, other: _TokenSet) -> None:
        self.ids += other.ids
        if other.bits:
            self.bits |= other.bits


@dataclass(frozen=True, eq=False)
class _Walk:
    """The result of running one terminal's DFA down the trie."""

    allowed: _TokenSet  # The tokens that end inside the terminal.
    # If the lexer has a conflict, they are here instead, by the boundaries they can lead to.
    if_viable: list[tuple[Boundaries, _TokenSet]]
    frontiers: list[_Frontier]


@dataclass(eq=False)
class _Frontier:
    """Trie nodes whose byte would be the first of a terminal that begins at `boundary`."""

    nodes: Indices
    boundary: Boundary
    first_bytes: int  # A bitset of the nodes' bytes.
    first_node: int  # The least of the nodes. That of any frontier below it is greater.
    walks: dict[str, _Walk | None] = field(default_factory=dict)  # By terminal.
    expansions: dict[ItemSet, _Expansion] = field(default_factory=dict)  # By a column's kernel.


@dataclass(frozen=True, eq=False)
class _Expansion:
    """A frontier's walks for all the terminals that one parser state expects."""

    allowed: _TokenSet
    continuing: list[tuple[str, bool, _Walk]]  # Terminal, whether ignored, and a walk to follow up.


class GrammarMasker(Recogniser):
    positions_recur = True

    def __init__(self, syntax: Syntax, trie: Trie) -> None:
        super().__init__(syntax, folds_recursion=True)
        self._trie = trie
        self._root_walks: dict[int, _Walk] = {}
        self._frontiers: dict[tuple[bytes, Boundary], _Frontier] = {}
        self._masks: dict[frozenset[tuple[int, ChartColumn]], bytes] = {}
        self._cache_bytes = 0  # An estimate, raised wherever something is cached.

    @property
    def footprint(self) -> int:
        return super().footprint + self._cache_bytes

    def release(self) -> None:
        self.parser.release()
        self.lexer.automaton.release()
        self._frontiers.clear()

    def packed_mask(self, position: Position) -> bytes:
        states = frozenset([(lexeme.state, lexeme.next_column) for lexeme in position])
        if states not in self._masks:
            mask = self._trie.with_duplicates(self._as_mask(self._allowed_tokens(states)))
            self._masks[states] = pack_mask(mask)
            self._cache_bytes += len(self._masks[states]) + 500
        return self._masks[states]

    def _allowed_tokens(self, states: frozenset[tuple[int, ChartColumn]]) -> _TokenSet:
        """A search over pairs of a walk and the parser's column after that walk's terminal.

        With the terminals "-" and "--", a long token of dashes can be split in exponentially many
        ways. So frontiers are taken from the top of the trie down, each once, with the union of
        all the columns that lead to it.
        """
        allowed = _TokenSet()
        columns: dict[_Frontier, ChartColumn] = {}
        queue: list[tuple[int, int, _Frontier]] = []

        def follow(walk: _Walk, column: ChartColumn) -> None:
            for exits, tokens in walk.if_viable:
                if self.can_finish(column, exits):
                    allowed.add(tokens)
            for frontier in walk.frontiers:
                earlier = columns.get(frontier)
                if earlier is None:
                    columns[frontier] = column
                    heappush(queue, (frontier.first_node, len(columns), frontier))
                elif earlier is not column:
                    columns[frontier] = self.parser.union(earlier, column)

        for state, column in states:
            walk = self._root_walk(state)
            allowed.add(walk.allowed)
            follow(walk, column)
        while queue:
            check_deadline()
            _, _, frontier = heappop(queue)
            column = columns[frontier]
            kernel = column.kernel
            expansion = frontier.expansions.get(kernel) or self._expand(frontier, kernel)
            allowed.add(expansion.allowed)
            for terminal, ignored, walk in expansion.continuing:
                follow(walk, column if ignored else column.after(terminal))
        return allowed

    def _root_walk(self, state: int) -> _Walk:
        if state not in self._root_walks:
            first_level = self._trie.first_level
            is_wide = self.table.first_bytes(state).bit_count() >= _WIDE_STATE_BYTES
            if is_wide and not self.viability:
                walk = self._sweep(state)
            else:
                walk = self._walk(state, first_level)
            if boundary := self.table.exits[state]:  # The terminal may end before the token.
                walk.frontiers.extend(self._frontier(first_level, boundary))
            self._root_walks[state] = walk
        return self._root_walks[state]

    def _expand(self, frontier: _Frontier, kernel: ItemSet) -> _Expansion:
        allowed = _TokenSet()
        continuing = []
        for terminal, ignored in self.next_terminals(kernel):
            check_deadline()
            if terminal not in frontier.walks:
                walk = None
                if frontier.first_bytes & self.first_bytes(terminal, frontier.boundary):
                    walk = self._walk(self.start_state(terminal, frontier.boundary), frontier.nodes)
                frontier.walks[terminal] = walk
                self._cache_bytes += 60
            if walk := frontier.walks[terminal]:
                allowed.add(walk.allowed)
                if walk.frontiers or walk.if_viable:
                    continuing.append((terminal, ignored, walk))
        frontier.expansions[kernel] = _Expansion(self._compact(allowed), continuing)
        self._cache_bytes += 500 + 80 * len(continuing)
        return frontier.expansions[kernel]

    def _walk(self, state: int, start_nodes: Indices) -> _Walk:
        nodes, states = self._trie.walk(self.table, state, start_nodes)
        self._cache_bytes += 600
        frontiers = self._frontiers_below(nodes, states)
        if not self.viability:
            return _Walk(self._tokens_at(nodes), [], frontiers)
        states_by_exits: dict[Boundaries, list[int]] = {}
        for end in np.unique(states).tolist():
            states_by_exits.setdefault(self.exits(end), []).append(end)
        if_viable = [
            (exits, self._tokens_at(nodes[np.isin(states, ends)]))
            for exits, ends in states_by_exits.items()
        ]
        return _Walk(_TokenSet(), if_viable, frontiers)

    def _sweep(self, state: int) -> _Walk:
        """The walk from the root, for a state that allows much of the vocabulary."""
        states = self._trie.sweep(self.table, state)
        is_live = states != DEAD
        allowed = _TokenSet(bits=bitset(is_live.take(self._trie.token_nodes, mode="wrap")))
        self._cache_bytes += 600 + self._trie.vocabulary_size // 7
        is_accepting = self.table.exit_ids != 0
        ends = np.flatnonzero(is_accepting.take(states, mode="wrap"))
        return _Walk(allowed, [], self._frontiers_below(ends, states[ends]))

    def _frontiers_below(self, nodes: Indices, states: StateIds) -> list[_Frontier]:
        """The children of the nodes at which the terminal can end, by the boundary there."""
        frontiers = []
        exit_ids = self.table.exit_ids.take(states)
        for exit_id in np.flatnonzero(np.bincount(exit_ids)).tolist():
            if boundary := self.table.boundaries[exit_id]:
                children, _ = self._trie.children(nodes[exit_ids == exit_id])
                frontiers += self._frontier(children, boundary)
        return frontiers

    def _frontier(self, nodes: Indices, boundary: Boundary) -> list[_Frontier]:
        """The frontier of the nodes that the boundary's guard lets through: one, or none."""
        guard = self.table.state_id(self.lexer.automaton.following(boundary))
        nodes = nodes[self.table.row(guard)[self._trie.bytes[nodes]] != DEAD]
        if not len(nodes):
            return []
        buffer = nodes.tobytes()  # The key and the frontier share it.
        if (buffer, boundary) not in self._frontiers:
            first_bytes = bitset(np.bincount(self._trie.bytes[nodes], minlength=256) > 0)
            nodes = np.frombuffer(buffer, np.intp)
            frontier = _Frontier(nodes, boundary, first_bytes, int(nodes.min()))
            self._frontiers[buffer, boundary] = frontier
            self._cache_bytes += len(buffer) + 900
        return [self._frontiers[buffer, boundary]]

    def _tokens_at(self, nodes: Indices) -> _TokenSet:
        return self._compact(_TokenSet([self._trie.tokens_at(nodes)]))

    def _compact(self, tokens: _TokenSet) -> _TokenSet:
        """The same set as one array or one bitset, to be cached."""
        count = sum(map(len, tokens.ids))
        if count > _MAX_LISTED_IDS or tokens.bits:
            self._cache_bytes += self._trie.vocabulary_size // 7
            return _TokenSet([], bitset(self._as_mask(tokens)))
        self._cache_bytes += 8 * count + 250
        return _TokenSet([np.concatenate(tokens.ids)] if count else [])

    def _as_mask(self, tokens: _TokenSet) -> Mask:
        size = self._trie.vocabulary_size
        if tokens.bits:
            mask = unpack_mask(tokens.bits.to_bytes((size + 7) // 8, "little"), size)
        else:
            mask = np.zeros(size, np.bool_)
        if tokens.ids:
            mask[np.concatenate(tokens.ids)] = True
        return mask
