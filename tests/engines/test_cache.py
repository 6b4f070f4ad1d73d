import gc
import weakref

import pytest

import playground as pg
from playground.core.limits import limits
from playground.engines import ENGINES
from tests.oracles import allowed, vocabulary_of


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
def test_an_equal_constraint_is_compiled_once_and_starts_afresh(engine):
    vocabulary = vocabulary_of([*"abc"])
    first = pg.compile(pg.Regex("ab"), vocabulary, engine)
    first.advance(2)
    second = pg.compile(pg.Regex("ab"), vocabulary, engine)
    assert (first.cached, second.cached) == (False, True)
    assert second.compile_seconds == first.compile_seconds > 0
    assert (allowed(first), allowed(second)) == ({b"b"}, {b"a"})
    assert second.notes == first.notes


def test_what_differs_in_any_option_is_not_taken_for_the_same():
    vocabulary, pair = vocabulary_of(["[1,", "1", " "]), {"const": [1, 1]}
    for whitespace, expected in (("compact", {b"1"}), ("spaced", {b" "})):
        matcher = pg.compile(pg.JsonSchema(pair, whitespace), vocabulary)
        matcher.advance(2)
        assert allowed(matcher) == expected
    for start, expected in (("one", {b"1"}), ("gap", {b" "})):
        grammar = pg.Grammar('one: "1"\ngap: " "', start)
        assert allowed(pg.compile(grammar, vocabulary)) == expected


def test_the_constraint_that_was_wanted_longest_ago_is_dropped(monkeypatch):
    monkeypatch.setattr(limits, "compiled_bytes", 2_500_000)
    vocabulary = vocabulary_of([*"abc"])
    cached = [pg.compile(pg.Regex(pattern), vocabulary).cached for pattern in "abacab"]
    assert cached == [False, False, True, False, True, False]


def test_the_cache_lets_an_old_vocabulary_go():
    references = []
    for _ in range(4):
        vocabulary = vocabulary_of([*"abc"])
        for engine in ENGINES:
            pg.compile(pg.Regex("a+"), vocabulary, engine)
        references.append(weakref.ref(vocabulary))
    gc.collect()
    assert references[0]() is None


def test_a_matcher_larger_than_the_cache_is_not_cached(monkeypatch):
    monkeypatch.setattr(limits, "compiled_bytes", 1_000)
    vocabulary = vocabulary_of(["a"])
    assert [pg.compile(pg.Regex("a"), vocabulary).cached for _ in range(2)] == [False, False]


def test_a_subclass_does_not_share_the_matcher_of_its_parent():
    class Mine(pg.Regex):
        pass

    vocabulary = vocabulary_of(["a"])
    pg.compile(pg.Regex("a"), vocabulary)
    assert not pg.compile(Mine("a"), vocabulary).cached
