"""Seeded random regexes and grammars, against `re` and lark. Set ROUNDS for a longer search."""

import os
import random
import re

import lark
import pytest

import playground as pg
from playground.engines import ENGINES
from playground.engines.llguidance import surely_allows
from tests.oracles import (
    accepts,
    assert_language_between,
    lark_oracle,
    regex_oracle,
    texts_over,
    vocabulary_of,
)

ROUNDS = int(os.environ.get("ROUNDS", "60"))


def random_regex(rng, atoms, depth=3):
    def inner():
        return random_regex(rng, atoms, depth - 1)

    kind = rng.random() if depth else 0
    if kind < 0.25:
        return rng.choice(atoms)
    if kind < 0.55:
        return inner() + inner()
    if kind < 0.72:
        return f"(?:{inner()}|{rng.choice([inner(), inner(), ''])})"
    if kind < 0.93:
        return (
            f"(?:{inner()})"
            + rng.choice(["*", "+", "?", "{2}", "{1,2}"])
            + rng.choice(["", "", "?"])
        )
    return rng.choice([f"(?={inner()})", f"(?!{inner()})", "(?<=a)", "(?<!b)"])


def over(alphabet):
    return vocabulary_of([text for text in texts_over(alphabet, 3) if text])


def compiled(constraint, vocabulary, engine, oracle, alphabet):
    try:
        return pg.compile(constraint, vocabulary, engine)
    except pg.UnsupportedConstraint:
        assert engine not in ("auto", "csd")
    except pg.ConstraintError:
        assert not any(map(oracle, texts_over(alphabet, 5))), "wrongly called unsatisfiable"
    return None


@pytest.mark.parametrize("engine", ENGINES)
def test_random_regexes_mean_what_re_means(engine):
    atoms = ["a", "b", "a", "b", "[ab]", "[a\n]", "\n", r"\b", r"\B", "^", "$", "(?m:^)", "(?m:$)"]
    vocabulary, taken = over("ab\n"), 0
    for seed in range(ROUNDS * 2):
        pattern = random_regex(random.Random(seed), atoms)
        oracle = regex_oracle(pattern)
        print(seed, repr(pattern))
        if matcher := compiled(pg.Regex(pattern), vocabulary, engine, oracle, "ab\n"):
            assert_language_between(pg.Regex(pattern), matcher, oracle, oracle, "ab\n", 4)
            taken += 1
    assert taken > ROUNDS


def test_random_regexes_with_backreferences_accept_what_re_accepts():
    vocabulary, inexact = over("abA"), 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        first, second = (random_regex(rng, ["a", "b", "[ab]"], 2) for _ in range(2))
        shapes = [
            r"({})(?:{})\1",
            r"(?i)({})\1(?:{})",
            "(?>{})(?:{})",
            "(?:{})*+{}",
            "({})?(?(1)a|{})",
        ]
        pattern = rng.choice(shapes).format(first, second)
        oracle = regex_oracle(pattern)
        if matcher := compiled(pg.Regex(pattern), vocabulary, "auto", oracle, "abA"):
            inexact += not matcher.exact
            for text in texts_over("abA", 4):
                assert accepts(matcher, text) == oracle(text), (pattern, text)
    assert inexact > ROUNDS / 2


def random_grammar(rng):
    def terminal():
        while True:
            pattern = random_regex(rng, ["a", "b", "[ab]", "c"], 2)
            if re._parser.parse(pattern).getwidth()[0]:
                return f"/{pattern}/"

    def item(depth=1):
        if depth and rng.random() < 0.3:
            return f"({options(depth - 1)})" + rng.choice(["*", "+", "?", ""])
        return rng.choice(['"a"', '"b"', '"c"', '"ab"', "X", "X", "Y", "start", "other"])

    def options(depth=1):
        sequences = (
            " ".join(item(depth) for _ in range(rng.randint(1, 3)))
            for _ in range(rng.randint(1, 2))
        )
        return " | ".join(sequences)

    return (
        f"start: {options()}\nother: {options()} | {rng.choice(['X', 'Y', ''])}\n"
        f"X{rng.choice(['', '', '.2'])}: {terminal()}\nY: {terminal()}\n"
        + rng.choice(["", "", '%ignore "c"\n', "%ignore /c+/\n", "%ignore /cb*/\n"])
    )


def lalr_oracle(source):
    """What LALR parses, which no narrowing may lose. Nothing if it has no table."""
    try:
        return lark_oracle(source, parser="lalr", lexer="basic")
    except lark.LarkError:
        return lambda text: False


@pytest.mark.parametrize("engine", [name for name in ENGINES if ENGINES[name].has_parser])
def test_random_grammars_mean_what_lark_means(engine):
    vocabulary, taken = over("abc"), 0
    for seed in range(ROUNDS):
        source = random_grammar(random.Random(seed))
        print(seed, source)
        try:
            earley = lark_oracle(source, ambiguity="forest")
        except lark.GrammarError:
            with pytest.raises(pg.ConstraintError):
                pg.Grammar(source)
            continue
        if matcher := compiled(pg.Grammar(source), vocabulary, engine, earley, "abc"):
            least = lalr_oracle(source) if matcher.narrows else earley
            assert_language_between(pg.Grammar(source), matcher, least, earley, "abc", 4)
            taken += 1
    assert taken > ROUNDS / 10


@pytest.mark.parametrize("pattern", ["(a{1,2}b){2}", "a*", "b|ab?é", ""])
def test_the_quick_check_of_a_run_agrees_with_re(pattern):
    texts = list(texts_over("abé", 6))
    matches = [text for text in texts if re.fullmatch(pattern, text)]
    regex = pg.Regex(pattern)
    for text in (text for text in texts if len(text) <= 4):
        assert surely_allows(regex.syntax, text.encode(), ended=True) == (text in matches), text
        begins = any(match.startswith(text) for match in matches)
        assert surely_allows(regex.syntax, text.encode(), ended=False) == begins, text
