"""The steps that a run has taken, the matcher after them, and the way back.

A matcher can only move forward. So the history keeps a fork of it every 64 steps, and to go back it
takes the last such checkpoint and feeds it the few tokens that follow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from playground.core.errors import InputError
from playground.core.trace import Step
from playground.decoding.callbacks.matcher import CallbackHooks, hooks_of
from playground.engines.matcher import Matcher
from playground.models.scorer import Lookahead, TokenIds

_CHECKPOINT_EVERY = 64


@dataclass(frozen=True)
class Backtrack:
    """The tokens that led from one step into dead ends, and how many dead ends lay behind them."""

    struck: TokenIds = ()
    dead_ends: int = 0


@dataclass(eq=False)
class History:
    matcher: Matcher
    checkpoints: list[Matcher]
    steps: list[Step] = field(default_factory=list)
    token_ids: TokenIds = ()
    lookahead: Lookahead = field(default_factory=Lookahead)
    backtracks: dict[int, Backtrack] = field(default_factory=dict)  # By the step's index.

    @staticmethod
    def starting_at(start: Matcher) -> History:
        return History(start.fork(), [start])

    def fork(self) -> History:
        return replace(
            self,
            matcher=self.matcher.fork(),
            checkpoints=list(self.checkpoints),
            steps=list(self.steps),
            backtracks=dict(self.backtracks),
        )

    @property
    def callbacks(self) -> CallbackHooks:
        return hooks_of(self.matcher)

    @property
    def backtrack(self) -> Backtrack:
        """What has failed at the next step."""
        return self.backtracks.get(len(self.steps), Backtrack())

    @property
    def dead_ends(self) -> int:
        return sum(backtrack.dead_ends for backtrack in self.backtracks.values())

    def append(self, step: Step) -> None:
        """Add a step whose token the matcher has just taken."""
        self.steps.append(step)
        self.token_ids += (step.token_id,)
        expected = self.lookahead.token_ids
        if expected[:1] == (step.token_id,) and not step.replaced:
            self.lookahead = replace(self.lookahead, token_ids=expected[1:])
        else:
            self.lookahead = Lookahead()
        if len(self.steps) % _CHECKPOINT_EVERY == 0:
            self.checkpoints.append(self.matcher.fork())

    def restore(self, steps: Sequence[Step]) -> None:
        """Begin with the steps of a saved run."""
        self.callbacks.restore(steps)
        for step in steps:
            if not _advance(self.matcher, step):
                raise InputError(
                    f"The constraint refuses the token of the run's step {step.index}."
                )
            self.append(step)

    def truncate(self, keep: int) -> None:
        """Keep only the first steps."""
        checkpoints = self.checkpoints[: keep // _CHECKPOINT_EVERY + 1]
        matcher = checkpoints[-1].fork()
        for step in self.steps[(len(checkpoints) - 1) * _CHECKPOINT_EVERY : keep]:
            _advance(matcher, step)
        self.matcher, self.checkpoints = matcher, checkpoints
        self.steps, self.token_ids = self.steps[:keep], self.token_ids[:keep]
        self.backtracks = {index: b for index, b in self.backtracks.items() if index < keep}
        self.lookahead = Lookahead()

    def backtrack_to(self, index: int) -> None:
        """Take back the steps from `index` on, and strike the token that was taken there."""
        struck = (*self.backtracks.get(index, Backtrack()).struck, self.token_ids[index])
        behind = sum(b.dead_ends for i, b in self.backtracks.items() if i >= index)
        self.truncate(index)
        self.backtracks[index] = Backtrack(struck, behind + 1)


def _advance(matcher: Matcher, step: Step) -> bool:
    """Move the matcher as the step once did. Returns whether it could."""
    for token_id in step.replaced:
        hooks_of(matcher).intercept(token_id)
    return matcher.try_advance(step.token_id)
