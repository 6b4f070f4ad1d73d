"""What holds for every engine. A new line in `ENGINES` is tested here with no further work."""

import json

import numpy as np
import pytest

import playground as pg
from playground.engines import ENGINES
from tests.oracles import allowed, assert_masks_match, vocabulary_of

pytestmark = pytest.mark.parametrize("engine", ["auto", *ENGINES])

FINITE = {
    "prefix alternatives": (pg.Regex(r"C|C\+\+|C#"), ["C", "C++", "C#"]),
    "the empty text": (pg.Regex("(ab){0,2}"), ["", "ab", "abab"]),
    "only the empty text": (pg.Regex(""), [""]),
    "split characters": (pg.Regex("[éè]🦩?"), ["é", "è", "é🦩", "è🦩"]),
    "case": (pg.Regex("(?i)k"), ["k", "K", "\u212a"]),
    "lookahead": (pg.Regex("(?!ab)[ab]{2}"), ["aa", "ba", "bb"]),
    "dollar before a newline": (pg.Regex("a$\n?"), ["a", "a\n"]),
    "choice": (pg.Choice([" yes", " y", "", "a.b"]), [" yes", " y", "", "a.b"]),
    "integers": (
        pg.JsonSchema({"type": "integer", "minimum": -3, "maximum": 12}),
        [str(n) for n in range(-3, 13)],
    ),
    "enum": (pg.JsonSchema({"enum": ["é", 'a"', None]}), ['"é"', '"a\\""', "null"]),
    "spaced object": (
        pg.JsonSchema(
            {
                "type": "object",
                "properties": {"a": {"type": "boolean"}, "b": {"const": [None, "x"]}},
                "required": ["b"],
                "additionalProperties": False,
            },
            whitespace="spaced",
        ),
        [json.dumps({**a, "b": [None, "x"]}) for a in ({}, {"a": True}, {"a": False})],
    ),
    "compact array": (
        pg.JsonSchema({"type": "array", "items": {"type": "null"}, "maxItems": 3}, "compact"),
        ["[]", "[null]", "[null,null]", "[null,null,null]"],
    ),
    "distinct items": (
        pg.JsonSchema(
            {"type": "array", "items": {"enum": ["a", True]}, "uniqueItems": True}, "compact"
        ),
        ["[]", '["a"]', "[true]", '["a",true]', '[true,"a"]'],
    ),
    "grammar": (
        pg.Grammar('start: "(" [N ("," N)?] ")"\nN: /1|22/'),
        ["()", "(1)", "(22)", "(1,1)", "(1,22)", "(22,1)", "(22,22)"],
    ),
}


def spellings_of(language):
    """Every piece of up to three bytes, one of them twice, and some that fit nowhere."""
    data = [text.encode() for text in language]
    pieces = {t[i : i + n] for t in data for n in (1, 2, 3) for i in range(len(t))}
    return vocabulary_of(
        [*sorted(pieces | {b"z", b"\xff", b"\x80", b"abz"}), min(pieces or {b"z"})]
    )


@pytest.mark.parametrize("name", FINITE)
def test_the_mask_equals_brute_force(engine, name):
    constraint, language = FINITE[name]
    if engine == "outlines" and isinstance(constraint, pg.Grammar):
        with pytest.raises(pg.ConstraintError, match="outlines cannot take a grammar"):
            pg.compile(constraint, spellings_of(language), engine)
        return
    matcher = pg.compile(constraint, spellings_of(language), engine)
    assert matcher.exact
    assert_masks_match(matcher, language)


@pytest.fixture
def matcher(engine):
    return pg.compile(pg.Regex("ab+c?"), vocabulary_of(["a", "b", "c", "ab", "bx"]), engine)


A, B, C, AB, BX = range(2, 7)


def test_a_fork_is_independent(matcher):
    matcher.advance(A)
    twin = matcher.fork()
    twin.advance(B)
    twin.advance(C)
    assert allowed(matcher) == {b"b"}
    assert allowed(twin) == {"<end>"}


@pytest.mark.parametrize("token_id", [C, BX, 0, 1, 7, 8, -1])
def test_a_refused_token_changes_nothing(matcher, token_id):
    matcher.advance(A)
    with pytest.raises(pg.TokenRejected):
        matcher.advance(token_id)
    assert allowed(matcher) == {b"b"}
    matcher.advance(np.int64(B))
    assert allowed(matcher) == {b"b", b"c", "<end>"}


