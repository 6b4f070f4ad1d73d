"""Matchers that are made of other matchers, whatever their engines."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from playground.constraints.base import Constraint, RelaxedSyntax
from playground.core.timeouts.deadline import Deadline, check_deadline
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.matcher import Matcher


class UnionMatcher(Matcher):
    """Allows what any of its matchers allows. Each is dropped once it refuses a token."""

    def __init__(self, matchers: Sequence[Matcher], vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.engine = " and ".join(dict.fromkeys(matcher.engine for matcher in matchers))
        self.exact = all(matcher.exact for matcher in matchers)
        self.narrows = any(matcher.narrows for matcher in matchers)
        self.notes = tuple(dict.fromkeys(note for matcher in matchers for note in matcher.notes))
        self.memory_bytes = sum(matcher.memory_bytes for matcher in matchers)
        self._viable = list(matchers)

    def compute_mask(self) -> Mask:
        mask = self._viable[0].compute_mask()
        for matcher in self._viable[1:]:
            mask |= matcher.compute_mask()
        return mask

    def consume_token(self, token_id: int) -> bool:
        takers = [matcher for matcher in self._viable if matcher.try_advance(token_id)]
        self._viable = takers or self._viable
        return bool(takers)

    def is_accepting(self) -> bool:
        return any(matcher.is_accepting() for matcher in self._viable)

    def validate_token(self, token_id: int) -> bool:
        return any(matcher.allows(token_id) for matcher in self._viable)

    def validate_end(self) -> bool:
        return any(matcher.validate_end() for matcher in self._viable)

    def exact_mask(self) -> Mask:
        mask = self.mask()
        if not self.exact:
            mask &= np.any([matcher.exact_mask() for matcher in self._viable], axis=0)
        return mask

    def fork(self) -> Self:
        twin = super().fork()
        twin._viable = [matcher.fork() for matcher in self._viable]
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin._viable = [matcher.cold_copy() for matcher in self._viable]
        return twin

    def warm_up(self) -> None:
        for matcher in self._viable:
            matcher.warm_up()


class InexactMatcher(Matcher):
    """The last resort of `auto`: it masks by a wider grammar, and refuses the surplus in `advance`.

    Checking every token of the vocabulary would be slow, so only the drawn one is checked. If it
    fails, the step draws again without it, which is rejection sampling.
    """

    exact = False

    def __init__(self, wider: Matcher, relaxed: RelaxedSyntax, constraint: Constraint) -> None:
        super().__init__(wider.vocabulary)
        self.engine = wider.engine
        self.memory_bytes = wider.memory_bytes
        self.notes = (
            f"The mask allows too much, as it cannot follow {' or '.join(relaxed.constructs)}. "
            "Its figures are bounds, and a token that turns out wrong is struck and drawn again.",
        )
        self._wider = wider
        self._relaxed = relaxed
        self._constraint = constraint
        self._text = b""
        # A step asks `allows` and then `advance`. With these, the slow checks run only once.
        self._valid_token: int | None = None
        self._end_is_valid = False

    def compute_mask(self) -> Mask:
        return self._wider.compute_mask()

    def consume_token(self, token_id: int) -> bool:
        if not self.validate_token(token_id):
            return False
        self._wider.advance(token_id)
        self._text += self.vocabulary.tokens[token_id]
        self._valid_token = None
        self._end_is_valid = False
        return True

    def is_accepting(self) -> bool:
        return self._wider.is_accepting()

    def validate_token(self, token_id: int) -> bool:
        if token_id == self._valid_token:
            return True
        # The order matters: the check can only read text that the wider grammar allows.
        if self._wider.validate_token(token_id) and self._passes_check(token_id):
            self._valid_token = token_id
        return token_id == self._valid_token

    def validate_end(self) -> bool:
        if not self._end_is_valid and self.is_accepting():
            self._end_is_valid = self._constraint.validation_error(self._text.decode()) is None
        return self._end_is_valid

    def exact_mask(self) -> Mask:
        mask = self.mask()
        with _checking():
            for token_id in np.flatnonzero(mask).tolist():
                check_deadline()
                text = self.vocabulary.tokens[token_id]
                if not text:
                    mask[token_id] = self.validate_end()
                elif self._relaxed.may_violate(text):
                    mask[token_id] = self._passes_check(token_id)
        return mask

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

    def _passes_check(self, token_id: int) -> bool:
        text = self._text + self.vocabulary.tokens[token_id]
        with _checking():
            return self._relaxed.violation(text, len(self._text)) is None


def _checking() -> Deadline:
    return Deadline("step_seconds", "Checking what the mask cannot follow")
