"""Read a table from JSON, JSON lines, Markdown, xlsx, or CSV with any usual separator.

>>> notes = []
>>> table = read_table("Prices, 2024\\nitem;price\\ntea;1,50", ["price"], notes)
>>> table.names, table.rows[0].cells, notes[0]
(['item', 'price'], ['tea', '1,50'], 'The columns are separated by semicolons.')
"""

import csv
import io
import json
import math
import re
import unicodedata
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from playground.constraints.json_text import loads
from playground.constraints.load.wrappings import strip_fence
from playground.core.errors import InputError
from playground.core.limits import limits

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_MARKDOWN_RULE = re.compile(r"^(?=.*\|)(?=.*-)[-:| \t]+$", re.M)
_NAMED_SEPARATOR = re.compile(r'\A\s*"?sep=(.)"?$', re.I | re.M)  # Excel's convention.
_UP_TO_RECORD = re.compile(r"(?:[\s,]|(?://|#)[^\n]*+)*+(?=.)")  # Skips commas and comments.
_MAX_TITLE_ROWS = 20

Faults = list[InputError] | None
"""Given a list, a reader skips a row that it cannot read, and adds the error to the list."""


class TooManyRows(Exception):
    """A reader has stopped early. Its caller, who gave it `max_rows`, words the error."""


class TableRow(NamedTuple):
    line: int | None  # None for an item of a JSON list.
    cells: Sequence[str]

    @property
    def place(self) -> str:
        """Words to put after the row's name in a message."""
        return f" on line {self.line}" if self.line else ""


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    rows: Sequence[TableRow]
    separator: str | None = None  # None for a sheet or JSON objects.

    def column(self, *wanted: str) -> int | None:
        """The index of the first of these columns that the table has, however it spells it."""
        for name in wanted:
            key = normalize_name(name)
            found = [i for i, own in enumerate(self.names) if normalize_name(own) == key]
            if len(found) > 1 and self.names.count(name) != 1:
                raise InputError(f"The table has {len(found)} columns called {name}.")
            if found:
                return self.names.index(name) if name in self.names else found[0]
        return None


