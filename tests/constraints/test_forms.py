"""The forms in which a constraint can be given."""

import re
import subprocess
import sys
from typing import Literal

import pydantic
import pytest
import regex

import playground as pg
from tests.oracles import accepts, bytes_and, schema_oracle

VOCABULARY = bytes_and()
DRAFT4, DRAFT7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 7))


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = pydantic.Field(le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Home(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")
    note: str | None = None


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        (
            pg.JsonSchema(Home),
            '{"pet":{"kind":"cat","lives":9},"note":null}',
            '{"pet":{"kind":"cat","lives":10}}',
        ),
        (pg.JsonSchema(True), '[{"a":-1e3}]', " 1"),
        (pg.JsonSchema({"type": "string", "maxLength": 1}), '"\\ud83e\\udda9"', '"\\ud83e"'),
        (
            pg.JsonSchema(
                {"$schema": DRAFT4, "type": "integer", "maximum": 5, "exclusiveMaximum": True}
            ),
            "4",
            "5",
        ),
        (
            pg.JsonSchema(
                {"$schema": DRAFT7, "items": [{"type": "null"}], "additionalItems": False}
            ),
            "[null]",
            "[null,null]",
        ),
        (
            pg.JsonSchema(
                {"$schema": DRAFT7, "$ref": "#/x", "maximum": 1, "x": {"type": "integer"}}
            ),
            "2",
            "2.5",
        ),
        (
            pg.JsonSchema({"$ref": "#/$defs/x", "maximum": 1, "$defs": {"x": {"type": "integer"}}}),
            "1",
            "2",
        ),
        (pg.JsonSchema({"type": "array", "minItems": 3, "maxItems": 100_000}), "[1,2,3]", "[1,2]"),
        (pg.JsonSchema({"enum": [1, 2], "not": {"const": 2}}), "1", "2"),
        (pg.Regex(re.compile("a.", re.IGNORECASE | re.DOTALL)), "A\n", "b\n"),
        (pg.Regex(regex.compile(r"\d", regex.ASCII)), "3", "٣"),
        (pg.Regex(r"\d\w\s"), "٣é\x1c", "3\u0301 "),
        (pg.Grammar('start: "a"\n%extend start: "b"'), "b", "c"),
        (pg.Grammar("start: C_COMMENT\n%import common.C_COMMENT"), "/* a **/", "/* a */ */"),
        (pg.Grammar('start: /\\w+/ "—" /\\w+/'), "é—a", "é–a"),
        (pg.Grammar('start: /if\\b/ /[a-z]+/\n%ignore " "'), "if x", "ifx"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_it_accepts_one_text_and_not_its_neighbour(constraint, good, bad):
    taken = 0
    for engine in ("llguidance", "csd"):
        try:
            matcher = pg.compile(constraint, VOCABULARY, engine)
        except pg.UnsupportedConstraint:
            assert isinstance(constraint, pg.Grammar)
            continue
        taken += 1
        assert (accepts(matcher, good), accepts(matcher, bad)) == (True, False)
    assert taken


def test_outlines_says_when_it_leaves_out_undeclared_properties():
    schema = {"type": "object", "properties": {"a": {"type": "null"}}}
    matcher = pg.compile(pg.JsonSchema(schema), VOCABULARY, "outlines")
    assert not accepts(matcher, '{"b":1}')
    assert "undeclared properties" in matcher.notes[0]
    closed = pg.JsonSchema({**schema, "additionalProperties": False})
    assert pg.compile(closed, VOCABULARY, "outlines").notes == ()


def test_what_a_schema_ignores_is_said():
    notes = pg.compile(pg.JsonSchema({"format": "colour", "maxlength": 3}), VOCABULARY).notes
    assert any("'colour' is unknown" in note for note in notes)
    assert any("maxlength" in note for note in notes)


@pytest.mark.parametrize(
    ("constraint", "engine", "why"),
    [
        (pg.Regex("a"), "llguidance", "first exact engine"),
        (pg.Grammar('start: "a"'), "csd", "first exact engine"),
        (pg.Regex("(?=[ab]*a[ab]{12}$).*"), "csd", "llguidance cannot take the lookaround"),
        (pg.Regex(r"(a|b)\1"), "csd", "no engine is exact"),
    ],
    ids=repr,
)
def test_auto_says_which_engine_and_why(constraint, engine, why):
    matcher = pg.compile(constraint, VOCABULARY)
    assert matcher.engine == engine
    assert why in matcher.notes[0]


def test_checking_a_text_imports_neither_torch_nor_gradio():
    code = (
        "import sys, playground as pg; pg.check(pg.JsonSchema({}), '1'); pg.load_trace;"
        "print([name for name in ('torch', 'gradio', 'transformers') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("source", ["[[:digit:]]", r"\p{L}", "(?:a){e<=1}", "(?V1)[[a-z]--[b]]"])
def test_syntax_of_the_regex_package_is_refused_and_not_misread(source):
    with pytest.raises(pg.ConstraintError, match="belongs to the regex package"):
        pg.Regex(regex.compile(source))


def test_unevaluated_properties_follow_jsonschema_in_2019_09():
    schema = {
        "$schema": "https://json-schema.org/draft/2019-09/schema",
        "additionalProperties": {"type": "string"},
        "unevaluatedProperties": False,
    }
    matcher = pg.compile(pg.JsonSchema(schema), VOCABULARY)
    assert accepts(matcher, '{"a":"a"}') == schema_oracle(schema)('{"a":"a"}')


def test_llguidance_refuses_a_grammar_in_which_two_readings_would_compete():
    grammar = pg.Grammar('start: "a"? /a|ab/ /ab?a?/\n%ignore / +/')
    with pytest.raises(pg.UnsupportedConstraint, match="cannot back up"):
        pg.compile(grammar, VOCABULARY, "llguidance")
