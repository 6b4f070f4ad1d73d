"""From what is typed to a session, and from a shared run to what is typed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.schema import JsonSchema
from playground.core.errors import InputError
from playground.core.share_link import SharedRun
from playground.core.trace import ConstraintSource, Sampling, Trace
from playground.decoding.callbacks.declared import declared_callbacks
from playground.decoding.callbacks.state import Callback
from playground.engines import ENGINES
from playground.examples.engines import constraint_for
from playground.inspector.conversations import prompt_of
from playground.inspector.messages import SamplingFields, Setup
from playground.inspector.problems import placed

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

_ANY_TEXT = ConstraintSource("regex", "(?s).*")
_KINDS = ("regex", "json_schema", "lark", "choice", "python", "tools", "quotes")


def checked(
    setup: Setup, functions: Mapping[str, Callback]
) -> tuple[Constraint, Sampling, dict[str, Callback]]:
    """All of a setup that can be checked before its model is there."""
    with placed("sampling"):
        sampling = sampling_of(setup.sampling)
    with placed("constraint"):
        constraint = constraint_for(setup.constraint)
    with placed("callbacks"):
        callbacks = declared_callbacks(setup.callbacks, functions)
        if callbacks and isinstance(constraint, JsonSchema):
            from playground.decoding.callbacks.paths import read_path  # It imports jsonschema.

            for path in callbacks:
                read_path(path, constraint.document)
    return constraint, sampling, callbacks


def session_for(
    setup: Setup,
    model: Model,
    constraint: Constraint,
    sampling: Sampling,
    callbacks: dict[str, Callback],
) -> Session:
    from playground.decoding.session import Session  # The page is up before torch is imported.

    with placed("prompt"):
        return Session(
            model,
            constraint,
            engine=setup.engine,
            callbacks=callbacks,
            **prompt_of(setup),
            **vars(sampling),
        )


def differences(old: Setup, new: Setup) -> list[str]:
    """The names of the parts that were edited, in the order of the page."""
    parts = {"constraint": "constraint", "engine": "engine", "prompt": "prompt", "chat": "prompt"}
    parts |= {"messages": "prompt", "documents": "documents", "top_documents": "documents"}
    parts |= {"sampling": "sampling", "callbacks": "callbacks", "model": "model"}
    changed = [name for key, name in parts.items() if getattr(old, key) != getattr(new, key)]
    if _listed_tools(old) != _listed_tools(new):  # They stand in the prompt too.
        changed[0] = "tools"
    return list(dict.fromkeys(changed))


def _listed_tools(setup: Setup) -> str | None:
    return setup.constraint.source if setup.constraint.kind == "tools" else None


def setup_of_link(run: SharedRun) -> Setup:
    prompt, messages = run.prompt or "", run.messages
    text = messages[0].get("content") if messages else None
    if isinstance(text, str) and messages == ({"role": "user", "content": text},):
        prompt, messages = text, None
    return Setup(
        model=run.model,
        constraint=_editable(run.constraint or _ANY_TEXT),
        engine=run.engine if run.engine in ENGINES else "auto",
        prompt=prompt,
        chat=run.messages is not None,
        messages=messages,
        documents=run.documents,
        top_documents=run.top_documents,
        sampling=SamplingFields(**vars(run.sampling)),
        callbacks=run.callbacks,
    )


def setup_of_trace(trace: Trace) -> Setup:
    chosen = any(note.startswith("auto ") for note in trace.engine.notes) or not trace.engine.exact
    return setup_of_link(SharedRun.of(trace, "auto" if chosen else trace.engine.name))


def sampling_of(fields: SamplingFields) -> Sampling:
    if fields.temperature is None or fields.top_p is None:
        raise InputError(f"{'Temperature' if fields.temperature is None else 'Top-p'} is empty.")
    top_k, seed = whole("Top-k", fields.top_k), whole("The seed", fields.seed)
    return Sampling(fields.temperature, top_k, fields.top_p, seed)


def whole(name: str, value: float | None, least: int = 0) -> int:
    if value is None or not least <= value < 2**53 or value != int(value):
        raise InputError(f"{name} must be a whole number from {least}, of at most 15 digits.")
    return int(value)


def _editable(source: ConstraintSource) -> ConstraintSource:
    """The source as the editor sends it back, or an error if no editor can hold it."""
    kind = source.kind
    if kind not in _KINDS:
        raise InputError(f"This run has a constraint of the unknown kind {kind!r}.")
    if kind == "choice":
        Choice.from_json(source.source)
    if kind == "quotes":
        return ConstraintSource(kind, source.source, style=source.style or "passage")
    if kind == "tools":  # The call syntax is the model's, and so no part of what is typed.
        return ConstraintSource(
            kind,
            source.source,
            tool_choice=source.tool_choice or "auto",
            tool_name=source.tool_name,
            parallel=source.tool_name is None if source.parallel is None else source.parallel,
            answer=source.answer and _editable(source.answer),
        )
    whitespace = (source.whitespace or "flexible") if kind == "json_schema" else None
    start = (source.start or "start") if kind == "lark" else None
    any_order = source.any_order and kind == "json_schema"
    return ConstraintSource(kind, source.source, whitespace, start, any_order)
