"""Matchers that are made of other matchers, whatever their engines."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from playground.constraints.base import Constraint, RelaxedSyntax
from playground.core.timeouts.deadline import Deadline, check_deadline
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.matcher import Matcher


class _Composite(Matcher):
    """Its mask is the union of the masks of its parts."""

    def __init__(self, parts: Sequence[Matcher], vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.engine = " and ".join(dict.fromkeys(part.engine for part in parts))
        self.memory_bytes = sum(part.memory_bytes for part in parts)
        self._parts = list(parts)

    def compute_mask(self) -> Mask:
        mask = self._parts[0].compute_mask()
        for part in self._parts[1:]:
            mask |= part.compute_mask()
        return mask

    def is_accepting(self) -> bool:
        return any(part.is_accepting() for part in self._parts)

    def fork(self) -> Self:
        twin = super().fork()
        twin._parts = [part.fork() for part in self._parts]
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin._parts = [part.cold_copy() for part in self._parts]
        return twin

    def warm_up(self) -> None:
        for part in self._parts:
            part.warm_up()


class UnionMatcher(_Composite):
    """Allows what any of its parts allows. Each is dropped once it refuses a token."""

    def __init__(self, parts: Sequence[Matcher], vocabulary: Vocabulary) -> None:
        super().__init__(parts, vocabulary)
        self.exact = all(part.exact for part in parts)
        self.narrows = any(part.narrows for part in parts)
        self.notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))

    def consume_token(self, token_id: int) -> bool:
        advanced = [part for part in self._parts if part.try_advance(token_id)]
        self._parts = advanced or self._parts
        return bool(advanced)

    def validate_token(self, token_id: int) -> bool:
        return any(part.allows(token_id) for part in self._parts)

    def validate_end(self) -> bool:
        return any(part.validate_end() for part in self._parts)

    def exact_mask(self) -> Mask:
        mask = self.mask()
        if not self.exact:
            mask &= np.any([part.exact_mask() for part in self._parts], axis=0)
        return mask


class InexactMatcher(_Composite):
    """The last resort of `auto`: it masks by a wider grammar, and refuses the surplus in `advance`.

    Checking every token of the vocabulary would be slow, so only the drawn one is checked. If it
    fails, the step draws again without it, which is rejection sampling.
    """

    exact = False

    def __init__(self, wider: Matcher, relaxed: RelaxedSyntax, constraint: Constraint) -> None:
        super().__init__([wider], wider.vocabulary)
        self.notes = (
            f"The mask allows too much, as it cannot follow {' or '.join(relaxed.constructs)}. "
            "Its figures are bounds, and a token that turns out wrong is struck and drawn again.",
        )
        self._relaxed = relaxed
        self._constraint = constraint
        self._text = b""
        # A step asks `allows` and then `advance`. With these, the slow checks run only once.
        self._valid_token: int | None = None
        self._end_is_valid = False

    @property
    def _wider(self) -> Matcher:
        return self._parts[0]

    def consume_token(self, token_id: int) -> bool:
        if not self.validate_token(token_id):
            return False
        self._wider.advance(token_id)
        self._text += self.vocabulary.tokens[token_id]
        self._valid_token = None
        self._end_is_valid = False
        return True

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

    def _passes_check(self, token_id: int) -> bool:
        text = self._text + self.vocabulary.tokens[token_id]
        with _checking():
            return self._relaxed.violation(text, len(self._text)) is None


def _checking() -> Deadline:
    return Deadline("step_seconds", "Checking what the mask cannot follow")
