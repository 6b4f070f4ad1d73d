"""The judge of one grammar or procedure: a recogniser says where a text fails, a narrator why."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.parsing.tracker import Tracker
from playground.constraints.base import (
    Constraint,
    LoweredForm,
    Part,
    Procedural,
    RelaxedSyntax,
    SpecialTokenSyntax,
    grammar_form,
)
from playground.constraints.explain.narrators import Narrator, wording_of
from playground.constraints.explain.reason import Reason
from playground.core.timeouts.deadline import Deadline


class PartJudge:
    """The judge of a constraint that has no parts. Use its `tracker` only inside `locked()`."""

    def __init__(self, constraint: Constraint, form: LoweredForm) -> None:
        self.constraint = constraint
        self._lock = threading.RLock()
        self._narrator: Narrator | None = None
        self._relaxed = form if isinstance(form, RelaxedSyntax) else None
        self.is_free_text = isinstance(form, SpecialTokenSyntax) and form.is_free_text
        if grammar := grammar_form(form):
            self.tracker = Tracker(partial(Recogniser, grammar.syntax))
            if not self.tracker.recogniser.start:
                raise constraint.unsatisfiable()
        else:
            self.tracker = Tracker(cast(Procedural, form).recogniser)

    def deadline(self) -> Deadline:
        return self.constraint.deadline("Following the text through")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock for one question. Judges are shared between threads."""
        with self._lock:
            try:
                yield
            except BaseException:  # The caches may be huge, or after Ctrl-C hold half of an answer.
                self.tracker.forget()
                self._narrator = None
                raise

    @property
    def narrator(self) -> Narrator:
        if self._narrator is None:
            self._narrator = wording_of(self.constraint).narrator(self.constraint, self.tracker)
        return self._narrator

    def part_at(self, prefix: bytes, data: bytes = b"") -> tuple[PartJudge, int]:
        return self, 0

    def cut(self, text: bytes, has_ended: bool) -> list[tuple[Part, int, int]]:
        return [(Part(self.constraint), 0, len(text))]

    def active(self, prefix: bytes, data: bytes = b"") -> Reason:
        with self.deadline(), self.locked():
            return self.narrator.active(prefix)

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        with self.deadline(), self.locked():
            count, _ = self.tracker.read(prefix, data)
            if violation := self._first_violation(prefix, data[:count]):
                return violation
            if count == len(data):
                return None
            return count, self.narrator.refused(prefix + data[:count], data[count:])

    def refusal_to_end(self, text: bytes) -> Reason | None:
        with self.deadline(), self.locked():
            _, may_end = self.tracker.read(text, b"")
            if not may_end:
                return self.narrator.refused(text, b"")
            plain = self.constraint.without_classes()
            error = self._relaxed and plain.validation_error(text.decode())
            return Reason(error.rstrip(".")) if error else None

    def reach(self, prefix: bytes, data: bytes) -> tuple[int, list[int]]:
        """How many bytes of `data` can follow the prefix, and after how many the text may end."""
        with self.deadline(), self.locked():
            position, count, ends = self.tracker.position(prefix), 0, []
            recogniser = self.tracker.recogniser
            for byte in data:
                if not (position := recogniser.feed(position, bytes([byte]))):
                    break
                count += 1
                if recogniser.accepts(position):
                    ends.append(count)
            if violation := self._first_violation(prefix, data[:count]):
                count = violation[0]
            if self._relaxed:
                ends = [end for end in ends if not self.refusal_to_end(prefix + data[:end])]
            return count, ends

    def allowed(self, prefix: bytes, texts: Iterable[bytes]) -> set[bytes]:
        """Those of the texts that can follow the prefix. No reason is worded, so this is quick."""
        with self.deadline(), self.locked():
            position, feed = self.tracker.position(prefix), self.tracker.recogniser.feed
            viable = [text for text in texts if feed(position, text)]
            return {text for text in viable if not self._first_violation(prefix, text)}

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
