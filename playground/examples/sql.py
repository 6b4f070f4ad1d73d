"""SQL in which every table and column exists in a given SQLite database.

The results come before FROM, so a column is chosen before its table is known. A name is offered
only if some FROM clause can still make every reference so far valid, and the clause may end only
when it does. So there is no dead end.
"""

from __future__ import annotations

import os
import re
import sqlite3
import string
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import lark

from playground.constraints.lark_engine import LarkCompletionEngine
from playground.core.errors import ConstraintError

GRAMMARS = Path(__file__).parent / "grammars"
MOST_SOURCES = 4
_ALIASES = (*string.ascii_lowercase, *(f"T{n}" for n in range(1, 10)))
_CLOSERS = ("WHERE", "GROUP", "ORDER", "LIMIT", "END")


class _Reference(NamedTuple):
    qualifier: str | None
    column: str


class _Source(NamedTuple):
    name: str
    table: str


class _Query(NamedTuple):
    """What has been parsed. `qualifier` awaits its column, and `table` its alias if it gets one."""

    references: frozenset[_Reference] = frozenset()
    sources: tuple[_Source, ...] = ()
    qualifier: str | None = None
    table: str | None = None
    last: str = ""
    newest: _Reference | None = None
    closed: bool = False

    def after(self, terminal: str, text: str = "") -> _Query:
        query = self._replace(last=terminal)
        if self.table is not None and terminal != "AS":
            source = _Source(text if terminal == "ALIAS" else self.table, self.table)
            query = query._replace(sources=(*self.sources, source), table=None)
        if terminal == "COLUMN":
            reference = _Reference(self.qualifier, text)
            references = self.references | {reference}
            return query._replace(references=references, newest=reference, qualifier=None)
        if terminal == "QUALIFIER":
            return query._replace(qualifier=text)
        if terminal == "TABLE":
            return query._replace(table=text)
        return query._replace(closed=True) if terminal in _CLOSERS else query


class SqlEngine(LarkCompletionEngine):
    """`database` is a SQLite file or connection, of which only the names are read.

    With none, it is a small library of writers, books and loans. An alias is a letter or T1 to T9.
    """

    def __init__(self, database: str | os.PathLike[str] | sqlite3.Connection | None = None) -> None:
        super().__init__((GRAMMARS / "sql.lark").read_text("utf-8"))
        try:
            if isinstance(database, sqlite3.Connection):
                self.tables = _tables(database)
            else:
                with closing(_opened(database)) as connection:
                    self.tables = _tables(connection)
        except sqlite3.Error as error:
            raise ConstraintError(f"The database {database} cannot be read: {error}.") from None
        if not self.tables:
            raise ConstraintError("The database has no tables.")
        # SQLite ignores case in names.
        self._folded = {t: {c.lower() for c in columns} for t, columns in self.tables.items()}
        aliases = [a for a in _ALIASES if a.lower() not in map(str.lower, self.tables)]
        self._names = {
            "TABLE": list(self.tables),
            "COLUMN": list(dict.fromkeys(c for columns in self.tables.values() for c in columns)),
            "QUALIFIER": [*self.tables, *aliases],
            "ALIAS": aliases,
        }
        self._viable = lru_cache(maxsize=50_000)(self._is_viable)

    def narrow(self, terminal: str, parsed: tuple[lark.Token, ...]) -> Sequence[str] | None:
        if terminal not in (*self._names, "AS", "JOIN", "ON", *_CLOSERS):
            return None
        query = _Query()
        for token in parsed:
            query = query.after(token.type, str(token))
        if terminal in self._names:
            return self._options(query, terminal)
        return None if self._viable(query.after(terminal)) else []

    def _options(self, query: _Query, terminal: str) -> list[str]:
        return [name for name in self._names[terminal] if self._viable(query.after(terminal, name))]

    def _is_viable(self, query: _Query) -> bool:
        def with_some(terminal: str) -> bool:
            return any(self._viable(query.after(terminal, name)) for name in self._names[terminal])

        if query.last in ("QUALIFIER", "JOIN", "AS"):
            return with_some({"QUALIFIER": "COLUMN", "JOIN": "TABLE", "AS": "ALIAS"}[query.last])
        if query.table is not None:
            return self._viable(query.after("")) or with_some("ALIAS")
        # Once FROM has begun, a reference speaks only of the tables named so far.
        newest = frozenset([query.newest] if query.newest and query.last == "COLUMN" else [])
        if query.sources and not self._resolvable(newest, query.sources, closed=True):
            return False
        return self._resolvable(query.references, query.sources, query.closed)

    def _resolvable(
        self, references: frozenset[_Reference], sources: tuple[_Source, ...], closed: bool
    ) -> bool:
        """Whether these sources, with more unless `closed`, give each reference just one column."""
        if len(sources) > MOST_SOURCES or len({source.name for source in sources}) < len(sources):
            return False
        unmet = []
        for reference in references:
            named = [s for s in sources if reference.qualifier in (None, s.name)]
            holders = sum(reference.column.lower() in self._folded[s.table] for s in named)
            if holders > 1 or (reference.qualifier and named and not holders):
                return False
            unmet += [reference] * (not holders)
        if not unmet or closed:
            return not unmet
        first = min(unmet, key=lambda r: (r.qualifier is None, r.column, r.qualifier or ""))
        additions = self._sources_for(first, len(sources))
        return any(self._resolvable(references, (*sources, added), False) for added in additions)

    def _sources_for(self, reference: _Reference, number: int) -> Iterator[_Source]:
        for table in [reference.qualifier] if reference.qualifier in self.tables else self.tables:
            if table and reference.column.lower() in self._folded[table]:
                yield _Source(reference.qualifier or f"unused alias {number}", table)


def _opened(database: str | os.PathLike[str] | None) -> sqlite3.Connection:
    if database is not None:
        return sqlite3.connect(f"{Path(database).resolve().as_uri()}?mode=ro", uri=True)
    connection = sqlite3.connect(":memory:")
    connection.executescript((GRAMMARS / "library.sql").read_text("utf-8"))
    return connection


def _tables(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """Each table and view with its columns, spelt as a query must spell them."""
    listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    listed += " AND name NOT GLOB 'sqlite_*'"
    tables = {}
    for (table,) in connection.execute(listed).fetchall():
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        tables[_spelt(table, connection)] = [
            _spelt(row[0], connection) for row in columns.fetchall()
        ]
    return tables


def _spelt(name: str, connection: sqlite3.Connection) -> str:
    """Bare if SQLite reads it so in every place, else in quotes."""
    quoted = '"' + name.replace('"', '""') + '"'
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        return quoted
    probe = f"WITH {quoted} AS (SELECT 7 AS {quoted}) SELECT {name} + {name}.{name} FROM {name}"
    try:
        return name if connection.execute(probe).fetchone()[0] == 14 else quoted
    except sqlite3.Error:
        return quoted
