"""outlines: a table from each state of a DFA to its tokens, computed ahead.

Its schema converter drops keywords and its vocabulary builder breaks split characters, so it is
given a regex and a vocabulary made here.
"""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from time import perf_counter

import numpy as np

from playground.automata.regex import tree
from playground.automata.regex.automaton import Automaton
from playground.automata.regex.search import TooManyStates
from playground.automata.regex.write import write
from playground.automata.syntax import Syntax, symbols
from playground.constraints.base import Constraint
from playground.constraints.grammar import Grammar
from playground.constraints.schema import JsonSchema
from playground.core.timeouts.workers import isolated
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.cache import per_vocabulary
from playground.engines.matcher import Matcher
from playground.engines.outlines_index import EXTRA_IDS, index_of
from playground.engines.refusals import plain_pattern, refusal, regular_syntax

NAME = "outlines"
# What surely would not compile in time is refused at once.
MOST_STATES = 6_000
MOST_ENTRIES = 25_000_000
MOST_POSITIONS = 20_000
_BYTES_AN_ENTRY = 16
_LEFT_OUT = (
    "outlines leaves out the undeclared properties that the schema permits by saying nothing."
)


class OutlinesMatcher(Matcher):
    engine = NAME

    def __init__(self, vocabulary: Vocabulary, pattern: tree.Node) -> None:
        super().__init__(vocabulary)
        regex, began = write(pattern, lazy=False), perf_counter()
        self._index, self._state, seconds = isolated(index_of, regex, vocabulary.tokens)
        self.transit_seconds = perf_counter() - began - seconds

    def compute_mask(self) -> Mask:
        mask = np.zeros(self.vocabulary.size + EXTRA_IDS, np.bool_)
        mask[np.array(self._index.get_allowed_tokens(self._state) or [], np.intp)] = True
        return mask[: self.vocabulary.size]

    def is_accepting(self) -> bool:
        return bool(self._index.is_final_state(self._state))

    def consume_token(self, token_id: int) -> bool:
        state = self._index.get_next_state(self._state, token_id)
        if state is not None:
            self._state = state
        return state is not None


def build(constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    if isinstance(constraint, Grammar):
        raise refusal(NAME, "a grammar", "it has no parser")
    syntax, left_out = regular_syntax(NAME, constraint), False
    if isinstance(constraint, JsonSchema):
        syntax, left_out = constraint.declared_only()
        if syntax.is_empty:
            raise refusal(NAME, "this schema", "it needs properties that it does not declare")
    pattern = _one_pattern(syntax)
    entries = _entries(pattern, vocabulary)
    matcher = OutlinesMatcher(vocabulary, pattern)
    matcher.memory_bytes = _BYTES_AN_ENTRY * entries
    matcher.narrows, matcher.notes = left_out, (_LEFT_OUT,) if left_out else ()
    return matcher


def _one_pattern(syntax: Syntax) -> tree.Node:
    done = {name: plain_pattern(NAME, t.pattern, t.label) for name, t in syntax.terminals.items()}
    try:
        order = TopologicalSorter(
            {n: symbols(body) for n, body in syntax.rules.items()}
        ).static_order()
        names = [name for name in order if name in syntax.rules]
    except CycleError:
        what = "a recursive $ref, or a value that may be any JSON"
        raise refusal(NAME, what, "no regex can match nested brackets") from None
    for name in names:
        done[name] = tree.map_leaves(syntax.rules[name], lambda leaf: done[symbols(leaf)[0]])
        if done[name].size > 10 * MOST_POSITIONS:
            raise refusal(NAME, "a constraint this large", "its regex would not compile in time")
    return done[syntax.start]


def _entries(pattern: tree.Node, vocabulary: Vocabulary) -> int:
    """About how many its index will hold. Refuses one that is too large."""
    what = "a counted repeat or a schema this large"
    if (length := tree.unrolled_length(pattern)) > MOST_POSITIONS:
        raise refusal(NAME, what, f"written out, its regex has {length:,} positions")
    try:
        states = Automaton().whole(pattern).explore(MOST_STATES)
    except (TooManyStates, RecursionError):
        raise refusal(NAME, what, f"its DFA has more than {MOST_STATES:,} states") from None
    starting, entries = _starting_with(vocabulary), 0
    for state in states:
        blocks, targets = state.moves
        # An estimate from the first letter. Half of all tokens are a space and then such a token.
        opens = (byte for byte in range(0x21, 0x7F) if targets[blocks.block_of(byte)])
        entries += 2 * sum(starting[byte] for byte in opens)
    if entries > MOST_ENTRIES:
        raise refusal(NAME, what, f"its index would hold about {entries / 1e6:.0f} million entries")
    return entries


@per_vocabulary
def _starting_with(vocabulary: Vocabulary) -> list[int]:
    """For each byte, how many tokens begin with it."""
    firsts = np.array([token[0] for token in vocabulary.tokens if token], np.intp)
    counts: list[int] = np.bincount(firsts, minlength=256).tolist()
    return counts
