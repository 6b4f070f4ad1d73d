"""outlines: a table from each state of a DFA to its tokens, computed ahead.

Its schema converter drops keywords and its vocabulary builder breaks split characters, so it is
given a regex and a vocabulary made here.
"""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from weakref import WeakKeyDictionary

import numpy as np
import outlines_core

from playground.constraints.base import Constraint
from playground.constraints.grammar import Grammar
from playground.constraints.schema import JsonSchema
from playground.constraints.syntax import Syntax, symbols
from playground.engines.matcher import Matcher
from playground.engines.refusals import plain_pattern, refusal, regular_syntax
from playground.patterns import tree
from playground.patterns.automaton import Automaton
from playground.patterns.search import TooManyStates
from playground.patterns.write import write
from playground.vocabulary import Mask, Vocabulary

NAME = "outlines"
# Its compile cannot be interrupted, so its size is judged beforehand.
MOST_STATES = 6_000
MOST_ENTRIES = 25_000_000
MOST_POSITIONS = 20_000
_LEFT_OUT = (
    "outlines leaves out the undeclared properties that the schema permits by saying nothing."
)
_vocabularies: WeakKeyDictionary[Vocabulary, outlines_core.Vocabulary] = WeakKeyDictionary()


class OutlinesMatcher(Matcher):
    engine = NAME

    def __init__(self, vocabulary: Vocabulary, pattern: tree.Node) -> None:
        super().__init__(vocabulary)
        # Without the $, a shorter alternative hides a longer one. With it, a pattern that matches
        # the empty text fails. So every text gets a first byte, which is taken at once.
        regex = f"\\x00(?:{write(pattern, lazy=False)})$"
        try:
            self._index = outlines_core.Index(regex, _vocabulary_for(vocabulary))
        except ValueError as error:
            raise refusal(NAME, "this constraint", str(error).splitlines()[0]) from None
        self._state = self._index.get_next_state(self._index.get_initial_state(), vocabulary.size)

    def _text_mask(self) -> Mask:
        mask = np.zeros(self.vocabulary.size + 257, np.bool_)
        mask[np.array(self._index.get_allowed_tokens(self._state) or [], np.intp)] = True
        return mask[: self.vocabulary.size]

    def _may_end(self) -> bool:
        return bool(self._index.is_final_state(self._state))

    def _take(self, token_id: int) -> bool:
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
    _require_small(pattern, vocabulary)
    matcher = OutlinesMatcher(vocabulary, pattern)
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


def _require_small(pattern: tree.Node, vocabulary: Vocabulary) -> None:
    what = "a counted repeat or a schema this large"
    if (length := tree.unrolled_length(pattern)) > MOST_POSITIONS:
        raise refusal(NAME, what, f"written out, its regex has {length:,} positions")
    try:
        states = Automaton().whole(pattern).explore(MOST_STATES)
    except (TooManyStates, RecursionError):
        raise refusal(NAME, what, f"its DFA has more than {MOST_STATES:,} states") from None
    starting = np.bincount(
        [token[0] for token in vocabulary.tokens if token], minlength=256
    ).tolist()
    entries = 0
    for state in states:
        blocks, targets = state.moves
        # An estimate from the first letter. Half of all tokens are a space and then such a token.
        opens = (byte for byte in range(0x21, 0x7F) if targets[blocks.block_of(byte)])
        entries += 2 * sum(starting[byte] for byte in opens)
    if entries > MOST_ENTRIES:
        raise refusal(NAME, what, f"its index would hold about {entries / 1e6:.0f} million entries")


def _vocabulary_for(vocabulary: Vocabulary) -> outlines_core.Vocabulary:
    """With 256 ids added for the single bytes, without which it calls some patterns unreachable."""
    if vocabulary not in _vocabularies:
        ids = {token: list(group) for token, group in vocabulary.ids_by_bytes.items()}
        for byte in range(256):
            ids.setdefault(bytes([byte]), []).append(vocabulary.size + byte)
        _vocabularies[vocabulary] = outlines_core.Vocabulary(vocabulary.size + 256, ids)
    return _vocabularies[vocabulary]
