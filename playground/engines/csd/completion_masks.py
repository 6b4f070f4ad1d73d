"""Masks for a completion engine: the user's code, which returns a regex for what may come next.

A token that stays inside the current regex is decided by a cached walk of the trie. Only a token
that runs on past a match is fed byte by byte, which asks the user's code for the next regex.
"""

from typing import NamedTuple

import numpy as np

from playground.constraints.completion import (
    CompletionPoints,
    CompletionRecogniser,
    CompletionState,
)
from playground.core.vocabulary import Vocabulary, pack_mask, unpack_mask
from playground.engines.csd.trie import ROOT, Indices, Trie

_LARGE_SUBTREE = 2_000


class _Split(NamedTuple):
    """The tokens below one trie node, as one regex divides them."""

    inside: bytes  # A packed mask of those that stay inside the regex.
    crossing: Indices  # Those that go on after a match.
    # Matches with very many tokens below, such as a space. They get a walk with the next regex.
    large_subtrees: list[int]


class CompletionMasker(CompletionRecogniser):
    positions_recur = False

    def __init__(self, form: CompletionPoints, vocabulary: Vocabulary, trie: Trie) -> None:
        origin, self._dfa = form.first_point()
        super().__init__(origin, self._dfa)
        self._tokens = vocabulary.tokens
        self._trie = trie
        self._splits: dict[tuple[int, int], _Split] = {}
        self._cache_bytes = 0

    @property
    def footprint(self) -> int:
        return super().footprint + self._cache_bytes

    def release(self) -> None:
        self._dfa.release()

    def packed_mask(self, position: CompletionState) -> bytes:
        mask, crossing = np.zeros((2, self._trie.vocabulary_size), np.bool_)
        positions = {b"": position}

        def after(text: bytes) -> CompletionState:
            """Tokens share their prefixes, and so the engine is asked about each prefix once."""
            if text not in positions:
                before = after(text[:-1])
                positions[text] = before.after(text[-1]) if before else before
            return positions[text]

        pending = [(match.state, ROOT) for match in (*position.matches, *position.opened)]
        seen = set()
        while pending:
            if (key := pending.pop()) not in seen:
                seen.add(key)
                split = self._split(*key)
                mask |= unpack_mask(split.inside, self._trie.vocabulary_size)
                crossing[split.crossing] = True
                for node in split.large_subtrees:
                    pending += ((s.state, node) for s in after(self._trie.prefix(node)).opened)
        for token_id in np.flatnonzero(crossing & ~mask).tolist():
            mask[token_id] = bool(after(self._tokens[token_id]))
        return pack_mask(self._trie.with_duplicates(mask))

    def _split(self, state: int, root: int) -> _Split:
        if (state, root) not in self._splits:
            trie = self._trie
            children, _ = trie.children(np.array([root]))
            nodes, states = trie.walk(self.table, state, children)
            inside = np.zeros(trie.vocabulary_size, np.bool_)
            inside[trie.tokens_at(nodes)] = True
            matches = nodes[self.table.exit_ids[states] != 0]
            is_large = trie.subtree_sizes[matches] > _LARGE_SUBTREE
            below = trie.tokens_below(matches[~is_large])
            split = _Split(pack_mask(inside), below[~inside[below]], matches[is_large].tolist())
            self._splits[state, root] = split
            self._cache_bytes += len(split.inside) + split.crossing.nbytes + 400
        return self._splits[state, root]
