"""What a controller works on: the runs of one page or widget, live or recorded.

`LiveRuns` decodes with a model. `RecordedRuns` has none, and reveals a recording one step at a
time. The handlers are written once, against the `Runs` protocol that both of them follow.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from playground.core.errors import InputError
from playground.core.trace import Trace
from playground.inspector.protocol import Menus, ModelStatus, Problem, Reply, Seen, Setup
from playground.inspector.recording import Recording
from playground.inspector.run_tree import RunTree

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class Snapshot:
    """The run as it was last sent to the renderer, which is what queries are about.

    The trace is frozen, so a query may read it while another thread uses the session.
    """

    run_id: str
    setup: Setup
    trace: Trace
    run: Session | Recording


@dataclass(frozen=True)
class SavedTokens:
    """Tokens to take again, as a link holds them. `vocabulary` is their vocabulary's fingerprint.

    `forced` and `jumped` are the positions in `token_ids` of the tokens that were not sampled.
    """

    token_ids: tuple[int, ...]
    forced: tuple[int, ...]
    jumped: tuple[int, ...]
    vocabulary: str | None


class Runs(Protocol):
    """A method that needs a model which is still loading raises `EarlyReply` with its progress."""

    menus: Menus
    snapshot: Snapshot | None

    @property
    def session(self) -> Session | None:
        """The current run's session, if there is a run and a model."""

    @property
    def tree(self) -> RunTree:
        """The branches. Raises if there are none."""

    @property
    def size(self) -> int:
        """About how much memory the runs take, counted in steps."""

    def open(self, seen: Seen) -> Reply:
        """What a renderer that has just started should show."""

    def update(self, seen: Seen) -> Reply:
        """Take a new snapshot, and give the part of it that the renderer has not `seen`."""

    def load_model(self, name: str) -> ModelStatus:
        """Begin to load a model, if need be, and say how far that has come."""

    def reset(self, setup: Setup) -> None:
        """Start a run of `setup`, with no steps."""

    def step(self, setup: Setup, max_tokens: int, jump_forward: bool, drafts: bool | None) -> None:
        """Take one step under `setup`, and cut the run off if it then has `max_tokens`."""

    def retake(self, tokens: SavedTokens, max_tokens: int | None) -> Problem | None:
        """Add the tokens to the run as far as they fit. The result says why the rest did not."""

    def open_trace(self, trace: Trace) -> Setup:
        """Make a saved run the current one, and give its setup."""

    def recreate_branch(self, setup: Setup, parent: str, step: int, label: str) -> None:
        """Start a branch with the first `step` steps of `parent`, or a root if that is empty."""


def lost_run() -> InputError:
    """The error for a renderer that shows a run which this controller never had."""
    return InputError("The server no longer holds this run.", hint="Reset starts it again.")
