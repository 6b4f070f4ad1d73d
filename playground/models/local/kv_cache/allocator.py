"""Which run holds which slots of the pool, the prefix cache, and who is evicted."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import Cache, LRUCache

from playground.core.limits import limits
from playground.core.trace import CachedPrefix, Prompt
from playground.models.clock import Duration
from playground.models.local.kv_cache.pool import NO_SLOTS, PADDING, KVPool, Slots
from playground.models.local.runner import SequenceGroup
from playground.models.scorer import TokenIds


class TokenTree(SequenceGroup):
    """A trie of the prompt and each completion that was tried after it. Its nodes are slots."""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self.prefix_length = min(prompt.prefix_length, len(prompt.token_ids) - 1)
        self.is_new = True
        self.clear()

    def clear(self) -> None:
        # The slots that came from the prefix cache. The trie begins after them.
        self.prefix = NO_SLOTS
        # From a slot and a token to that token's slot. The root is PADDING.
        self._children: dict[tuple[int, int], int] = {}
        # The sequences of the last pass. Most steps extend one, and need no walk from the root.
        self._latest: dict[TokenIds, Slots] = {}

    @property
    def slots(self) -> Slots:
        return np.concatenate([self.prefix, np.fromiter(self._children.values(), np.int64)])

    def lookup(self, tokens: TokenIds, likely_new: int) -> Slots:
        """The slots of the longest cached beginning of the tokens."""
        start = self._latest.get(tokens[:-likely_new], self.prefix)
        slot = int(start[-1]) if len(start) else PADDING
        found = []
        for token_id in tokens[len(start) :]:
            if (slot := self._children.get((slot, token_id), PADDING)) == PADDING:
                break
            found.append(slot)
        return np.concatenate([start, found]) if found else start

    def insert(self, sequences: dict[TokenIds, Slots], new_tokens: int | None = None) -> None:
        """Add the last `new_tokens` of each sequence, by default all that follow the prefix."""
        for tokens, slots in sequences.items():
            first = len(self.prefix) if new_tokens is None else len(slots) - new_tokens
            parent = int(slots[first - 1]) if first else PADDING
            for token_id, slot in zip(tokens[first:], slots[first:].tolist(), strict=True):
                self._children[parent, token_id] = slot
                parent = slot
        self._latest = sequences

    def keep_only(self, sequences: Iterable[TokenIds]) -> None:
        """Drop every other branch."""
        found = {tokens: self.lookup(tokens, 1) for tokens in sequences}
        self._children = {}
        self.insert({tokens[: len(slots)]: slots for tokens, slots in found.items()})


class _Prefix(NamedTuple):
    slots: Slots
    passes: tuple[Duration, ...]


class SlotAllocator:
    """Frees slots by mark and sweep: what no living tree and no cached prefix holds is free.

    Trees share nothing but a whole fixed prefix. So no visitor of a server can guess another's
    prompt piece by piece, from how fast the answers come.
    """

    def __init__(self, pool: KVPool) -> None:
        self._pool = pool
        # Its bound is a setting that can change, so `cache_prefix` evicts.
        self._prefixes: LRUCache[TokenIds, _Prefix] = LRUCache(math.inf, lambda p: len(p.slots))
        self._last_used: WeakKeyDictionary[TokenTree, int] = WeakKeyDictionary()
        self._clock = count()

    def touch(self, tree: TokenTree) -> None:
        """Mark the tree as just used. One that holds nothing gets its prefix, if that is cached."""
        if tree not in self._last_used:
            tokens = tree.prompt.token_ids[: tree.prefix_length]
            if prefix := self._prefixes.get(tokens):
                tree.prefix = prefix.slots
                if tree.is_new:
                    saved = sum(duration.seconds for duration in prefix.passes)
                    tree.stats.cached = CachedPrefix(len(tokens), saved)
        tree.is_new = False
        self._last_used[tree] = next(self._clock)

    def cache_prefix(self, tokens: TokenIds, slots: Slots, passes: Sequence[Duration]) -> None:
        most = limits.prefix_cache_bytes // self._pool.slot_bytes
        if len(tokens) <= most:
            self._prefixes.setdefault(tokens, _Prefix(slots, tuple(passes)))
        while self._prefixes.currsize > most:
            self._prefixes.popitem()

    def make_room(self, needed: int, in_use: dict[TokenTree, list[TokenIds]]) -> None:
        """Grow the pool up to its bound. Then evict idle trees, and then the other branches."""
        pool = self._pool
        if pool.free >= needed:
            return
        idle = [tree for tree in self._last_used if tree not in in_use]
        for tree in sorted(idle, key=self._last_used.__getitem__):
            if self._sweep(needed):
                return
            tree.clear()
            del self._last_used[tree]
        if self._sweep(needed):
            return
        for tree, sequences in in_use.items():
            tree.keep_only(sequences)
        if not self._sweep(needed) and pool.free < needed:
            # A pass gets what it needs, even past the bound.
            pool.grow(max(self._max_size, pool.size + needed + pool.size // 8))

    @property
    def _max_size(self) -> int:
        return self._pool.budget + int(self._prefixes.currsize)

    def _sweep(self, needed: int) -> bool:
        """Free what nobody holds, and say if that is enough.

        Enough leaves a quarter of the budget to spare, so that few steps have to come here.
        """
        pool = self._pool
        # Reading through `Cache` does not count as a use of the prefix.
        prefixes = [Cache.__getitem__(self._prefixes, tokens).slots for tokens in self._prefixes]
        pool.free_all_but([*prefixes, *(tree.slots for tree in self._last_used)])
        used = pool.size - pool.free
        if used + needed > self._max_size - self._pool.budget // 4:
            return False
        if pool.free < needed + used // 4 and pool.size < self._max_size:
            pool.grow(min(self._max_size, max(2 * pool.size, 2 * (used + needed))))
        return True
