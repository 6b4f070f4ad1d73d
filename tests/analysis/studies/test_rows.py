import datetime
import io
import json

import numpy as np
import openpyxl
import pandas
import pytest

import playground as pg
from playground.analysis.studies.rows import as_rows, columns_of, fill, read_rows

WANTED = ["text", "gold"]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet() if index else book.active
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        'text,gold\n"café, 2",1\nb,\n'.encode(),
        "Export\r\n\r\ntext;gold\r\ncafé, 2;1\r\nb\r\n".encode("cp1252"),
        "\ttext\tgold\n0\tcafé, 2\t1\n1\tb\t\n".encode("utf-16"),
        '# Export\n{"text": "café, 2", "gold": 1}\n\n{"text": "b"}'.encode("utf-8-sig"),
        b'// Export\n[{"text": "caf\\u00e9, 2", "gold": 1}, {"text": "b", "gold": NaN}]',
        workbook(
            [["Read me"]],
            [["Export"], [], [None, "text", "gold"], [None, "café, 2", 1], [None, "b"]],
        ),
    ],
    ids=["csv", "excel csv", "pandas tsv", "json lines", "python json", "xlsx"],
)
def test_files_are_read_as_people_save_them(data):
    rows = read_rows(data, WANTED)
    assert rows.cells == ({"text": "café, 2", "gold": "1"}, {"text": "b", "gold": None})


def test_a_total_is_no_input_but_the_word_may_be():
    rows = read_rows(b"text,gold,amount\ntea,a,2\ntotal,,\nsum,b,3\nTotal,,5", WANTED)
    assert [row["text"] for row in rows.cells] == ["tea", "total", "sum"]
    assert rows.skipped == ("The row 'Total' on line 5 was left out, as a total.",)


def test_a_sheet_s_dates_and_truth_values_are_spelt_as_in_json():
    data = workbook([WANTED, [datetime.datetime(2025, 3, 1), True]])
    assert read_rows(data).cells == ({"text": "2025-03-01", "gold": "true"},)


@pytest.mark.parametrize(
    "data",
    [b"text,gold\na,1\nb,c,2\nd,3", b'{"text": "a"}\n\n{"text": "b\n{"text": "d"}'],
    ids=["csv", "json lines"],
)
def test_a_line_that_cannot_be_read_is_named_and_skipped(data):
    rows = read_rows(data, WANTED)
    assert [row["text"] for row in rows.cells] == ["a", "d"]
    assert [message[:19] for message in rows.skipped] == ["Line 3 was skipped."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"text,gold\n", "no rows"),
        (b"text,gold\na,b,c\nd,e,f\ng,h", "3 cells"),
        (workbook([WANTED])[:200], "not an xlsx"),
    ],
    ids=["empty", "header", "ragged", "damaged"],
)
def test_a_file_that_cannot_be_read_says_why(data, message):
    with pytest.raises(pg.InputError, match=message):
        read_rows(data, WANTED)


def test_a_data_frame_keeps_its_integers_and_its_gaps():
    frame = pandas.DataFrame(
        {"n": [1, None], "list": [np.array([1, 2]), None], 3: ["a", pandas.NA]}
    )
    assert as_rows(frame).cells == (
        {"n": 1, "list": [1, 2], "3": "a"},
        dict.fromkeys(["n", "list", "3"]),
    )
    assert fill("{n}", as_rows(frame).cells[0]) == "1"


def test_a_cell_that_nests_too_deeply_is_refused():
    with pytest.raises(pg.InputError, match="cannot be written as JSON"):
        as_rows([{"text": json.loads("[" * 400 + "]" * 400)}])


def test_only_columns_are_filled_and_only_once():
    template = r'{Text} {"a": {my note}} \d{3} {} {a, b} {{Text}}'
    rows = as_rows([{"text": "{my note}", "my note": 0}])
    cells = {name: rows.cells[0][column] for name, column in columns_of(template, rows).items()}
    assert fill(template, cells) == r'{my note} {"a": 0} \d{3} {} {a, b} {{Text}}'
