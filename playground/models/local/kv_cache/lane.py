"""A lone run's keys and values in one row, so that its steps copy none but the newest."""

from __future__ import annotations

import numpy as np
import torch

from playground.core.limits import limits
from playground.models.local.kv_cache.pool import NO_SLOTS, CacheView, Key, Pool, Slots

_SPARE = 256


class Lane:
    """The pool lacks what is written here until `leave`, which every pass on the pool must call."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._rows: dict[Key, torch.Tensor] = {}
        self._room = 0
        self._slots = NO_SLOTS  # Those of the last lone pass, here or on the pool.
        self._saved = 0

    def enter(self, slots: Slots, fresh: int) -> CacheView | None:
        """The cache for a pass that goes on from the last one. Runs that take turns get none."""
        past = len(slots) - fresh
        too_long = (len(slots) + _SPARE) * self._pool.slot_bytes > limits.kv_cache_bytes // 4
        if too_long or not past or not np.array_equal(slots[:past], self._slots[:past]):
            return None
        if past < len(self._slots) or len(slots) > self._room:
            self._save()
            self._slots, self._saved = slots[:past], past
        if len(slots) > self._room:
            self._rows, self._room = {}, 0
            self._rows = self._pool.read(np.pad(slots, (0, _SPARE)))
            self._room = len(slots) + _SPARE
        return _LaneView(self._rows, past)

    def leave(self) -> None:
        self._save()
        self._rows, self._room, self._slots, self._saved = {}, 0, NO_SLOTS, 0

    def passed(self, slots: Slots) -> None:
        """A lone pass is over. Until then it may be interrupted, and leaves nothing."""
        self._slots, self._saved = slots, self._saved if self._room else len(slots)

    def _save(self) -> None:
        first, end = self._saved, len(self._slots)
        if first < end:
            unsaved = {key: row[:, :, first:end] for key, row in self._rows.items()}
            self._pool.write(self._slots[first:], unsaved)
            self._saved = end


class _LaneView(CacheView):
    def __init__(self, rows: dict[Key, torch.Tensor], past: int) -> None:
        super().__init__(past)
        self._rows = rows

    def exchange(self, key: Key, states: torch.Tensor) -> torch.Tensor:
        row, fresh = self._rows[key], states.shape[2]
        row.narrow(2, self.past, fresh).copy_(states)
        return row.narrow(2, 0, self.past + fresh)
