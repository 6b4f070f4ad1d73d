"""Passes on the model's own kind of cache, for a network that cannot use the pool."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import transformers

from playground.core.trace import Prompt
from playground.models import clock
from playground.models.base import Cost, Reading, Row, Wanted
from playground.models.chat.prefixes import shared_length
from playground.models.local.kv_cache.network import Network

_MOST_CACHES = 4


class PlainPasses:
    """One sequence at a time, with no shared prefix. The last few readings keep their caches."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._caches: WeakKeyDictionary[Reading, tuple[Any, tuple[int, ...]]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def read(self, prompt: Prompt) -> Reading:
        return Reading(prompt)

    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        with self._lock:
            return [self._pass(*one) for one in wanted]

    @torch.inference_mode()
    def _pass(self, reading: Reading, completion: tuple[int, ...], rows: int) -> list[Row]:
        device, tokens = self._network.device, reading.prompt.token_ids + completion
        began = clock.now(device)
        # Taken out, since an interrupted pass leaves it half written.
        cache, read = self._caches.pop(reading, (None, ()))
        cache, start = _cropped(cache, read, tokens[:-rows])
        fresh = torch.tensor([tokens[start:]], device=device)
        logits, cache = self._network(rows, cache, input_ids=fresh)
        copies = [row.to(device, torch.float32, copy=True) for row in logits[0]]
        cost = Cost((clock.Span(began, clock.now(device)),), rows, len(tokens) - start > rows)
        self._caches[reading] = cache, tokens
        for idle in list(self._caches)[:-_MOST_CACHES]:
            del self._caches[idle]
        return [Row(row, cost) for row in copies]


def _cropped(cache: Any, read: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[Any, int]:
    """The cache for as much of `wanted` as it can give, and how many tokens that is."""
    if cache is not None and read == wanted:
        return cache, len(read)
    # A sliding window or a recurrent state has forgotten its past, and must be recomputed.
    if any(type(layer) is not transformers.DynamicLayer for layer in getattr(cache, "layers", [0])):
        return None, 0
    shared = shared_length(read, wanted)
    if shared < len(read):
        cache.crop(shared - len(read))
    return cache, shared
