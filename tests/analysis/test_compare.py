import pytest

import playground as pg
from playground.engines import llguidance
from playground.examples.variables import DeclaredVariables


def run(model, constraint, text):
    session = pg.Session(model, constraint, prompt="go")
    session.force(text)
    return session


def test_engines_that_agree_have_figures_and_no_disagreement(tiny):
    session = run(tiny, pg.Regex("[a-c]{3}é"), "abcé")
    comparison = pg.compare(session, ["llguidance", "outlines", "csd"])
    for result in comparison.engines.values():
        assert list(result.allowed_counts) == [step.allowed_count for step in session.steps]
        assert len(result.mask_seconds) == len(session.steps)
    assert list(comparison.disagreements()) == []
    assert str(comparison).count("as defined") == 3


def test_a_refusal_is_shown_with_its_reason(tiny):
    comparison = pg.compare(run(tiny, pg.Grammar('start: N ".." N\nN: /1(\\.1)?/'), "1..1"))
    assert "cannot back up" in comparison.engines["llguidance"].refusal
    assert "no parser" in comparison.engines["outlines"].refusal
    assert comparison.engines["csd"].refusal is None


def test_a_wrong_mask_is_found_and_explained(tiny, monkeypatch):
    session = run(tiny, pg.JsonSchema({"type": "integer", "maximum": 30, "minimum": 0}), "30")
    honest, (four,) = llguidance.LLGuidanceMatcher.mask, tiny.vocabulary.encode("4")

    def careless(self):
        mask = honest(self)
        mask[four] = True
        return mask

    monkeypatch.setattr(llguidance.LLGuidanceMatcher, "mask", careless)
    (found,) = pg.compare(session, ["llguidance", "csd"]).disagreements()
    assert (found.engine, found.step, found.token.token_bytes) == ("llguidance", 1, b"4")
    assert (found.engine_allows, found.standing) == (True, "wrong")
    assert found.reason == "34 is over maximum: 30 at $"


def test_a_permitted_narrowing_is_not_called_wrong(tiny):
    schema = pg.JsonSchema({"type": "object", "properties": {"a": {"type": "null"}}}, "compact")
    comparison = pg.compare(run(tiny, schema, '{"b":1}'), ["outlines"])
    assert comparison.counts("outlines").keys() == {"permitted"}
    assert "undeclared" in next(comparison.disagreements()).reason
    assert "after 2 tokens" in comparison.engines["outlines"].stopped


def test_a_semantic_engine_stands_beside_its_plain_grammar(tiny):
    comparison = pg.compare(run(tiny, DeclaredVariables(), "let x = 1;\nprint(x"))
    last = len(comparison.engines["csd"].mask_seconds) - 1
    pruned = {d.token.token_bytes for d in comparison.disagreements("grammar alone", last)}
    assert pruned == {b"ab", *(bytes([c]) for c in b"abcdefghijklmnopqrstuvwyz")}
    assert comparison.counts("grammar alone").keys() == {"semantics"}


def test_a_peer_is_held_to_the_definition(tiny):
    pytest.importorskip("lmformatenforcer", reason="`make peers` installs lm-format-enforcer")
    session = run(tiny, pg.JsonSchema({"type": "integer", "maximum": 30, "minimum": 0}), "30")
    found = pg.compare(session).disagreements("lm-format-enforcer", step=1)
    assert "34 is over maximum: 30 at $" in {d.reason for d in found if d.standing == "wrong"}


def test_bad_requests_are_named(tiny):
    with pytest.raises(pg.InputError, match="no constraint"):
        pg.compare(pg.Session(tiny, None, prompt="go"))
    with pytest.raises(pg.InputError, match="no engine 'x'"):
        pg.compare(run(tiny, pg.Regex("a"), "a"), ["x"])