def test_allows_is_the_mask_for_one_token_and_changes_nothing(matcher):
    for token_id in (A, B, C, 0, None):
        mask = matcher.mask().tolist()
        assert [matcher.allows(i) for i in range(-1, 9)] == [False, *mask, False]
        assert matcher.mask().tolist() == mask
        if token_id is not None:
            matcher.advance(token_id)


def test_a_cold_copy_masks_as_the_original_does(matcher):
    copy = matcher.cold_copy()
    copy.warm_up()
    matcher.advance(A)
    assert allowed(copy) == {b"a", b"ab"}


def test_nothing_follows_the_end(matcher):
    matcher.advance(AB)
    matcher.advance(0)
    assert allowed(matcher) == set()
    with pytest.raises(pg.TokenRejected):
        matcher.advance(B)


def test_the_packed_mask_is_the_mask_at_every_place(matcher):
    for token_id in (A, B, C, 0, None):
        assert matcher.packed_mask() == np.packbits(matcher.mask(), bitorder="little").tobytes()
        if token_id is not None:
            matcher.advance(token_id)


def test_an_earlier_mask_lets_no_token_through(matcher):
    matcher.mask()
    twin = matcher.fork()
    matcher.advance(A)
    assert not matcher.try_advance(A)
    matcher.mask()
    assert not twin.try_advance(B)
    assert allowed(matcher) == {b"b"}


def test_changing_a_mask_does_not_change_the_next(matcher):
    mask = matcher.mask()
    assert (mask.dtype, mask.shape) == (np.bool_, (8,))
    mask[:] = True
    assert allowed(matcher) == {b"a", b"ab"}


@pytest.mark.parametrize("end", [0, 3])
def test_each_of_several_end_tokens_ends_the_text(engine, end):
    matcher = pg.compile(pg.Regex("a"), pg.Vocabulary([b"", b"a", b"", b""], [0, 3]), engine)
    assert matcher.mask().tolist() == [False, True, False, False]
    matcher.advance(1)
    assert matcher.mask().tolist() == [True, False, False, True]
    matcher.advance(end)


def test_a_text_that_the_vocabulary_cannot_finish_is_a_dead_end(engine):
    matcher = pg.compile(pg.Regex("aq"), vocabulary_of(["a"]), engine)
    assert allowed(matcher) == {b"a"}
    matcher.advance(2)
    assert allowed(matcher) == set()


def test_flexible_white_space_stops_at_32(engine):
    vocabulary = vocabulary_of(["[", "]", "\n", " ", "\t", " " * 31, "\r"])
    matcher = pg.compile(pg.JsonSchema({"const": []}), vocabulary, engine)
    assert allowed(matcher) == {b"["}
    matcher.advance(2)
    assert allowed(matcher) == {b"]", b"\n", b" "}
    matcher.advance(4)
    matcher.advance(7)
    assert allowed(matcher) == {b"]", b" ", b"\t"}
    matcher.advance(6)
    assert allowed(matcher) == {b"]"}
    matcher.advance(3)
    assert allowed(matcher) == {"<end>"}


@pytest.mark.parametrize(
    "constraint",
    [
        pg.Regex("a^b"),
        pg.Regex(r"[^\s\S]"),
        pg.Regex("(?=a)b"),
        pg.Choice([]),
        pg.JsonSchema(False),
        pg.JsonSchema({"type": "integer", "minimum": 3, "maximum": 2}),
        pg.JsonSchema({"type": "string", "pattern": "^abc$", "maxLength": 2}),
        pg.JsonSchema({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}),
    ],
    ids=repr,
)
def test_a_constraint_that_nothing_satisfies_is_an_error(engine, constraint):
    with pytest.raises(pg.ConstraintError, match="No text satisfies"):
        pg.compile(constraint, vocabulary_of(["a"]), engine)


def test_a_character_that_no_token_spells_is_named_in_a_note(engine):
    vocabulary = vocabulary_of(["a", "b", "xé"])
    notes = pg.compile(pg.Regex("a\nbé[a-z]"), vocabulary, engine).notes
    assert notes[-1].startswith("No token of this model spells '\\n'. ")
    assert not any(
        "spells" in note for note in pg.compile(pg.Regex("a.b"), vocabulary, engine).notes
    )
