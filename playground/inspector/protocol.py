"""The messages between the renderer and Python: an `Envelope` goes in, and a `Reply` comes out.

Both travel as JSON text, through a server function in Gradio, or over the widget's channel.
A request is either an action, which may change the run, or a query, which only asks about it:

    {"action": "step", "setup": {…}, "seen": {"run": "9f2c…", "steps": 3}}
    {"action": "query", "name": "why", "args": {"step": 2}}

Each request's arguments and result are declared by its function in `handlers/`. The renderer's
TypeScript types are generated from those functions and from the classes here.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from playground.core.errors import Busy, ConstraintError, InputError, PlaygroundError
from playground.core.trace import CallbackSource, ConstraintSource, Trace
from playground.inspector.views.branches import BranchView
from playground.inspector.views.run import RunView
from playground.inspector.views.tokens import VocabularyMap

if TYPE_CHECKING:
    from playground.decoding.session import Session

# The part of the page beside which an error is shown.
ErrorPlace = Literal[
    "constraint", "prompt", "thinking", "sampling", "callbacks", "model", "branch", "run"
]


class SamplingFields(BaseModel):
    """The sampling settings as they are typed, before any check. An empty field is None."""

    temperature: float | None = 0.0
    top_k: float | None = 0
    top_p: float | None = 1.0
    seed: float | None = 0
    # These are off while they are empty. The bias is the text of a JSON object.
    min_p: float | None = None
    repetition_penalty: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: str = ""


class Setup(BaseModel):
    """Everything in the editor that decides a run. Two equal setups give the same tokens.

    A chat of more than one user message is in `messages`, and its `prompt` is empty. The model
    is given the `top_documents` documents that BM25 ranks highest, or all of them if that is None.

    With `thinking` "auto", a model thinks if it has a format for that. None is a session's default,
    which only a run that was made elsewhere has. The budget and the template's arguments, a JSON
    object, are the texts that were typed, and may be empty.

    `row` has the cells of one of many inputs, which stand in the prompt for each `{column}`.
    """

    model: str
    constraint: ConstraintSource
    engine: str = "auto"
    prompt: str
    chat: bool = False
    messages: tuple[dict[str, Any], ...] | None = None
    documents: tuple[dict[str, str], ...] = ()
    top_documents: float | None = None
    thinking: bool | Literal["auto"] | None = "auto"
    thinking_budget: str = ""
    template_kwargs: str = ""
    show_schema: bool = False
    row: dict[str, str] = {}
    sampling: SamplingFields = SamplingFields()
    callbacks: tuple[CallbackSource, ...] = ()


class Seen(BaseModel):
    """What the renderer already holds, so that a reply need only carry what is new.

    `run` is a run's id, `steps` a number of its steps, and `vocabulary` a fingerprint.
    """

    run: str | None = None
    steps: int = Field(default=0, ge=0)
    vocabulary: str | None = None

    def steps_of(self, snapshot: Snapshot) -> int:
        """How many of the snapshot's first steps the renderer holds."""
        return min(self.steps, len(snapshot.trace.steps)) if self.run == snapshot.run_id else 0


@dataclass(frozen=True)
class Snapshot:
    """The run as it was last sent, which is what queries are about. A recording has no session.

    The trace is frozen, so a query may read it while another thread uses the session.
    A recording has `stored_answers` to some queries that need a session, by the query's name
    and its step. The step is None for a query about the whole run.
    """

    run_id: str
    setup: Setup
    trace: Trace
    session: Session | None = None
    stored_answers: dict[tuple[str, int | None], object] = field(default_factory=dict)


class Envelope(BaseModel):
    """A request as the renderer sends it. `action` is an action's name, or "query" with `name`."""

    action: str
    name: str = ""
    args: dict[str, Any] = {}
    seen: Seen = Seen()
    setup: Setup | None = None
    max_tokens: float | None = None


@dataclass(frozen=True)
class SavedTokens:
    """Tokens to take again. `forced` and `jumped` are the positions of those not sampled."""

    token_ids: tuple[int, ...]
    forced: tuple[int, ...]
    jumped: tuple[int, ...]
    vocabulary: str | None  # The fingerprint of the vocabulary that the ids belong to.


@dataclass(frozen=True)
class OpenedSetup:
    """What a link, a saved run or a pasted request puts in the editor, and the tokens to retake.

    `notes` say where the page's run will differ from what was asked for.
    """

    setup: Setup
    max_tokens: int
    tokens: SavedTokens | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Problem:
    """An error as the renderer shows it."""

    place: ErrorPlace
    message: str
    hint: str | None = None
    line: int | None = None
    column: int | None = None

    @staticmethod
    def of(error: PlaygroundError, place: ErrorPlace) -> Problem:
        return Problem(place, error.message, error.hint, error.line, error.column)


@dataclass(frozen=True)
class ModelStatus:
    """`share` is the fraction of a download that is done.

    `chat` means that it has a chat template, and `thinks` that this has a format for reasoning.
    """

    name: str
    ready: bool
    message: str
    share: float | None = None
    chat: bool = False
    thinks: bool = False


@dataclass(frozen=True)
class MenuInputs:
    """An example's file of inputs. `text` is its bytes in base64, as in an upload."""

    name: str
    text: str


@dataclass(frozen=True)
class MenuExample:
    """`told_for` is the model on which the example's `story` holds."""

    name: str
    title: str
    story: str
    told_for: str
    setup: Setup
    max_tokens: int
    inputs: MenuInputs | None = None


@dataclass(frozen=True)
class Menus:
    """What the page's menus offer. `programs` name completion engines, `functions` callbacks."""

    models: tuple[str, ...]
    engines: tuple[str, ...]
    programs: tuple[str, ...]
    functions: tuple[str, ...]
    any_model: bool = False
    examples: tuple[MenuExample, ...] = ()
    first_example: str = ""


@dataclass(frozen=True)
class Reply:
    """What has changed for the renderer. A field that is None has not changed."""

    problem: Problem | None = None
    answer: object = None  # A query's result.
    model: ModelStatus | None = None

    run_id: str | None = None  # An id that the renderer has not seen replaces its run.
    run: RunView | None = None
    branches: tuple[BranchView, ...] | None = None
    vocabulary: VocabularyMap | None = None
    restored: Setup | None = None  # A setup to put in the editor.

    # Sent once, in reply to `open`.
    choices: Menus | None = None
    timeline: dict[str, Any] | None = None
    max_tokens: int | None = None

    # Sent only where there is no model: a notice that says so, and the slow queries whose
    # answers the recording holds. "study" and "fix" say that those were recorded too.
    recorded: str | None = None
    measured: tuple[str, ...] | None = None

    def to_json(self) -> str:
        return json.dumps(self, default=vars, allow_nan=False, separators=(",", ":"))


def lost_run() -> InputError:
    return InputError("The server no longer holds this run.", hint="Reset starts it again.")


class EarlyReply(Exception):
    """Ends a request before its handler is done. The controller sends `reply` in its place."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


@contextmanager
def errors_shown_at(place: ErrorPlace) -> Iterator[None]:
    """End the request if the block raises a `PlaygroundError`, and show it at `place`."""
    try:
        yield
    except PlaygroundError as error:
        # An error in the constraint is shown in its editor, whichever work came upon it. But a
        # callback's bad path is a `ConstraintError` too, and belongs beside that callback.
        if isinstance(error, ConstraintError) and place != "callbacks":
            place = "constraint"
        elif isinstance(error, Busy):  # Nothing that was typed is to blame.
            place = "run"
        raise EarlyReply(Reply(problem=Problem.of(error, place))) from error
