"""Decoding under the libraries as they are shipped, and the search over a value's spellings."""

import json
import re

import httpx
import pytest

import playground as pg
from playground.core.limits import limits
from playground.core.vocabulary import BYTE_VOCABULARY
from playground.engines.shipped import SHIPPED_ENGINES, installed_shipped_engines, llama_server
from playground.engines.shipped.spellings import spell
from playground.inspector.views.run import engine_view
from tests.oracles import allowed, bytes_and

AGE = pg.JsonSchema({"type": "integer", "minimum": 0, "maximum": 120})


def require(engine):
    if engine not in installed_shipped_engines():
        pytest.skip(f"{engine} is not installed: `make peers llama`")


@pytest.mark.parametrize("engine", SHIPPED_ENGINES)
def test_each_masks_whole_tokens_and_forks(engine):
    require(engine)
    schema = pg.JsonSchema({"enum": ["yes", "né"]})
    matcher = pg.compile(schema, bytes_and(b'"y', b'"n\xc3', b'"x', b"es"), engine)
    assert matcher.engine == engine
    twin = matcher.fork()
    twin.advance(matcher.vocabulary.encode('"')[0])
    assert allowed(twin) == {b"y", b"n"}
    assert allowed(matcher) - {b" "} <= {b'"', b'"y', b'"n\xc3'}
    assert b'"y' in allowed(matcher)


def test_a_production_fault_can_be_stepped_through_and_is_labelled(tiny, tmp_path):
    session = pg.Session(tiny, AGE, prompt="a", engine="outlines as shipped")
    session.force("-51")
    session.force(min(tiny.vocabulary.eos_ids))
    assert session.valid is False
    assert "less than the minimum" in session.outcome.message
    assert "can be wrong" in session.engine.notes[0]
    view = engine_view(session.trace)
    assert (view.exact, view.brief) == (False, "Masks by outlines as shipped")
    with pytest.raises(pg.TokenRejected):
        pg.Session(tiny, AGE, prompt="a").force("-51")


def test_a_reason_says_where_the_library_and_the_constraint_differ(tiny):
    schema = pg.JsonSchema({"type": "object", "properties": {"a": AGE.schema}, "required": ["a"]})
    session = pg.Session(tiny, schema, prompt="a", engine="outlines as shipped")
    session.force('{"a":99')
    admitted, lost = session.explain("9"), session.explain(",")
    assert (admitted.allowed, lost.allowed) == (True, False)
    assert re.match("outlines as shipped admits it, though .*maximum", admitted.reason)
    assert lost.reason == "the constraint allows it, but outlines as shipped does not"

    session.force("9}")
    assert "already invalid" in session.explain("}", step=len(session.steps) - 1).reason
    comparison = pg.compare(session, ["csd", "outlines as shipped"])
    wrong = comparison.disagreements("outlines as shipped", step=7)
    assert b"9" in {each.token.token_bytes for each in wrong if each.standing == "wrong"}


def test_the_library_gets_only_its_part_of_a_sequence():
    matcher = pg.compile(pg.Sequence("Age: ", AGE), BYTE_VOCABULARY, "outlines as shipped")
    assert matcher.engine == "outlines as shipped"
    assert all(map(matcher.try_advance, [*b"Age: 999", 256]))


def test_a_refusal_is_in_the_library_s_own_words():
    with pytest.raises(pg.UnsupportedConstraint, match=r"llguidance as shipped .*Unimplemented"):
        pg.compile(pg.JsonSchema({"uniqueItems": True}), BYTE_VOCABULARY, "llguidance as shipped")


def test_llama_server_writes_what_our_sampler_allows_and_ignores_a_broken_grammar(tmp_path):
    require("llama.cpp as shipped")
    schema = {"type": "array", "items": {"type": "number", "maximum": 1}, "maxItems": 2}
    start = pg.compile(pg.JsonSchema(schema), BYTE_VOCABULARY, "llama.cpp as shipped")
    with llama_server.serving(tmp_path) as (_, client):

        def complete(**fields):
            request = {"prompt": [97], "n_predict": 200, "top_k": 0} | fields
            return client.post("/completion", json=request, timeout=httpx.Timeout(60)).json()

        texts = [complete(json_schema=schema, seed=seed)["content"] for seed in range(10)]
        broken = complete(grammar='root ::= root "a" | "b"', logit_bias=[[ord("z"), 99]])
    for text in texts:
        assert all(map(start.fork().try_advance, [*text.encode(), 256]))
    assert any(number > 1 for text in texts for number in json.loads(text))
    assert broken["content"].startswith("zzz")


@pytest.mark.parametrize(
    ("texts", "value", "place"),
    [
        (['{"b": 1, "a": 2}'], {"a": 2, "b": 1}, None),
        ([r'"a\u00E9\/"'], "aé/", None),
        ([r'"\ud83d\ude00"'], "😀", None),
        (["[10.0]"], [10], None),
        (["1e2"], 100, None),
        (["[10]"], [1], (0,)),
        (["10"], 1, ()),
        (['{"b":1,"a":{"c":2}}'], {"a": {"c": 3}, "b": 1}, ("a", "c")),
        (['{"a":1}'], {"a": 1, "x": 2}, ("x",)),
        (['{"a":1,"b":2}'], {"a": 1}, ()),
    ],
)
def test_a_value_is_lost_only_if_no_spelling_is_taken(texts, value, place):
    spelling = spell(pg.compile(pg.Choice(texts), BYTE_VOCABULARY), value)
    assert spelling == ((texts[0], None) if place is None else (None, place))


@pytest.mark.parametrize("engine", ["llama.cpp as shipped", "xgrammar as shipped"])
def test_a_mask_that_outlasts_the_limit_is_an_error_once_it_returns(engine, monkeypatch):
    require(engine)
    matcher = pg.compile(AGE, BYTE_VOCABULARY, engine)
    monkeypatch.setattr(limits, "step_seconds", 0)
    with pytest.raises(pg.EngineError, match="`step_seconds`"):
        matcher.mask()
