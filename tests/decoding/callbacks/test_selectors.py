import pytest

import playground as pg
from playground.decoding.callbacks.selectors import Wildcard, last_name, parse_path, selects

MEMBER, INDEX, DESCENDANTS = Wildcard.ANY_MEMBER, Wildcard.ANY_INDEX, Wildcard.DESCENDANTS


@pytest.mark.parametrize(
    ("path", "selectors"),
    [
        ("$", ()),
        ("$.books[*].isbn", ("books", MEMBER, "isbn")),
        (" $.* ", (MEMBER,)),
        ("$..isbn", (DESCENDANTS, "isbn")),
        ("$...isbn", (DESCENDANTS, "isbn")),
        ("$..[0]..*", (DESCENDANTS, 0, DESCENDANTS, MEMBER)),
        (r"$[\d][\d+].[ \d* ]", (INDEX, INDEX, INDEX)),
        ("$.[0][ 12 ][007][00]", (0, 12, 7, 0)),
        ("$.first-name.é.東京.🦩", ("first-name", "é", "東京", "🦩")),
        (r"$.0.$ref.@id.~x.\d.a|b.f(x)", ("0", "$ref", "@id", "~x", r"\d", "a|b", "f(x)")),
        ("$..true..in", (DESCENDANTS, "true", DESCENDANTS, "in")),
        ("""$['the title']["a.b"]['[0]']['']""", ("the title", "a.b", "[0]", "")),
        (r"""$['it\'s']["\u00e9"]['\x41']['"']""", ("it's", "é", "A", '"')),
    ],
)
def test_a_path_is_read_into_its_selectors(path, selectors):
    assert parse_path(path) == ("$", selectors)


@pytest.mark.parametrize("root", ["", "author", "my author"])
def test_any_word_may_stand_for_the_root(root):
    assert parse_path(root + ".name") == (root, ("name",))


@pytest.mark.parametrize(
    "rest",
    [
        *("[?(@.a)]", "[1:2]", "[:]", "[-1]", "[0,1]", "[a]", "[$.a]", "[~]", "[1e2]", "[]"),
        *(".", "..", "[0", "['a]", r"['\N']", ".the title", ".a .b", "[0]|$.b", "[0]a", ".*a"),
    ],
)
def test_what_a_callback_cannot_stand_at_is_refused_with_a_hint(rest):
    with pytest.raises(pg.ConstraintError, match="is malformed") as raised:
        parse_path("$" + rest)
    assert "$" + rest in raised.value.message
    assert "no filter or slice" in raised.value.hint


@pytest.mark.parametrize(
    ("path", "picked"),
    [
        ("$.a[0]", [("a", 0)]),
        ("$.a.0", [("a", "0")]),
        (r"$.a[\d]", [("a", 0)]),
        ("$.a.*", [("a", 0), ("a", "0")]),
        ("$..a", [("a",), ("b", 1, "a")]),
        ("$", [()]),
    ],
)
def test_selectors_pick_just_their_values(path, picked):
    values = [(), ("a",), ("a", 0), ("a", "0"), ("b", 1, "a")]
    assert [steps for steps in values if selects(parse_path(path)[1], steps)] == picked


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("$.books[*].isbn", "isbn"),
        ("$.tags[0][*]", "tags"),
        ("$['a b']['c.d']", "c.d"),
        ("$.prices.*", "*"),
        ("isbn", "isbn"),
        ("$[0]", "$"),
    ],
)
def test_a_value_is_called_by_the_last_name_in_its_path(path, name):
    assert last_name(path) == name
