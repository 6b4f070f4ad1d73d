"""A run as the detectors read it. What is slow to learn about a step is learnt once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakKeyDictionary

from playground.constraints.explain.judge import Judge, judge_for
from playground.constraints.explain.reason import Reason
from playground.core.errors import PlaygroundError
from playground.core.trace import Candidate, Step, bytes_of

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")


@dataclass
class _Memory:
    steps: list[Step] = field(default_factory=list)
    facts: dict[tuple[object, int], Any] = field(default_factory=dict)


_memories: WeakKeyDictionary[Session, _Memory] = WeakKeyDictionary()


class Reading:
    """`offsets[i]` is where step `i` begins in the bytes of `output`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.vocabulary = session.vocabulary
        self.source = session.constraint.describe() if session.constraint else None
        self.steps = session.steps
        self.output = bytes_of(self.steps)
        self.offsets = [0, *accumulate(len(step.chosen.token_bytes) for step in self.steps)]
        self.finished = session.stop_reason == "eos"
        self._memory = memory = _memories.setdefault(session, _Memory())
        kept = sum(a is b for a, b in zip(memory.steps, self.steps, strict=False))
        if kept < len(memory.steps):
            memory.facts = {key: fact for key, fact in memory.facts.items() if key[1] < kept}
        memory.steps = self.steps

    def before(self, index: int) -> bytes:
        return self.output[: self.offsets[index]]

    def onward(self, index: int, most: int = 200) -> bytes:
        return self.output[self.offsets[index] : self.offsets[index] + most]

    def remember(self, question: object, index: int, answer: Callable[[], T]) -> T:
        """The answer must depend on no step after `index`."""
        facts = self._memory.facts
        if (question, index) not in facts:
            facts[question, index] = answer()
        return cast(T, facts[question, index])

    def takes(self, index: int, data: bytes) -> bool:
        """Whether the constraint is known to let `data` come at a step."""
        return self._verdict(index, data) is True

    def refusal(self, index: int, token: Candidate) -> tuple[int, Reason] | None:
        """The byte at which a token fails and why. None if the constraint gives no reason."""
        verdict = self._verdict(index, token.token_bytes) if token.token_bytes else False
        return None if isinstance(verdict, bool) else verdict

    def _verdict(self, index: int, data: bytes) -> tuple[int, Reason] | bool:
        def ask() -> tuple[int, Reason] | bool:
            try:
                return self._judge().refusal(self.before(index), data) or True
            except PlaygroundError:  # A finding that cannot be confirmed is not made.
                return False

        return self.remember(data, index, ask)

    def _judge(self) -> Judge:
        constraint = self.session.constraint
        assert constraint is not None
        return self.remember("judge", -1, lambda: judge_for(constraint))


def denied(step: Step) -> Candidate | None:
    """The model's first choice at a step, if the mask removed it."""
    best = max((c.log_prob for c in step.top_allowed[:1]), default=step.chosen.log_prob)
    return next((c for c in step.top_masked[:1] if c.log_prob > best), None)


def allows(step: Step, token_id: int) -> bool:
    return bool(step.packed_mask[token_id >> 3] >> (token_id & 7) & 1)


def squeezed(data: bytes) -> bytes:
    """A text without its white space."""
    return b"".join(data.split())
