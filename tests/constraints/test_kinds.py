"""What holds for every kind of constraint. A new row of `KINDS` needs examples here."""

import numpy as np
import pytest

import playground as pg
from playground.constraints.explain.check import explain
from playground.constraints.explain.narrators import WORDINGS
from playground.constraints.kinds import KINDS, from_source, kind_of, with_defaults
from playground.constraints.tools import ToolCalls
from playground.core.trace import ConstraintSource
from playground.engines import ENGINES
from tests.oracles import accepts, bytes_and, fed, finished_walks, vocabulary_of

VOCABULARY = bytes_and("ab", '{"', "true}")
DOCUMENTS = [{"title": "A", "text": "the tide is low"}]
TOOLS = [{"name": "f", "parameters": {"properties": {"a": {"type": "boolean"}}, "required": ["a"]}}]
CALL = '<tool_call>{"name":"f","arguments":{"a":%s}}</tool_call>'
UNIQUE = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}


class Twice(pg.CompletionEngine):
    def complete(self, prefix):
        return ["[a-z]", prefix, None][len(prefix)]

    def is_complete(self, prefix):
        return len(prefix) == 2 and prefix[0] == prefix[1]


# For each kind: constraints, each with a text that it accepts and one that it does not.
EXAMPLES = {
    "regex": [(pg.Regex("a+bé"), "aabé", "aabe"), (pg.Regex(r"([ab])\1"), "bb", "ba")],
    "json_schema": [
        (pg.JsonSchema({"type": "integer", "maximum": 20}), "19", "21"),
        (pg.JsonSchema(UNIQUE, "compact", any_order=True), "[1,2]", "[1,1]"),
    ],
    "lark": [(pg.Grammar('pair: "(" pair? ")"', "pair"), "(())", "())")],
    "choice": [(pg.Choice(["ab", "abc"]), "ab", "abd")],
    "python": [
        (Twice(), "aa", "ab"),
        (pg.LarkCompletionEngine('start: "a" "b"+'), "abb", "aba"),
    ],
    "tools": [
        (ToolCalls(TOOLS, "f"), CALL % "true", CALL % "1"),
        (ToolCalls(TOOLS, "auto", False, pg.Choice(["no"])), "no", "nay"),
    ],
    "sequence": [
        (pg.Sequence(pg.Text(until="="), pg.Grammar('start: "1"+')), "x=11", "x=12"),
        (pg.AnyOf("no", pg.Sequence("[", pg.Regex(r"([ab])\1"))), "[aa", "[ab"),
        (pg.Text(excludes=["é"]), "ab", "éa"),
    ],
    "quotes": [
        (pg.Quotes(DOCUMENTS), "tide is", "tide was"),
        (pg.Quotes(DOCUMENTS, prose=True), 'So "low" [A].', 'So "high" [A].'),
    ],
}


@pytest.fixture(
    params=[(name, index) for name, rows in EXAMPLES.items() for index in range(len(rows))],
    ids=lambda param: "{}-{}".format(*param),
)
def example(request):
    name, index = request.param
    return KINDS[name], *EXAMPLES[name][index]


def test_every_kind_has_examples_and_a_wording():
    assert EXAMPLES.keys() == KINDS.keys() == WORDINGS.keys()


def test_a_constraint_is_described_as_its_kind_with_only_that_kinds_options(example):
    kind, constraint, _, _ = example
    source = constraint.describe()
    assert kind_of(constraint) is kind
    assert source.kind == kind.name
    assert with_defaults(source) == source


def test_the_stored_form_leads_back_unless_it_names_a_program(example):
    kind, constraint, good, bad = example
    if kind.build is None:
        with pytest.raises(pg.ConstraintError, match="cannot be made from text"):
            from_source(constraint.describe())
        return
    again = from_source(constraint.describe())
    assert (again, hash(again)) == (constraint, hash(constraint))
    assert (pg.check(again, good).ok, pg.check(again, bad).ok) == (True, False)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.build])
def test_the_listed_defaults_are_those_that_an_empty_option_gets(name):
    bare = ConstraintSource(name, EXAMPLES[name][0][0].describe().source.replace("pair", "start"))
    assert from_source(with_defaults(bare)) == from_source(bare)


def test_the_options_of_another_kind_are_dropped():
    source = ConstraintSource("lark", "…", whitespace="compact", any_order=True)
    expected = ConstraintSource("lark", "…", start="start")
    assert with_defaults(source) == expected


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
def test_the_masks_agree_with_the_validator_or_the_engine_refuses_by_name(example, engine):
    _, constraint, good, bad = example
    assert (constraint.validation_error(good), bool(constraint.validation_error(bad))) == (
        None,
        True,
    )
    try:
        start = pg.compile(constraint, VOCABULARY, engine)
    except pg.UnsupportedConstraint as refusal:
        refused_by = refusal.message.partition(" cannot take ")[0].rpartition(": ")[2]
    else:
        assert (accepts(start, good), accepts(start, bad)) == (True, False)
        for text in finished_walks(start, 3):
            assert constraint.validation_error(text) is None, text
        return
    assert refused_by == engine != "auto"


def test_every_token_has_a_reason_that_agrees_with_advance(example):
    _, constraint, good, bad = example
    vocabulary = vocabulary_of(sorted({bytes([byte]) for byte in (good + bad).encode()}))
    matcher, prefix = pg.compile(constraint, vocabulary), b""
    for token_id in [*vocabulary.encode(good), 0]:
        allows = [matcher.allows(other) for other in range(vocabulary.size)]
        assert np.array_equal(allows, matcher.exact_mask())
        for other, is_allowed in enumerate(allows):
            found = explain(constraint, prefix, vocabulary.token(other), is_allowed)
            assert found.allowed == is_allowed, found
            assert found.reason not in ("", *(row.narrowing for row in WORDINGS.values()))
        matcher.advance(token_id)
        prefix += vocabulary.tokens[token_id]


def test_its_samples_are_accepted(example):
    _, constraint, _, _ = example
    texts = pg.sample_texts(constraint, 2)
    assert len(texts) == 2
    assert [constraint.validation_error(text) for text in texts] == [None, None]


def test_an_inexact_matcher_asks_the_validator_once_for_allows_and_advance(monkeypatch):
    asked, regex = [], pg.Regex(r"([cd])\1")
    matcher = fed(pg.compile(regex, bytes_and()), "cc")
    monkeypatch.setattr(regex, "validation_error", asked.append)
    assert matcher.allows(0)
    matcher.advance(0)
    assert asked == ["cc"]


def test_a_token_that_passed_the_check_once_is_checked_again_later():
    matcher = fed(pg.compile(pg.Regex(r"([ab])[ab]\1"), VOCABULARY), "a")
    (b,) = VOCABULARY.encode("b")
    assert matcher.allows(b)
    matcher.advance(b)
    assert (matcher.mask()[b], matcher.allows(b)) == (True, False)
