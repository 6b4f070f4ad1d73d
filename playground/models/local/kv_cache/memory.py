"""Who holds which slots of the pool, and who gives them up."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from playground.core.limits import limits
from playground.core.trace import CachedPrefix, Prompt
from playground.models.base import Reading
from playground.models.clock import Span
from playground.models.local.kv_cache.pool import NO_SLOTS, PADDING, Pool, Slots

Tokens = tuple[int, ...]


class PooledReading(Reading):
    """A tree of tokens: the prompt, and each completion that was tried after it."""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self.fixed = min(prompt.prefix_length, len(prompt.token_ids) - 1)
        self.is_new = True
        self.forget()

    def forget(self) -> None:
        self.prefix = NO_SLOTS
        self._children: dict[tuple[int, int], int] = {}
        self._latest: dict[Tokens, Slots] = {}  # Spares most steps a walk from the root.

    @property
    def held(self) -> Slots:
        return np.concatenate([self.prefix, np.fromiter(self._children.values(), np.int64)])

    def known(self, tokens: Tokens, rows: int) -> Slots:
        """The slots of as many of the first tokens as have one."""
        start = self._latest.get(tokens[:-rows], self.prefix)
        slot, found = int(start[-1]) if len(start) else PADDING, []
        for token_id in tokens[len(start) :]:
            if (slot := self._children.get((slot, token_id), PADDING)) == PADDING:
                break
            found.append(slot)
        return np.concatenate([start, found]) if found else start

    def learn(self, paths: dict[Tokens, Slots], fresh: int | None = None) -> None:
        """Enter the last `fresh` tokens of each path, by default all after the prefix."""
        for tokens, slots in paths.items():
            first = len(self.prefix) if fresh is None else len(slots) - fresh
            own = slots[first:].tolist()
            parents = [int(slots[first - 1]) if first else PADDING, *own]
            self._children.update(
                zip(zip(parents, tokens[first:], strict=False), own, strict=False)
            )
        self._latest = paths

    def keep_only(self, sequences: Iterable[Tokens]) -> None:
        found = {tokens: self.known(tokens, 1) for tokens in sequences}
        self._children = {}
        self.learn({tokens[: len(slots)]: slots for tokens, slots in found.items()})


class _Prefix(NamedTuple):
    slots: Slots
    spans: tuple[Span, ...]


class Memory:
    """Runs share nothing but a whole fixed prefix, so none can guess another's prompt in parts."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._prefixes: OrderedDict[Tokens, _Prefix] = OrderedDict()
        self._last_used: WeakKeyDictionary[PooledReading, int] = WeakKeyDictionary()
        self._ticks = count()

    @property
    def run_slots(self) -> int:
        return limits.kv_cache_bytes // self._pool.slot_bytes

    def use(self, reading: PooledReading) -> None:
        """Mark it as in use. A reading that holds nothing gets its prefix, if it is here."""
        if reading not in self._last_used:
            tokens = reading.prompt.token_ids[: reading.fixed]
            if prefix := self._prefixes.get(tokens):
                self._prefixes.move_to_end(tokens)
                reading.prefix = prefix.slots
                if reading.is_new:
                    saved = sum(span.seconds for span in prefix.spans)
                    reading.cached = CachedPrefix(len(tokens), saved)
        reading.is_new = False
        self._last_used[reading] = next(self._ticks)

    def keep_prefix(self, tokens: Tokens, slots: Slots, spans: Sequence[Span]) -> None:
        most = limits.prefix_cache_bytes // self._pool.slot_bytes
        if len(tokens) <= most:
            self._prefixes.setdefault(tokens, _Prefix(slots, tuple(spans)))
        while self._prefix_slots > most:
            self._prefixes.popitem(last=False)

    def make_room(self, needed: int, in_use: dict[PooledReading, list[Tokens]]) -> None:
        """Grow up to the bound, and then take from idle runs, and from side branches.

        It frees a quarter more than it must, so that few steps come here.
        """
        if self._pool.free >= needed:
            return
        pool, most = self._pool, self.run_slots + self._prefix_slots

        def has_room() -> bool:
            held = [reading.held for reading in self._last_used]
            pool.keep_only([*held, *(prefix.slots for prefix in self._prefixes.values())])
            used = pool.size - pool.free
            if used + needed > most - self.run_slots // 4:
                return False
            if pool.free < needed + used // 4 and pool.size < most:
                pool.grow(min(most, max(2 * pool.size, 2 * (used + needed))))
            return True

        by_age = sorted(self._last_used.items(), key=lambda pair: pair[1])
        for reading in (reading for reading, _ in by_age if reading not in in_use):
            if has_room():
                return
            reading.forget()
            del self._last_used[reading]
        if has_room():
            return
        for reading, sequences in in_use.items():
            reading.keep_only(sequences)
        if not has_room() and pool.free < needed:  # A pass gets what it needs, bound or no bound.
            pool.grow(max(most, pool.size + needed + pool.size // 8))

    @property
    def _prefix_slots(self) -> int:
        return sum(map(len, self._prefixes))
