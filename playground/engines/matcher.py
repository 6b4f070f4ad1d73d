"""The type that every engine implements."""

from __future__ import annotations

import copy
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

import numpy as np

from playground.core.errors import TokenRejected
from playground.core.trace import Step
from playground.core.vocabulary import Mask, Vocabulary, pack, quoted

Aside = Callable[[], AbstractContextManager[object]]


class Matcher(ABC):
    """A place in a constraint: which tokens may come next.

    `notes` say why `auto` chose this engine, and anything that was left out or ignored. `narrows`
    is true where the engine uses a narrowing that the definitions permit. `compile_seconds` is
    what compiling took, even if that was earlier and this one is `cached`. An engine supplies the
    methods that start with an underscore, and deals only in tokens that have text.
    """

    engine: str
    exact: bool = True
    narrows: bool = False
    notes: tuple[str, ...] = ()
    compile_seconds: float = 0.0
    cached: bool = False
    _footprint: int = 0  # About how many bytes it holds before it is used.
    _transit: float = 0.0  # Seconds on the way to a worker and back, which are no compile time.

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._ended = False

    def mask(self) -> Mask:
        """A new array that is true for each allowed token. After the end token, none is."""
        if self._ended:
            return np.zeros(self.vocabulary.size, np.bool_)
        mask = self._text_mask()
        may_end = self._may_end()
        for token_id in self.vocabulary.eos_ids:
            mask[token_id] = may_end
        return mask

    def packed_mask(self) -> bytes:
        """The mask with token `i` as bit `i % 8` of byte `i // 8`."""
        return pack(self.mask())

    def advance(self, token_id: int) -> None:
        """Take the token, or raise `TokenRejected` and stay as before."""
        token_id = operator.index(token_id)
        if not 0 <= token_id < self.vocabulary.size:
            raise TokenRejected(f"There is no token {token_id} in this vocabulary.")
        if self._ended:
            raise TokenRejected("No token may follow the end token.")
        if text := self.vocabulary.tokens[token_id]:
            if not self._take(token_id):
                raise TokenRejected(f"The constraint does not allow {quoted(text)} here.")
        elif token_id not in self.vocabulary.eos_ids:
            name = self.vocabulary.special_name(token_id)
            raise TokenRejected(f"{name} is a special or padding token, which is never allowed.")
        elif self._accept_end():
            self._ended = True
        else:
            raise TokenRejected("The text cannot end here: the constraint does not accept it yet.")

    def try_advance(self, token_id: int) -> bool:
        """As `advance`, but returns whether the token was taken."""
        try:
            self.advance(token_id)
        except TokenRejected:
            return False
        return True

    def exact_mask(self) -> Mask:
        """The tokens that `advance` takes: the mask, less an inexact matcher's surplus."""
        return self.mask()

    @property
    def path(self) -> str | None:
        """With callbacks: the path of the value that one now governs."""
        return None

    @property
    def queue(self) -> tuple[int, ...]:
        """With callbacks: the tokens that are to be inserted next."""
        return ()

    def commit(self, token_id: int, aside: Aside = nullcontext) -> bool:
        """With callbacks: if the token would begin one's value, ask it and mask by its answer.

        The callback runs inside `aside()`, so that a step can leave its time out.
        """
        return False

    def callback_at(self, token_id: int) -> str | None:
        """With callbacks: the path of the one that this token would ask, without asking it."""
        return None

    def recall(self, steps: Sequence[Step]) -> None:  # noqa: B027
        """With callbacks: learn their answers from a saved run."""

    def fork(self) -> Self:
        """An independent matcher at the same place. Override this if the state is mutable."""
        return copy.copy(self)

    def _unshared(self) -> Self:
        """A fork of an unused matcher that shares no cache either, so its times are its own."""
        return self.fork()

    def _prepare(self) -> None:  # noqa: B027
        """After `_unshared`: do again what part of the compile could not be kept."""

    @abstractmethod
    def _text_mask(self) -> Mask:
        """A new array. The entries of the end tokens are overwritten."""

    @abstractmethod
    def _may_end(self) -> bool: ...

    @abstractmethod
    def _take(self, token_id: int) -> bool:
        """Move on and return True, or change nothing and return False."""

    def _allows(self, token_id: int) -> bool:
        """Whether `_take` would succeed. Override this if a fork is costly."""
        return self.fork()._take(token_id)

    def _accept_end(self) -> bool:
        """An inexact matcher may refuse here an end that its mask allowed."""
        return self._may_end()


class Unconstrained(Matcher):
    """Any text, ending anywhere."""

    engine = "none"

    def _text_mask(self) -> Mask:
        return self.vocabulary.has_text.copy()

    def _may_end(self) -> bool:
        return True

    def _take(self, token_id: int) -> bool:
        return True
