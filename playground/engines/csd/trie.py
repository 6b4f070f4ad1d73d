"""The vocabulary as a trie in arrays, walked a level at a time."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from playground.automata.parsing.byte_table import DEAD, ByteTable, Numbers
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.cache import per_vocabulary

Indices = NDArray[np.intp]


class Trie:
    """Node 0 is the root. Nodes are numbered by depth, so the children of one are consecutive."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.size = vocabulary.size
        groups = vocabulary.ids_by_bytes
        data = np.frombuffer(b"".join(groups), np.uint8)
        lengths = np.array([len(token) for token in groups], np.intp)
        offsets = lengths.cumsum() - lengths
        ends = np.zeros(len(groups), np.intp)  # The node that each token has reached.
        going = np.arange(len(groups))
        edges, self._levels = [np.zeros(1, np.intp)], [1]
        while len(going):
            depth = len(edges) - 1
            level, places = np.unique(
                ends[going] * 256 + data[offsets[going] + depth], return_inverse=True
            )
            ends[going] = self._levels[-1] + places
            edges.append(level)
            self._levels.append(self._levels[-1] + len(level))
            going = going[lengths[going] > depth + 1]
        self._parents, byte = np.divmod(np.concatenate(edges), 256)
        self.bytes = byte.astype(np.uint8)
        self.child_counts = np.bincount(self._parents[1:], minlength=len(byte))
        self._first_children = self.child_counts.cumsum() - self.child_counts + 1
        self.tokens = np.full(len(byte), -1, np.intp)
        self.tokens[ends] = [ids[0] for ids in groups.values()]
        twins = [(twin, ids[0]) for ids in groups.values() for twin in ids[1:]]
        self._twins, self._originals = np.array(twins, np.intp).reshape(-1, 2).T
        self.top = self.children(np.zeros(1, np.intp))[0]

    def children(self, nodes: Indices) -> tuple[Indices, Indices]:
        """All the nodes' children, and how many each node has."""
        counts = self.child_counts[nodes]
        ends = counts.cumsum()
        children = (self._first_children[nodes] - ends + counts).repeat(counts)
        children += np.arange(len(children))
        return children, counts

    def walk(self, table: ByteTable, state: int, nodes: Indices) -> tuple[Indices, Numbers]:
        """Read from `state` into `nodes` and below. Returns the nodes reached, and their states."""
        states = table.row(state)[self.bytes[nodes]]
        found_nodes, found_states = [], []
        while True:
            alive = states != DEAD
            nodes, states = nodes[alive], states[alive]
            found_nodes.append(nodes)
            found_states.append(states)
            nodes, counts = self.children(nodes)
            if not len(nodes):
                return np.concatenate(found_nodes), np.concatenate(found_states)
            states = table.steps(states.repeat(counts), self.bytes[nodes])

    def tokens_at(self, nodes: Indices) -> Indices:
        tokens: Indices = self.tokens[nodes]
        return tokens[tokens >= 0]

    def tokens_below(self, nodes: Indices) -> Indices:
        """The tokens of which one of the nodes is a proper prefix."""
        marked, below = np.zeros((2, len(self.bytes)), np.bool_)
        marked[nodes] = True
        for start, end in pairwise(self._levels):
            below[start:end] = marked[self._parents[start:end]]
            marked[start:end] |= below[start:end]
        return self.tokens_at(np.flatnonzero(below))

    def path(self, node: int) -> bytes:
        data = bytearray()
        while node:
            data.append(self.bytes[node])
            node = self._parents[node]
        return bytes(data[::-1])

    @cached_property
    def subtree_sizes(self) -> Indices:
        sizes = np.ones(len(self.bytes), np.intp)
        for start, end in reversed(list(pairwise(self._levels))):
            np.add.at(sizes, self._parents[start:end], sizes[start:end])
        return sizes

    def add_twins(self, mask: Mask) -> Mask:
        """A node holds one token. Give those with the same bytes its verdict."""
        mask[self._twins] = mask[self._originals]
        return mask


trie_for = per_vocabulary(Trie)
