"""What if: a tree of runs that share their first steps. None is ever lost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TYPE_CHECKING

from playground.core.display import Displayed
from playground.core.errors import InputError
from playground.core.trace import Step

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class Branch:
    """`step` is the first step that is not its parent's. The first branch has no parent."""

    name: str
    session: Session
    parent: str | None
    step: int
    label: str


@dataclass(frozen=True)
class Ending:
    """One side of a comparison: its steps after the fork, and their totals.

    `log_prob` is the raw model's for these tokens. Both totals leave out a step that allows only
    the end, and are upper bounds where a step's figure is one.
    """

    steps: tuple[Step, ...]
    log_prob: float
    log_allowed_mass: float
    stop_reason: str | None
    valid: bool | None


@dataclass(frozen=True)
class Fork(Displayed):
    shared: int
    first: Ending
    second: Ending


class Branches:
    """Branches are named A, B, C… `all` holds them in that order."""

    def __init__(self, session: Session, label: str = "") -> None:
        self.current = Branch("A", session, None, 0, label)
        self.all = [self.current]

    def __getitem__(self, name: str) -> Branch:
        for branch in self.all:
            if branch.name == name:
                return branch
        raise InputError(f"There is no branch {name!r}.")

    def switch(self, name: str) -> Branch:
        self.current = self[name]
        return self.current

    def branch(self, step: int, tokens: int | str) -> Branch:
        """Take a token or a text at `step` of the current branch, in a new one, and switch to it.

        A refused token raises `TokenRejected`, and makes no branch.
        """
        session = self.current.session.branch(step)
        session.force(tokens)
        chosen = [s.chosen for s in session.steps[step:]]
        text = b"".join(c.token_bytes for c in chosen).decode(errors="backslashreplace")
        return self.add(session, f"forced {text!r}" if text else "forced the end")

    def add(self, session: Session, label: str = "") -> Branch:
        """Make a session a child of the current branch, such as a replay, and switch to it."""
        shared = _shared(self.current.session, session)
        self.current = Branch(_name(len(self.all)), session, self.current.name, shared, label)
        self.all.append(self.current)
        return self.current


def compare_branches(first: Session, second: Session) -> Fork:
    shared = _shared(first, second)
    return Fork(shared, _ending(first, shared), _ending(second, shared))


def unconstrained(session: Session, step: int, max_tokens: int = 24) -> Session:
    """How the model would go on from before `step` with no constraint, sampled in the same way.

    Its steps from `step` on are the continuation.
    """
    before = session.branch(step).steps
    free = session.under(None)
    free.retake((s.token_id for s in before), range(step))
    free.run(max_tokens)
    return free


def _shared(first: Session, second: Session) -> int:
    if first.prompt != second.prompt or first.model.vocabulary is not second.model.vocabulary:
        return 0
    pairs = list(zip(first.steps, second.steps, strict=False))
    return next((i for i, (a, b) in enumerate(pairs) if a.token_id != b.token_id), len(pairs))


def _ending(session: Session, shared: int) -> Ending:
    steps = tuple(session.steps[shared:])
    counted = [step for step in steps if not step.only_end]
    log_prob = math.fsum(step.chosen.log_prob for step in counted)
    log_allowed_mass = math.fsum(step.log_allowed_mass for step in counted)
    return Ending(steps, log_prob, log_allowed_mass, session.stop_reason, session.valid)


def _name(number: int) -> str:
    return (_name(number // 26 - 1) if number >= 26 else "") + ascii_uppercase[number % 26]
