"""The vocabulary as a trie, so that tokens with a common prefix are checked together.

Synchromesh walks this trie to find the allowed tokens, and skips the whole subtree below a prefix
that cannot be completed (Poesia et al., "Synchromesh: Reliable code generation from pre-trained
language models", 2022). Here the trie is in arrays, so numpy walks a whole level in one step.

A call of numpy costs as much as several nodes do in plain Python, and a few long tokens make the
trie deep. So the last few nodes of a walk are taken one by one, through memoryviews of the arrays.

>>> from playground.automata.regex.dfa import LazyDFA
>>> from playground.automata.regex.parse import parse
>>> trie = Trie(Vocabulary([b"", b"1", b"12", b"1x", b"x", b"x1"], eos_ids=[0]))
>>> table = ByteTable()
>>> digits = table.state_id(LazyDFA().fullmatch(parse("[0-9]+")))
>>> nodes, _ = trie.walk(table, digits, trie.first_level)
>>> trie.tokens_at(nodes).tolist()  # It never looked at "x1".
[1, 2]
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from playground.automata.parsing.byte_table import DEAD, ByteTable, StateIds
from playground.core.vocabulary import Mask, Vocabulary, per_vocabulary

Indices = NDArray[np.intp]
ROOT = 0
_FEW_NODES = 1000


class Trie:
    """Nodes are numbered breadth first, so the children of a node are consecutive."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary_size = vocabulary.size
        ids_by_bytes = vocabulary.ids_by_bytes
        data = np.frombuffer(b"".join(ids_by_bytes), np.uint8)
        lengths = np.array([len(token) for token in ids_by_bytes], np.intp)
        offsets = lengths.cumsum() - lengths

        # Insert all tokens at once, a level at a time. An edge is coded as parent * 256 + byte.
        reached = np.full(len(lengths), ROOT, np.intp)  # The node that each token has got to.
        longer = np.arange(len(lengths))  # The tokens that have more bytes.
        edges = [np.zeros(1, np.intp)]
        self._level_starts = [1]
        while len(longer):
            depth = len(edges) - 1
            token_edges = reached[longer] * 256 + data[offsets[longer] + depth]
            level, index_in_level = np.unique(token_edges, return_inverse=True)
            reached[longer] = self._level_starts[-1] + index_in_level
            edges.append(level)
            self._level_starts.append(self._level_starts[-1] + len(level))
            longer = longer[lengths[longer] > depth + 1]

        self.parents, edge_bytes = np.divmod(np.concatenate(edges), 256)
        self.bytes = edge_bytes.astype(np.uint8)  # The byte that leads into each node.
        self._child_counts = np.bincount(self.parents[1:], minlength=len(self.bytes))
        # The children of node `n` are those from `_first_children[n]` up to that of `n + 1`.
        self._first_children = np.append(0, self._child_counts.cumsum()) + 1
        self.first_level, _ = self.children(np.array([ROOT]))
        self.subtree_sizes = np.ones(len(self.bytes), np.intp)
        for start, end in reversed(list(pairwise(self._level_starts))):
            sizes = self.subtree_sizes[start:end].copy()
            np.add.at(self.subtree_sizes, self.parents[start:end], sizes)
        self._tokens = np.full(len(self.bytes), -1, np.intp)  # The token that ends at each node.
        self._tokens[reached] = [ids[0] for ids in ids_by_bytes.values()]
        # The node of each token. Those that have no text, and duplicates, are put at the root.
        self.token_nodes = np.full(vocabulary.size, ROOT, np.intp)
        self.token_nodes[self._tokens[reached]] = reached
        pairs = [(other, ids[0]) for ids in ids_by_bytes.values() for other in ids[1:]]
        self._duplicates, self._originals = np.array(pairs, np.intp).reshape(-1, 2).T

    def walk(self, table: ByteTable, state: int, nodes: Indices) -> tuple[Indices, StateIds]:
        """Run a DFA from `state` into `nodes` and on down. Returns the live nodes, with states."""
        states = table.row(state).take(self.bytes.take(nodes))
        found = []
        while True:
            alive = states != DEAD
            nodes, states = nodes[alive], states[alive]
            found.append((nodes, states))
            if self.subtree_sizes.take(nodes).sum() < _FEW_NODES:
                break
            nodes, child_counts = self.children(nodes)
            states = table.steps(states.repeat(child_counts), self.bytes.take(nodes))
        found.append(self._walk_each_node(table, nodes, states))
        all_nodes, all_states = zip(*found, strict=True)
        return np.concatenate(all_nodes), np.concatenate(all_states)

    def sweep(self, table: ByteTable, state: int) -> StateIds:
        """The state at every node. If many are live, this is quicker than picking those out."""
        states = np.zeros(len(self.bytes), np.int32)
        states[ROOT] = state
        start = ROOT + 1
        while len(self.bytes) - start > _FEW_NODES:
            end = self._first_children[start]  # The next level begins there.
            parent_states = states.take(self.parents[start:end], mode="wrap")
            states[start:end] = table.steps(parent_states, self.bytes[start:end])
            start = end
        state_at, parents, data = states.data, self.parents.data, self.bytes.data
        for node in range(start, len(self.bytes)):
            if (parent_state := state_at[parents[node]]) != DEAD:
                state_at[node] = table.step(parent_state, data[node])
        states[ROOT] = DEAD  # So that the tokens which were put there are not allowed.
        return states

    def _walk_each_node(
        self, table: ByteTable, nodes: Indices, states: StateIds
    ) -> tuple[Indices, StateIds]:
        """The live nodes below the given ones, with their states, in plain Python."""
        data, first_children = self.bytes.data, self._first_children.data
        live_nodes, live_states = nodes.tolist(), states.tolist()
        for node, state in zip(live_nodes, live_states, strict=True):  # The lists grow meanwhile.
            for child in range(first_children[node], first_children[node + 1]):
                if (target := table.step(state, data[child])) != DEAD:
                    live_nodes.append(child)
                    live_states.append(target)
        given = len(nodes)
        return np.array(live_nodes[given:], np.intp), np.array(live_states[given:], np.int32)

    def children(self, nodes: Indices) -> tuple[Indices, Indices]:
        """The children of all the nodes in one array, and how many each node has."""
        counts = self._child_counts[nodes]
        starts = counts.cumsum() - counts  # Where each node's children begin in the result.
        children = (self._first_children[nodes] - starts).repeat(counts)
        children += np.arange(len(children))
        return children, counts

    def tokens_at(self, nodes: Indices) -> Indices:
        tokens: Indices = self._tokens.take(nodes)
        return tokens.compress(tokens >= 0)

    def tokens_below(self, nodes: Indices) -> Indices:
        """The tokens of which one of the nodes is a proper prefix."""
        marked, below = np.zeros((2, len(self.bytes)), np.bool_)
        marked[nodes] = True
        for start, end in pairwise(self._level_starts):
            below[start:end] = marked[self.parents[start:end]]
            marked[start:end] |= below[start:end]
        return self.tokens_at(np.flatnonzero(below))

    def prefix(self, node: int) -> bytes:
        """The bytes on the path from the root to the node."""
        data = bytearray()
        while node != ROOT:
            data.append(self.bytes[node])
            node = self.parents[node]
        return bytes(data[::-1])

    def with_duplicates(self, mask: Mask) -> Mask:
        """A node holds one token. Copy its verdict, in place, to those with the same bytes."""
        mask[self._duplicates] = mask[self._originals]
        return mask


trie_for = per_vocabulary(Trie)
