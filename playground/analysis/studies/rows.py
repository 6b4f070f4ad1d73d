"""A study's inputs: rows of cells, and a prompt in which `{name}` stands for a column.

>>> fill('Say {"a": {text}}, not {{text}}.', {"text": 12})
'Say {"a": 12}, not {{text}}.'
"""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from playground.constraints.load.figures import without_totals
from playground.constraints.load.files import decode_text, read_bytes
from playground.constraints.load.tables import Table, date_text, read_table, read_workbook
from playground.core.errors import InputError

Cells = Mapping[str, Any]
"""One row, as plain JSON values by column. An empty cell is None."""

_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}|\{(?P<name>[^{}\n]+)\}")
_NAME = re.compile(r"[^\W\d][\w .-]*")
_ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class Rows:
    """`notes` say what the reader assumed, and `skipped` names the lines that it left out."""

    columns: tuple[str, ...]
    cells: tuple[Cells, ...]
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.cells)

    def column(self, name: str) -> str | None:
        """The column of that name, however the table spells it."""
        index = Table(self.columns, ()).column(name)
        return None if index is None else self.columns[index]

    def agrees_with(self, other: "Rows") -> bool:
        """Whether they are the same rows. Either may have columns of its own."""
        shared = set(self.columns) & set(other.columns)
        pairs = zip(self.cells, other.cells, strict=False)
        cells = ((as_text(a.get(c)), as_text(b.get(c))) for a, b in pairs for c in shared)
        return len(self) == len(other) and bool(shared) and all(a == b for a, b in cells)

    def required(self, name: str, purpose: str) -> str:
        if (column := self.column(name)) is None:
            hint = f"The columns are {', '.join(map(repr, self.columns))}."
            raise InputError(f"The rows have no column {name!r}, which {purpose}.", hint=hint)
        return column


def as_rows(given: Any, wanted: Collection[str] = ()) -> Rows:
    """Takes dicts, a data frame or a file's path. `wanted` columns help to find a file's header."""
    if isinstance(given, Rows):
        return given
    if isinstance(given, str | os.PathLike):
        return read_rows(read_bytes(given), wanted)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.DataFrame):
        # A column of integers with a gap is one of floats, until its type is converted.
        given = given.convert_dtypes().astype(object).where(given.notna(), None).to_dict("records")
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        kind = type(given).__name__
        raise InputError(f"The rows must be a list of dicts, a data frame or a file, not a {kind}.")
    cells = []
    for index, row in enumerate(given):
        if not isinstance(row, Mapping):
            raise InputError(f"Row {index} is a {type(row).__name__}, and not a dict.")
        cells.append({str(name): _plain(value) for name, value in row.items()})
    if not cells:
        raise InputError("There are no rows.")
    return Rows(tuple(dict.fromkeys(name for row in cells for name in row)), tuple(cells))


def read_rows(data: bytes, wanted: Collection[str] = (), max_rows: float = math.inf) -> Rows:
    """From the bytes of a CSV, JSON, JSON lines or xlsx file."""
    notes: list[str] = []
    faults: list[InputError] = []
    if data.startswith(_ZIP):
        table = read_workbook(data, wanted, notes, max_rows)
    else:
        table = read_table(decode_text(data, notes), wanted, notes, faults, max_rows)
    totals: list[str] = []
    table = without_totals(table, totals)
    if len(faults) >= len(table.rows):  # Then the fault is the file's, and not that of some rows.
        raise faults[0] if faults else InputError("The table has a header, but no rows.")
    cells = (dict(zip(table.names, map(_plain, row.cells), strict=True)) for row in table.rows)
    skipped = (f"Line {fault.line} was skipped. {fault.message}" for fault in faults)
    return Rows(tuple(table.names), tuple(cells), tuple(notes), (*skipped, *totals))


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, datetime):
        return date_text(value)
    try:
        plain = to_jsonable_python(value, bytes_mode="base64", fallback=_from_numpy)
    except ValueError as error:
        raise InputError(f"A cell cannot be written as JSON: {error}.") from None
    return None if plain != plain else plain  # Only NaN differs from itself.


def _from_numpy(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return json.dumps(cell, ensure_ascii=False)


def placeholders(template: Any) -> list[str]:
    """What stands in single braces in a prompt or in messages. Not all of it names a column."""
    names: list[str] = []
    _with_texts(template, lambda text: names.extend(_PLACEHOLDER.findall(text)))
    return list(dict.fromkeys(filter(None, names)))


def columns_of(template: Any, rows: Rows) -> dict[str, str]:
    """The column for each placeholder. Words in braces that are no column are an error."""
    names = [name for name in placeholders(template) if _NAME.fullmatch(name) or rows.column(name)]
    if not names:
        hint = f"Write a column's name in braces, such as {{{rows.columns[0]}}}."
        raise InputError("The prompt uses no column, so all rows would be the same.", hint=hint)
    return {name: rows.required(name, f"the prompt uses as {{{name}}}") for name in names}


def input_key(cells: Cells, columns: Iterable[str]) -> tuple[str, ...]:
    """It is equal for rows that make the same prompt from these columns."""
    return tuple(as_text(cells.get(column)) for column in columns)


def fill(template: Any, cells: Cells) -> Any:
    """A prompt or messages with each placeholder replaced. Braces in a cell stay as they are."""

    def cell(match: re.Match[str]) -> str:
        return as_text(cells[match["name"]]) if match["name"] in cells else match[0]

    return _with_texts(template, lambda text: _PLACEHOLDER.sub(cell, text))


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_texts(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
