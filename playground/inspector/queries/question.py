"""What a query is asked with."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.core.errors import InputError
from playground.core.trace import Step
from playground.inspector.messages import Arguments, Setup
from playground.inspector.problems import lost_run

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.inspector.runs import Runs


@dataclass(frozen=True)
class Shown:
    """The run as it was last sent. Its steps can be read while the session is in use."""

    run_id: str
    session: Session
    steps: tuple[Step, ...]
    runs: Runs


@dataclass(frozen=True)
class Question:
    """`setup` is what is typed now. Hold `lock` to use more of a session than its settings."""

    args: Arguments
    setup: Setup | None
    max_tokens: int
    seen: str | None
    latest: Shown | None
    lock: threading.RLock

    @property
    def shown(self) -> Shown:
        if self.latest is None:
            raise lost_run() if self.seen else InputError("There is no run yet.")
        if self.seen not in (None, self.latest.run_id):
            raise InputError("The run has changed since this was asked.")
        return self.latest

    @property
    def session(self) -> Session:
        return self.shown.session

    @property
    def step(self) -> Step:
        steps, index = self.shown.steps, self.args.step
        if index >= len(steps):
            raise InputError(f"There is no step {index} in a run of {len(steps)}.")
        return steps[index]

    @property
    def token_id(self) -> int:
        if self.args.token_id is None:
            raise InputError("The question names no token.")
        return self.args.token_id

    @property
    def typed(self) -> Setup:
        if self.setup is None:
            raise InputError("There is no editor here.")
        return self.setup
