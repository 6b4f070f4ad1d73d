"""A callback that finds its answer in a table.

At `$.books[*].isbn`, with the columns `parent.name,title,isbn`, it finds the rows whose first two
cells equal those fields of the document, and answers with the third. With no such row the model
writes the value, and with several it chooses among them. Letter case and spacing are ignored.
"""

import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from playground.constraints.choice import Choice
from playground.constraints.load.files import normalize_newlines
from playground.constraints.load.tables import normalize_cell, normalize_name, read_table
from playground.core.errors import ConstraintError, InputError
from playground.decoding.callbacks.selectors import last_name
from playground.decoding.callbacks.state import (
    DECLINE,
    CallbackState,
    ObjectView,
    TableCell,
    field_text,
    find_field,
)

_Index = dict[tuple[str, ...], list[str]]


class Lookup:
    def __init__(self, path: str, text: str) -> None:
        expected_columns = []
        with suppress(ConstraintError):  # A malformed path is reported when the run is set up.
            expected_columns.append(last_name(path))
        self._table = read_table(normalize_newlines(text, []), expected_columns, [])
        if not self._table.rows:
            raise InputError(
                "The table needs a header and at least one row.",
                hint="The header names the fields to match and the value: parent.name,title,isbn.",
            )
        for name in self._table.names:
            if self._table.names.count(name) > 1:
                raise InputError(f"The table has two columns called {name}.")
        self._indexes: dict[tuple[int, ...], _Index] = {}

    def __call__(self, state: CallbackState) -> Any:
        names = self._table.names
        view = state.current_object
        wanted = last_name(state.path)
        answer_column = self._table.column(wanted)
        keys: dict[int, str] = {}  # For each column that names a written field, its value.
        unmatched = []
        for column, name in enumerate(names):
            if column != answer_column:
                steps = [name] if view is not None and name in view else name.split(".")
                try:
                    keys[column] = _match_key(find_field(view, steps, fold=normalize_name))
                except LookupError:
                    unmatched.append(column)
        if answer_column is None:  # Then it must be the only column that is left over.
            if len(unmatched) != 1:
                raise InputError(
                    f"no column of the table is called {wanted}, so the answer is in doubt: "
                    f"there are {', '.join(names)}"
                )
            answer_column = unmatched.pop()
        for column in unmatched:
            _check_not_meant_as_key(names[column], view, has_keys=bool(keys))
        cells = self._index(answer_column, *keys).get(tuple(keys.values()))
        if cells is None:
            return DECLINE
        distinct = list(dict.fromkeys(cells))
        return TableCell(distinct[0]) if len(distinct) == 1 else Choice(distinct)

    def _index(self, answer_column: int, *key_columns: int) -> _Index:
        """The answers, by the cells of the key columns."""
        columns = (answer_column, *key_columns)
        if columns not in self._indexes:
            index: _Index = {}
            for _, cells in self._table.rows:
                key = tuple(_match_key(cells[column]) for column in key_columns)
                index.setdefault(key, []).append(cells[answer_column])
            self._indexes[columns] = index
        return self._indexes[columns]


def _check_not_meant_as_key(column: str, view: ObjectView | None, has_keys: bool) -> None:
    """A column that names no field is ignored, unless it looks like a misspelt or misplaced key."""
    written: dict[str, str] = {}
    prefix = ""
    while view is not None:
        scalars = (name for name in view if not isinstance(view[name], ObjectView | list))
        written = {normalize_name(name): prefix + name for name in scalars} | written
        prefix += "parent."
        view = view.parent
    similar = get_close_matches(normalize_name(column), written, 1, cutoff=0.8)
    if similar or not has_keys or normalize_name(column).startswith("parent."):
        guess = f" (is {written[similar[0]]} meant?)" if similar else ""
        raise InputError(f"the field {column} is not written before this value{guess}")


def _match_key(value: Any) -> str:
    """Equal for a field and a cell that match. A spreadsheet may write 7 as 7.0."""
    return re.sub(r"\A(-?[0-9]+)\.0+\Z", r"\1", normalize_cell(field_text(value)))
