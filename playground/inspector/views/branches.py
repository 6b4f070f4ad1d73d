"""The tree of runs as rows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.core.trace import text_of
from playground.inspector.views.run import outcome_view

if TYPE_CHECKING:
    from playground.analysis.branches import Branch, Branches

_LEAD_IN = 4
_EXCERPT_STEPS = 40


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


def tree_view(tree: Branches, roots: Collection[str]) -> tuple[BranchView, ...]:
    """Each branch before its children. Those named in `roots` began afresh, and have no origin."""
    children: dict[str | None, list[Branch]] = {}
    for branch in tree.all:
        children.setdefault(None if branch.name in roots else branch.parent, []).append(branch)
    rows = []
    waiting: list[tuple[Branch, Branch | None, int]]
    waiting = [(branch, None, 0) for branch in reversed(children[None])]
    while waiting:
        branch, origin, depth = waiting.pop()
        rows.append(_row(branch, origin, depth, branch.name == tree.current.name))
        waiting += [(child, branch, depth + 1) for child in reversed(children.get(branch.name, []))]
    return tuple(rows)


def _row(branch: Branch, origin: Branch | None, depth: int, current: bool) -> BranchView:
    count, outcome = len(branch.session.steps), branch.session.outcome
    status = f"{count:,} token{'' if count == 1 else 's'}"
    status += f" · {outcome_view(outcome).label}" if outcome else ""
    fork = branch.step if origin else 0
    return BranchView(
        name=branch.name,
        current=current,
        depth=depth,
        label=branch.label,
        excerpt=_excerpt(branch, fork),
        status=status,
        origin=origin.name if origin else None,
        replaced=_excerpt(origin, fork) if origin else "",
    )


def _excerpt(branch: Branch, fork: int) -> str:
    steps, start = branch.session.steps, max(0, fork - _LEAD_IN)
    text = text_of(steps[start : start + _EXCERPT_STEPS]).replace("\n", "↵")
    return "…" * (start > 0) + text + "…" * (len(steps) > start + _EXCERPT_STEPS)
