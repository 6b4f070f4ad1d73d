"""Find the first byte at which a text stops being the beginning of an accepted one.

A judge follows the constraint's lowered form byte by byte, so it needs no vocabulary and no engine.
It decides where the text fails, and the narrator of the constraint's kind says why.

>>> import playground as pg
>>> index, reason = judge_for(pg.Regex("[0-9]+px")).refusal(prefix=b"12", data=b"pt")
>>> index, reason.text
(1, "the regex expects x, not 't'")
"""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

from playground.automata.parsing.recogniser import Recogniser
from playground.constraints.base import (
    Alternative,
    Constraint,
    LoweredForm,
    Procedural,
    RelaxedSyntax,
    UnionOf,
)
from playground.constraints.explain.narrators import Narrator, wording_of
from playground.constraints.explain.reason import Reason
from playground.constraints.explain.tracker import Tracker
from playground.core.errors import OverLimit


class Judge:
    """The judge of one constraint that is no union. Use its `tracker` only inside `locked()`."""

    def __init__(self, constraint: Constraint, form: LoweredForm | None = None) -> None:
        self.constraint = constraint
        self._lock = threading.RLock()
        self._narrator: Narrator | None = None
        form = form or constraint.lowered_form()
        self._relaxed = form if isinstance(form, RelaxedSyntax) else None
        assert not isinstance(form, UnionOf), "Use judge_for."
        if isinstance(form, Procedural):
            self.tracker = Tracker(form.recogniser)
            return
        syntax = form.wider.syntax if isinstance(form, RelaxedSyntax) else form.syntax
        self.tracker = Tracker(partial(Recogniser, syntax))
        if not self.tracker.recogniser.start:
            raise constraint.unsatisfiable()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock and the time limit for one question. Judges are shared between threads."""
        with self.constraint.deadline("Following the text through"), self._lock:
            try:
                yield
            except OverLimit:  # The caches that it has filled may be huge.
                self.tracker.forget()
                self._narrator = None
                raise

    @property
    def narrator(self) -> Narrator:
        if self._narrator is None:
            self._narrator = wording_of(self.constraint).narrator(self.constraint, self.tracker)
        return self._narrator

    def branch(self, prefix: bytes) -> "Judge":
        """The judge whose `tracker` follows this text: in a union, that of an alternative."""
        return self

    def active(self, prefix: bytes) -> Reason:
        """The part of the constraint that governs what follows the prefix."""
        with self.locked():
            return self.narrator.active(prefix)

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        """The index of the first byte of `data` that cannot follow the prefix, and why."""
        with self.locked():
            count, _ = self.tracker.read(prefix, data)
            if violation := self._first_violation(prefix, data[:count]):
                return violation
            if count == len(data):
                return None
            return count, self.narrator.refused(prefix + data[:count], data[count:])

    def refusal_to_end(self, text: bytes) -> Reason | None:
        """Why the text cannot end here, or None if it can."""
        with self.locked():
            _, may_end = self.tracker.read(text, b"")
            if not may_end:
                return self.narrator.refused(text, b"")
            error = self._relaxed and self.constraint.validation_error(text.decode())
            return Reason(error.rstrip(".")) if error else None

    def _first_violation(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        """Like `refusal`, for what a relaxed syntax lets through."""
        if not (data and (relaxed := self._relaxed)):
            return None

        def violation_at(index: int) -> str:
            return relaxed.violation(prefix + data[: index + 1], len(prefix)) or ""

        if not violation_at(len(data) - 1):
            return None
        # More text never mends a violation, so the first one can be found by bisection.
        first = bisect_left(range(len(data)), True, key=lambda index: bool(violation_at(index)))
        return first, Reason(violation_at(first))


class _UnionJudge(Judge):
    """Asks the judge of each alternative. Only those, which `branch` gives, have a tracker."""

    def __init__(self, constraint: Constraint, union: UnionOf) -> None:
        self.constraint = constraint
        self._judges = [(part, judge_for(part.constraint)) for part in union.alternatives]

    def branch(self, prefix: bytes) -> Judge:
        _, judge = self._viable(prefix)[-1]
        return judge

    def active(self, prefix: bytes) -> Reason:
        return _joined([(part, judge.active(prefix)) for part, judge in self._viable(prefix)[-1:]])

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        refusals = []
        for part, judge in self._viable(prefix):
            if (refusal := judge.refusal(prefix, data)) is None:
                return None
            refusals.append((part, *refusal))
        last = max(index for _, index, _ in refusals)
        return last, _joined([(part, why) for part, index, why in refusals if index == last])

    def refusal_to_end(self, text: bytes) -> Reason | None:
        viable = self._viable(text)
        reasons = [(part, why) for part, judge in viable if (why := judge.refusal_to_end(text))]
        return _joined(reasons) if len(reasons) == len(viable) else None

    def _viable(self, prefix: bytes) -> list[tuple[Alternative, Judge]]:
        """The alternatives that accept some text which begins with the prefix."""
        viable = []
        for part, judge in self._judges:
            with judge.locked():
                if judge.tracker.position(prefix):
                    viable.append((part, judge))
        return viable


def _joined(reasons: list[tuple[Alternative, Reason]]) -> Reason:
    """The reason of the last alternative in full, and a few words for each of the others."""
    *others, (last, reason) = reasons
    if last.label is None:
        return reason
    ruled_out = "".join(f", and {part.ruled_out}" for part, _ in others)
    # The spans point into the alternative's own source, which is not the union's.
    return replace(reason, text=f"in {last.label}, {reason.text}{ruled_out}", spans=())


def judge_for(constraint: Constraint) -> Judge:
    """The judge of any constraint. The last few are cached, as each step of a run asks again."""
    with constraint.deadline("Compiling"):
        return _cached_judge(constraint) if constraint.is_cacheable else _new_judge(constraint)


def _new_judge(constraint: Constraint) -> Judge:
    form = constraint.lowered_form()
    return _UnionJudge(constraint, form) if isinstance(form, UnionOf) else Judge(constraint, form)


_cached_judge = lru_cache(maxsize=8)(_new_judge)
