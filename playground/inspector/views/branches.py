"""The tree of runs as rows, and two runs side by side: two branches, or a run and its replay."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

from playground.core import interval
from playground.core.trace import Step, text_of
from playground.inspector.views import numbers, server
from playground.inspector.views.run import outcome_view
from playground.inspector.views.tokens import TokenView, token_of

if TYPE_CHECKING:
    from playground.analysis.branches import Branch, BranchComparison, Branches
    from playground.analysis.replay import Replay

_STEPS_BEFORE_FORK = 4
_EXCERPT_STEPS = 40
_STEPS_AROUND_FORK = 60


@dataclass(frozen=True)
class BranchView:
    """`origin` is the branch that it came from, and `replaced` what that one wrote at the fork."""

    name: str
    current: bool
    depth: int
    label: str
    excerpt: str
    status: str
    origin: str | None
    replaced: str


@dataclass(frozen=True)
class StepChip:
    """A step as its token, shaded by the pruned mass and hatched by a server's `unsure` mass."""

    token: TokenView
    shade: float
    pruned: str
    detail: str
    refused: bool = False
    unsure: float = 0.0
    at_budget: bool = False


@dataclass(frozen=True)
class SideBySide:
    """Each of the `columns` holds one step of both runs, from the step `start` on.

    The runs differ from the step `fork` on. Backticks in `sentence` mark code.
    """

    names: tuple[str, str]
    start: int
    columns: tuple[tuple[StepChip | None, StepChip | None], ...]
    fork: int | None
    sentence: str


def tree_view(tree: Branches, roots: Collection[str]) -> tuple[BranchView, ...]:
    """Each branch before its children. Those named in `roots` began afresh, and have no origin."""
    children: dict[str | None, list[Branch]] = {}
    for branch in tree.all:
        children.setdefault(None if branch.name in roots else branch.parent, []).append(branch)
    rows = []
    stack: list[tuple[Branch, Branch | None, int]]
    stack = [(root, None, 0) for root in reversed(children[None])]
    while stack:
        branch, origin, depth = stack.pop()
        rows.append(_branch_view(branch, origin, depth, branch.name == tree.current.name))
        stack += [(child, branch, depth + 1) for child in reversed(children.get(branch.name, []))]
    return tuple(rows)


def _branch_view(branch: Branch, origin: Branch | None, depth: int, current: bool) -> BranchView:
    status = numbers.counted(len(branch.session.steps), "token")
    if outcome := branch.session.outcome:
        status += f" · {outcome_view(outcome).label}"
    fork = branch.step if origin else 0
    return BranchView(
        name=branch.name,
        current=current,
        depth=depth,
        label=branch.label,
        excerpt=_excerpt(branch.session.steps, fork),
        status=status,
        origin=origin.name if origin else None,
        replaced=_excerpt(origin.session.steps, fork) if origin else "",
    )


def _excerpt(steps: Sequence[Step], fork: int) -> str:
    start = max(0, fork - _STEPS_BEFORE_FORK)
    end = start + _EXCERPT_STEPS
    text = text_of(steps[start:end]).replace("\n", "↵")
    return "…" * (start > 0) + text + "…" * (len(steps) > end)


def replay_view(old: Sequence[Step], replay: Replay, instead: Step | None) -> SideBySide:
    """`instead` is the step that the new constraint draws where it leaves the old run."""
    fork, refused_at = replay.diverges_at, replay.refused_at
    outcome = replay.session.outcome
    if fork is not None and instead:
        sentence = (
            f"At step {fork} the model would now write {as_code(instead)} "
            f"in place of {as_code(old[fork])}."
        )
    elif fork is not None:
        sentence = f"No token can take the place of step {fork}."
    elif outcome and outcome.reason == "error":
        sentence = outcome.message
    else:
        sentence = "The model would write the same tokens."
    if fork not in (None, refused_at):
        sentence += " From there, the lower row measures the old tokens all the same."
    after = step_chips(replay.session.steps)
    if refused_at is not None and replay.refusal:
        token = token_of(old[refused_at].chosen)
        after.append(StepChip(token, 0.0, "refused", replay.refusal.reason, refused=True))
    return _side_by_side(("before", "after"), step_chips(old), after, fork, sentence)


def fork_view(
    names: tuple[str, str], first: Sequence[Step], second: Sequence[Step], fork: BranchComparison
) -> SideBySide:
    sentence = f"They share {numbers.counted(fork.shared, 'token')}."
    for name, ending in zip(names, (fork.first, fork.second), strict=True):
        if interval.counted_steps(ending.steps):
            probability, pruned = ending_figures(ending.steps)
            sentence += f" The rest of {name}: raw probability {probability}, {pruned} pruned."
        else:
            sentence += f" {name} adds no text."
    return _side_by_side(names, step_chips(first), step_chips(second), fork.shared, sentence)


def ending_figures(steps: Sequence[Step]) -> tuple[str, str]:
    """The raw probability of a branch's steps after a fork, and the bits that they pruned."""
    counted = interval.counted_steps(steps)
    log_prob = interval.log_prob(*(step.chosen for step in counted))
    return numbers.mass(log_prob), numbers.bits(interval.log_allowed_mass(*counted))


def as_code(step: Step) -> str:
    """A step's token between backticks. A backtick inside would end them, so it is spelt out."""
    return f"`{token_of(step.chosen).label.replace('`', '‹U+0060›')}`"


def step_chips(steps: Sequence[Step]) -> list[StepChip]:
    chips = []
    for step in steps:
        pruned = numbers.pruned(interval.log_allowed_mass(step))
        detail = f"{numbers.count(interval.allowed_count(step))} allowed, {pruned} pruned"
        if interval.is_approximate(step):
            detail += ", an approximate choice"
        if step.at_budget:
            detail += ", closing the text at its budget"
        shade = 0.0 if step.only_end else step.pruned_mass
        unsure = server.unsure_mass(step)
        chips.append(
            StepChip(
                token_of(step.chosen),
                shade,
                pruned,
                detail,
                unsure=unsure,
                at_budget=step.at_budget,
            )
        )
    return chips


def _side_by_side(
    names: tuple[str, str],
    top: list[StepChip],
    bottom: list[StepChip],
    fork: int | None,
    sentence: str,
) -> SideBySide:
    columns = tuple(zip_longest(top, bottom))
    middle = len(columns) if fork is None else fork
    start = max(0, middle - _STEPS_AROUND_FORK)
    return SideBySide(names, start, columns[start : middle + _STEPS_AROUND_FORK], fork, sentence)
