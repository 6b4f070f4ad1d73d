import json
from itertools import permutations

import pytest

import playground as pg
from playground.constraints.json_prefix import read_prefix
from playground.decoding.callbacks.lookup import Lookup
from playground.decoding.callbacks.state import CallbackState

STATE = CallbackState.at(
    read_prefix(b'{"name":"Jane","books":[{"title":"Emma","page_count":7.0,"isbn":')
)
COLUMNS = [
    ("parent.name", "Anne", "Jane", "Jane"),
    ("title", "Emma", "Emma", "Persuasion"),
    ("isbn", "1", "2", "3"),
    ("price", "7", "8", "9"),
]


def answer(text):
    return Lookup("$.books[*].isbn", text)(STATE)


def test_the_order_of_the_columns_and_an_extra_one_change_nothing():
    for columns in permutations(COLUMNS):
        assert answer("\n".join(map(",".join, zip(*columns, strict=True)))) == "2"


@pytest.mark.parametrize(
    "text",
    [
        "Our books, 2024\n\nISBN;Title\n2;emma\n3;Other",
        "ISBN\nPage count\tisbn\n7\t2\n8\t3",
        "code,title\n2,Emma\n3,Other",
        "```csv\ntitle,isbn\nEmma,2\n```",
        "List\ntitle;code\nEmma;2\nOne, two;3",
        "# Books\n\n| title | isbn |\n|:--|--:|\n| Emma | `2` |\n| a \\| b | 3 |\n\nThat is all.",
        '{"isbn": 2, "title": "Emma"}\n{"title": "Other", "isbn": "3", "note": "x"}',
        '[["title", "isbn"], ["Emma", "2"]]',
        "title,isbn\nOther,3\n# more\ntitle,isbn\nEmma,2",
    ],
)
def test_every_form_of_a_table_gives_the_answer(text):
    assert answer(text) == "2"


@pytest.mark.parametrize("name", ["the code", 'a "b"'])
def test_the_answer_column_is_found_under_names_that_need_quotes(name):
    state = CallbackState.at(
        read_prefix(b'{"my book":{"title":"Emma",%s:' % json.dumps(name).encode())
    )
    table = json.dumps([{"title": "Emma", name: "2", "price": "8"}])
    assert Lookup(state.path, table)(state) == "2"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("title,code,price\nEmma,2,8", "no column of the table is called isbn"),
        ("titel,page_count,isbn\nEmma,7,2", "is title meant"),
        ("name,title,isbn\nJane,Emma,2", r"is parent\.name meant"),
        ("parent.born,title,isbn\n1775,Emma,2", r"parent\.born is not written"),
        ("book,isbn\nEmma,2", "book is not written"),
        ("title,isbn,isbn\nEmma,2,3", "two columns called isbn"),
    ],
)
def test_a_table_that_could_mean_two_things_is_refused(text, words):
    with pytest.raises(pg.InputError, match=words):
        answer(text)
