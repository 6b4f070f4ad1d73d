"""A callback that finds its answer in a table. Columns count by their names, in any order."""

from __future__ import annotations

import json
import re
from difflib import get_close_matches
from typing import Any

from playground.constraints.choice import Choice
from playground.constraints.load.files import plain_lines
from playground.constraints.load.tables import folded, name_key, read_table
from playground.core.errors import InputError
from playground.decoding.callbacks.state import DECLINE, Cell, ObjectView, State, plain

_LAST_NAME = re.compile(r"""(?:\.([^][.]+)|\[\s*['"](.*?)['"]\s*\])(?:\[[^]'"]*\])*\s*$""")
_ABSENT = object()


class Lookup:
    """The answer is in the column that is named as the value is, else in the only one left over.

    Rows are matched on the columns that name a field that is already written. With no such row
    the model writes the value, and with several it chooses among them.
    """

    def __init__(self, path: str, text: str) -> None:
        self._table = read_table(plain_lines(text, []), [_last_name(path)], [])
        if not self._table.rows:
            raise InputError(
                "The table needs a header and at least one row.",
                hint="The header names the fields to match and the value: parent.name,title,isbn.",
            )
        for name in self._table.names:
            if self._table.names.count(name) > 1:
                raise InputError(f"The table has two columns called {name}.")
        self._indexes: dict[tuple[int, ...], dict[tuple[str, ...], list[str]]] = {}

    def __call__(self, state: State) -> Any:
        names, own = self._table.names, _last_name(state.path)
        answer = self._table.column(own)
        fields = {i: _field(state.current_object, n) for i, n in enumerate(names) if i != answer}
        keys = {i: _key(value) for i, value in fields.items() if value is not _ABSENT}
        spare = [i for i in fields if i not in keys]
        if answer is None and len(spare) != 1:
            raise InputError(
                f"no column of the table is called {own}, so the answer is in doubt: "
                f"there are {', '.join(names)}"
            )
        answer = spare.pop() if answer is None else answer
        for index in spare:
            _check_spare(names[index], state.current_object, alone=not keys)
        cells = self._index(answer, *keys).get(tuple(keys.values()))
        if cells is None:
            return DECLINE
        return Cell(cells[0]) if len(set(cells)) == 1 else Choice(list(dict.fromkeys(cells)))

    def _index(self, answer: int, *keys: int) -> dict[tuple[str, ...], list[str]]:
        if (answer, *keys) not in self._indexes:
            index: dict[tuple[str, ...], list[str]] = {}
            for _, cells in self._table.rows:
                index.setdefault(tuple(_key(cells[i]) for i in keys), []).append(cells[answer])
            self._indexes[answer, *keys] = index
        return self._indexes[answer, *keys]


def _last_name(path: str) -> str:
    found = _LAST_NAME.search("." + path.strip())
    return (found[1] or found[2] or "").strip() if found else ""


def _field(value: Any, name: str) -> Any:
    """As a template's field, but in any letter case and spacing."""
    for step in [name] if isinstance(value, ObjectView) and name in value else name.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif not isinstance(value, ObjectView):
            return _ABSENT
        elif same := [key for key in value if name_key(key) == name_key(step)]:
            value = value[step if step in same else same[0]]
        elif name_key(step) == "parent":
            value = value.parent
        else:
            return _ABSENT
    return value


def _check_spare(name: str, view: ObjectView | None, alone: bool) -> None:
    """A column that names no field is left out, unless it looks meant to be matched."""
    prefix, written = "", dict[str, str]()
    while view is not None:
        fields = (key for key in view if not isinstance(view[key], ObjectView | list))
        written = {name_key(key): prefix + key for key in fields} | written
        prefix, view = prefix + "parent.", view.parent
    near = get_close_matches(name_key(name), written, 1, cutoff=0.8)
    if near or alone or name_key(name).startswith("parent."):
        meant = f" (is {written[near[0]]} meant?)" if near else ""
        raise InputError(f"the field {name} is not written before this value{meant}")


def _key(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, default=plain, ensure_ascii=False)
    return re.sub(r"\A(-?[0-9]+)\.0+\Z", r"\1", folded(text))
