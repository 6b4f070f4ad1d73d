"""A completion engine for SQL in which every table and column exists in a SQLite database.

SELECT comes before FROM, so a column is chosen before its table is known. A name is therefore
offered only if the query stays *viable*: some FROM clause can still make every reference valid.
After `SELECT title FROM writers` the query may not end, but it may go on with `JOIN books`.
The idea is that of Synchromesh (Poesia et al., 2022).
"""

from __future__ import annotations

import os
import re
import sqlite3
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import lark

from playground.constraints.lark_completion import LarkCompletionEngine
from playground.core.arguments import check_types
from playground.core.errors import ConstraintError

GRAMMARS = Path(__file__).parent / "grammars"
MAX_TABLES = 4
_ALIASES = (*string.ascii_lowercase, *(f"T{n}" for n in range(1, 10)))
_ENDS_FROM = ("WHERE", "GROUP", "ORDER", "LIMIT", "END")
_NAME_AFTER = {"QUALIFIER": "COLUMN", "JOIN": "TABLE", "AS": "ALIAS"}


class _Reference(NamedTuple):
    """A column in the query: `b.title`, or `title` with no qualifier."""

    qualifier: str | None
    column: str


class _Source(NamedTuple):
    """A table in the FROM clause. `name` is its alias, or else the table's own name."""

    name: str
    table: str


class _Query(NamedTuple):
    """What the terminals so far say about names."""

    references: frozenset[_Reference] = frozenset()
    sources: tuple[_Source, ...] = ()
    qualifier: str | None = None  # One whose column is still to come.
    table: str | None = None  # One that may still get an alias.
    last: str = ""  # The last terminal.
    newest: _Reference | None = None
    closed: bool = False  # Whether the FROM clause has ended.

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
        return query._replace(closed=True) if terminal in _ENDS_FROM else query


class SqlEngine(LarkCompletionEngine):
    """`database` is a SQLite file or connection, of which only the names are read.

    With none, it is a small library of writers, books and loans. An alias is a letter or T1 to T9.
    """

    @check_types()
    def __init__(self, database: str | os.PathLike[str] | sqlite3.Connection | None = None) -> None:
        super().__init__((GRAMMARS / "sql.lark").read_text("utf-8"))
        try:
            if isinstance(database, sqlite3.Connection):
                self.tables = _tables(database)
            else:
                with closing(_connect(database)) as connection:
                    self.tables = _tables(connection)
        except sqlite3.Error as error:
            raise ConstraintError(f"The database {database} cannot be read: {error}.") from None
        if not self.tables:
            raise ConstraintError("The database has no tables.")
        # SQLite ignores case in names.
        self._columns = {table: set(map(str.lower, names)) for table, names in self.tables.items()}
        aliases = [a for a in _ALIASES if a.lower() not in map(str.lower, self.tables)]
        self._names = {
            "TABLE": list(self.tables),
            "COLUMN": list(dict.fromkeys(c for columns in self.tables.values() for c in columns)),
            "QUALIFIER": [*self.tables, *aliases],
            "ALIAS": aliases,
        }

    @cached_property
    def _viable(self) -> Callable[..., bool]:
        return lru_cache(maxsize=50_000)(self._is_viable)

    def narrow(self, terminal: str, parsed: tuple[lark.Token, ...]) -> Sequence[str] | None:
        """The names that a terminal may be. For a keyword, None allows it and [] forbids it."""
        if terminal not in (*self._names, "AS", "JOIN", "ON", *_ENDS_FROM):
            return None
        query = _Query()
        for token in parsed:
            query = query.after(token.type, str(token))
        if terminal in self._names:
            return list(self._viable_names(query, terminal))
        return None if self._viable(query.after(terminal)) else []

    def _viable_names(self, query: _Query, terminal: str) -> Iterator[str]:
        return (name for name in self._names[terminal] if self._viable(query.after(terminal, name)))

    def _is_viable(self, query: _Query) -> bool:
        if query.last in _NAME_AFTER:
            return any(self._viable_names(query, _NAME_AFTER[query.last]))
        if query.table is not None:  # It may go without an alias, or get one.
            return self._viable(query.after("")) or any(self._viable_names(query, "ALIAS"))
        # Once FROM has begun, a new reference must be to a table that is already in it.
        newest = frozenset([query.newest] if query.newest and query.last == "COLUMN" else [])
        if query.sources and not self._resolvable(newest, query.sources, closed=True):
            return False
        return self._resolvable(query.references, query.sources, query.closed)

    def _resolvable(
        self, references: frozenset[_Reference], sources: tuple[_Source, ...], closed: bool
    ) -> bool:
        """Whether each reference can mean exactly one column. Unless `closed`, tables may join."""
        if len(sources) > MAX_TABLES or len({source.name for source in sources}) < len(sources):
            return False
        unmet = []
        for reference in references:
            named = [s for s in sources if reference.qualifier in (None, s.name)]
            holders = sum(reference.column.lower() in self._columns[s.table] for s in named)
            if holders > 1 or (reference.qualifier and named and not holders):
                return False
            if not holders:
                unmet.append(reference)
        if not unmet or closed:
            return not unmet
        # Try each table for one reference. A qualified one goes first, as it has fewer choices.
        first = min(unmet, key=lambda r: (r.qualifier is None, r.column, r.qualifier or ""))
        additions = self._sources_for(first, len(sources))
        return any(self._resolvable(references, (*sources, added), False) for added in additions)

    def _sources_for(self, reference: _Reference, number: int) -> Iterator[_Source]:
        for table in [reference.qualifier] if reference.qualifier in self.tables else self.tables:
            if table and reference.column.lower() in self._columns[table]:
                yield _Source(reference.qualifier or f"unused alias {number}", table)


def _connect(database: str | os.PathLike[str] | None) -> sqlite3.Connection:
    if database is not None:
        return sqlite3.connect(f"{Path(database).resolve().as_uri()}?mode=ro", uri=True)
    connection = sqlite3.connect(":memory:")
    connection.executescript((GRAMMARS / "library.sql").read_text("utf-8"))
    return connection


def _tables(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """The columns of each table and view."""
    listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    listed += " AND name NOT GLOB 'sqlite_*'"
    tables = {}
    for (table,) in connection.execute(listed).fetchall():
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        names = [_identifier(column, connection) for (column,) in columns.fetchall()]
        tables[_identifier(table, connection)] = names
    return tables


def _identifier(name: str, connection: sqlite3.Connection) -> str:
    """The name as a query must write it. A trial query tells whether SQLite needs quotes."""
    quoted = '"' + name.replace('"', '""') + '"'
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        return quoted
    probe = f"WITH {quoted} AS (SELECT 7 AS {quoted}) SELECT {name} + {name}.{name} FROM {name}"
    try:
        return name if connection.execute(probe).fetchone()[0] == 14 else quoted
    except sqlite3.Error:
        return quoted