def normalize_cell(text: str) -> str:
    """Equal for texts that differ only in case, spacing and the form of their characters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normalize_name(name: str) -> str:
    """Equal for `Page count`, `page_count` and `pageCount`."""
    return re.sub(r"[-_ ]", "", normalize_cell(name))


def read_table(
    text: str,
    wanted: Collection[str],
    notes: list[str],
    faults: Faults = None,
    max_rows: float = math.inf,
) -> Table:
    """`wanted` are column names to look for, which help to tell the header from a title above.

    It raises `TooManyRows` as soon as it has met more than `max_rows`, of whatever sort.
    """
    text = strip_fence(text, notes)
    if re.match(r'(?:\s|(?://|#).*)*+(?:\{|\[\s*[\[{"\]])', text):
        return table_of(json_records(text, faults=faults, max_rows=max_rows), faults)
    return _markdown_table(text, max_rows) or _csv_table(text, wanted, notes, faults, max_rows)


def read_workbook(
    data: bytes, wanted: Collection[str], notes: list[str], max_rows: float = math.inf
) -> Table:
    """The sheet of an xlsx file with the most convincing header. A formula gives its value."""
    import openpyxl

    limits.check("upload_bytes", len(data), "The file is too large")
    sheets: dict[str, list[TableRow]] = {}
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.check("upload_bytes", unpacked, f"The workbook unpacks to {unpacked:,} bytes")
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
            sheets[sheet.title] = _sheet_rows(sheet, max_rows)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook makes openpyxl fail in any way.
        raise InputError(f"The file is not an xlsx workbook: {error}.") from None
    title, header = _best_header(sheets, wanted)
    _check_count(len(sheets[title]), max_rows)
    if len(sheets) > 1:
        notes.append(f"The sheet {title!r} was read.")
    if header:
        notes.append(f"The header is in row {sheets[title][header].line}.")
    return _with_header(sheets[title][header:], None)


def _sheet_rows(sheet: Any, max_rows: float) -> list[TableRow]:
    """It stops one row past `max_rows`."""
    sheet.reset_dimensions()  # Some programs state a wrong size.
    rows, count = [], 0
    for line, values in enumerate(sheet.values, 1):
        count += 1 + len(values)  # A cell far from the others stands for all that lie between.
        limits.check("upload_bytes", 8 * count, f"The sheet has over {count:,} cells")
        cells = [_sheet_cell(value) for value in values]
        if any(cells):
            rows.append(TableRow(line, cells))
        if len(rows) > max_rows:
            break
    return rows


def date_text(moment: datetime) -> str:
    """Workbooks and data frames hold a date as its midnight, so that time is left out."""
    return moment.isoformat().removesuffix("T00:00:00")


def _sheet_cell(value: object) -> str:
    if isinstance(value, datetime):
        return date_text(value)
    return _cell(value) if isinstance(value, bool | None) else str(value).strip()


def _markdown_table(text: str, max_rows: float) -> Table | None:
    if not _MARKDOWN_RULE.search(text):
        return None
    from markdown_it import MarkdownIt

    _check_count(sum("|" in line for line in text.splitlines()), max_rows)
    rows = []
    cells: list[str] = []
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "tr_open" and token.map:
            line = token.map[0] + 1
            cells = []
        elif token.type == "inline":  # A cell that is all `code` or **bold** loses its marks.
            cells.append(re.sub(r"\A(`|\*\*)([^`*]+)\1\Z", r"\2", token.content))
        elif token.type == "tr_close":
            rows.append(TableRow(line, cells[:]))
    return _with_header(rows, "|") if rows else None


def _csv_table(
    text: str, wanted: Collection[str], notes: list[str], faults: Faults, max_rows: float
) -> Table:
    """Parse with each separator, and keep the one that gives the most convincing header."""
    named = _NAMED_SEPARATOR.match(text)
    text = _NAMED_SEPARATOR.sub(lambda line: "\n" * line[0].count("\n"), text)
    signs = named[1] if named else _SEPARATORS
    parses = {sign: _csv_rows(text, sign, 2 * _MAX_TITLE_ROWS) for sign in signs}
    separator, header = _best_header(parses, wanted)
    rows = _csv_rows(text, separator, max_rows, strict=True)
    _check_count(len(rows), max_rows)
    rows = rows[header:]
    if separator != ",":
        notes.append(f"The columns are separated by {_SEPARATORS.get(separator, separator)}.")
    if header:
        notes.append(f"The header is on line {rows[0].line}. What is above it was skipped.")
    return _with_header(rows, separator, faults)


def _best_header(parses: Mapping[str, list[TableRow]], wanted: Collection[str]) -> tuple[str, int]:
    """Which of several readings has the most convincing header, and that row's index."""
    keys = set(map(normalize_name, wanted))
    headers = [(name, i) for name in parses for i in range(len(parses[name][:_MAX_TITLE_ROWS]))]
    if not headers:
        raise InputError("The table is empty.")
    return max(headers, key=lambda at: _header_score(parses[at[0]], at[1], keys))


def json_records(
    text: str, text_names: Collection[str] = (), faults: Faults = None, max_rows: float = math.inf
) -> list[tuple[int | None, Any]]:
    """The items of a JSON list, or the values of JSON lines with their line numbers.

    An object such as {"documents": […]} stands for its list, unless it has a text under one of the
    `text_names`: then it is itself the one record.
    """
    with suppress(ValueError, RecursionError):
        value = loads(text)
        lists = [v for v in value.values() if _are_records(v)] if isinstance(value, dict) else []
        if len(lists) == 1:
            texts = {normalize_name(name) for name in value if isinstance(value[name], str)}
            value = value if texts.intersection(map(normalize_name, text_names)) else lists[0]
        items = value if isinstance(value, list) else [value]
        _check_count(len(items), max_rows)
        return [(None, item) for item in items]
    records: list[tuple[int | None, Any]] = []
    decoder = json.JSONDecoder()
    offset, line = 0, 1
    while gap := _UP_TO_RECORD.match(text, offset):
        _check_count(len(records) + len(faults or ()), max_rows)
        try:
            value, end = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            message = f"The text is not JSON or JSON lines: {error.msg.removesuffix(' at')}."
            if faults is None or not records:
                raise InputError(message, line=error.lineno, column=error.colno) from None
            line += gap[0].count("\n")
            faults.append(InputError(message, line=line))
            offset = end if (end := text.find("\n", gap.end())) > 0 else len(text)
            continue
        except (ValueError, RecursionError) as error:
            raise InputError(f"The JSON cannot be read: {error}.") from None
        records.append((line + gap[0].count("\n"), value))
        line += text.count("\n", offset, end)
        offset = end
    if len(records) == 1 and _are_records(items := records[0][1]):
        # The strict reading stumbled over a comment, or over the NaN that Python writes for a gap.
        _check_count(len(items), max_rows)
        return [(None, item) for item in items]
    return records


