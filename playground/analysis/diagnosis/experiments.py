"""Run the rest of a run again under another constraint, within a budget of tokens.

Every experiment shares the run's scorer. So the steps that it has in common with the run, or with
an earlier experiment, take no forward pass. It also shares the seed: a draw depends only on the
seed and the step's index, so a sampled run changes only where its mask does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from playground.analysis.diagnosis.harm import Harm
from playground.analysis.diagnosis.json_values import leaves
from playground.analysis.diagnosis.regions import Region
from playground.analysis.diagnosis.result import Cause, Suspect
from playground.analysis.findings import apply_fix
from playground.analysis.findings.finding import Evidence, Fix, Force
from playground.analysis.findings.loops import loop_start
from playground.analysis.importance import Job
from playground.constraints.rebuild import rebuilt
from playground.core.errors import (
    ConstraintError,
    EngineError,
    RunStopped,
    TokenRejected,
    UnsupportedConstraint,
)
from playground.core.trace import ConstraintSource, Prompt, Step, bytes_of

if TYPE_CHECKING:
    from playground.decoding.session import Session

_DEFAULT_LIMIT = 256  # Of `apply_fix`.
_ROOM_TO_END = 64  # How many tokens longer than the runs before it a fixed run may be.


class NoVerdict(Exception):
    """A suspect is neither proved nor cleared. The message is a sentence that says why."""


class Precedence(IntEnum):
    """Of two experiments that restore the same value, the higher one names the cause."""

    NO_FIX = 0
    OTHER_TYPE = 1  # The edit let in another JSON type, and so far more than that value.
    SAME_TYPE = 2


@dataclass(frozen=True)
class Effect:
    """A proved cause, still without its fix. The first of `fixes` that `is_mended` will be that."""

    cause: Cause
    harm: Harm
    fixes: Iterable[Fix]
    is_mended: Callable[[TrialRun], bool]
    precedence: Precedence = Precedence.SAME_TYPE


@dataclass(frozen=True)
class Experiment:
    """`test` returns the change that the suspect makes, or a sentence on why it makes none.

    A fallback is made only if nothing else has explained the value at its path.
    """

    suspect: Suspect
    region: Region
    test: Callable[[Laboratory], Job[Effect | str]]
    is_fallback: bool = False

    @property
    def value(self) -> tuple[Region, str]:
        """Which value it is about. Two parts of a sequence, or two calls, may share a path."""
        return self.region, self.suspect.path


@dataclass(frozen=True)
class TrialRun:
    """The run of an experiment. It has the same tokens as the user's run before `diverges_at`."""

    session: Session
    diverges_at: int | None = None

    @property
    def answer(self) -> bytes:
        text = bytes_of(self.session.steps).decode(errors="surrogateescape")
        return self.session.prompt.reply.split(text).answer.encode(errors="surrogateescape")

    @property
    def has_ended(self) -> bool:
        return self.session.stop_reason == "eos"

    @property
    def loops(self) -> bool:
        return loop_start(self.session.steps) is not None

    @property
    def new_steps(self) -> list[Step]:
        return [] if self.diverges_at is None else self.session.steps[self.diverges_at :]


