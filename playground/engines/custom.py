"""A user's own engine: a function from a constraint and a vocabulary to a `Matcher`.

The built-in engines are held to their laws by tests. This one is checked as it runs.
"""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from playground.constraints.base import Constraint
from playground.core.errors import Busy, ConstraintError, EngineError, InputError
from playground.core.trace import name_of
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.matcher import Matcher

MatcherFactory = Callable[[Constraint, Vocabulary], Matcher]


class CustomMatcher(Matcher):
    """Does what the user's matcher does, and turns a fault of that into an `EngineError`."""

    def __init__(
        self, factory: MatcherFactory, constraint: Constraint, vocabulary: Vocabulary
    ) -> None:
        super().__init__(vocabulary)
        self.engine = name_of(factory)
        self._constraint = constraint
        try:
            self._inner = factory(constraint, vocabulary)
        except (ConstraintError, Busy):
            raise
        except Exception as error:
            raise EngineError(
                f"The engine {self.engine} raised {type(error).__name__}: {error}",
                hint="It is called with a constraint and a vocabulary, and returns a Matcher.",
            ) from error
        if not isinstance(self._inner, Matcher):
            kind = type(self._inner).__name__
            raise InputError(f"The engine {self.engine} returned a {kind}, not a Matcher.")
        if not hasattr(self._inner, "_ended"):
            raise InputError(f"The engine {self.engine} must call super().__init__(vocabulary).")
        self.exact, self.narrows = self._inner.exact, self._inner.narrows
        self.notes = tuple(self._inner.notes)
        self._inner = self._forked()  # The factory may keep the matcher, and hand it out again.

    def compute_mask(self) -> Mask:
        given = self._call("compute_mask")
        try:
            mask = np.asarray(given.cpu() if hasattr(given, "cpu") else given)
        except (TypeError, ValueError):
            mask = np.empty(0, object)
        if mask.shape != (self.vocabulary.size,) or mask.dtype != np.bool_:
            raise EngineError(
                f"{self.engine}.compute_mask must return {self.vocabulary.size:,} bools, one for "
                f"each token, not a {type(given).__name__} of {mask.dtype} and shape {mask.shape}."
            )
        result: Mask = mask & self.vocabulary.has_text
        return result

    def consume_token(self, token_id: int) -> bool:
        return self._ask("consume_token", token_id)

    def is_accepting(self) -> bool:
        return self._ask("is_accepting")

    def validate_token(self, token_id: int) -> bool:
        if type(self._inner).validate_token is Matcher.validate_token:
            return super().validate_token(token_id)
        return self._ask("validate_token", token_id)

    def validate_end(self) -> bool:
        return self._ask("validate_end")

    def exact_mask(self) -> Mask:
        mask = self.mask()
        for token_id in () if self.exact else np.flatnonzero(mask).tolist():
            mask[token_id] = self.allows(token_id)
        return mask

    def fork(self) -> Self:
        twin = super().fork()
        twin._inner = self._forked()
        return twin

    def _forked(self) -> Matcher:
        """Unless the matcher has a `fork` of its own, all of its state is copied."""
        if type(self._inner).fork is not Matcher.fork:
            twin = self._call("fork")
            if twin is self._inner or not isinstance(twin, Matcher):
                raise EngineError(f"{self.engine}.fork must return a new Matcher.")
            return twin
        shared = self.vocabulary, self.vocabulary.tokens, self._constraint
        try:
            return copy.deepcopy(self._inner, {id(value): value for value in shared})
        except Exception as error:
            message = f"The matcher of {self.engine} cannot be copied: {error}"
            raise EngineError(message, hint="Give it a fork method.") from error

    def _ask(self, method: str, *arguments: int) -> bool:
        answer = self._call(method, *arguments)
        if not isinstance(answer, bool | np.bool_):
            message = f"{self.engine}.{method} must return True or False, not {answer!r:.60}."
            raise EngineError(message)
        return bool(answer)

    def _call(self, method: str, *arguments: int) -> Any:
        try:
            return getattr(self._inner, method)(*arguments)
        except Busy:  # It wraps one of our matchers, which was crowded out. That is no fault.
            raise
        except Exception as error:
            message = f"{self.engine}.{method} raised {type(error).__name__}: {error}"
            raise EngineError(message) from error
