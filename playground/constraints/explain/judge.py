"""Decide where a text stops being possible, with no vocabulary, and have that put into words."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from playground.automata.parsing.recogniser import Recogniser
from playground.constraints.base import Constraint, Declared
from playground.constraints.choice import Choice
from playground.constraints.completion import CompletionEngine
from playground.constraints.completion_points import Follower
from playground.constraints.explain.choice import ChoiceNarrator
from playground.constraints.explain.completion import CompletionNarrator
from playground.constraints.explain.grammar import GrammarNarrator
from playground.constraints.explain.quotes import QuoteNarrator
from playground.constraints.explain.reason import Narrator, Reason
from playground.constraints.explain.regex import RegexNarrator
from playground.constraints.explain.tracker import Tracker
from playground.constraints.grammar import Grammar
from playground.constraints.lark_engine import first_point
from playground.constraints.passages import Passages
from playground.constraints.quotes import Quotes
from playground.constraints.regex import Regex
from playground.constraints.relaxation import Relaxation, relaxation_of
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import OverLimit
from playground.core.timeouts.cached import cached_property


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
        elif isinstance(constraint, Quotes):
            self.tracker = Tracker(lambda: Passages(constraint))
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
            case Quotes():
                return QuoteNarrator(self.constraint, self.tracker)
            case ToolCalls():
                from playground.constraints.explain.calls import (
                    CallNarrator,  # It imports jsonschema.
                )

                return CallNarrator(self.constraint)
        from playground.constraints.explain.schema import SchemaNarrator  # It imports jsonschema.

        assert isinstance(self.constraint, JsonSchema)
        return SchemaNarrator(self.constraint)

    def branch(self, prefix: bytes) -> Judge:
        """The judge whose `tracker` follows a text that begins so."""
        return self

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


class _EitherJudge(Judge):
    """For tools with an answer's constraint. It has no tracker of its own."""

    def __init__(self, calls: ToolCalls) -> None:
        self.constraint, self._answer = calls, calls.answer
        self._judges = [judge_for(branch) for branch in calls.branches]

    def branch(self, prefix: bytes) -> Judge:
        return self._open(prefix)[-1]

    def active(self, prefix: bytes) -> Reason:
        return self._joined([(judge, judge.active(prefix)) for judge in self._open(prefix)[-1:]])

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        found = []
        for judge in self._open(prefix):
            if (refusal := judge.refusal(prefix, data)) is None:
                return None
            found.append((refusal[0], judge, refusal[1]))
        last = max(count for count, _, _ in found)
        return last, self._joined([(judge, why) for count, judge, why in found if count == last])

    def refusal_to_end(self, text: bytes) -> Reason | None:
        judges = self._open(text)
        found = [(judge, why) for judge in judges if (why := judge.refusal_to_end(text))]
        return self._joined(found) if len(found) == len(judges) else None

    def _open(self, prefix: bytes) -> list[Judge]:
        def follows(judge: Judge) -> bool:
            with judge.asked():
                return bool(judge.tracker.position(prefix))

        return list(filter(follows, self._judges))

    def _joined(self, reasons: list[tuple[Judge, Reason]]) -> Reason:
        judge, reason = reasons[-1]
        if judge.constraint != self._answer:
            return reason
        nor = ", and it begins no call" if len(reasons) > 1 else ""
        # Its spans are places in the answer's source, which is not this constraint's.
        return replace(reason, text=f"in the answer, {reason.text}{nor}", spans=())


def judge_for(constraint: Constraint) -> Judge:
    """The last few are kept. A completion engine's code may have changed, so its judge is not."""
    with constraint.deadline("Compiling"):
        if isinstance(constraint, ToolCalls) and constraint.branches:
            return _EitherJudge(constraint)
        is_code = isinstance(constraint, CompletionEngine)
        return Judge(constraint) if is_code else _remembered(constraint)


_remembered = lru_cache(maxsize=8)(Judge)
