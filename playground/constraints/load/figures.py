"""The numbers in a table as spreadsheets write them, and the rows that only add others up.

`1.300` is 1.3 or 1300, so the table's other numbers decide which mark is the decimal one:

>>> from playground.constraints.load.tables import read_table
>>> table = read_table("item;price\\ntea;2,5\\nurn;1.300 €", ["price"], [])
>>> [str(NumberReader(table).read(row, 1)) for row in table.rows]
['2.5', '1300']
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache

from playground.constraints.load.tables import Table, TableRow, normalize_cell
from playground.core.errors import InputError


def _number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group_mark} '’][0-9]{{3}})+"
    fraction = rf"(?:[{decimal_mark}](?P<fraction>[0-9]+))?"
    exponent = "(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    return re.compile(rf"(?P<sign>[-+]?) ?(?P<whole>{grouped}|[0-9]+){fraction}{exponent}")


_NUMBER_BY_DECIMAL_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
# Spreadsheets write these separators whichever decimal mark they use.
_SEPARATORS_OF_ANY_LOCALE = (";", "\t")
_TOTAL = re.compile(r"(?:grand |sub-? ?)?(?:totals?|totaal|totale|sum|summe|gesamt(?:summe)?) ?:?")


class NumberReader:
    """Reads a table's cells as numbers. A currency's sign is dropped."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._decimal_marks = cache(self._decimal_marks_of)

    def read(self, row: TableRow, column: int) -> Decimal | None:
        """None if the cell is no number. Raises `InputError` if it could be either of two."""
        readings = _readings(row.cells[column])
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), None)
        marks = self._decimal_marks(column)
        if len(marks) == 1:
            return readings[min(marks)]
        fraction, whole = sorted(readings.values(), key=abs)
        raise InputError(
            f"the {self._table.names[column]} {row.cells[column]}{row.place} may be "
            f"{fraction.normalize():f} or {whole}: write {whole}, or else {fraction}0"
        )

    def _decimal_marks_of(self, column: int) -> set[str]:
        """Those that the column's own cells prove, or else those of the whole table."""
        rows = self._table.rows
        if own := _proven_marks(row.cells[column] for row in rows):
            return own
        marks = _proven_marks(cell for row in rows for cell in row.cells)
        return marks if self._table.separator in _SEPARATORS_OF_ANY_LOCALE else marks | {"."}


def _proven_marks(cells: Iterable[str]) -> set[str]:
    return {mark for readings in map(_readings, cells) if len(readings) == 1 for mark in readings}


def _readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark with which it is a number."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    text = re.sub("[$€£¥₹]", "", text).strip()
    readings = {}
    for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items():
        if number := pattern.fullmatch(text):
            whole = re.sub("[^0-9]", "", number["whole"])
            fraction = f".{number['fraction']}" if number["fraction"] else ""
            readings[mark] = Decimal(number["sign"] + whole + fraction + (number["exponent"] or ""))
    return readings


def without_totals(table: Table, notes: list[str]) -> Table:
    """Leave out the rows that a spreadsheet's user added to sum up those above them."""
    kept: list[TableRow] = []
    group_start = 0
    for row in table.rows:
        label, *figures = [cell for cell in row.cells if cell] or [""]
        is_labelled = _TOTAL.fullmatch(normalize_cell(label)) and all(map(_readings, figures))
        # A firm or a product may be called Total too. Its row is full, and is no sum.
        if is_labelled and figures and ("" in row.cells or _sums_up(row, kept, kept[group_start:])):
            notes.append(f"The row {label!r}{row.place} was left out, as a total.")
            group_start = len(kept)
        else:
            kept.append(row)
    return replace(table, rows=kept)


def _sums_up(total: TableRow, *groups: Sequence[TableRow]) -> bool:
    """Whether any cell is the sum of its column over one of the groups of rows."""
    return any(
        value == sum(_readings(row.cells[column]).get(mark, 0) for row in rows)
        for column, cell in enumerate(total.cells)
        for mark, value in _readings(cell).items()
        for rows in groups
        if rows
    )
