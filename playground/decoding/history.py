"""The steps that a run has taken, with the matcher after them, and the way back."""

from __future__ import annotations

import copy
from collections.abc import Iterable

from playground.core.errors import InputError
from playground.core.trace import Step
from playground.decoding.logit_store import Completion
from playground.decoding.place import Detour, Plan
from playground.engines.matcher import Matcher

MOST_BACKTRACKS = 200
_MARK_EVERY = 64


class Course:
    def __init__(self, start: Matcher) -> None:
        self.matcher = start.fork()
        self.steps: list[Step] = []
        self.token_ids: Completion = ()
        self.plan = Plan()
        self._marks = [start]  # A matcher every so many steps, so that no way back is long.
        self._detours: dict[int, Detour] = {}

    def fork(self) -> Course:
        twin = copy.copy(self)
        twin.matcher, twin.steps = self.matcher.fork(), list(self.steps)
        twin._marks, twin._detours = list(self._marks), dict(self._detours)
        return twin

    @property
    def detour(self) -> Detour:
        return self._detours.get(len(self.steps), Detour())

    def add(self, step: Step) -> None:
        """The matcher has taken its token."""
        self.steps.append(step)
        self.token_ids += (step.token_id,)
        as_planned = self.plan.tokens[:1] == (step.token_id,) and not step.replaced
        self.plan = Plan(self.plan.tokens[1:], self.plan.jump) if as_planned else Plan()
        if len(self.steps) % _MARK_EVERY == 0:
            self._marks.append(self.matcher.fork())

    def retrace(self, steps: Iterable[Step]) -> None:
        """Add steps that were taken elsewhere."""
        for step in steps:
            if not _follow(self.matcher, step):
                raise InputError(
                    f"The constraint refuses the token of the run's step {step.index}."
                )
            self.add(step)

    def go_back(self, keep: int) -> None:
        marks = self._marks[: keep // _MARK_EVERY + 1]
        matcher = marks[-1].fork()
        for step in self.steps[(len(marks) - 1) * _MARK_EVERY : keep]:
            _follow(matcher, step)
        self.matcher, self._marks, self.plan = matcher, marks, Plan()
        self.steps, self.token_ids = self.steps[:keep], self.token_ids[:keep]
        self._detours = {index: d for index, d in self._detours.items() if index < keep}

    def backtrack(self) -> bool:
        """An inexact mask can lead into a dead end. Take the last token back, and strike it."""
        steps, index = self.steps, len(self.steps) - 1
        # One white space is as hopeless as another, so a run of it is taken back at once.
        while index > 0 and all(s.chosen.token_bytes.isspace() for s in steps[index - 1 :]):
            index -= 1
        while index >= 0 and (steps[index].inserted or steps[index].jumped):
            index -= 1
        spent = sum(detour.backtracks for detour in self._detours.values())
        if (
            self.matcher.exact
            or index < 0
            or spent >= MOST_BACKTRACKS
            or any(step.forced for step in steps[index:])
        ):
            return False
        deeper = sum(detour.backtracks for i, detour in self._detours.items() if i >= index)
        struck = (*self._detours.get(index, Detour()).struck, steps[index].token_id)
        self.go_back(index)
        self._detours[index] = Detour(struck, deeper + 1)
        return True


def _follow(matcher: Matcher, step: Step) -> bool:
    """Move the matcher as the step did. Returns whether it could."""
    for token_id in step.replaced:
        matcher.commit(token_id)
    return matcher.try_advance(step.token_id)
