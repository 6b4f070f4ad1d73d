"""Masks for a completion engine. Only the tokens that leave the current pattern call the engine."""

from __future__ import annotations

import numpy as np

from playground.engines.csd.trie import Indices, Trie
from playground.parsing.points import Follower, Place, Point
from playground.patterns.automaton import Automaton
from playground.vocabulary import Mask, Vocabulary, pack, unpack


class PointMachine(Follower):
    def __init__(
        self, origin: Point, automaton: Automaton, vocabulary: Vocabulary, trie: Trie
    ) -> None:
        super().__init__(origin, automaton)
        self._tokens = vocabulary.tokens
        self._trie = trie
        self._sorted: dict[int, tuple[bytes, Indices]] = {}
        self._held = 0

    @property
    def footprint(self) -> int:
        return super().footprint + self._held

    def release(self) -> None:
        self._automaton.release()

    def mask(self, place: Place) -> Mask:
        mask, leaving = np.zeros((2, self._trie.size), np.bool_)
        for state in {strand.state for strand in (*place.strands, *place.opened)}:
            inside, leavers = self._sort(state)
            mask |= unpack(inside, self._trie.size)
            leaving[leavers] = True
        # Tokens share their prefixes, and so the engine is asked about each prefix once.
        places = {b"": place}
        for token_id in np.flatnonzero(leaving & ~mask).tolist():
            token, reached = self._tokens[token_id], place
            for end in range(1, len(token) + 1):
                if token[:end] not in places:
                    places[token[:end]] = reached.after(token[end - 1])
                if not (reached := places[token[:end]]):
                    break
            mask[token_id] = bool(reached)
        return self._trie.add_twins(mask)

    def _sort(self, state: int) -> tuple[bytes, Indices]:
        """The tokens that stay inside the pattern, and those that go on after a match of it."""
        if state not in self._sorted:
            nodes, states = self._trie.walk(self.table, state, self._trie.top)
            inside = np.zeros(self._trie.size, np.bool_)
            inside[self._trie.tokens_at(nodes)] = True
            beyond = self._trie.tokens_below(nodes[self.table.exit_numbers[states] != 0])
            self._sorted[state] = bits, leavers = pack(inside), beyond[~inside[beyond]]
            self._held += len(bits) + leavers.nbytes + 400
        return self._sorted[state]
