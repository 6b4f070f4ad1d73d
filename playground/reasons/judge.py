"""Decide where a text stops being possible, with no vocabulary, and have that put into words."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from playground.bounds.cached import cached_property
from playground.constraints.base import Constraint, Declared
from playground.constraints.choice import Choice
from playground.constraints.completion import CompletionEngine
from playground.constraints.grammar import Grammar
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.errors import OverLimit
from playground.parsing.lark_engine import first_point
from playground.parsing.points import Follower
from playground.parsing.recogniser import Recogniser
from playground.parsing.relaxation import Relaxation, relaxation_of
from playground.reasons.choice import ChoiceNarrator
from playground.reasons.completion import CompletionNarrator
from playground.reasons.grammar import GrammarNarrator
from playground.reasons.reason import Narrator, Reason
from playground.reasons.regex import RegexNarrator
from playground.reasons.tracker import Tracker


class Judge:
    """Enter `asked` to use `tracker` or `narrator` directly."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self._lock = threading.RLock()
        self._relaxation: Relaxation | None = None
        if isinstance(constraint, Declared):
            self._relaxation = relaxation_of(constraint)
            syntax = (self._relaxation or constraint).syntax
            self.tracker = Tracker(lambda: Recogniser(syntax))
            if not self.tracker.reader.start:
                raise constraint.unsatisfiable()
        else:
            assert isinstance(constraint, CompletionEngine)
            self.tracker = Tracker(lambda: Follower(*first_point(constraint)))

    @contextmanager
    def asked(self) -> Iterator[None]:
        with self.constraint.deadline("Following the text through"), self._lock:
            try:
                yield
            except OverLimit:  # What it has gathered may be huge.
                self.tracker.forget()
                vars(self).pop("narrator", None)
                raise

    @cached_property
    def narrator(self) -> Narrator:
        match self.constraint:
            case Regex():
                return RegexNarrator(self.constraint)
            case Choice():
                return ChoiceNarrator(self.constraint)
            case Grammar():
                return GrammarNarrator(self.constraint, self.tracker)
            case CompletionEngine():
                return CompletionNarrator(self.constraint, self.tracker)
        from playground.reasons.schema import SchemaNarrator  # It imports jsonschema.

        assert isinstance(self.constraint, JsonSchema)
        return SchemaNarrator(self.constraint)

    def active(self, prefix: bytes) -> Reason:
        with self.asked():
            return self.narrator.active(prefix)

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        """The first byte of `data` that cannot follow the prefix, and why. None if all can."""
        with self.asked():
            count, _ = self.tracker.read(prefix, data)
            if (relaxation := self._relaxation) and count:

                def fault(index: int) -> str | None:
                    return relaxation.fault(prefix + data[: index + 1], len(prefix))

                if fault(count - 1):
                    index = bisect_left(range(count), True, key=lambda n: bool(fault(n)))
                    return index, Reason(fault(index) or "")
            if count == len(data):
                return None
            return count, self.narrator.refused(prefix + data[:count], data[count:])

    def refusal_to_end(self, text: bytes) -> Reason | None:
        with self.asked():
            if not self.tracker.read(text, b"")[1]:
                return self.narrator.refused(text, b"")
            fault = self._relaxation and self.constraint.fault(text.decode())
            return Reason(fault.rstrip(".")) if fault else None


def judge_for(constraint: Constraint) -> Judge:
    """The last few are kept. A completion engine's code may have changed, so its judge is not."""
    with constraint.deadline("Compiling"):
        return _remembered(constraint) if isinstance(constraint, Declared) else Judge(constraint)


_remembered = lru_cache(maxsize=8)(Judge)
