"""What is kept between compiles: tables of a vocabulary, and compiled constraints."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakKeyDictionary

from playground.core.limits import limits
from playground.core.timeouts.deadline import paused
from playground.core.vocabulary import Vocabulary
from playground.engines.matcher import Matcher

T = TypeVar("T")


def per_vocabulary(make: Callable[[Vocabulary], T]) -> Callable[[Vocabulary], T]:
    """Keeps the result for as long as the vocabulary lives. Making it is no compile's time."""
    made: WeakKeyDictionary[Vocabulary, T] = WeakKeyDictionary()
    lock = threading.Lock()

    def get(vocabulary: Vocabulary) -> T:
        if vocabulary not in made:
            with paused(), lock:
                if vocabulary not in made:
                    made[vocabulary] = make(vocabulary)
        return made[vocabulary]

    return get


class Compiled:
    """Matchers that no one has used, the most recently wanted last."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Matcher] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Matcher | None:
        with self._lock:
            if (kept := self._kept.pop(key, None)) is None:
                return None
            self._kept[key] = kept
        matcher = kept.cold_copy()
        matcher.warm_up()
        matcher.cached = True
        return matcher

    def keep(self, key: Hashable, matcher: Matcher) -> None:
        if matcher.memory_bytes > limits.compiled_bytes:
            return
        kept = matcher.cold_copy()
        with self._lock:
            self._kept[key] = kept
            held = sum(entry.memory_bytes for entry in self._kept.values())
            while held > limits.compiled_bytes:
                held -= self._kept.pop(next(iter(self._kept))).memory_bytes


@lru_cache(maxsize=2)
def compiled_for(vocabulary: Vocabulary) -> Compiled:
    """A matcher keeps its vocabulary alive, so only the last two vocabularies have any kept."""
    return Compiled()
