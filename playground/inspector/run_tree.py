"""The tree of runs that the Branches tab shows, with the setup that each run was made from."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from playground.analysis.branches import Branches
from playground.analysis.replay import Replay, replay
from playground.constraints.explain.reason import listing
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.inspector.protocol import Setup
from playground.inspector.setups import constraint_of, differences
from playground.inspector.views.branches import as_code

if TYPE_CHECKING:
    from playground.decoding.session import Session

_TOKENS_IN_LABEL = 6
_CHARACTERS_PER_STEP = 500  # This much of a prompt or a constraint takes the memory of one step.


class RunTree(Branches):
    """Forcing a token or editing the setup adds a child. Reset or an example adds a root."""

    def __init__(self, session: Session, setup: Setup, label: str = "") -> None:
        super().__init__(session, label or "the first run")
        self._setups = {self.current.name: setup}
        # `Branches` gives every later branch a parent. These ones are drawn without it.
        self.roots: set[str] = set()
        # A branch that is never replaced, because a variable in a notebook holds its session.
        self.pinned: str | None = None
        self._last_replay: tuple[object, Replay] | None = None

    @property
    def session(self) -> Session:
        return self.current.session

    @property
    def setup(self) -> Setup:
        return self._setups[self.current.name]

    @property
    def size(self) -> int:
        """About how much memory the runs take, counted in steps."""
        sessions = [branch.session for branch in self.all]
        setups = list(self._setups.values())  # A copy, since another thread may add a branch.
        texts = {setup.constraint.source for setup in setups}
        texts |= {session.prompt.text for session in sessions}
        documents = [document for setup in setups for document in setup.documents]
        characters = sum(map(len, texts))
        characters += sum(len(text) for document in documents for text in document.values())
        return sum(len(session.steps) for session in sessions) + characters // _CHARACTERS_PER_STEP

    @property
    def is_replaceable(self) -> bool:
        """Whether the current run has no child, and its setup alone would make it again."""
        has_child = any(
            branch.parent == self.current.name and branch.name not in self.roots
            for branch in self.all
        )
        return not has_child and not any(step.forced for step in self.session.steps)

    def setup_of(self, name: str) -> Setup:
        return self._setups[name]

    def switch_to_session(self, session: Session) -> None:
        """Make the session's branch the current one, if it has a branch here."""
        self.current = next((b for b in self.all if b.session is session), self.current)

    def add_forced(self, start: Session, setup: Setup, tokens: int | str) -> None:
        """Add `start` as a child, once it has taken a token id or a text's tokens."""
        self._require_room()
        step = len(start.steps)
        start.force(tokens)
        forced = start.steps[step:]
        listed = " ".join(map(as_code, forced[:_TOKENS_IN_LABEL]))
        more = "…" if len(forced) > _TOKENS_IN_LABEL else ""
        label = f"{listed}{more} forced at step {step}"
        if edited := differences(self.setup, setup):
            label = f"{' and '.join(edited)} edited, {label}"
        child = self.add(start, label)
        self._setups[child.name] = setup

    def add_edited(self, session: Session, setup: Setup) -> None:
        """Add a child with an edited setup. A current run with no steps is replaced instead."""
        if not self.session.steps:
            self.add_root(session, setup, "an edited run", replacing=True)
            return
        self._require_room()
        edited = listing(differences(self.setup, setup), conjunction="and")
        child = self.add(session, f"{edited} edited")
        self._setups[child.name] = setup

    def add_root(self, session: Session, setup: Setup, label: str, *, replacing: bool) -> None:
        """Add a run that comes from no other, beside the current one or `replacing` it."""
        replacing = replacing and self.current.name != self.pinned
        if replacing and setup == self.setup and not session.steps:
            # The same run starts over, so it keeps its label and its place in the tree.
            self._replace_current(session, self.current.label, self.current.step)
            return
        if replacing:
            self._replace_current(session, label, 0)
        else:
            self._require_room()
            self.add(session, label)
        self.roots.add(self.current.name)
        self._setups[self.current.name] = setup

    def recreate(self, session: Session, setup: Setup, parent: str, step: int, label: str) -> None:
        """Add a branch that the renderer describes. `parent` is empty for a root."""
        if parent:
            self.switch(parent)
            if setup == self.setup:
                session = self.session.branch(step)
        self.add_root(session, setup, label, replacing=False)
        self._replace_current(session, label, step)
        if parent:
            self.roots.remove(self.current.name)

    def can_replay(self, setup: Setup) -> bool:
        """Whether the current run's logits still hold under `setup`: only its masks differ."""
        edited = set(differences(self.setup, setup))
        return bool(self.session.steps) and edited <= {"constraint", "engine"}

    def replay(self, setup: Setup) -> Replay:
        """The current run's tokens under the constraint and the engine of `setup`."""
        # The renderer previews an edit and then steps under it, so the last result is cached.
        key = self.session, self.session.steps, setup
        if self._last_replay is None or self._last_replay[0] != key:
            constraint = constraint_of(setup)
            self._last_replay = key, replay(self.session, constraint, setup.engine)
        return self._last_replay[1]

    def _require_room(self) -> None:
        count = len(self.all)
        if count >= limits.branches:
            what = f"This tab has {count:,} branches, and a reload keeps only the one on show"
            raise limits.refusal("branches", what, InputError)

    def _replace_current(self, session: Session, label: str, step: int) -> None:
        index = self.all.index(self.current)
        self.current = replace(self.current, session=session, label=label, step=step)
        self.all[index] = self.current
