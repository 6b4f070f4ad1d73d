"""The parser alone, on grammars whose terminals are the letters a and b."""

import random

import pytest

from playground.automata.parsing.bnf import BNF
from playground.automata.parsing.earley import EarleyParser
from playground.automata.regex.tree import alt, literal, repeat, seq, symbol
from playground.automata.syntax import Syntax, Terminal
from tests.oracles import lark_oracle, texts_over

TERMINALS = {name: Terminal(literal(name.lower()), name) for name in "AB"}
NAMES = ["start", "x", "y"]


def column_after(parser, text):
    column = parser.start
    for letter in text:
        column = column.after(letter.upper())
    return column


def random_rules(rng):
    """Empty, cyclic, ambiguous and useless rules all occur."""

    def body():
        return rng.choices([*NAMES, *"AABB"], k=rng.randint(0, 3))

    return {name: [body() for _ in range(rng.randint(1, 3))] for name in NAMES}


def pruned_syntax(rules):
    trees = {n: alt(*(seq(*map(symbol, body)) for body in rules[n])) for n in rules}
    return Syntax("start", trees, TERMINALS).pruned()


@pytest.mark.parametrize("seed", range(40))
def test_a_pruned_random_grammar_accepts_what_lark_accepts(seed):
    rules = random_rules(random.Random(seed))
    options = {name: dict.fromkeys(map(" ".join, bodies)) for name, bodies in rules.items()}
    source = "".join(f"{name}: {' | '.join(bodies)}\n" for name, bodies in options.items())
    lark_accepts = lark_oracle(source + 'A: "a"\nB: "b"', ambiguity="forest")
    expected = set(filter(lark_accepts, texts_over("ab", 4)))

    syntax = pruned_syntax(rules)
    if syntax.is_empty:
        assert expected == set()
        return
    parser = EarleyParser(BNF(Syntax("start", syntax.rules, TERMINALS)))
    assert {
        text for text in texts_over("ab", 4) if column_after(parser, text).accepting
    } == expected


def test_folding_right_recursion_changes_no_verdict_and_no_expected_terminal():
    folded = 0
    for seed in range(150):
        rng = random.Random(seed)
        rules = random_rules(rng)
        for name in rng.sample(NAMES, 2):
            rules[name].append([*rng.choices([*NAMES, *"AAABBB"], k=rng.randint(1, 2)), name])
        syntax = pruned_syntax(rules)
        if syntax.is_empty:
            continue
        bnf = BNF(Syntax("start", syntax.rules, TERMINALS))
        plain, folding = EarleyParser(bnf), EarleyParser(bnf, folds_recursion=True)
        for text in texts_over("ab", 6):
            one, other = column_after(plain, text), column_after(folding, text)
            assert one.accepting == other.accepting, (seed, text)
            assert one.kernel.terminals == other.kernel.terminals, (seed, text)
        folded += folding.cache_size < plain.cache_size
    assert folded > 15


def test_a_folded_right_recursion_has_one_column_at_every_depth():
    syntax = pruned_syntax({"start": [["A", "start"], ["B"]]})
    parser = EarleyParser(BNF(syntax), folds_recursion=True)
    assert column_after(parser, "a" * 50) is column_after(parser, "a")


@pytest.mark.parametrize(("least", "most"), [(0, 1), (0, 11), (5, 5), (3, 16), (7, None)])
def test_a_counted_repeat_takes_just_its_counts(least, most):
    syntax = Syntax("start", {"start": repeat(symbol("A"), least, most)}, TERMINALS)
    parser = EarleyParser(BNF(syntax))
    counts = [count for count in range(20) if column_after(parser, "a" * count).accepting]
    assert counts == list(range(least, (most or 19) + 1))


def test_a_large_count_needs_few_productions():
    syntax = Syntax("start", {"start": repeat(symbol("A"), 1000, 10**9)}, TERMINALS)
    assert len(BNF(syntax).productions) < 200
