import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import playground as pg
from playground.core.errors import Busy
from playground.core.limits import limits
from playground.engines import ENGINES, compiler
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


def compiled_at_once(monkeypatch, first_fails_with=None):
    """What four threads get whose compiles all overlap, and how many compiles that took."""
    vocabulary, calls, compile_anew = vocabulary_of([*"abc"]), [], compiler.compile_anew
    everyone_has_asked, shared_compile = threading.Semaphore(0), compiler._SharedCompile

    def held_back(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            assert all(everyone_has_asked.acquire(timeout=60) for _ in range(4))
            if first_fails_with:
                raise first_fails_with
        return compile_anew(*arguments)

    def ask(_):
        try:
            return allowed(pg.compile(pg.Regex("a|b"), vocabulary))
        except (pg.PlaygroundError, KeyboardInterrupt) as error:
            return type(error)

    def asking():
        everyone_has_asked.release()
        return shared_compile()

    monkeypatch.setattr(compiler, "compile_anew", held_back)
    monkeypatch.setattr(compiler, "_SharedCompile", asking)
    with ThreadPoolExecutor(4) as pool:
        results, count = list(pool.map(ask, range(4))), len(calls)
    assert ask(None) == {b"a", b"b"}  # No failure outlives those who were waiting for it.
    return results, count


@pytest.mark.parametrize("room", [limits.compiled_bytes, 0])
def test_those_who_ask_at_once_share_one_compile(monkeypatch, room):
    monkeypatch.setattr(limits, "compiled_bytes", room)
    assert compiled_at_once(monkeypatch) == ([{b"a", b"b"}] * 4, 1)


def test_those_who_ask_at_once_share_a_refusal(monkeypatch):
    assert compiled_at_once(monkeypatch, pg.ConstraintError("No.")) == ([pg.ConstraintError] * 4, 1)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), Busy("Not now.")], ids=repr)
def test_a_compile_that_is_cut_short_fails_nobody_else(monkeypatch, error):
    results, count = compiled_at_once(monkeypatch, error)
    assert (results.count(type(error)), results.count({b"a", b"b"}), count) == (1, 3, 2)
