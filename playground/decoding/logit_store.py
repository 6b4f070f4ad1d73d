"""The logits after one prompt, kept so that rewinding, branching and looking back need no pass."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from weakref import WeakSet

from playground.core.limits import limits
from playground.core.trace import Prompt
from playground.models.base import Model, Row, Wanted

Completion = tuple[int, ...]

_stores: WeakSet[LogitStore] = WeakSet()
_lock = threading.Lock()


class LogitStore:
    """Shared by a session's branches and replays.

    All stores have one bound. Past it, the largest drops its least used rows.
    """

    def __init__(self, model: Model, prompt: Prompt) -> None:
        self.model = model
        self.reading = model.read(prompt)
        self._rows: OrderedDict[Completion, Row] = OrderedDict()
        self._bytes = 0
        with _lock:
            _stores.add(self)

    def kept(self, completion: Completion) -> Row | None:
        with _lock:
            if row := self._rows.get(completion):
                self._rows.move_to_end(completion)
            return row

    def after(self, completion: Completion, ahead: Sequence[int] = ()) -> Row:
        """The same pass computes the logits after each of the tokens `ahead`, for later steps."""
        keys = [completion + tuple(ahead[:count]) for count in range(len(ahead) + 1)]
        rows = [self.kept(key) for key in keys]
        if None in rows:
            first = rows.index(None)
            (new,) = self.model.compute([Wanted(self.reading, keys[-1], len(keys) - first)])
            rows[first:] = [self._keep(*pair) for pair in zip(keys[first:], new, strict=True)]
            _trim()
        assert rows[0] is not None
        return rows[0]

    def _keep(self, completion: Completion, row: Row) -> Row:
        with _lock:
            self._bytes += 0 if completion in self._rows else _size(completion, row)
            return self._rows.setdefault(completion, row)


def rows_after(places: Sequence[tuple[LogitStore, Completion]]) -> list[Row]:
    """The row at each place. Those that are missing are one batch for each model."""
    kept = {place: place[0].kept(place[1]) for place in places}
    rows = {place: row for place, row in kept.items() if row}
    for model in dict.fromkeys(store.model for store, _ in kept):
        missing = [place for place in kept if place not in rows and place[0].model is model]
        computed = model.compute([Wanted(store.reading, key) for store, key in missing])
        for (store, key), (row,) in zip(missing, computed, strict=True):
            rows[store, key] = store._keep(key, row)
    _trim()
    return [rows[place] for place in places]


def _trim() -> None:
    with _lock:
        stores = list(_stores)
        surplus = sum(store._bytes for store in stores) - limits.kept_logits_bytes
        while surplus > 0:
            largest = max(stores, key=lambda store: store._bytes)
            freed = _size(*largest._rows.popitem(last=False))
            largest._bytes -= freed
            surplus -= freed


def _size(completion: Completion, row: Row) -> int:
    return row.logits.nbytes + 8 * len(completion)
