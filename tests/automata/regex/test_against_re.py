"""Trees, derivatives and DFAs must mean what Python's `re` means."""

import re

import pytest

from playground.automata.regex import tree
from playground.automata.regex.derivatives import TRUE, LookbehindContext
from playground.automata.regex.dfa import Boundary, LazyDFA, is_empty
from playground.automata.regex.flatten import flatten
from playground.automata.regex.parse import for_fullmatch, for_search, parse
from playground.automata.regex.write import write
from tests.automata.patterns import PATTERNS, TEXTS


def run(state, text):
    for character in text:
        state = state and state.after(ord(character))
    return state


def accepted(start, texts=TEXTS):
    return [text for text in texts if (state := run(start, text)) and state.exit]


def matched(method, pattern):
    return [text for text in TEXTS if method(pattern, text)]


@pytest.mark.parametrize(
    ("convert", "method"), [(for_fullmatch, re.fullmatch), (for_search, re.search)]
)
def test_a_dfa_accepts_the_texts_that_re_matches(convert, method):
    for pattern in PATTERNS:
        start = LazyDFA().fullmatch(convert(parse(pattern)))
        assert accepted(start) == matched(method, pattern), pattern


def test_a_first_match_ends_just_where_re_match_ends():
    for pattern in PATTERNS:
        node, dfa = parse(pattern), LazyDFA()
        start = dfa.first_match(node, Boundary(TRUE, LookbehindContext.at_start(node)))
        for text in TEXTS:
            states = (run(start, text[:end]) for end in range(len(text) + 1))
            ends = [
                end
                for end, state in enumerate(states)
                if state and state.exit and accepted(dfa.following(state.exit), [text[end:]])
            ]
            match = re.match(pattern, text)
            assert ends == ([match.end()] if match else []), (pattern, text)


def test_a_written_tree_matches_what_its_source_does():
    for pattern in PATTERNS:
        written = write(parse(pattern))
        for text in TEXTS:
            ours, theirs = re.match(written, text), re.match(pattern, text)
            assert (ours and ours.end()) == (theirs and theirs.end()), (pattern, text)


def test_a_flattened_tree_is_plain_and_matches_the_same_texts():
    for pattern in PATTERNS:
        flat = flatten(for_fullmatch(parse(pattern)))
        assert flat.plain
        assert matched(re.fullmatch, write(flat)) == matched(re.fullmatch, pattern), pattern


def test_an_intersection_takes_what_is_required_and_not_excluded():
    for first, second, third in zip(PATTERNS, PATTERNS[1:], PATTERNS[2:], strict=False):
        left, right, excluded = (for_search(parse(p)) for p in (first, second, third))
        start = LazyDFA().fullmatch(tree.intersection([left, right], [excluded]))
        expected = set(matched(re.search, first)) & set(matched(re.search, second))
        assert set(accepted(start)) == expected - set(matched(re.search, third))


@pytest.mark.parametrize(
    ("pattern", "empty"),
    [("(?=a)b", True), ("a^b", True), ("(?!a{9})a{9,}", True), ("a$\n", False)],
)
def test_a_pattern_whose_conditions_contradict_each_other_is_empty(pattern, empty):
    assert is_empty(parse(pattern)) == empty


@pytest.mark.parametrize("divisor", [2, 7, 12])
def test_a_multiple_takes_the_numbers_that_its_divisor_divides(divisor):
    start = LazyDFA().fullmatch(tree.multiple_of(divisor))
    assert accepted(start, map(str, range(300))) == list(map(str, range(0, 300, divisor)))
