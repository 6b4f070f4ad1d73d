import itertools
import re

import numpy as np
import pytest

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex import partition
from playground.automata.regex.dfa import LazyDFA
from playground.automata.regex.parse import parse

# The bytes on each side of every edge in the definition of UTF-8.
EDGES = bytes.fromhex("00 61 7f 80 8f 90 9f a0 a9 bf c0 c1 c2 c3 df e0 ec ed ee ef f0 f4 f5 ff")


def python_matches(pattern, data):
    try:
        return re.fullmatch(pattern, data.decode()) is not None
    except UnicodeDecodeError:
        return False


@pytest.mark.parametrize("pattern", ["(?s).", r"\w", "[^é]", "[\u07ff-\u0800\uffff-\U00010000]"])
def test_it_accepts_just_the_valid_utf8_that_re_matches(pattern):
    table = ByteTable()
    start = table.state_id(LazyDFA().fullmatch(parse(pattern)))
    continuations = [EDGES[2:11]] * 3
    for length in range(4):
        for data in map(bytes, itertools.product(EDGES, *continuations[:length])):
            state = start
            for byte in data:
                state = table.step(state, byte)
            assert (table.exits[state] is not None) == python_matches(pattern, data), data


def test_a_byte_that_leads_to_no_match_is_dead_at_once():
    table = ByteTable()
    start = table.state_id(LazyDFA().fullmatch(parse("é|a(?=b)c|€(?!.)x")))
    assert np.flatnonzero(table.row(start) != DEAD).tolist() == ["é".encode()[0]]


def test_partitions_that_differ_only_within_ascii_share_their_work():
    before = partition._multibyte_tries.cache_info().misses
    for letter in "bcdefghijk":
        blocks = partition.Partition(frozenset([parse(r"\w"), parse(letter)]))
        assert blocks.utf8_trie[ord(letter)] != blocks.utf8_trie[ord("a")]
        assert blocks.utf8_trie[0xC3].children[0xA9 - 0x80] == blocks.block_of(ord("é"))
    assert partition._multibyte_tries.cache_info().misses <= before + 1
