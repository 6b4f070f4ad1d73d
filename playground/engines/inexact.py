"""The last resort of `auto`: mask by a wider constraint, and refuse the surplus in `advance`."""

from __future__ import annotations

from typing import Self

import numpy as np

from playground.constraints.base import Declared
from playground.constraints.relaxation import Relaxation
from playground.core.timeouts.deadline import Deadline, tick
from playground.core.vocabulary import Mask
from playground.engines.matcher import Matcher


class InexactMatcher(Matcher):
    """`wider` is an exact matcher of the relaxation's syntax."""

    exact = False

    def __init__(self, constraint: Declared, relaxation: Relaxation, wider: Matcher) -> None:
        super().__init__(wider.vocabulary)
        self.engine, self.memory_bytes = wider.engine, wider.memory_bytes
        self.notes = (
            f"The mask allows too much, as it cannot follow {' or '.join(relaxation.constructs)}. "
            "Its figures are bounds, and a token that turns out wrong is struck and drawn again.",
        )
        self._constraint, self._relaxation, self._wider = constraint, relaxation, wider
        self._text = b""

    def fork(self) -> Self:
        twin = super().fork()
        twin._wider = self._wider.fork()
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin._wider = self._wider.cold_copy()
        return twin

    def warm_up(self) -> None:
        self._wider.warm_up()

    def exact_mask(self) -> Mask:
        mask, tokens = self.mask(), self.vocabulary.tokens
        with _checking():
            for token_id in np.flatnonzero(mask).tolist():
                tick()
                if not tokens[token_id]:
                    mask[token_id] = self.validate_end()
                elif self._relaxation.may_fault(tokens[token_id]):
                    mask[token_id] = self._passes(token_id)
        return mask

    def compute_mask(self) -> Mask:
        return self._wider.compute_mask()

    def is_accepting(self) -> bool:
        return self._wider.is_accepting()

    def consume_token(self, token_id: int) -> bool:
        # The late check reads only text that the wider matcher takes.
        if not (self._wider.validate_token(token_id) and self._passes(token_id)):
            return False
        self._wider.advance(token_id)
        self._text += self.vocabulary.tokens[token_id]
        return True

    def _passes(self, token_id: int) -> bool:
        text = self._text + self.vocabulary.tokens[token_id]
        with _checking():
            return self._relaxation.fault(text, len(self._text)) is None

    def validate_end(self) -> bool:
        return self.is_accepting() and self._constraint.fault(self._text.decode()) is None


def _checking() -> Deadline:
    return Deadline("step_seconds", "Checking what the mask cannot follow")
