"""From what is typed to a session, and from a shared run to what is typed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from playground.callbacks.declared import declared_callbacks
from playground.callbacks.state import Callback
from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.schema import JsonSchema
from playground.engines import ENGINES
from playground.errors import InputError
from playground.examples.engines import constraint_for
from playground.link import SharedRun
from playground.trace import ConstraintSource, Sampling, Trace
from playground.ui.messages import SamplingFields, Setup
from playground.ui.problems import placed

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

_ANY_TEXT = ConstraintSource("regex", "(?s).*")
_KINDS = ("regex", "json_schema", "lark", "choice", "python")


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
            from playground.callbacks.paths import read_path  # It imports jsonschema.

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


def prompt_of(setup: Setup) -> dict[str, Any]:
    if setup.chat:
        return {"messages": ({"role": "user", "content": setup.prompt},)}
    return {"prompt": setup.prompt}


def differences(old: Setup, new: Setup) -> list[str]:
    """The names of the parts that were edited, in the order of the page."""
    parts = {"constraint": "constraint", "engine": "engine", "prompt": "prompt", "chat": "prompt"}
    parts |= {"sampling": "sampling", "callbacks": "callbacks", "model": "model"}
    changed = (name for key, name in parts.items() if getattr(old, key) != getattr(new, key))
    return list(dict.fromkeys(changed))


def setup_of_link(run: SharedRun, rendered: str | None = None) -> Setup:
    """The editor holds one message. A longer chat stands in it as `rendered`, if that is known."""
    messages, prompt = run.messages or (), run.prompt
    chat = len(messages) == 1 and set(messages[0]) == {"role", "content"}
    chat = chat and messages[0]["role"] == "user" and isinstance(messages[0]["content"], str)
    if messages:
        prompt = messages[0]["content"] if chat else rendered
    if prompt is None:
        raise InputError(
            "This run's prompt is a conversation, and the page holds one message.",
            hint="Save the run as a file, and open that.",
        )
    return Setup(
        model=run.model,
        constraint=_editable(run.constraint or _ANY_TEXT),
        engine=run.engine if run.engine in ENGINES else "auto",
        prompt=prompt,
        chat=chat,
        sampling=SamplingFields(**vars(run.sampling)),
        callbacks=run.callbacks,
    )


def setup_of_trace(trace: Trace) -> Setup:
    chosen = any(note.startswith("auto ") for note in trace.engine.notes) or not trace.engine.exact
    run = SharedRun.of(trace, "auto" if chosen else trace.engine.name)
    return setup_of_link(run, trace.prompt.text)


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
    whitespace = (source.whitespace or "flexible") if kind == "json_schema" else None
    start = (source.start or "start") if kind == "lark" else None
    any_order = source.any_order and kind == "json_schema"
    return ConstraintSource(kind, source.source, whitespace, start, any_order)
