"""csd's matcher. It holds only a position: a masker computes the masks, and caches its work."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, Self, TypeVar, cast
from weakref import WeakSet

from playground.automata.parsing.recogniser import PrefixRecogniser
from playground.automata.syntax import Syntax
from playground.constraints.base import Procedural
from playground.constraints.completion import CompletionPoints
from playground.constraints.quotes import Substrings
from playground.constraints.refusals import EmptyLanguage
from playground.core.errors import OverLimit, UnsupportedConstraint
from playground.core.timeouts.deadline import Deadline
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.csd.completion_masks import CompletionMasker
from playground.engines.csd.grammar_masks import GrammarMasker
from playground.engines.csd.quote_masks import QuoteMasker
from playground.engines.csd.trie import Trie, trie_for
from playground.engines.matcher import Matcher

CACHE_BYTES = 120_000_000
T = TypeVar("T")


class Masker(PrefixRecogniser, Protocol):
    """A byte-level recogniser that can also give the mask at a position."""

    def mask(self, position: Any, /) -> Mask: ...
    def release(self) -> None:
        """Free the caches at once. The masker is not used again."""


_MASKERS: dict[type[Procedural], Callable[[Any, Vocabulary, Trie], Masker]] = {
    CompletionPoints: CompletionMasker,
    Substrings: QuoteMasker,
}


class _SharedMasker:
    """The masker of all the forks of one matcher. When its caches are full, it is replaced."""

    def __init__(self, make: Callable[[], Masker]) -> None:
        self.make = make
        self.masker: Masker | None = None
        self.max_bytes = CACHE_BYTES
        # Still true after Ctrl-C or an error, when the caches may hold half of an answer.
        self.is_answering = False
        self.lock = threading.RLock()
        self.users: WeakSet[CsdMatcher] = WeakSet()

    def get(self) -> Masker:
        if self.is_answering or (self.masker and self.masker.footprint > self.max_bytes):
            self.discard()
        self.masker = self.masker or self.make()
        return self.masker

    def discard(self) -> None:
        if self.masker:
            self.masker.release()
        self.masker = None
        for matcher in self.users:
            matcher.position = None  # It would keep the old masker alive.


class CsdMatcher(Matcher):
    """`position` is None after the masker was replaced. The text is then fed to the new one."""

    engine = "csd"

    def __init__(self, vocabulary: Vocabulary, make_masker: Callable[[], Masker]) -> None:
        super().__init__(vocabulary)
        self._shared = _SharedMasker(make_masker)
        self._shared.users.add(self)
        self.position = self._shared.get().start
        self._history: tuple[Any, bytes] | None = None  # The text, as a list that forks share.

    def compute_mask(self) -> Mask:
        return self._ask(lambda masker: masker.mask(self.position))

    def is_accepting(self) -> bool:
        return bool(self._ask(lambda masker: masker.accepts(self.position)))

    def consume_token(self, token_id: int) -> bool:
        return self.consume_bytes(self.vocabulary.tokens[token_id])

    def consume_bytes(self, data: bytes) -> bool:
        """Like `consume_token`, for bytes that need be neither a token nor whole characters."""
        with _stepping(), self._shared.lock:
            if position := self._ask(lambda masker: masker.feed(self.position, data)):
                self.position, self._history = position, (self._history, data)
        return bool(position)

    def state_key(self) -> Hashable:
        return None if self._shared.is_answering else cast(Hashable, self.position)

    def fork(self) -> Self:
        with self._shared.lock:
            twin = super().fork()
            self._shared.users.add(twin)
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin.position = None
        twin._shared = _SharedMasker(self._shared.make)
        twin._shared.users.add(twin)
        return twin

    def warm_up(self) -> None:
        self.is_accepting()

    def _ask(self, question: Callable[[Masker], T]) -> T:
        shared = self._shared
        with _stepping(), shared.lock:
            try:
                masker = shared.get()
                shared.is_answering = True
                if self.position is None:
                    self._replay(masker)
                answer = question(masker)
                shared.is_answering = False
                return answer
            except UnsupportedConstraint as error:
                raise OverLimit(f"csd gave up: {error.message}", hint=error.hint) from None
            except (OverLimit, RecursionError):
                shared.discard()  # The caches that it has filled may be huge.
                raise

    def _replay(self, masker: Masker) -> None:
        pieces, link = [], self._history
        while link:
            link, piece = link
            pieces.append(piece)
        before = masker.footprint
        self.position = masker.feed(masker.start, b"".join(reversed(pieces)))
        # A text so long that it fills the caches alone must not empty them at every step.
        needed = (masker.footprint - before) * 3 // 2
        self._shared.max_bytes = max(self._shared.max_bytes, needed)


def _stepping() -> Deadline:
    return Deadline("step_seconds", "A step of csd")


def build(syntax: Syntax, vocabulary: Vocabulary) -> CsdMatcher:
    trie = trie_for(vocabulary)
    matcher = CsdMatcher(vocabulary, lambda: GrammarMasker(syntax, trie))
    if not matcher.position:
        raise EmptyLanguage("No text satisfies this constraint.")
    return matcher


def build_procedural(form: Procedural, vocabulary: Vocabulary) -> CsdMatcher:
    trie = trie_for(vocabulary)
    return CsdMatcher(vocabulary, lambda: _MASKERS[type(form)](form, vocabulary, trie))