class Laboratory:
    def __init__(self, session: Session, run: Evidence, max_tokens: int) -> None:
        self.session = session
        self.run = run
        self.prompt = _given_text(run.trace.prompt)
        self.progress = ("", 0.0)  # What each step of an experiment yields.
        self.explained: set[tuple[Region, str]] = set()  # The values that have a cause by now.
        self._max_tokens = max_tokens
        self._spent = 0
        # So many tokens are held back from the tests, so that a cause can still get its fix.
        self.reserved = min(max_tokens // 2, len(run.steps) + _ROOM_TO_END)
        self._longest = len(run.steps)

    def rerun(
        self,
        source: ConstraintSource | None,
        keep: int,
        until: Callable[[TrialRun], bool],
        more: int,
        token_id: int | None = None,
    ) -> Job[TrialRun]:
        """Keep the first steps, and go on under `source` until the test holds.

        At most `more` steps follow the first that differs. `token_id` is taken first, if given.
        """
        session = self._resumed(source, keep)
        trial = TrialRun(session)
        if token_id is not None:
            session.force(token_id)
            trial = TrialRun(session, keep)
        trial = yield from self._go_on(trial, until, more)
        self._longest = max(self._longest, len(self.run.steps) + len(trial.new_steps))
        return trial

    def first_that_mends(
        self, fixes: Iterable[Fix], is_mended: Callable[[TrialRun], bool]
    ) -> Job[tuple[Fix, TrialRun] | None]:
        """Run each fix as `apply_fix` would, and return the first that works, with its run."""
        for fix in map(self._keeping_forced_steps, fixes):
            # An edit may turn out not to compile, or to refuse a token that the user forced.
            with suppress(ConstraintError, TokenRejected):
                trial = yield from self.with_fix(fix)
                is_worse = self.run.finished and not trial.has_ended
                is_worse |= bool(self.run.trace.valid) and trial.session.valid is False
                if not is_worse and is_mended(trial):
                    return self._with_limit(fix, trial), trial
        return None

    def with_fix(self, fix: Fix) -> Job[TrialRun]:
        """The whole run under a fix."""
        if fix.prompt is not None or (fix.constraint and self.session.prompt.shown):
            session = apply_fix(self.session, fix, max_tokens=0)  # The model reads another prompt.
        else:
            keep = fix.force.step if fix.force else self.run.answer_steps[0].index
            session = self._resumed(fix.constraint or self.run.source, keep)
            if fix.force:
                session.force(fix.force.token_id)
        room = self._longest + _ROOM_TO_END
        return (yield from self._go_on(TrialRun(session, 0), lambda _: False, room))

    def _resumed(self, source: ConstraintSource | None, keep: int) -> Session:
        """The engine stays the run's own where it can, so that only the edit changes the masks."""
        if source == self.run.source:
            return self.session.branch(keep)
        constraint = source and rebuilt(self.session.constraint, source)
        try:
            return self.session.under(constraint, self.session.settings["engine"], keep)
        except UnsupportedConstraint:
            return self.session.under(constraint, "auto", keep)

    def _go_on(
        self, trial: TrialRun, until: Callable[[TrialRun], bool], more: int
    ) -> Job[TrialRun]:
        session = trial.session
        while session.stop_reason not in ("eos", "dead_end") and not until(trial):
            index = len(session.token_ids)
            is_on_old_path = trial.diverges_at is None and index < len(self.run.steps)
            if trial.diverges_at is None and not is_on_old_path:
                trial = TrialRun(session, index)
            if trial.diverges_at is not None and index >= trial.diverges_at + more:
                break
            if not self._step(session, self.run.steps[index] if is_on_old_path else None):
                break
            if is_on_old_path and session.token_ids != self.session.token_ids[: index + 1]:
                trial = TrialRun(session, min(index, len(session.token_ids) - 1))
            yield self.progress
        return trial

    def _step(self, session: Session, old: Step | None) -> bool:
        """Take a step in the way that the `old` one was taken. Returns False if there is none."""
        if not session.scorer.is_cached(session.token_ids):
            if self._spent + self.reserved >= self._max_tokens:
                raise NoVerdict(f"The budget of {self._max_tokens:,} tokens was used up.")
            self._spent += 1
        try:
            if old and old.forced:
                session.force(old.token_id)
            else:
                session.step(jump_forward=old.jumped if old else None, drafts=None)
        except RunStopped as stop:
            if session.stop_reason == "error":
                raise EngineError(str(stop)) from stop
            return False
        return True

    def _keeping_forced_steps(self, fix: Fix) -> Fix:
        """A fixed run starts again, and would lose what the user forced."""
        forced = [Force(step.index, step.token_id) for step in self.run.steps if step.forced]
        return replace(fix, force=forced[-1]) if forced and not fix.force else fix

    def _with_limit(self, fix: Fix, trial: TrialRun) -> Fix:
        """A fix that needs more tokens than the run had says so."""
        was_cut_off = self.run.trace.stop_reason == "length"
        limit = min(len(self.run.steps), _DEFAULT_LIMIT) if was_cut_off else _DEFAULT_LIMIT
        needed = len(trial.session.token_ids)
        return replace(fix, max_tokens=needed) if trial.has_ended and needed > limit else fix


def _given_text(prompt: Prompt) -> str:
    """What the user wrote. A schema or a tool that the model is shown is no part of the input."""
    if prompt.messages is None:
        return prompt.text.replace(prompt.shown, "")
    said = [message.get("content") for message in prompt.messages]
    return " ".join(str(leaf) for _, leaf in leaves([*said, *prompt.documents]) if leaf)


def proved(
    suspect: Suspect, step: int, got: Any, without: Any, title: str, text: str, proof: str
) -> Cause:
    path, keyword, rule, spans = suspect.path, suspect.keyword, suspect.rule, suspect.spans
    return Cause(path, keyword, step, got, without, None, rule, spans, title, text, proof)
