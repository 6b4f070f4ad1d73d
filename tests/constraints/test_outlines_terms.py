"""The terms of outlines as constraints."""

import pytest

import playground as pg
from tests.oracles import accepts, bytes_and

types = pytest.importorskip("outlines.types", reason="outlines needs Python 3.13 or older.")
VOCABULARY = bytes_and()
AGE = {
    "type": "object",
    "properties": {"age": {"type": "integer", "maximum": 30}},
    "required": ["age"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("term", "good", "bad"),
    [
        (types.ipv4, "10.0.0.255", "10.0.0.256"),
        (types.either("C", "C++") + types.optional(types.digit), "C++7", "C+"),
        (types.Choice(["a.b", "c"]), "a.b", "axb"),
        (types.json_schema({"type": "integer", "maximum": 5}), "5", "6"),
    ],
    ids=lambda value: repr(value)[:30],
)
@pytest.mark.parametrize("engine", ["outlines", "auto"])
def test_an_outlines_term_is_a_constraint(term, good, bad, engine):
    matcher = pg.compile(term, VOCABULARY, engine)
    assert (accepts(matcher, good), accepts(matcher, bad)) == (True, False)
    assert pg.check(term, good).ok


def test_a_schema_inside_an_outlines_term_keeps_its_bounds():
    start = pg.compile("n=" + types.json_schema({"type": "integer", "maximum": 5}), VOCABULARY)
    assert (accepts(start, "n=5"), accepts(start, "n=6")) == (True, False)


def test_joined_outlines_terms_keep_what_their_schemas_say():
    term = "age " + types.JsonSchema(AGE) + (";" + types.JsonSchema(AGE)).optional()
    start = pg.compile(term, VOCABULARY)
    assert accepts(start, 'age {"age": 3};{"age": 30}')
    assert accepts(start, 'age {"age": 3}')
    assert not accepts(start, 'age {"age": 3};{"age": 31}')
