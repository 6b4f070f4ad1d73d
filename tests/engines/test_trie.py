"""Each way to walk the trie finds what feeding every token on its own finds."""

import random

import numpy as np
import pytest

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.dfa import LazyDFA
from playground.automata.regex.parse import parse
from playground.engines.csd import trie as trie_module
from playground.engines.csd.trie import Trie
from tests.oracles import vocabulary_of


def random_vocabulary():
    rng = random.Random(0)
    words = {"".join(rng.choices("ab'é", k=rng.randint(1, 7))).encode() for _ in range(600)}
    halves = {word[:-1] for word in words if len(word) > 1}
    return vocabulary_of(sorted(words | halves | {b"a" * 40, b"a" * 70}))


def state_after(table, state, token):
    for byte in token:
        state = table.step(state, byte)
    return state


@pytest.mark.parametrize("few_nodes", [1, 100, 10**6], ids=["numpy", "both", "python"])
@pytest.mark.parametrize("pattern", ["[^']{0,50}'", "a*", "(ab|é)+'b", "x"])
def test_a_walk_and_a_sweep_reach_the_state_after_each_token(monkeypatch, pattern, few_nodes):
    monkeypatch.setattr(trie_module, "_FEW_NODES", few_nodes)
    vocabulary = random_vocabulary()
    trie = Trie(vocabulary)

    def walked(table, start):
        nodes, states = trie.walk(table, start, trie.first_level)
        by_node = np.full(len(trie.bytes), DEAD)
        by_node[nodes] = states
        assert DEAD not in states
        return by_node

    for method in (walked, trie.sweep):
        table = ByteTable()
        start = table.state_id(LazyDFA().fullmatch(parse(pattern)))
        found = method(table, start)[trie.token_nodes].tolist()
        assert found == [state_after(table, start, t) if t else DEAD for t in vocabulary.tokens]
