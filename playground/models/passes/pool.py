"""The keys and values of all runs on one model, a slot for each token.

A sequence is a list of slots. So branches, batches and a cached prefix share what they have in
common without a copy, and one bound holds for them all.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Slots = NDArray[np.int64]
PADDING = 0
NO_SLOTS: Slots = np.zeros(0, np.int64)
_FIRST_SIZE = 256


class Pool:
    def __init__(self) -> None:
        self.size = _FIRST_SIZE
        self.moves = 0
        self._free = list(range(_FIRST_SIZE - 1, PADDING, -1))
        self._stores: dict[tuple[int, int], torch.Tensor] = {}

    @property
    def free(self) -> int:
        return len(self._free)

    @property
    def slot_bytes(self) -> int:
        """Known after the first pass."""
        return max(1, sum(store.nbytes // len(store) for store in self._stores.values()))

    def take(self, count: int) -> list[int]:
        return [self._free.pop() for _ in range(count)]

    def keep_only(self, held: Iterable[Slots]) -> None:
        """Free every other slot."""
        used = np.zeros(self.size, np.bool_)
        used[np.concatenate([[PADDING], *held])] = True
        self._free = np.flatnonzero(~used)[::-1].tolist()

    def grow(self, size: int) -> None:
        self.moves += 1
        for key, store in self._stores.items():  # One at a time, so that memory peaks little.
            if len(store) < size:
                larger = store.new_empty((size, *store.shape[1:]))
                larger[: len(store)] = store
                self._stores[key] = larger
        self._free[:0] = range(size - 1, self.size - 1, -1)
        self.size = size

    def exchange(self, key: tuple[int, int], states: torch.Tensor, view: PoolView) -> torch.Tensor:
        """Store the new tokens' keys or values, and return those of the whole sequences."""
        batch, heads, _, width = states.shape
        if key not in self._stores:
            self._stores[key] = states.new_empty((self.size, heads, width))
            self._stores[key][PADDING] = 0
        store = self._stores[key]
        fresh, whole = view.on(store.device)
        store.index_copy_(0, fresh, states.transpose(1, 2).reshape(-1, heads, width))
        return store.index_select(0, whole).view(batch, -1, heads, width).transpose(1, 2)


class PoolView(transformers.DynamicCache):
    """The pool as the cache of one pass. Each row of `slots` ends in `fresh` slots to fill."""

    def __init__(self, pool: Pool, slots: torch.Tensor, fresh: int) -> None:
        super().__init__()
        self._pool, self._past = pool, slots.shape[1] - fresh
        self._indices = {slots.device: (slots[:, -fresh:].flatten(), slots.flatten())}

    def on(self, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """The fresh slots, and all. A device map puts layers on several devices."""
        if device not in self._indices:
            fresh, whole = next(iter(self._indices.values()))
            self._indices[device] = fresh.to(device), whole.to(device)
        return self._indices[device]

    def update(
        self,
        key_states: torch.Tensor,
        value_states: torch.Tensor,
        layer_idx: int,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        exchange = self._pool.exchange
        return exchange((layer_idx, 0), key_states, self), exchange(
            (layer_idx, 1), value_states, self
        )

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._past

    def get_query_offset(self, layer_idx: int = 0) -> int:
        return self._past

    def get_mask_sizes(self, query_length: int, layer_idx: int) -> tuple[int, int]:
        return self._past + query_length, 0
