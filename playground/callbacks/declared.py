"""Callbacks that are data, and so can come from a page or a link. They run no sender's code."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from playground.callbacks.state import DECLINE, Callback, Cell, ObjectView, State, plain
from playground.constraints.choice import Choice
from playground.constraints.json_text import read_json
from playground.errors import ConstraintError, InputError
from playground.trace import CallbackSource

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
            return partial(_look_up, *_table(source.text))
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


def _table(text: str) -> tuple[list[str], dict[tuple[str, ...], list[str]]]:
    """The header names the fields to match, and then the column of the answers."""
    text = text.removeprefix("\ufeff").strip()
    header = text.partition("\n")[0]
    delimiter = max(",\t;|", key=header.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [
            (reader.line_num, [cell.strip() for cell in row])
            for row in reader
            if "".join(row).strip()
        ]
    except csv.Error as error:
        raise InputError(f"The table cannot be read: {error}.", line=reader.line_num) from None
    hint = "The header names the fields to match, and the answer last: parent.name,title,isbn."
    if len(rows) < 2:
        raise InputError("The table needs a header and at least one row.", hint=hint)
    while not any(cells[-1] for _, cells in rows):  # A separator ends each line.
        rows = [(line, cells[:-1]) for line, cells in rows]
    if not all(rows[0][1]):
        raise InputError("The table's header has an empty cell.", line=rows[0][0], hint=hint)
    names, found = rows[0][1], dict[tuple[str, ...], list[str]]()
    for line, cells in rows[1:]:
        if len(cells) != len(names):
            message = f"The row has {len(cells)} cells, and the header {len(names)}."
            raise InputError(
                message, line=line, hint=f'Put a cell that holds {delimiter!r} in "quotes". {hint}'
            )
        found.setdefault(tuple(map(_folded, cells[:-1])), []).append(cells[-1])
    return names[:-1], found


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _look_up(names: list[str], rows: dict[tuple[str, ...], list[str]], state: State) -> Any:
    """With no row the model writes the value, and with several it chooses among them."""
    cells = rows.get(tuple(_folded(_as_text(_field(state, name))) for name in names))
    if cells is None:
        return DECLINE
    return Cell(cells[0]) if len(set(cells)) == 1 else Choice(list(dict.fromkeys(cells)))