def table_of(records: Sequence[tuple[int | None, Any]], faults: Faults = None) -> Table:
    """Records are objects, or lists of which the first is the header."""
    if records and all(isinstance(record, list) for _, record in records):
        rows = [TableRow(line, list(map(_cell, record))) for line, record in records]
        return _with_header(rows, ",")
    for number, (line, record) in enumerate(records, 1):
        if not isinstance(record, dict):
            error = InputError(f"Record {number} is not a JSON object.", line=line)
            if faults is None or line is None:
                raise error
            faults.append(error)
    records = [(line, record) for line, record in records if isinstance(record, dict)]
    names = list(dict.fromkeys(name for _, record in records for name in record))
    cells = len(names) * len(records)  # Records that all have other keys make a huge table.
    limits.check("upload_bytes", 8 * cells, f"The records would make a table of {cells:,} cells")
    return Table(names, [TableRow(line, [_cell(r.get(n)) for n in names]) for line, r in records])


def _check_count(count: int, max_rows: float) -> None:
    if count > max_rows:
        raise TooManyRows


def _cell(value: Any) -> str:
    if value is None or value != value:  # Only NaN differs from itself.
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _csv_rows(text: str, separator: str, max_rows: float, strict: bool = False) -> list[TableRow]:
    """The rows that hold something. If `strict`, a quote that is never closed is an error.

    It stops one row past `max_rows`.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 2))
    # A last line is added as a sentinel. It comes back as a row unless an open quote swallows it.
    lines = io.StringIO(text + "\n.", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[TableRow] = []
    line = 1
    for cells in reader:
        if len(rows) > max_rows:
            return rows
        if "".join(cells).strip():
            rows.append(TableRow(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    if strict and rows[-1].cells != ["."]:
        raise InputError("A quote in this row is never closed.", line=rows[-1].line)
    return rows[:-1] if rows and rows[-1].cells == ["."] else rows


def _header_score(rows: Sequence[TableRow], index: int, keys: set[str]) -> tuple[int, ...]:
    """How much a row looks like the header, with the most telling sign first."""
    cells = rows[index].cells
    below = rows[index + 1 : index + _MAX_TITLE_ROWS]
    filled = sum(map(bool, cells))
    next_row_fits = not below or not any(below[0].cells[len(cells) :])
    is_title = filled == 1 and any(sum(map(bool, row.cells)) > 1 for row in below)
    has_wanted_name = not is_title and any(normalize_name(cell) in keys for cell in cells)
    return has_wanted_name, filled > 1, next_row_fits, -index, filled


def _with_header(rows: Sequence[TableRow], separator: str | None, faults: Faults = None) -> Table:
    """The first row is the header. A column with no name, such as pandas' index, is left out.

    A sheet has no `separator`, so the length of its rows is no sign of a fault.
    """
    names = rows[0].cells
    columns = [i for i, name in enumerate(names) if name]
    if not columns:
        raise InputError("The table's header is empty.", line=rows[0].line)
    width = columns[-1] + 1
    body = []
    for line, cells in rows[1:]:
        if cells == names or (0 < len(cells) < width and cells[0].startswith("#")):
            continue  # This is a comment, or the header again where two files were joined.
        is_short, is_long = len(cells) < width, any(cells[width:])
        if separator and (is_long or (is_short and faults is None)):
            error = InputError(
                f"The row has {len(cells)} cells, and the header {width}.",
                line=line,
                hint=f'Name every column, and put a cell that holds {separator!r} in "quotes".',
            )
            if faults is None:
                raise error
            faults.append(error)
        else:
            body.append(TableRow(line, [cells[i] if i < len(cells) else "" for i in columns]))
    return Table([names[i] for i in columns], body, separator)
