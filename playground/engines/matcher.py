"""`Matcher`: the tokens that a constraint allows after the text so far.

Constrained decoding asks a constraint two things at each step. `mask()` says which tokens of the
vocabulary keep the text on the way to one that the constraint accepts. `advance(token_id)` appends
the token that was drawn. The end token is allowed exactly when the text is accepted as it stands.

>>> import playground as pg
>>> vocabulary = pg.Vocabulary([b"", b"a", b"b", b"ab"], eos_ids=[0])
>>> matcher = pg.compile(pg.Regex("ab+"), vocabulary)
>>> matcher.mask().tolist()  # "a" and "ab" can begin a match. "b" and the end token cannot.
[False, True, False, True]
>>> matcher.advance(3)
>>> matcher.mask().tolist()  # After "ab", the text may end or take another "b".
[True, False, True, False]

This class handles the end token, special tokens and bad ids once for all engines. An engine
subclasses it and writes three methods about tokens that have text: `compute_mask`, `consume_token`
and `is_accepting`. They are named after those of llguidance's `LLMatcher`.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Self

import numpy as np

from playground.core.arguments import as_token_id
from playground.core.errors import TokenRejected
from playground.core.vocabulary import Mask, Vocabulary, pack_mask, quote_bytes


class Matcher(ABC):
    """The state of a constraint after some tokens. `compile` gives one at the start of the text."""

    engine: str  # The name of the engine that computes the masks.
    exact: bool = True  # If not, the mask may allow tokens that `advance` then refuses.
    narrows: bool = False  # The engine may leave out some accepted texts, as the manual lists.
    notes: tuple[str, ...] = ()  # Why `auto` chose this engine, and what was left out or ignored.
    cached: bool = False  # It came from the cache of compiled constraints.
    compile_seconds: float = 0.0  # For a cached matcher, this is the time of the first compile.
    transit_seconds: float = 0.0  # Sending data to a worker and back, which is not compile time.
    at_budget: bool = False
    """True if a free text has used up its tokens, so that the mask closes it."""
    memory_bytes: int = 0  # Roughly what it holds before it is used. The cache evicts by this.

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._ended = False

    # What a decoding loop calls.

    def mask(self) -> Mask:
        """A new array that is true for each allowed token. After the end token, none is."""
        if self._ended:
            return np.zeros(self.vocabulary.size, np.bool_)
        mask = self.compute_mask()
        may_end = self.is_accepting()
        for eos_id in self.vocabulary.eos_ids:
            mask[eos_id] = may_end
        return mask

    def advance(self, token_id: int) -> None:
        """Append the token, or raise `TokenRejected` and stay as before."""
        token_id = as_token_id(token_id)
        if not 0 <= token_id < self.vocabulary.size:
            raise TokenRejected(f"There is no token {token_id} in this vocabulary.")
        if self._ended:
            raise TokenRejected("No token may follow the end token.")
        if text := self.vocabulary.tokens[token_id]:
            if not self.consume_token(token_id):
                raise TokenRejected(f"The constraint does not allow {quote_bytes(text)} here.")
        elif token_id not in self.vocabulary.eos_ids:
            name = self.vocabulary.special_name(token_id)
            raise TokenRejected(f"{name} is a special or padding token, which is never allowed.")
        elif self.validate_end():
            self._ended = True
        else:
            raise TokenRejected("The text cannot end here: the constraint does not accept it yet.")

    def try_advance(self, token_id: int) -> bool:
        """Like `advance`, but return whether the token was taken."""
        try:
            self.advance(token_id)
        except TokenRejected:
            return False
        return True

    def allows(self, token_id: int) -> bool:
        """Whether `advance` would take the token. It changes nothing, and needs no whole mask."""
        token_id = as_token_id(token_id)
        if self._ended or not 0 <= token_id < self.vocabulary.size:
            return False
        if self.vocabulary.tokens[token_id]:
            return self.validate_token(token_id)
        return token_id in self.vocabulary.eos_ids and self.validate_end()

    def exact_mask(self) -> Mask:
        """The tokens that `advance` takes. Unless the matcher is `exact`, this is slow."""
        return self.mask()

    def packed_mask(self) -> bytes:
        """The mask with token `i` as bit `i % 8` of byte `i // 8`."""
        return pack_mask(self.mask())

    def fork(self) -> Self:
        """An independent matcher in the same state. An engine with mutable state extends this."""
        return copy.copy(self)

    # What an engine must implement.

    @abstractmethod
    def compute_mask(self) -> Mask:
        """A new array that is true for each allowed token with text. End tokens are set later."""

    @abstractmethod
    def consume_token(self, token_id: int) -> bool:
        """Append a token that has text and return True, or change nothing and return False."""

    @abstractmethod
    def is_accepting(self) -> bool:
        """Whether the mask allows the text to end here."""

    # What an engine may override.

    def validate_token(self, token_id: int) -> bool:
        """Whether `consume_token` would succeed. Override this if a fork is costly."""
        return self.fork().consume_token(token_id)

    def validate_end(self) -> bool:
        """Whether the text may really end here. Only an inexact mask can be wrong about that."""
        return self.is_accepting()

    def state_key(self) -> Hashable:
        """A value that two forks share only if they are in the same state, or None if unknown."""
        return None

    def cold_copy(self) -> Self:
        """A fork of an unused matcher that shares none of the caches which fill as it is used.

        The cache of compiled constraints stores and hands out such copies, so that the mask times
        of one run never depend on the runs before it.
        """
        return self.fork()

    def warm_up(self) -> None:  # noqa: B027
        """After `cold_copy`, redo the part of compiling that the copy left behind."""


class Unconstrained(Matcher):
    """The matcher of a run with no constraint. It allows any text, which may end anywhere."""

    engine = "none"

    def compute_mask(self) -> Mask:
        return self.vocabulary.has_text.copy()

    def consume_token(self, token_id: int) -> bool:
        return True

    def is_accepting(self) -> bool:
        return True
