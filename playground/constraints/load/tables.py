"""Tables: CSV with any usual separator, a Markdown table, JSON and JSON lines."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.constraints.json_text import loads
from playground.constraints.load.wrappings import unfenced
from playground.core.errors import InputError
from playground.core.limits import limits

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_MARKDOWN_RULE = re.compile(r"^(?=.*\|)(?=.*-)[-:| \t]+$", re.M)
_NAMED_SEPARATOR = re.compile(r'\A\s*"?sep=(.)"?$', re.I | re.M)  # A line that Excel reads.
_GAP = re.compile(r"(?:[\s,]|(?://|#)[^\n]*+)*+")  # Between records.
_TITLE_ROWS = 20


class Row(NamedTuple):
    """`line` is None for a record of one JSON value."""

    line: int | None
    cells: Sequence[str]


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    rows: Sequence[Row]

    def column(self, *wanted: str) -> int | None:
        """The column with the first of these names that there is."""
        for name in wanted:
            found = [i for i, own in enumerate(self.names) if name_key(own) == name_key(name)]
            if len(found) > 1 and self.names.count(name) != 1:
                raise InputError(f"The table has {len(found)} columns called {name}.")
            if found:
                return self.names.index(name) if name in self.names else found[0]
        return None


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing and the form of their characters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """Equal for `Page count`, `page_count` and `pageCount`."""
    return re.sub(r"[-_ ]", "", folded(name))


def read_table(text: str, wanted: Collection[str], notes: list[str]) -> Table:
    """A header that holds one of the `wanted` names is told from a title above it by that."""
    text = unfenced(text, notes)
    if re.match(r'\s*(?:\{|\[\s*[\[{"\]])', text):
        return table_of(json_records(text))
    if _MARKDOWN_RULE.search(text) and (rows := list(_markdown_rows(text))):
        return _headed(rows, 0, "|")
    named = _NAMED_SEPARATOR.match(text)
    text = _NAMED_SEPARATOR.sub(lambda line: "\n" * line[0].count("\n"), text)
    keys = set(map(name_key, wanted))
    readings = [(s, _csv_rows(text, s)) for s in (named[1] if named else _SEPARATORS)]
    places = [(s, rows, i) for s, rows in readings for i in range(min(len(rows), _TITLE_ROWS))]
    if not places:
        raise InputError("The table is empty.")
    separator, rows, header = max(places, key=lambda place: _likeness(place[1], place[2], keys))
    if separator != ",":
        notes.append(f"The columns are separated by {_SEPARATORS.get(separator, separator)}.")
    if header:
        notes.append(f"The header is on line {rows[header].line}. What is above it was skipped.")
    _csv_rows(text, separator, whole=True)
    return _headed(rows, header, separator)


def json_records(text: str, own: Collection[str] = ()) -> list[tuple[int | None, Any]]:
    """The items of a JSON list, or the values of JSON lines with their line numbers.

    An object with a text under one of the names `own` is a record, whatever lists it holds.
    """
    with suppress(ValueError, RecursionError):
        value = loads(text)
        lists = [v for v in value.values() if _are_records(v)] if isinstance(value, dict) else []
        if len(lists) == 1:  # As in {"documents": […]}.
            texts = {name_key(name) for name, field in value.items() if isinstance(field, str)}
            value = value if texts.intersection(map(name_key, own)) else lists[0]
        return [(None, item) for item in (value if isinstance(value, list) else [value])]
    records: list[tuple[int | None, Any]] = []
    decoder, offset, line = json.JSONDecoder(), 0, 1
    while (start := _GAP.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            message = f"The text is not JSON or JSON lines: {error.msg.removesuffix(' at')}."
            raise InputError(message, line=error.lineno, column=error.colno) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"The JSON cannot be read: {error}.") from None
        records.append((line + text.count("\n", offset, start), value))
        line, offset = line + text.count("\n", offset, end), end
    return records


def table_of(records: Sequence[tuple[int | None, Any]]) -> Table:
    """Records are objects, or lists of which the first is the header."""
    if records and all(isinstance(record, list) for _, record in records):
        return _headed([Row(line, list(map(_cell, record))) for line, record in records], 0, ",")
    flat = []
    for number, (line, record) in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {number} is not a JSON object.", line=line)
        flat.append((line, record))
    names = list(dict.fromkeys(name for _, record in flat for name in record))
    cells = len(names) * len(flat)
    limits.check("upload_bytes", 8 * cells, f"The records would make a table of {cells:,} cells")
    return Table(names, [Row(line, [_cell(r.get(name)) for name in names]) for line, r in flat])


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _csv_rows(text: str, separator: str, whole: bool = False) -> list[Row]:
    """The rows that hold something. With `whole`, a quote that is never closed is an error."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 2))
    # The line that is added comes back as a row unless a quote has swallowed it.
    lines = io.StringIO(text + "\n.", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        if "".join(cells).strip():
            rows.append(Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    if whole and rows[-1].cells != ["."]:
        raise InputError("A quote in this row is never closed.", line=rows[-1].line)
    return rows[:-1] if rows and rows[-1].cells == ["."] else rows


def _markdown_rows(text: str) -> Iterator[Row]:
    from markdown_it import MarkdownIt

    cells: list[str] = []
    line = None
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "tr_open" and token.map:
            line, cells = token.map[0] + 1, []
        elif token.type == "inline":
            cells.append(re.sub(r"\A(`|\*\*)([^`*]+)\1\Z", r"\2", token.content))
        elif token.type == "tr_close":
            yield Row(line, cells[:])


def _likeness(rows: Sequence[Row], index: int, keys: set[str]) -> tuple[bool, bool, bool, int, int]:
    """How much a row looks like the header. The higher of two equal rows wins."""
    cells, below = rows[index].cells, rows[index + 1 : index + _TITLE_ROWS]
    filled = sum(map(bool, cells))
    fits = all(not any(row.cells[len(cells) :]) for row in below[:1])
    is_title = filled == 1 and any(sum(map(bool, row.cells)) > 1 for row in below)
    named = not is_title and any(name_key(cell) in keys for cell in cells)
    return named, filled > 1, fits, -index, filled


def _headed(rows: Sequence[Row], header: int, separator: str) -> Table:
    """Columns with no name are left out: a margin, a separator that ends each line, an index."""
    names, body = rows[header].cells, []
    kept = [i for i, name in enumerate(names) if name]
    if not kept:
        raise InputError("The table's header is empty.", line=rows[header].line)
    for line, cells in rows[header + 1 :]:
        if cells == names or (cells and cells[0].startswith("#") and len(cells) <= kept[-1]):
            continue  # The header again, where two files were joined, or a comment.
        if any(cells[kept[-1] + 1 :]) or len(cells) <= kept[-1]:
            raise InputError(
                f"The row has {len(cells)} cells, and the header {kept[-1] + 1}.",
                line=line,
                hint=f'Name every column, and put a cell that holds {separator!r} in "quotes".',
            )
        body.append(Row(line, [cells[i] for i in kept]))
    return Table([names[i] for i in kept], body)
