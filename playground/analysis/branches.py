"""What if it had taken another token? A tree of runs that share their first steps."""

from __future__ import annotations

import math
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TYPE_CHECKING

from playground.core import interval
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import InputError
from playground.core.trace import Step, bytes_of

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
class BranchSuffix:
    """The steps of one run after the prefix that it shares with another, and their totals.

    `log_prob` is the raw model's for these tokens. Both totals leave out a step that allows only
    the end, and are upper bounds where a step's figure is one.
    """

    steps: tuple[Step, ...]
    log_prob: float
    log_allowed_mass: float
    stop_reason: str | None
    valid: bool | None


@dataclass(frozen=True)
class BranchComparison(NotebookDisplay):
    """Two runs whose first `shared` tokens are the same."""

    shared: int
    first: BranchSuffix
    second: BranchSuffix


class Branches:
    """Branches are named A, B, C… `all` holds them in that order."""

    @check_types()
    def __init__(self, session: Session, label: str = "") -> None:
        self.current = Branch("A", session, None, 0, label)
        self.all = [self.current]

    def __getitem__(self, name: str) -> Branch:
        for branch in self.all:
            if branch.name == name:
                return branch
        raise InputError(f"There is no branch {name!r}.")

    @check_types()
    def switch(self, name: str) -> Branch:
        self.current = self[name]
        return self.current

    @check_types()
    def branch(self, step: int, tokens: int | str) -> Branch:
        """Take a token or a text at `step` of the current branch, in a new one, and switch to it.

        A refused token raises `TokenRejected`, and makes no branch.
        """
        session = self.current.session.branch(step)
        session.force(tokens)
        text = bytes_of(session.steps[step:]).decode(errors="backslashreplace")
        return self.add(session, f"forced {text!r}" if text else "forced the end")

    @check_types()
    def add(self, session: Session, label: str = "") -> Branch:
        """Make a session a child of the current branch, such as a replay, and switch to it."""
        shared = _shared_steps(self.current.session, session)
        self.current = Branch(_name(len(self.all)), session, self.current.name, shared, label)
        self.all.append(self.current)
        return self.current


@check_types()
def compare_branches(first: Session, second: Session) -> BranchComparison:
    shared = _shared_steps(first, second)
    return BranchComparison(shared, _suffix(first, shared), _suffix(second, shared))


@check_types()
def unconstrained(session: Session, step: int, max_tokens: int = 24) -> Session:
    """How the model would go on from before `step` with no constraint, sampled in the same way.

    Its steps from `step` on are the continuation.
    """
    free = session.under(None)
    free.retake(session.branch(step).token_ids, forced=range(step))
    free.run(max_tokens)
    return free


def _shared_steps(first: Session, second: Session) -> int:
    if first.prompt != second.prompt or first.model.vocabulary is not second.model.vocabulary:
        return 0
    pairs = list(zip(first.token_ids, second.token_ids, strict=False))
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _suffix(session: Session, shared: int) -> BranchSuffix:
    steps = tuple(session.steps[shared:])
    counted = interval.counted_steps(steps)
    log_prob = math.fsum(step.chosen.log_prob for step in counted)
    log_allowed_mass = math.fsum(step.log_allowed_mass for step in counted)
    return BranchSuffix(steps, log_prob, log_allowed_mass, session.stop_reason, session.valid)


def _name(number: int) -> str:
    """As a spreadsheet names its columns: A to Z, then AA."""
    return (_name(number // 26 - 1) if number >= 26 else "") + ascii_uppercase[number % 26]
