"""What a detector returns, a `Finding`, and what it reads, the `Evidence` of a run."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakKeyDictionary

from playground.analysis.export import trace_of
from playground.analysis.findings import edits
from playground.constraints.base import Constraint
from playground.constraints.explain.judge import Judge, judge_for
from playground.constraints.explain.reason import Reason
from playground.constraints.kinds import from_source
from playground.core.errors import Busy, ConstraintError, EngineError, PlaygroundError
from playground.core.trace import Candidate, ConstraintSource, Step, Trace, bytes_of

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[][{},:]', re.DOTALL)


@dataclass(frozen=True)
class Force:
    """Keep the steps before `step`, and take this token there."""

    step: int
    token_id: int


@dataclass(frozen=True)
class Fix:
    """A field is None where nothing changes. `prompt` is a raw prompt, as a user gives it."""

    label: str
    constraint: ConstraintSource | None = None
    prompt: str | None = None
    max_tokens: int | None = None
    force: Force | None = None
    show_schema: bool | None = None


@dataclass(frozen=True)
class Finding:
    """`title` and `text` are whole sentences. Backticks in `text` mark code."""

    kind: str
    step: int
    title: str
    text: str
    fix: Fix | None = None

    def __str__(self) -> str:
        fix = f" Fix: {self.fix.label}." if self.fix else ""
        return f"Step {self.step}: {self.title} {self.text}{fix}"


class Findings(list[Finding]):
    """`untested` has a sentence for each check that needs the model, or that met a limit."""

    untested: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.untested])


@dataclass
class _AnswerCache:
    """The page asks for findings at every pause of a run, so slow answers outlive one call."""

    steps: list[Step] = field(default_factory=list)
    answers: dict[tuple[Hashable, int], Any] = field(default_factory=dict)
    judge: Judge | None = None
    gaps: set[str] = field(default_factory=set)


_caches: WeakKeyDictionary[Session, _AnswerCache] = WeakKeyDictionary()


class Evidence:
    """A run's steps and its answer, which is `output`. `offsets[i]` is where step `i` begins there.

    The constraint governs `answer_steps`. The others wrote reasoning or the model's own markers.
    A saved run has no `session` and no `vocabulary`, and no `constraint` if that was code.
    """

    def __init__(self, run: Session | Trace) -> None:
        self.trace = trace_of(run)
        self.session = session = None if isinstance(run, Trace) else run
        self.vocabulary = session.vocabulary if session else None
        self.source = self.trace.constraint
        self.constraint = session.constraint if session else _from_saved(self.source)
        self.steps = list(self.trace.steps)
        self.untested: list[str] = []
        text = bytes_of(self.steps).decode(errors="surrogateescape")
        _, answer, start = self.trace.prompt.reply.split(text)
        self.output = answer.encode(errors="surrogateescape")
        skipped = len(text[:start].encode(errors="surrogateescape"))
        lengths = (len(step.chosen.token_bytes) for step in self.steps)
        offsets = list(accumulate(lengths, initial=-skipped))
        self.offsets = [min(max(0, offset), len(self.output)) for offset in offsets]
        self.answer_steps = [
            step
            for step in self.steps
            if offsets[step.index] >= 0 and offsets[step.index + 1] <= len(self.output)
        ]
        self.finished = self.trace.stop_reason == "eos"
        cache = _caches.setdefault(session, _AnswerCache()) if session else _AnswerCache()
        self._cache = cache
        unchanged = sum(old is new for old, new in zip(cache.steps, self.steps, strict=False))
        if unchanged < len(cache.steps):  # The run was rewound.
            cache.answers = {key: a for key, a in cache.answers.items() if key[1] < unchanged}
        cache.steps = self.steps

    def text_before(self, index: int) -> bytes:
        return self.output[: self.offsets[index]]

    def text_from(self, index: int, length: int = 200) -> bytes:
        return self.output[self.offsets[index] : self.offsets[index] + length]

    def in_key(self, index: int) -> bool:
        """Whether the step begins inside the name of a JSON property, or at its closing quote."""
        return any(start < self.offsets[index] < end for start, end in self._keys)

    @cached_property
    def _keys(self) -> list[tuple[int, int]]:
        """It needs no schema, since a regex or a grammar may spell JSON too."""
        keys = []
        containers: list[bytes] = []
        last = b""
        for token in _JSON_TOKEN.finditer(self.output):
            if token[0] in b"{[":
                containers.append(token[0])
            elif token[0] in b"}]":
                containers = containers[:-1]
            elif token[0][:1] == b'"' and last in (b"{", b",") and containers[-1:] == [b"{"]:
                keys.append(token.span())
            last = token[0]
        return keys

    def needs_model(self, what: str) -> None:
        """Record a check that only a session can make."""
        self.untested.append(f"{what} needs the model: pass Session.from_trace(model, trace).")

    def cached(self, question: Hashable, index: int, answer: Callable[[], T]) -> T:
        """Compute an answer once. It must depend on no step after `index`."""
        answers = self._cache.answers
        if (question, index) not in answers:
            answers[question, index] = answer()
        return cast(T, answers[question, index])

    def allows(self, index: int, data: bytes) -> bool:
        """Whether the constraint is known to allow these bytes at a step. See also `refusal`."""
        return self.cached(data, index, lambda: self._verdict(index, data)) is True

    def refusal(self, index: int, data: bytes) -> tuple[int, Reason] | None:
        """The first of these bytes that the constraint refuses at a step, and why.

        It is None also where the constraint cannot tell, as at a time limit.
        """
        verdict = self.cached(data, index, lambda: self._verdict(index, data)) if data else False
        return None if isinstance(verdict, bool) else verdict

    def _verdict(self, index: int, data: bytes) -> tuple[int, Reason] | bool:
        """A refusal, or True if the bytes are allowed, or False if the constraint cannot tell."""
        if self.constraint is None:
            return False
        try:
            self._cache.judge = self._cache.judge or judge_for(self.constraint)
            return self._cache.judge.refusal(self.text_before(index), data) or True
        except PlaygroundError as error:
            self._note_limit(error)
            return False

    def edit_allows(self, edited: ConstraintSource, prefix: bytes) -> bool | None:
        """Whether an edited constraint allows a prefix. None if that cannot be told."""
        try:
            return edits.allows_prefix(edited, prefix)
        except EngineError as error:
            self._note_limit(error)
            return None

    def _note_limit(self, error: PlaygroundError) -> None:
        """A constraint's own limit leaves a gap that is named. A busy machine ends the search."""
        if isinstance(error, Busy):
            raise error
        if isinstance(error, EngineError):
            self._cache.gaps.add(f"A note or a fix may be missing. {error.message}")

    @property
    def gaps(self) -> list[str]:
        """A sentence for each limit that left a question open."""
        return sorted(self._cache.gaps)


def _from_saved(source: ConstraintSource | None) -> Constraint | None:
    try:
        return from_source(source) if source else None
    except ConstraintError:  # It holds a completion engine, of which only the name is saved.
        return None


def masked_argmax(step: Step) -> Candidate | None:
    """The model's likeliest token at a step, if the mask removed it."""
    best_allowed = step.top_allowed[0] if step.top_allowed else step.chosen
    if step.top_masked and step.top_masked[0].log_prob > best_allowed.log_prob:
        return step.top_masked[0]
    return None
