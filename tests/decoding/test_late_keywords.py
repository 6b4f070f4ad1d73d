"""Runs under a schema that no mask follows exactly."""

import json

import pytest

import playground as pg
from playground.decoding import draw
from tests.oracles import schema_oracle

UNIQUE = {
    "type": "array",
    "items": {"type": "string", "pattern": "[abc]", "maxLength": 1},
    "uniqueItems": True,
    "minItems": 3,
    "maxItems": 3,
}


def test_the_matcher_names_its_keywords_and_refuses_as_the_value_closes(tiny):
    matcher = pg.compile(pg.JsonSchema(UNIQUE), tiny.vocabulary)
    assert not matcher.exact
    assert "cannot follow uniqueItems" in " ".join(matcher.notes)
    verdict = pg.check(pg.JsonSchema(UNIQUE), '["a","a","b"]')
    assert (verdict.position, verdict.reason) == (
        7,
        "the value at $[1] repeats an item, against uniqueItems",
    )
    with pytest.raises(pg.UnsupportedConstraint, match="llguidance cannot take uniqueItems at #"):
        pg.compile(pg.JsonSchema(UNIQUE), tiny.vocabulary, "llguidance")


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_dead_end_is_backtracked_and_shown(tiny, temperature):
    session = pg.Session(
        tiny, pg.JsonSchema(UNIQUE, "compact"), prompt="go", temperature=temperature, seed=1
    )
    session.force('["a","b","')
    session.run()
    assert (json.loads(session.text), session.valid) == (["a", "b", "c"], True)
    (step,) = (step for step in session.steps if step.backtracks)
    assert (step.chosen.token_bytes, len(step.struck)) == (b"c", step.backtracks)
    steps = session.steps
    session.rewind(step.index)
    session.run()
    assert session.steps == steps


def test_backtracking_has_a_budget_and_never_finishes_an_invalid_text(tiny, monkeypatch):
    monkeypatch.setattr(draw, "MAX_BACKTRACKS", 5)
    schema = {
        "type": "array",
        "items": {"type": "integer", "minimum": 1, "maximum": 2},
        "uniqueItems": True,
        "minItems": 3,
    }
    session = pg.Session(tiny, pg.JsonSchema(schema, "compact"), prompt="go")
    session.run()
    assert (session.stop_reason, session.valid) == ("dead_end", False)
    assert "backtracking" in session.outcome.message


def test_a_real_model_finishes_a_document_with_late_keywords(smol):
    price = {"type": "number", "multipleOf": 0.01}
    schema = {
        "type": "object",
        "properties": {"tags": UNIQUE, "price": price},
        "required": ["tags", "price"],
        "additionalProperties": False,
    }
    session = pg.Session(
        smol,
        pg.JsonSchema(schema),
        messages=[{"role": "user", "content": "JSON for a pen at 0.07, tagged a, a, a."}],
    )
    assert schema_oracle(schema)(session.run(150))


def test_properties_in_any_order(tiny):
    for count in (3, 12):
        names = [f"p{n}" for n in range(count)]
        schema = {
            "type": "object",
            "properties": {name: {"type": "null"} for name in names},
            "required": ["p1"],
        }
        free = pg.JsonSchema(schema, any_order=True)
        texts = ['{"p2":null,"x":1,"p1":null}', '{"p2":null}', '{"p1":null,"p1":null}', '{"p1":1}']
        assert [pg.check(free, text).ok for text in texts] == [True, False, False, False]
        assert not pg.check(pg.JsonSchema(schema), texts[0]).ok
        assert pg.compile(free, tiny.vocabulary).exact == (count == 3)
