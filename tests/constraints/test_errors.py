"""A constraint that cannot be used says why, and where."""

import re

import pytest

import playground as pg
from tests.oracles import bytes_and

VOCABULARY = bytes_and()
SCHEMA = '{\n  "type": "object",\n  "properties": {\n    "a": {%s}\n  }\n}'


@pytest.mark.parametrize(
    ("kind", "source", "words", "line", "column"),
    [
        (pg.Regex, "ab(c", "missing )", 1, 3),
        (pg.Regex, "(?x)a\n  [z-a]", "bad character range", 2, 4),
        (pg.Regex, r"\p{L}", r"no \p", 1, 1),
        (pg.JsonSchema, '{\n  "type": "string",\n]', "not JSON", 3, 1),
        (pg.JsonSchema, '{"maximum": NaN}', "NaN", 1, 13),
        (pg.JsonSchema, "[1]", "not a list", 1, 1),
        (pg.JsonSchema, SCHEMA % '"type": "strin"', "properties/a/type", 4, 11),
        (pg.JsonSchema, SCHEMA % '"pattern": "("', "missing )", 4, 11),
        (pg.JsonSchema, SCHEMA % '"$ref": "#/$defs/b"', "points to nothing", 4, 11),
        (pg.JsonSchema, SCHEMA % '"$ref": "other.json"', "remote", 4, 11),
        (pg.JsonSchema, SCHEMA % '"$ref": "#/properties/a"', "back to itself", 4, 11),
        (pg.JsonSchema, SCHEMA % '"$ref": "#/type"', "no schema", 4, 11),
        (pg.JsonSchema, SCHEMA % '"uniqueItems": true', "uniqueItems at #/properties/a", 4, 11),
        (pg.JsonSchema, SCHEMA % '"multipleOf": 0.1237', "multipleOf at", 4, 11),
        (pg.JsonSchema, SCHEMA % '"format": "regex"', "format at", 4, 11),
        (pg.JsonSchema, SCHEMA % r'"pattern": "(a)\\1"', "pattern at", 4, 11),
        (pg.JsonSchema, SCHEMA % '"minProperties": 2', "minProperties", 4, 11),
        (pg.Grammar, 'start: "a"\nb: "x" ) "y"', "malformed", 2, 8),
        (pg.Grammar, 'start: "a" other', "'other' used but not defined", 1, 12),
        (pg.Grammar, 'start: "a"\n  | NUMBER', "%import common", 2, 5),
        (pg.Grammar, 'start: "a"\nstart: "b"', "more than once", 2, 1),
        (pg.Grammar, "start: A\nA: /x[/", "character set", 2, 6),
        (pg.Grammar, "start: A\n%import .secret.A", "only common", 2, 10),
        (pg.Grammar, "start: A\n%import python.NAME -> A", "only common", 2, 9),
        (pg.Grammar, "start: A\n%declare A", "%declare", 2, 1),
        (pg.Grammar, "start: A\nA: /(?=b)a*/", "must read something", 2, 1),
    ],
)
def test_an_error_has_its_place_and_a_hint(kind, source, words, line, column):
    with pytest.raises(pg.ConstraintError, match=re.escape(words)) as caught:
        pg.compile(kind(source), VOCABULARY, "csd")
    assert (caught.value.line, caught.value.column) == (line, column)
    assert caught.value.hint


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pg.Grammar("%import common.INT\nsum: INT"), "as the start: sum."),
        (lambda: pg.Grammar('request: "a"'), "Name one of its rules as the start: request"),
        (lambda: pg.Grammar(""), "no rule called 'start'"),
        (lambda: pg.Grammar('start: "a" start'), "No text satisfies"),
        (lambda: pg.Grammar("start: A A\nA: /a+/"), "No text satisfies"),
        (lambda: pg.Choice("yes"), "list of texts"),
        (lambda: pg.Choice(["a", 1]), "Choice 2"),
        (lambda: pg.Regex(b"a"), "must be a str"),
        (lambda: pg.Regex("(" * 5000 + ")" * 5000), "nests too deeply"),
        (lambda: pg.JsonSchema({"const": {1, 2}}), "not JSON"),
        (lambda: pg.JsonSchema({}, whitespace="pretty"), "flexible, spaced, compact"),
        (lambda: pg.JsonSchema('{"items":' * 900 + "{}" + "}" * 900), "deeply|cannot be read"),
        (lambda: "[a-z]+", "Wrap it in Regex"),
    ],
)
def test_bad_input_names_its_cause(make, words):
    with pytest.raises(pg.ConstraintError, match=words):
        pg.compile(make(), VOCABULARY)


def test_an_unknown_engine_lists_the_known_ones():
    with pytest.raises(pg.ConstraintError, match="auto, llguidance, outlines, csd"):
        pg.compile(pg.Regex("a"), VOCABULARY, "guidance")


def test_a_text_that_fills_the_stack_gets_no_advice_to_raise_a_limit():
    nested_lists = pg.JsonSchema({"items": {"$ref": "#"}})
    with pytest.raises(pg.ConstraintError, match="nests too deeply") as raised:
        pg.check(nested_lists, "[" * 600 + "]" * 600)
    assert "a higher limit does not help" in raised.value.hint
