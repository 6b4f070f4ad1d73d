"""What csd does beyond the laws."""

import random
from itertools import pairwise

import pytest

import playground as pg
from playground.automata.parsing.expectations import expectations
from playground.automata.parsing.recogniser import Recogniser
from playground.engines.csd import matcher as csd
from tests.oracles import accepts, allowed, bytes_and, fed, vocabulary_of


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
            footprints.append(own._shared.masker.footprint)
    assert sum(later < earlier for earlier, later in pairwise(footprints)) > 3
    assert max(footprints) < 700_000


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
