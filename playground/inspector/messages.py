"""What the renderer asks and what it is told. Both travel as JSON text."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from playground.core.errors import InputError, PlaygroundError
from playground.core.trace import CallbackSource, ConstraintSource
from playground.inspector.views.branches import BranchView
from playground.inspector.views.run import RunView
from playground.inspector.views.vocabulary_map import VocabularyMap

T = TypeVar("T", bound=BaseModel)


class SamplingFields(BaseModel):
    """As typed. An empty field is None."""

    temperature: float | None = 0.0
    top_k: float | None = 0
    top_p: float | None = 1.0
    seed: float | None = 0


class Setup(BaseModel):
    """All that decides a run. Two equal setups give the same tokens.

    A chat that is more than one user message is in `messages`, and its `prompt` is empty. The
    model is given the `top_documents` that BM25 picks or, if that is None, all of them.
    """

    model: str
    constraint: ConstraintSource
    engine: str = "auto"
    prompt: str
    chat: bool = False
    messages: tuple[dict[str, Any], ...] | None = None
    documents: tuple[dict[str, str], ...] = ()
    top_documents: float | None = None
    sampling: SamplingFields = SamplingFields()
    callbacks: tuple[CallbackSource, ...] = ()


class Seen(BaseModel):
    """What the renderer already holds, and so need not be sent again."""

    run: str | None = None
    steps: int = Field(default=0, ge=0)
    vocabulary: str | None = None


class Request(BaseModel):
    action: str
    seen: Seen = Seen()
    setup: Setup | None = None
    max_tokens: float | None = None
    playing: bool = False
    name: str = ""
    args: dict[str, Any] = {}

    @property
    def typed(self) -> Setup:
        if self.setup is None:
            raise _unreadable("it has no setup")
        return self.setup


class Arguments(BaseModel):
    """A request's `args`. Each action and query reads the few that it needs."""

    run: str | None = None
    step: int = Field(default=0, ge=0)
    after: int = -1
    offset: int = Field(default=0, ge=0)
    seed: int = 0
    count: float | None = None
    count_end: bool | None = None
    token_id: int | None = None
    token_ids: list[int] = []
    forced: list[int] = []
    jumped: list[int] = []
    jump_forward: bool = False
    drafts: bool = False
    vocabulary: str | None = None
    text: str = ""
    texts: list[str] = Field(default=[], max_length=100)
    name: str = ""
    link: str = ""
    target: str | None = None
    constraint: ConstraintSource | None = None


@dataclass(frozen=True)
class Problem:
    """`place` is "constraint", "prompt", "sampling", "callbacks", "model", "branch" or "run"."""

    place: str
    message: str
    hint: str | None = None
    line: int | None = None
    column: int | None = None

    @staticmethod
    def of(error: PlaygroundError, place: str) -> Problem:
        return Problem(place, error.message, error.hint, error.line, error.column)


@dataclass(frozen=True)
class ModelStatus:
    """`share` is how much of a download is done, where that is known."""

    name: str
    ready: bool
    message: str
    share: float | None = None
    chat: bool = False


@dataclass(frozen=True)
class Choices:
    """What the page's menus offer. `examples` hold a title, a story and a setup each."""

    examples: tuple[ExampleChoice, ...]
    first_example: str
    models: tuple[str, ...]
    any_model: bool
    engines: tuple[str, ...]
    programs: tuple[str, ...]
    functions: tuple[str, ...]


@dataclass(frozen=True)
class ExampleChoice:
    name: str
    title: str
    story: str
    told_for: str
    setup: Setup
    max_tokens: int


@dataclass
class Reply:
    """A field that is None has no news. A `run_id` other than the one seen replaces the run.

    `recorded` says where the run comes from, if no model is behind it, and `measured` which
    slow queries its recording can answer.
    """

    problem: Problem | None = None
    model: ModelStatus | None = None
    run_id: str | None = None
    run: RunView | None = None
    vocabulary: VocabularyMap | None = None
    choices: Choices | None = None
    timeline: dict[str, Any] | None = None
    max_tokens: int | None = None
    branches: tuple[BranchView, ...] | None = None
    restored: Setup | None = None
    recorded: str | None = None
    measured: tuple[str, ...] | None = None
    answer: object = None


def read_request(text: str) -> Request:
    try:
        return _read(Request, json.loads(text))
    except InputError:
        raise
    except (TypeError, ValueError, RecursionError):
        raise _unreadable("it is not JSON") from None


def read_arguments(args: dict[str, Any]) -> Arguments:
    return _read(Arguments, args)


def _read(shape: type[T], data: object) -> T:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise _unreadable(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def _unreadable(detail: str) -> InputError:
    return InputError(f"The request cannot be read ({detail}).", hint="Reload the page.")


def write_reply(reply: Reply) -> str:
    return json.dumps(reply, default=vars, allow_nan=False, separators=(",", ":"))
