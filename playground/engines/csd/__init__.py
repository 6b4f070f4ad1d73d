"""csd: Synchromesh's constrained semantic decoding, for grammars and for completion engines."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, Self
from weakref import WeakSet

from playground.automata.parsing.reader import Reader
from playground.automata.syntax import Syntax
from playground.constraints.base import Constraint, Declared, Lowered
from playground.constraints.completion import CompletionEngine
from playground.constraints.lark_engine import (
    LarkCompletionEngine,
    first_point,
    grammar_of,
    overrides,
)
from playground.constraints.quotes import Quotes
from playground.core.errors import OverLimit, UnsupportedConstraint
from playground.core.timeouts.deadline import Deadline
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.csd.grammar_masks import GrammarMachine
from playground.engines.csd.passage_masks import PassageMachine
from playground.engines.csd.point_masks import PointMachine
from playground.engines.csd.trie import trie_for
from playground.engines.matcher import Matcher
from playground.engines.refusals import regular_syntax

NAME = "csd"
CACHE_BYTES = 120_000_000


class Machine(Reader, Protocol):
    def mask(self, position: Any, /) -> Mask: ...
    def release(self) -> None:
        """Free the caches at once. The machine is not used again."""


class _Shared:
    """The machine of all the forks of one matcher. When its caches are full it is replaced."""

    def __init__(self, make: Callable[[], Machine]) -> None:
        self.make = make
        self.machine: Machine | None = None
        self.limit = CACHE_BYTES
        self.lock = threading.RLock()
        self.users: WeakSet[CsdMatcher] = WeakSet()

    def ready(self) -> Machine:
        if self.machine and self.machine.footprint > self.limit:
            self.discard()
        self.machine = self.machine or self.make()
        return self.machine

    def discard(self) -> None:
        if self.machine:
            self.machine.release()
        self.machine = None
        for matcher in self.users:
            matcher._position = None  # It would keep the old machine alive.


class CsdMatcher(Matcher):
    engine = NAME

    def __init__(self, vocabulary: Vocabulary, make: Callable[[], Machine]) -> None:
        super().__init__(vocabulary)
        self._shared = _Shared(make)
        self._shared.users.add(self)
        self._position = self._shared.ready().start
        self._history: tuple[Any, bytes] | None = None  # A linked list, which forks share.

    def fork(self) -> Self:
        with self._shared.lock:
            twin = super().fork()
            self._shared.users.add(twin)
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin._shared, twin._position = _Shared(self._shared.make), None
        twin._shared.users.add(twin)
        return twin

    def warm_up(self) -> None:
        self._ask("accepts")

    @property
    def text(self) -> bytes:
        pieces, link = [], self._history
        while link:
            link, piece = link
            pieces.append(piece)
        return b"".join(reversed(pieces))

    def compute_mask(self) -> Mask:
        mask: Mask = self._ask("mask")
        return mask

    def is_accepting(self) -> bool:
        return bool(self._ask("accepts"))

    def consume_token(self, token_id: int) -> bool:
        return self.consume_bytes(self.vocabulary.tokens[token_id])

    def take_bytes(self, data: bytes) -> bool:  # OLD: consume_bytes
        return self.consume_bytes(data)

    def consume_bytes(self, data: bytes) -> bool:
        with _stepping(), self._shared.lock:
            if position := self._ask("feed", data):
                self._position, self._history = position, (self._history, data)
        return bool(position)

    def _ask(self, question: str, *arguments: bytes) -> Any:
        shared = self._shared
        with _stepping(), shared.lock:
            try:
                machine = shared.ready()
                if self._position is None:
                    before = machine.footprint
                    self._position = machine.feed(machine.start, self.text)
                    # A text so long that it fills the caches alone must not empty them each step.
                    shared.limit = max(shared.limit, (machine.footprint - before) * 3 // 2)
                return getattr(machine, question)(self._position, *arguments)
            except UnsupportedConstraint as error:
                raise OverLimit(f"csd gave up: {error.message}", hint=error.hint) from None
            except (OverLimit, RecursionError):
                shared.discard()  # It was interrupted, and may hold half of an answer.
                raise


def _stepping() -> Deadline:
    return Deadline("step_seconds", "A step of csd")


def build(constraint: Constraint | Syntax, vocabulary: Vocabulary) -> CsdMatcher:
    if isinstance(constraint, Syntax):
        constraint = Lowered(constraint)
    trie = trie_for(vocabulary)
    if isinstance(constraint, Quotes):
        return CsdMatcher(vocabulary, partial(PassageMachine, constraint, vocabulary, trie))
    if isinstance(constraint, LarkCompletionEngine) and not overrides(
        constraint, "complete", "is_complete", "narrow"
    ):
        constraint = grammar_of(constraint)
    if isinstance(constraint, CompletionEngine):
        engine = constraint
        return CsdMatcher(vocabulary, lambda: PointMachine(*first_point(engine), vocabulary, trie))
    syntax = regular_syntax(NAME, constraint)
    matcher = CsdMatcher(vocabulary, lambda: GrammarMachine(syntax, trie))
    if not matcher._position and isinstance(constraint, Declared):
        raise constraint.unsatisfiable()
    return matcher
