"""One person's tree of runs, with the setup that each was made from."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from playground.analysis.branches import Branches
from playground.analysis.replay import Replay, replay
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.examples.engines import constraint_for
from playground.inspector.messages import Setup
from playground.inspector.setups import differences
from playground.inspector.views.branches import BranchView, tree_view
from playground.inspector.views.pairs import code

if TYPE_CHECKING:
    from playground.decoding.session import Session

_LABELLED_TOKENS = 6
_CHARACTERS_PER_STEP = 500  # So much of a prompt or a constraint takes as much memory as a step.


class Runs:
    """A setup is None where the host fixes the session."""

    def __init__(self, session: Session, setup: Setup | None, label: str = "") -> None:
        self.tree = Branches(session, label or "the first run")
        self._setups = {self.tree.current.name: setup}
        self._roots: set[str] = set()
        self._replayed: tuple[object, Replay] | None = None

    @property
    def session(self) -> Session:
        return self.tree.current.session

    @property
    def setup(self) -> Setup | None:
        return self._setups[self.tree.current.name]

    @property
    def size(self) -> int:
        """In steps. Another thread may read it while the runs change."""
        sessions = [branch.session for branch in self.tree.all]
        setups = list(filter(None, list(self._setups.values())))
        sources = {setup.constraint.source for setup in setups}
        characters = sum(map(len, sources | {session.prompt.text for session in sessions}))
        characters += sum(len(text) for s in setups for d in s.documents for text in d.values())
        return sum(len(session.steps) for session in sessions) + characters // _CHARACTERS_PER_STEP

    @property
    def is_spare(self) -> bool:
        """Whether the current run can be made again from its setup, and no other hangs on it."""
        name = self.tree.current.name
        is_parent = any(b.parent == name and b.name not in self._roots for b in self.tree.all)
        return not is_parent and not any(step.forced for step in self.session.steps)

    def view(self) -> tuple[BranchView, ...]:
        return tree_view(self.tree, self._roots)

    def branch(self, step: int, tokens: int | str) -> None:
        setup = self.setup
        self._require_room()
        self.tree.branch(step, tokens)
        forced = self.session.steps[step:]
        shown = " ".join(map(code, forced[:_LABELLED_TOKENS]))
        more = "…" if len(forced) > _LABELLED_TOKENS else ""
        self._change(self.session, f"{shown}{more} forced at step {step}", self.tree.current.step)
        self._setups[self.tree.current.name] = setup

    def edit(self, session: Session, setup: Setup) -> None:
        """Go on in a child of the current run, which stays as it is."""
        assert self.setup is not None
        if not self.session.steps:
            return self.start(session, setup, "an edited run", in_place=True)
        self._require_room()
        label = f"{' and '.join(differences(self.setup, setup))} edited"
        self._setups[self.tree.add(session, label).name] = setup

    def start(self, session: Session, setup: Setup | None, label: str, *, in_place: bool) -> None:
        """Begin a run that comes from no other, in place of the current one or beside it."""
        if in_place:
            current = self.tree.current
            if setup == self.setup and not session.steps:
                return self._change(session, current.label, current.step)
            self._change(session, label, 0)
        else:
            self._require_room()
            self.tree.add(session, label)
        self._roots.add(self.tree.current.name)
        self._setups[self.tree.current.name] = setup

    def regrow(self, session: Session, setup: Setup, origin: str, step: int, label: str) -> None:
        """Add a branch as it was before the server lost it. `origin` is empty for a root."""
        if origin:
            self.tree.switch(origin)
            if setup == self.setup:
                session = self.session.branch(step)
        self.start(session, setup, label, in_place=False)
        self._change(session, label, step)
        if origin:
            self._roots.remove(self.tree.current.name)

    def can_replay(self, setup: Setup) -> bool:
        edited = differences(self.setup, setup) if self.setup else ["model"]
        return bool(self.session.steps) and set(edited) <= {"constraint", "engine"}

    def replay(self, setup: Setup) -> Replay:
        """The last one is kept, since a step after an edit wants what was just shown."""
        key = self.session, self.session.steps, setup
        if self._replayed is None or self._replayed[0] != key:
            constraint = constraint_for(setup.constraint)
            self._replayed = key, replay(self.session, constraint, setup.engine)
        return self._replayed[1]

    def _require_room(self) -> None:
        if (count := len(self.tree.all)) >= limits.branches:
            what = f"This tab has {count:,} branches, and a reload keeps only the one on show"
            raise limits.refusal("branches", what, InputError)

    def _change(self, session: Session, label: str, step: int) -> None:
        tree = self.tree
        index = tree.all.index(tree.current)
        tree.all[index] = tree.current = replace(
            tree.current, session=session, label=label, step=step
        )
