"""The keys and values of all runs on one model, a slot for each token.

A sequence is a list of slots. So branches, batches and a cached prefix share what they have in
common without a copy, and one bound holds for them all.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from playground.models.local.kv_cache.network import upload

Slots = NDArray[np.int64]
Key = tuple[int, int]  # A layer, and 0 for its keys or 1 for its values.
PADDING = 0
NO_SLOTS: Slots = np.zeros(0, np.int64)
_FIRST_SIZE = 256


class Pool:
    def __init__(self) -> None:
        self.size = _FIRST_SIZE
        self.moves = 0
        self._free = list(range(_FIRST_SIZE - 1, PADDING, -1))
        self._stores: dict[Key, torch.Tensor] = {}

    @property
    def free(self) -> int:
        return len(self._free)

    @property
    def slot_bytes(self) -> int:
        """Known after the first pass."""
        return max(1, sum(store.nbytes // store.shape[2] for store in self._stores.values()))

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
            _, heads, length, width = store.shape
            if length < size:
                larger = store.new_empty((1, heads, size, width))
                larger[:, :, :length] = store
                self._stores[key] = larger
        self._free[:0] = range(size - 1, self.size - 1, -1)
        self.size = size

    def store_for(self, key: Key, states: torch.Tensor) -> torch.Tensor:
        if key not in self._stores:
            _, heads, _, width = states.shape
            self._stores[key] = states.new_empty((1, heads, self.size, width))
            self._stores[key][:, :, PADDING] = 0
        return self._stores[key]

    def read(self, slots: Slots) -> dict[Key, torch.Tensor]:
        on = self._uploads(slots)
        return {key: store.index_select(2, on[store.device]) for key, store in self._stores.items()}

    def write(self, slots: Slots, states: dict[Key, torch.Tensor]) -> None:
        on = self._uploads(slots)
        for key, store in self._stores.items():
            store.index_copy_(2, on[store.device], states[key])

    def _uploads(self, slots: Slots) -> dict[torch.device, torch.Tensor]:
        devices = {store.device for store in self._stores.values()}
        return {device: upload(torch.from_numpy(slots), device) for device in devices}


class CacheView(transformers.DynamicCache):
    """What one pass takes for its cache, after `past` tokens."""

    def __init__(self, past: int) -> None:
        super().__init__()
        self.past = past

    @abstractmethod
    def exchange(self, key: Key, states: torch.Tensor) -> torch.Tensor:
        """Store the new tokens' keys or values, and return those of the whole sequences."""

    def update(
        self,
        key_states: torch.Tensor,
        value_states: torch.Tensor,
        layer_idx: int,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        keys = self.exchange((layer_idx, 0), key_states)
        return keys, self.exchange((layer_idx, 1), value_states)

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.past

    def get_query_offset(self, layer_idx: int = 0) -> int:
        return self.past

    def get_mask_sizes(self, query_length: int, layer_idx: int) -> tuple[int, int]:
        return self.past + query_length, 0


class PoolView(CacheView):
    """Each row of `slots` is a sequence, and ends in `fresh` slots to fill."""

    def __init__(self, pool: Pool, slots: torch.Tensor, fresh: int) -> None:
        super().__init__(slots.shape[1] - fresh)
        self._pool = pool
        self._indices = {slots.device: (slots[:, -fresh:].flatten(), slots.flatten())}

    def exchange(self, key: Key, states: torch.Tensor) -> torch.Tensor:
        batch, heads, _, width = states.shape
        store = self._pool.store_for(key, states)
        if store.device not in self._indices:  # A device map puts layers on several devices.
            fresh, whole = next(iter(self._indices.values()))
            self._indices[store.device] = fresh.to(store.device), whole.to(store.device)
        fresh, whole = self._indices[store.device]
        store.index_copy_(2, fresh, states.transpose(0, 1).reshape(1, heads, -1, width))
        return store.index_select(2, whole).view(heads, batch, -1, width).transpose(0, 1)
