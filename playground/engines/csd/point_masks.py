"""Masks for a completion engine. Only the tokens that leave the current pattern call the engine."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from playground.automata.regex.automaton import Automaton
from playground.constraints.completion_points import Follower, Place, Point
from playground.core.vocabulary import Mask, Vocabulary, pack, unpack
from playground.engines.csd.trie import Indices, Trie

_CROWD = 2_000


class _Sorted(NamedTuple):
    """The tokens below a trie node that stay inside a pattern, and those that go on after a match.

    Where very many go on, as after a space, `crowded` holds the node, to be walked in bulk again.
    """

    inside: bytes
    leavers: Indices
    crowded: list[int]


class PointMachine(Follower):
    def __init__(
        self, origin: Point, automaton: Automaton, vocabulary: Vocabulary, trie: Trie
    ) -> None:
        super().__init__(origin, automaton)
        self._tokens = vocabulary.tokens
        self._trie = trie
        self._sorted: dict[tuple[int, int], _Sorted] = {}
        self._held = 0

    @property
    def footprint(self) -> int:
        return super().footprint + self._held

    def release(self) -> None:
        self._automaton.release()

    def mask(self, place: Place) -> Mask:
        mask, leaving = np.zeros((2, self._trie.size), np.bool_)
        places = {b"": place}

        def after(text: bytes) -> Place:
            """Tokens share their prefixes, and so the engine is asked about each prefix once."""
            if text not in places:
                before = after(text[:-1])
                places[text] = before.after(text[-1]) if before else before
            return places[text]

        pending = [(strand.state, 0) for strand in (*place.strands, *place.opened)]
        seen = set()
        while pending:
            if (key := pending.pop()) not in seen:
                seen.add(key)
                inside, leavers, crowded = self._sort(*key)
                mask |= unpack(inside, self._trie.size)
                leaving[leavers] = True
                for node in crowded:
                    pending += ((s.state, node) for s in after(self._trie.path(node)).opened)
        for token_id in np.flatnonzero(leaving & ~mask).tolist():
            mask[token_id] = bool(after(self._tokens[token_id]))
        return self._trie.add_twins(mask)

    def _sort(self, state: int, root: int) -> _Sorted:
        if (state, root) not in self._sorted:
            trie = self._trie
            nodes, states = trie.walk(self.table, state, trie.children(np.array([root]))[0])
            inside = np.zeros(trie.size, np.bool_)
            inside[trie.tokens_at(nodes)] = True
            exits = nodes[self.table.exit_numbers[states] != 0]
            crowded = trie.subtree_sizes[exits] > _CROWD
            beyond = trie.tokens_below(exits[~crowded])
            found = _Sorted(pack(inside), beyond[~inside[beyond]], exits[crowded].tolist())
            self._sorted[state, root] = found
            self._held += len(found.inside) + found.leavers.nbytes + 400
        return self._sorted[state, root]
