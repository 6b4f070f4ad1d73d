"""The playground as a Gradio component.

The renderer reaches Python through one server function, `serve`. Gradio routes that by itself, so
the component works under a plain `launch()`, and behind whatever login the app has.

Gradio applies an update by constructing the component again, for that visitor alone, from its
`constructor_args` and the update's fields. So all copies share one `TabServer`, and each holds the
constraint and the prompt that handlers have set for its visitor.
"""

import gzip
import inspect
import json
import secrets
from abc import ABCMeta
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NoReturn

import gradio as gr
from gradio.component_meta import ComponentMeta, get_local_contexts
from gradio.components.base import server
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from playground.constraints.base import Constraint
from playground.constraints.convert import as_constraint
from playground.constraints.load.constraints import read_constraint
from playground.core.arguments import check_types
from playground.core.errors import InputError, PlaygroundError
from playground.core.limits import check_max_tokens
from playground.core.trace import ConstraintSource
from playground.hosts.page.tabs import TabServer
from playground.hosts.server.errors import HttpError
from playground.inspector import assets
from playground.inspector.controller import Controller, own_constraints
from playground.inspector.live_runs import LiveRuns
from playground.inspector.model_registry import OneModel
from playground.inspector.setups import NO_CONSTRAINT, editable, setup_of_session

_PAGE_STYLE = Path(__file__).with_name("page.css")
_GRADIO_OPTIONS = inspect.signature(gr.HTML.__init__).parameters.keys()
_REVISIONS = {"constraint_revision", "prompt_revision"}
_LEFT_OUT = object()  # From a handler, None takes the constraint away.
_HOW_TO_SET = "From a handler, return GradioPlayground(constraint=…, prompt=…)."


class _Call(BaseModel):
    """What `gradio.js` sends. `tab` is its secret id, and `known` says that it has had a reply."""

    name: Literal[
        "answer", "pasted", "others", "close", "constraint", "prompt", "renderer", "plotly"
    ]
    tab: str = Field(max_length=64)
    known: bool = False
    text: str = ""


class _WithoutStubFile(ComponentMeta):
    """Gradio's own metaclass writes a .pyi file into the installed package, at each import."""

    def __new__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> Any:
        return ABCMeta.__new__(cls, name, bases, attributes)


class GradioPlayground(gr.HTML, metaclass=_WithoutStubFile):
    """The editor and the inspector, inside any `gr.Blocks`. Each visitor has runs of their own.

    It takes the arguments of `Session`, and Gradio's own, such as `visible` and `elem_id`. A
    constraint may also be a text, which is read as a file's would be. Play stops at `max_tokens`.

    Its value is the run's text. It fires `change` when that changes, `stop` when the run ends, and
    `select` when another step comes on show. A handler edits it by returning
    `GradioPlayground(constraint=…, prompt=…)` with no model, and with either or both.
    """

    @check_types()
    def __init__(
        self,
        model: Any = None,
        constraint: object = _LEFT_OUT,
        *,
        prompt: str | None = None,
        max_tokens: int | None = None,
        **settings: Any,
    ) -> None:
        options = {name: settings.pop(name) for name in _GRADIO_OPTIONS & settings.keys()}
        if max_tokens is not None:
            settings["max_tokens"] = max_tokens
        self._given: dict[str, Any] = {} if prompt is None else {"prompt": prompt}
        if isinstance(constraint, str | None):
            self._given["constraint"] = constraint
        elif constraint is not _LEFT_OUT:
            self._given["constraint"] = as_constraint(constraint)

        in_handler, in_render = get_local_contexts()
        if in_handler and not in_render:
            _refuse_in_update(settings if model is None else ["model"])
            # With a new revision, a value that is set a second time still undoes the user's edit.
            revisions = {f"{part}_revision": secrets.token_hex(8) for part in self._given}
            self._arguments = options | self._given | revisions
        elif isinstance(model, TabServer):  # It is our own page, or a visitor's copy.
            _refuse_in_update(settings.keys() - _REVISIONS)
            self._tabs = model
            self._arguments = options | self._given | {"model": model}
        else:
            self._tabs = _tab_server(model, self._given.get("constraint"), prompt, **settings)
            self._given = {}  # Each tab opens with them already.
            self._arguments = options | {"model": self._tabs}

        script = assets.host_script("gradio.js")
        super().__init__(
            "", html_template="", js_on_load=script, apply_default_css=False, **options
        )

    @property
    def constructor_args(self) -> dict[str, Any]:
        return self._arguments

    def __getattr__(self, name: str) -> NoReturn:
        """`gr.HTML` would take each word that is quoted in the script for an event's name."""
        raise AttributeError(f"GradioPlayground has no attribute {name!r}")

    def postprocess(self, value: str | None) -> str:
        if value:
            message = "A playground's value is its run's text, which cannot be set."
            raise InputError(message, hint=_HOW_TO_SET)
        return ""

    @server  # type: ignore[untyped-decorator]
    async def serve(self, message: object) -> Response:
        """Gradio's client drops the body of a failed request, so a refusal returns as data."""
        try:
            return await self._respond(_Call.model_validate(message))
        except ValidationError:
            return HttpError("The request cannot be read. Reload the page.").as_data()
        except PlaygroundError as error:
            return HttpError.of(error).as_data()

    async def _respond(self, call: _Call) -> Response:
        tabs = self._tabs
        result: object = None
        match call.name:
            case "answer":
                result = await tabs.answer(call.tab, call.text, call.known, self._own_constraints())
            case "pasted":
                result = await tabs.read_pasted(call.tab, call.text)
            case "others":
                result = tabs.scheduler.count_others(call.tab)
            case "close":
                tabs.close(call.tab)
            case "prompt":
                result = self._given.get("prompt")
            case "constraint":
                result = await self._given_source(call.tab)
            case "renderer":
                return await run_in_threadpool(_renderer, tabs.is_page)
            case "plotly":
                return _gzip_response(await run_in_threadpool(_gzipped_plotly))
        return Response(_json(result), media_type="application/json")

    async def _given_source(self, tab: str) -> ConstraintSource | None:
        if "constraint" not in self._given:
            return None
        constraint = self._given["constraint"]
        if isinstance(constraint, str):  # It may be a visitor's text, and slow to read.
            constraint = await self._tabs.submit(tab, partial(read_constraint, constraint))
        return NO_CONSTRAINT if constraint is None else editable(constraint.describe())

    def _own_constraints(self) -> dict[ConstraintSource, Constraint]:
        """The objects behind the editor's text, which lacks a pydantic class's validators."""
        constraint = self._given.get("constraint")
        if not isinstance(constraint, Constraint):
            return {}
        return own_constraints(constraint, editable(constraint.describe()))


