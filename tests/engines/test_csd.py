"""What csd does beyond the laws."""

import json
import random
from itertools import count, pairwise

import pytest

import playground as pg
from playground.automata.parsing.expectations import expectations
from playground.automata.parsing.recogniser import Recogniser
from playground.engines.csd import matcher as csd
from tests.engines.test_interrupts import interrupted
from tests.oracles import (
    DATA,
    accepts,
    allowed,
    bytes_and,
    fed,
    lark_oracle,
    schema_oracle,
    vocabulary_of,
)


def test_an_option_whose_terminals_block_each_other_is_never_entered():
    grammar = pg.Grammar('start: "a" INT INT | "b" INT "x"\n%import common.INT')
    assert allowed(pg.compile(grammar, vocabulary_of(["a", "b", "a1", "b1"]), "csd")) == {
        b"b",
        b"b1",
    }


def test_a_terminal_takes_the_first_match_and_not_the_longest():
    matcher = pg.compile(pg.Grammar('start: A "c"\nA: /a|ab/'), bytes_and(), "csd")
    assert allowed(fed(matcher, "a")) == {b"c"}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('start: "x" start | "y"', "x" * 5000 + "y"),
        ('start: "(" start ")" | "y"', "(" * 3000 + "y" + ")" * 3000),
    ],
    ids=["right recursion", "nesting"],
)
def test_depth_has_no_limit(source, text):
    assert accepts(pg.compile(pg.Grammar(source), bytes_and(), "csd"), text)


def test_full_caches_are_emptied_and_the_masks_stay_the_same(monkeypatch):
    monkeypatch.setattr(csd, "CACHE_BYTES", 400_000)
    vocabulary, rng = bytes_and("ab", "bbb"), random.Random(0)
    constraint = pg.Regex("[ab]*a[ab]{24}")
    start, peer = (pg.compile(constraint, vocabulary, engine) for engine in ("csd", "llguidance"))
    footprints = []
    for _ in range(20):
        own, other = start.fork(), peer.fork()
        for _ in range(30):
            token_id = vocabulary.encode(rng.choice("ab"))[0]
            own.advance(token_id)
            other.advance(token_id)
            assert allowed(own) == allowed(other)
            footprints.append(own._shared.cache.footprint)
    assert sum(later < earlier for earlier, later in pairwise(footprints)) > 3
    assert max(footprints) < 700_000


def test_a_java_class_passes_though_runs_of_operators_split_in_many_ways():
    source, text = ((DATA / name).read_text("utf-8") for name in ("java.lark", "Ring.java"))
    runs = [sign * length for sign in "-+>*/" for length in (2, 3, 16, 64)]
    vocabulary = bytes_and(*runs, "--)", "++]", ">>(", ");", " -", "*/", "/*", "int", " a", "a--")
    start = pg.compile(pg.Grammar(source), vocabulary, "csd")
    assert lark_oracle(source)(text)
    matcher = start.fork()
    for index, token_id in enumerate(vocabulary.encode(text)):
        mask = matcher.mask()
        assert mask[token_id]
        if index % 25 == 0:  # `allows` feeds a token's bytes, and so shares no walk with the mask.
            assert mask.tolist() == [matcher.allows(each) for each in range(vocabulary.size)]
        matcher.advance(token_id)
    assert "<end>" in allowed(matcher)
    assert matcher._shared.cache.footprint < csd.CACHE_BYTES / 2


@pytest.mark.parametrize(
    "expression", ["a---b", "a- - -b--", "a--", "a-", "a--b--c", "a>>>b", "a>>>>b", "a/*-*/-/b"]
)
def test_operators_that_begin_alike_split_as_in_lark(expression):
    source = (DATA / "java.lark").read_text("utf-8")
    text = f"class A {{ int x = {expression}; }}"
    start = pg.compile(pg.Grammar(source), bytes_and(), "csd")
    assert accepts(start, text) == lark_oracle(source)(text)


@pytest.mark.parametrize("pattern", ["[a-z0-9]{1,250}", "x[a-z]{2,250}y", "[a-z]{2,250}$"])
def test_a_search_for_a_counted_repeat_keeps_one_count(pattern):
    """A name that does not match needs the complement, whose states are all searched."""
    schema = {"patternProperties": {pattern: {"type": "integer"}}}
    start = pg.compile(pg.JsonSchema(schema), bytes_and("xx", "axa"), "csd")
    for name in ("xaxxaxy", "xy-", "-", "x" * 9, "Axaay!"):
        for value in (1, "a"):
            text = json.dumps({name: value})
            assert accepts(start, text) == schema_oracle(schema)(text), text
            assert fed(start, text[: len(name)]).mask().any()
    assert len(start._shared.cache.masker.lexer.automaton.states) < 2000


def test_an_interrupt_while_full_caches_are_emptied_spoils_no_fork():
    grammar = pg.Grammar('start: "(" start ")" | /a+/')
    compiled, seen = pg.compile(grammar, vocabulary_of(["(", ")", "a", "a))"]), "csd"), []
    for line_number in count():
        start = fed(compiled.cold_copy(), "((")
        victim = fed(start, "a")
        start._shared.max_bytes = 0
        assert interrupted(victim.mask, line_number, seen)
        if seen[-1][0].endswith("recogniser.py") and start._shared.cache is None:
            break  # The next masker is being made, and other tests interrupt that.
        assert allowed(start) == {b"(", b"a", b"a))"}, seen[-1]
        assert allowed(fed(start, "a)")) == {b")"}, seen[-1]
    assert any(path.endswith("states.py") for path, _ in seen)


def test_it_knows_the_open_rules_and_the_expected_terminals_with_their_lines():
    source = (
        'start: pair+\npair: NAME "=" value\nvalue: NAME\n  | "[" value "]"\n'
        'NAME: /[a-z]+/\n%ignore " "'
    )
    recogniser = Recogniser(pg.Grammar(source).syntax)
    found = expectations(recogniser, recogniser.feed(recogniser.start, b"a=["))
    assert {(e.terminal.name, e.terminal.line) for e in found} == {
        ("NAME", 5),
        ('"["', 4),
        ('" "', 6),
    }
    rules = [(rule.name, rule.line) for rule in found[0].rules]
    assert rules == [("start", 1), ("pair", 2), ("value", 3), ("value", 3)]


def test_a_backreference_in_a_terminal_is_judged_at_the_end():
    matcher = pg.compile(pg.Grammar("start: /(['\"])a\\1/"), bytes_and())
    assert not matcher.exact
    assert [accepts(matcher, text) for text in ("'a'", "'a\"")] == [True, False]
