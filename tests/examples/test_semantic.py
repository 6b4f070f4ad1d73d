"""The completion engines that ship, against SQLite and Python themselves."""

import contextlib
import json
import random
import re
import sqlite3

import pytest

import playground as pg
from playground.examples.sql import GRAMMARS, SqlEngine
from playground.examples.variables import DeclaredVariables
from tests.oracles import accepts, lark_oracle, random_walk, vocabulary_of

ASCII = [chr(code) for code in (10, *range(32, 127))]
SQL = vocabulary_of([*ASCII, " FROM ", " JOIN ", " ON ", " AS ", "id ", "a.", *[";", "'"] * 3])
AWKWARD = """
CREATE TABLE "order" ("group" INT, "unit price" REAL, ID INT, "a""b" INT);
CREATE TABLE t (id INT, current_date_ TEXT, "current_date" TEXT);
CREATE VIEW v AS SELECT id AS key FROM t;
"""


@pytest.mark.parametrize(
    "script", [(GRAMMARS / "library.sql").read_text(), AWKWARD], ids=["library", "awkward"]
)
def test_every_generated_query_runs(script, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "data.db")) as database:
        database.executescript(script)
        matcher = pg.compile(SqlEngine(tmp_path / "data.db"), SQL)
        queries = [q for seed in range(60) if (q := random_walk(matcher, random.Random(seed), 400))]
        for query in queries:
            print(query)
            database.execute(query).fetchall()
    assert len(queries) > 40
    assert sum(" JOIN " in query for query in queries) > 5


@pytest.mark.parametrize(
    ("query", "position"),
    [
        ("SELECT title FROM books WHERE pages > 300 ORDER BY published DESC LIMIT 3;", None),
        (
            "SELECT T1.full_name, COUNT(*) FROM writers AS T1 JOIN books b "
            "ON b.writer_id = T1.id GROUP BY T1.id;",
            None,
        ),
        ("SELECT title, country FROM books JOIN writers ON writer_id = writers.id;", None),
        ("SELECT name FROM writers;", len("SELECT n")),
        ("SELECT * FROM authors;", len("SELECT * FROM ")),
        ("SELECT title FROM writers;", len("SELECT title FROM writers")),
        ("SELECT b.title, b.country FROM books b;", len("SELECT b.title, b.")),
        ("SELECT * FROM books b WHERE books.id = 1;", len("SELECT * FROM books b WHERE b")),
        ("SELECT id FROM books JOIN loans ON book_id = 1;", len("SELECT id FROM books J") - 1),
    ],
)
def test_names_must_exist_and_be_unambiguous(query, position):
    assert pg.check(SqlEngine(), query).position == position


def test_a_file_that_is_no_database_is_named(tmp_path):
    with pytest.raises(pg.ConstraintError, match=r"missing\.db cannot be read"):
        SqlEngine(tmp_path / "missing.db")
    assert not list(tmp_path.iterdir())


def test_every_generated_program_runs():
    vocabulary = vocabulary_of([*"abletprin=+;()\n 1", "let ", " = ", ";\n", "print(", ");"])
    matcher = pg.compile(DeclaredVariables(), vocabulary)
    programs = [p for seed in range(40) if (p := random_walk(matcher, random.Random(seed), 200))]
    assert len(programs) > 20
    for program in programs:
        printed = []
        python = as_python(program)
        exec(python, {"__builtins__": {}, "PRINT": printed.append})
        assert len(printed) == 1


def as_python(program):
    bare = re.sub("^print", "PRINT", re.sub("^let ", "", program, flags=re.M), flags=re.M)
    return re.sub("[a-z][a-z_]*", r"_\g<0>", bare)


@pytest.mark.parametrize(
    ("program", "position"),
    [
        ("let a = 1;\nlet ab = a + 2;\nprint(ab * a);", None),
        ("let a = a;", 8),
        ("let a = 1;\nprint(b);", 17),
        ("let a = 1;\nlet a = 2;", 16),
    ],
)
def test_a_variable_is_declared_once_and_before_its_use(program, position):
    assert pg.check(DeclaredVariables(), program).position == position


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("json", json.dumps({"a": [1.5e30, None, {}], "é\n": -0.5}, indent=1)),
        ("sql", "SELECT a.x, MAX(y) FROM t a WHERE (x = 'b' OR y IS NULL) GROUP BY a.x;"),
        ("expression", "f(x, k=[1, 2.5][0:])**-2 if not a.b in {'c': ()} else notable // 3"),
    ],
)
def test_a_shipped_grammar_means_what_lark_means(name, text):
    source = (GRAMMARS / f"{name}.lark").read_text()
    vocabulary = vocabulary_of([*ASCII, "é", *"\"')]};" * 6])
    matcher, oracle = pg.compile(pg.Grammar(source), vocabulary, "csd"), lark_oracle(source)
    assert accepts(matcher, text)
    walks = [walk for seed in range(20) if (walk := random_walk(matcher, random.Random(seed), 300))]
    assert len(walks) > 5
    assert all(map(oracle, walks))
    for walk in walks if name == "json" else ():
        json.loads(walk)
