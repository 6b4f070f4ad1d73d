"""Callbacks that are data, and so can come from a page or a link. They run no sender's code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from playground.constraints.json_text import read_json
from playground.core.errors import ConstraintError, InputError
from playground.core.trace import CallbackSource
from playground.decoding.callbacks.lookup import Lookup
from playground.decoding.callbacks.state import Callback, ObjectView, State, plain

KINDS = ("constant", "template", "lookup", "function")
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


@dataclass(frozen=True)
class _Declared:
    source: CallbackSource
    function: Callback

    def __call__(self, state: State) -> Any:
        return self.function(state)


def source_of(path: str, callback: Callback) -> CallbackSource:
    """How a run records a callback. Of a function it keeps only the name."""
    if isinstance(callback, _Declared):
        return callback.source
    return CallbackSource(path, "function", getattr(callback, "__name__", type(callback).__name__))


def declared_callbacks(
    sources: Iterable[CallbackSource], functions: Mapping[str, Callback] | None = None
) -> dict[str, Callback]:
    """`functions` are those that the operator registered, which the kind "function" names."""
    callbacks: dict[str, Callback] = {}
    for source in sources:
        if source.path in callbacks:
            raise InputError(f"There are two callbacks at {source.path}.")
        try:
            callbacks[source.path] = _Declared(source, _callback(source, functions or {}))
        except (ConstraintError, InputError) as error:
            message = f"The callback at {source.path}: {error.message}"
            raise InputError(
                message, line=error.line, column=error.column, hint=error.hint
            ) from None
    return callbacks


def _callback(source: CallbackSource, functions: Mapping[str, Callback]) -> Callback:
    match source.kind:
        case "constant":
            value = read_json(source.text, "constant")
            return lambda state: value
        case "template":
            return partial(_fill, source.text)
        case "lookup":
            return Lookup(source.path, source.text)
        case "function" if source.text in functions:
            return functions[source.text]
        case "function":
            hint = f"Choose {', '.join(functions)}." if functions else "None is registered here."
            raise InputError(f"There is no function called {source.text!r}.", hint=hint)
    raise InputError(f"There is no kind {source.kind!r}.", hint=f"Choose {', '.join(KINDS)}.")


def _field(state: State, name: str) -> Any:
    """`title`, `parent.name` or `address.city`, from the object that is being written."""
    value: Any = state.current_object
    for step in name.strip().split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, ObjectView) and step in value:
            value = value[step]
        elif isinstance(value, ObjectView) and step == "parent":
            value = value.parent
        else:
            raise InputError(f"the field {name.strip()} is not written before this value")
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=plain, ensure_ascii=False)


def _fill(template: str, state: State) -> str:
    return _FIELD.sub(
        lambda m: m[0][0] if m[1] is None else _as_text(_field(state, m[1])), template
    )
