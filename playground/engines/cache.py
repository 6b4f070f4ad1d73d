"""What is cached between compiles: the tables of a vocabulary, and compiled constraints."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from playground.core.limits import limits
from playground.core.timeouts.deadline import deadline_paused
from playground.core.vocabulary import Vocabulary
from playground.engines.matcher import Matcher

T = TypeVar("T")


def per_vocabulary(make: Callable[[Vocabulary], T]) -> Callable[[Vocabulary], T]:
    """Cache a result for as long as its vocabulary lives. Making it is not counted as compiling."""
    results: WeakKeyDictionary[Vocabulary, T] = WeakKeyDictionary()
    lock = threading.Lock()

    def get(vocabulary: Vocabulary) -> T:
        if vocabulary not in results:
            with deadline_paused(), lock:
                if vocabulary not in results:
                    results[vocabulary] = make(vocabulary)
        return results[vocabulary]

    return get


class MatcherCache:
    """An LRU cache of unused matchers, bounded by their memory. It takes and gives cold copies."""

    def __init__(self, max_bytes: int) -> None:
        self._matchers = LRUCache[Hashable, Matcher](max_bytes, lambda m: m.memory_bytes)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Matcher | None:
        with self._lock:
            stored = self._matchers.get(key)
        if stored is None:
            return None
        matcher = stored.cold_copy()
        matcher.warm_up()
        matcher.cached = True
        return matcher

    def put(self, key: Hashable, matcher: Matcher) -> None:
        if matcher.memory_bytes <= self._matchers.maxsize:
            stored = matcher.cold_copy()
            with self._lock:
                self._matchers[key] = stored


def matcher_cache(vocabulary: Vocabulary) -> MatcherCache:
    return _matcher_cache(vocabulary, limits.compiled_bytes)


@lru_cache(maxsize=2)  # A matcher keeps its vocabulary alive, so only the last two have a cache.
def _matcher_cache(vocabulary: Vocabulary, max_bytes: int) -> MatcherCache:
    return MatcherCache(max_bytes)