def _refuse_in_update(names: Collection[str]) -> None:
    if names:
        message = f"A handler cannot change a playground's {' or '.join(sorted(names))}."
        raise InputError(message, hint=_HOW_TO_SET)


def _tab_server(
    model: Any, constraint: object, prompt: str | None, max_tokens: int = 256, **settings: Any
) -> TabServer:
    """One session is made here, so that a wrong argument raises when the app is built."""
    from playground.decoding.session import Session  # Our own page is up before torch is imported.
    from playground.models.base import Model

    if not isinstance(model, Model):
        hint = "Write GradioPlayground(pg.load_model(…), constraint, prompt=…)."
        raise InputError(f"A {type(model).__name__} is not a model.", hint=hint)
    if custom := [name for name in ("sampler", "logits_processor") if settings.get(name)]:
        raise InputError(f"A playground's editor cannot hold a {custom[0]}.")
    check_max_tokens(max_tokens)
    if isinstance(constraint, str):
        constraint = read_constraint(constraint)
    # The prompt may be left for later, but a session needs one.
    is_blank = not (prompt or settings.get("messages"))
    session = Session(model, constraint, prompt="…" if is_blank else prompt, **settings)
    setup, functions = setup_of_session(session)
    if is_blank:
        setup = setup.model_copy(update={"prompt": ""})
    registry = OneModel(model, functions)
    own = own_constraints(session.constraint, setup.constraint)
    return TabServer(registry, lambda: Controller(LiveRuns(registry, setup), max_tokens, own))


def _renderer(is_page: bool) -> Response:
    files = assets.renderer()
    if is_page:
        files = replace(files, stylesheet=files.stylesheet + _PAGE_STYLE.read_text("utf-8"))
    return _gzip_response(_gzipped({"kind": "page" if is_page else "component", "files": files}))


@cache
def _gzipped_plotly() -> bytes:
    return _gzipped(assets.PLOTLY.read_text("utf-8"))


def _json(result: object) -> str:
    return json.dumps({"result": result}, default=vars)


def _gzipped(result: object) -> bytes:
    return gzip.compress(_json(result).encode(), compresslevel=3)


def _gzip_response(body: bytes) -> Response:
    return Response(body, headers={"Content-Encoding": "gzip"}, media_type="application/json")
