"""csd's matcher. It holds only a state: a masker computes the masks, and a cache keeps them."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, Self, TypeVar, cast
from weakref import WeakSet

from playground.automata.syntax import Syntax
from playground.constraints.base import Procedural
from playground.constraints.completion import CompletionPoints
from playground.constraints.quotes import Substrings
from playground.constraints.refusals import EmptyLanguage
from playground.core.errors import OverLimit, UnsupportedConstraint
from playground.core.timeouts.deadline import Deadline
from playground.core.vocabulary import Mask, Vocabulary, unpack_mask
from playground.engines.csd.completion_masks import CompletionMasker
from playground.engines.csd.grammar_masks import GrammarMasker
from playground.engines.csd.quote_masks import QuoteMasker
from playground.engines.csd.states import Masker, State, StateCache
from playground.engines.csd.trie import Trie, trie_for
from playground.engines.matcher import Matcher

CACHE_BYTES = 120_000_000
_UNPACKED_MASKS = 32  # So many are kept as arrays, since a copy is quicker than unpacking the bits.
_LOST = State(None)  # Stands for a state whose cache is gone. It knows no answer and no move.
T = TypeVar("T")

_MASKERS: dict[type[Procedural], Callable[[Any, Vocabulary, Trie], Masker]] = {
    CompletionPoints: CompletionMasker,
    Substrings: QuoteMasker,
}


class _SharedCache:
    """The cache of all the forks of one matcher. When it is full, it is replaced."""

    def __init__(self, make_masker: Callable[[], Masker], vocabulary: Vocabulary) -> None:
        self.make_masker = make_masker
        self.cache: StateCache | None = None
        self.max_bytes = CACHE_BYTES
        # Still true after Ctrl-C or an error, when the masker may hold half of an answer.
        self.is_changing = False
        self.lock = threading.RLock()
        self.users: WeakSet[CsdMatcher] = WeakSet()
        self.unpacked = lru_cache(_UNPACKED_MASKS)(partial(unpack_mask, size=vocabulary.size))

    def begin_change(self) -> StateCache:
        """A cache that is sound and has room. The caller resets `is_changing` when it is done."""
        was_interrupted, self.is_changing = self.is_changing, True
        if was_interrupted or (self.cache and self.cache.footprint > self.max_bytes):
            self.discard()
        self.cache = self.cache or StateCache(self.make_masker())
        return self.cache

    def discard(self) -> None:
        for matcher in self.users:
            matcher.state = _LOST
        if self.cache:
            self.cache.release()
        self.cache = None


class CsdMatcher(Matcher):
    """Each method first looks in the state, and only for something new does it `_ask` the cache."""

    engine = "csd"

    def __init__(self, vocabulary: Vocabulary, make_masker: Callable[[], Masker]) -> None:
        super().__init__(vocabulary)
        self._shared = _SharedCache(make_masker, vocabulary)
        self._shared.users.add(self)
        cache = self._shared.cache = StateCache(make_masker())
        self.state = cache.state_at(cache.masker.start)
        self._history: tuple[Any, bytes] | None = None  # The text, as a list that forks share.

    def compute_mask(self) -> Mask:
        bits = self.state.packed_mask or self._ask(StateCache.packed_mask)
        return self._shared.unpacked(bits).copy()

    def is_accepting(self) -> bool:
        accepting = self.state.accepting
        return self._ask(StateCache.accepts) if accepting is None else accepting

    def consume_token(self, token_id: int) -> bool:
        return self.consume_bytes(self.vocabulary.tokens[token_id])

    def consume_bytes(self, data: bytes) -> bool:
        """Like `consume_token`, for bytes that need be neither a token nor whole characters."""
        with self._shared.lock:
            state = self.state.known_after(data)
            if state is None or state is _LOST:
                state = self._ask(StateCache.after, data)
            if not state.position:
                return False
            self.state, self._history = state, (self._history, data)
        return True

    def state_key(self) -> Hashable:
        return None if self._shared.is_changing else cast(Hashable, self.state.position)

    def fork(self) -> Self:
        with self._shared.lock:
            twin = super().fork()
            self._shared.users.add(twin)
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin.state = _LOST
        twin._shared = _SharedCache(self._shared.make_masker, self.vocabulary)
        twin._shared.users.add(twin)
        return twin

    def warm_up(self) -> None:
        self.is_accepting()

    def _ask(self, question: Callable[..., T], *arguments: bytes) -> T:
        """Call a method of the cache on this matcher's state, within the limits of a step."""
        shared = self._shared
        with Deadline("step_seconds", "A step of csd"), shared.lock:
            try:
                cache = shared.begin_change()
                if self.state is _LOST:
                    self._replay(cache)
                answer = question(cache, self.state, *arguments)
                shared.is_changing = False
                return answer
            except UnsupportedConstraint as error:
                raise OverLimit(f"csd gave up: {error.message}", hint=error.hint) from None
            except (OverLimit, RecursionError):
                shared.discard()  # The caches that it has filled may be huge.
                raise

    def _replay(self, cache: StateCache) -> None:
        """Find the state again in a new cache, by feeding it the whole text."""
        pieces, link = [], self._history
        while link:
            link, piece = link
            pieces.append(piece)
        before = cache.footprint
        position = cache.masker.feed(cache.masker.start, b"".join(reversed(pieces)))
        self.state = cache.state_at(position)
        # A text so long that it fills the caches alone must not empty them at every step.
        needed = (cache.footprint - before) * 3 // 2
        self._shared.max_bytes = max(self._shared.max_bytes, needed)


def build(syntax: Syntax, vocabulary: Vocabulary) -> CsdMatcher:
    trie = trie_for(vocabulary)
    matcher = CsdMatcher(vocabulary, lambda: GrammarMasker(syntax, trie))
    if not matcher.state.position:
        raise EmptyLanguage("No text satisfies this constraint.")
    return matcher


def build_procedural(form: Procedural, vocabulary: Vocabulary) -> CsdMatcher:
    trie = trie_for(vocabulary)
    return CsdMatcher(vocabulary, lambda: _MASKERS[type(form)](form, vocabulary, trie))
