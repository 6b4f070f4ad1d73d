"""Masks for quoting from documents.

A token may continue a quotation if it comes next at some occurrence of the passage so far. So the
trie is walked along the documents' text, from all those occurrences at once.
"""

import numpy as np

from playground.constraints.quotes import (
    BREAK,
    MARK,
    QuoteState,
    SubstringRecogniser,
    Substrings,
    is_whole,
)
from playground.core.vocabulary import Mask, Vocabulary, pack_mask
from playground.engines.csd.trie import ROOT, Indices, Trie

_NO_BYTE = 256  # Stands for a break between passages. No edge of the trie has it.


class QuoteMasker(SubstringRecogniser):
    positions_recur = False

    def __init__(self, substrings: Substrings, vocabulary: Vocabulary, trie: Trie) -> None:
        super().__init__(substrings)
        self._trie = trie
        data = np.frombuffer(self.text, np.uint8).astype(np.int16)
        self._data = np.where(data == BREAK[0], _NO_BYTE, data)
        # The trie's edges as sorted numbers, for a binary search. Edge `i` leads to node `i + 1`.
        self._edges = trie.parents[1:] * (_NO_BYTE + 1) + trie.bytes[1:]
        self._masks: dict[QuoteState, bytes] = {}
        # Only a token with a quotation mark can go into a quotation or out of it.
        tokens = enumerate(vocabulary.tokens if self.prose else ())
        self._crossing = {token_id: token for token_id, token in tokens if MARK in token}
        self._closing: dict[bytes, list[int]] = {}  # By their bytes before the mark.
        for token_id, token in self._crossing.items():
            before, _, after = token.partition(MARK)
            if self.feed(self.start, after):
                self._closing.setdefault(before, []).append(token_id)

    @property
    def footprint(self) -> int:
        return super().footprint + len(self._masks) * (self._trie.vocabulary_size // 8 + 500)

    def release(self) -> None:
        self._masks.clear()

    def packed_mask(self, position: QuoteState) -> bytes:
        if position not in self._masks:
            trie = self._trie
            mask = np.zeros(trie.vocabulary_size, np.bool_)
            if position.passage is None:
                nodes, _ = trie.walk(self.table, position.state, trie.first_level)
                mask[trie.tokens_at(nodes)] = True
                for token_id, token in self._crossing.items():
                    mask[token_id] = bool(self.feed(position, token))
            else:
                self._allow_inside(position.passage, mask)
            self._masks[position] = pack_mask(trie.with_duplicates(mask))
        return self._masks[position]

    def _allow_inside(self, passage: bytes, mask: Mask) -> None:
        offsets = self._occurrences(passage)
        following = set(np.unique(self._data[offsets]).tolist())
        for before, token_ids in self._closing.items():
            if not before or before[0] in following:
                mask[token_ids] = is_whole(passage + before) and self.holds(passage + before)
        nodes = np.full(len(offsets), ROOT, np.intp)
        while len(offsets):
            edges = nodes * (_NO_BYTE + 1) + self._data[offsets]
            found = np.searchsorted(self._edges, edges).clip(max=len(self._edges) - 1)
            exists = self._edges[found] == edges
            nodes = found[exists] + 1
            offsets = offsets[exists] + 1
            mask[self._trie.tokens_at(nodes)] = True

    def _occurrences(self, passage: bytes) -> Indices:
        """The offset after each occurrence. The empty passage occurs before each character."""
        if not passage:
            return np.flatnonzero(self._data & 0xC0 != 0x80)  # Not a continuation byte.
        ends = []
        start = -1
        while (start := self.text.find(passage, start + 1)) >= 0:
            ends.append(start + len(passage))
        return np.array(ends, np.intp)
