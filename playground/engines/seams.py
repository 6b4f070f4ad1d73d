"""Find the allowed tokens that lie across a seam: they end one part and begin the next.

In `Sequence("x =", Regex(" [0-9]"))` the token `= 4` is allowed, though neither part allows it
alone. An engine knows only its own part, so such tokens are found here, in two passes.

1. A token is a *candidate* if it holds a byte that can end the part, right before one that can
   begin the next. That is one numpy pass over the vocabulary, and leaves few.
2. Each candidate is read byte by byte through the parts' recognisers. Their states are gathered
   into a lazily built DFA, so a byte costs one look-up where many tokens take the same way.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.parsing.tracker import Tracker
from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.constraints.base import Constraint, Procedural, SpecialTokenSyntax, grammar_form
from playground.constraints.sequences.composite import next_parts
from playground.core.timeouts.deadline import check_deadline
from playground.core.vocabulary import Mask, Vocabulary, per_vocabulary
from playground.engines.special_tokens import marker_vocabularies, special_names

ByteSet = NDArray[np.bool_]  # One bool for each of the 256 bytes.


@per_vocabulary
def with_byte_tokens(vocabulary: Vocabulary) -> Vocabulary:
    """The vocabulary and then a token for each byte, by which an engine takes a token's piece."""
    return Vocabulary(
        [*vocabulary.tokens, *(bytes([byte]) for byte in range(256))],
        vocabulary.eos_ids,
        name=vocabulary.name,
        special_names=special_names(vocabulary),
        usual_tokens=vocabulary.usual_tokens,
    )


class PartReader:
    """Follows one part byte by byte, in the spelling that its engine was given."""

    def __init__(self, constraint: Constraint, vocabulary: Vocabulary) -> None:
        form = constraint.lowered_form()
        self._tokens = vocabulary.tokens
        self.last_bytes: ByteSet = np.ones(256, np.bool_)
        if (grammar := grammar_form(form)) is None:
            assert isinstance(form, Procedural)
            self.tracker = Tracker(form.recogniser)
            return
        syntax = grammar.syntax
        if isinstance(grammar, SpecialTokenSyntax) and (
            views := marker_vocabularies(vocabulary, grammar.markers)
        ):
            syntax, self._tokens = grammar.respell(views.stand_ins), views.for_engine.tokens
        self.tracker = Tracker(partial(Recogniser, syntax))
        last = syntax.last_characters()
        self.last_bytes[:0x80] = [code in last for code in range(0x80)]
        self.last_bytes[0x80:] = any(high >= 0x80 for _, high in last.ranges)

    def position(self, token_ids: Iterable[int]) -> Any:
        return self.tracker.position(b"".join(self._tokens[token_id] for token_id in token_ids))

    def feed(self, position: Any, byte: int) -> Any:
        """The last 256 tokens are the bytes, as this part spells them."""
        return self.tracker.recogniser.feed(position, self._tokens[byte - 256])


def candidates(vocabulary: Vocabulary, last: ByteSet, first: ByteSet) -> Mask:
    """The tokens in which one of the `last` bytes stands right before one of the `first`."""
    data, owners = _flattened(vocabulary)
    is_seam = last[data[:-1]] & first[data[1:]] & (owners[:-1] == owners[1:])
    found = np.zeros(vocabulary.size, np.bool_)
    found[owners[:-1][is_seam]] = True
    return found


@per_vocabulary
def _flattened(vocabulary: Vocabulary) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of all tokens in a row, and the id of the token that each belongs to."""
    lengths = list(map(len, vocabulary.tokens))
    owners = np.repeat(np.arange(vocabulary.size, dtype=np.int32), lengths)
    return np.frombuffer(b"".join(vocabulary.tokens), np.uint8), owners


class _InPart(NamedTuple):
    name: str
    rest: Node
    position: Any


def viable_tokens(
    readers: Mapping[str, PartReader], name: str, rest: Node, position: Any, tokens: Iterable[bytes]
) -> list[bool]:
    """For each token, whether it can follow this position of a part, and run on into the rest."""
    start = frozenset([_InPart(name, rest, position)])
    states = [start]
    state_ids = {start: 0, frozenset(): -1}
    transitions: list[dict[int, int]] = [{}]

    def add_transition(state_id: int, byte: int) -> int:
        check_deadline()
        target = _step(readers, states[state_id], byte)
        if target not in state_ids:
            state_ids[target] = len(states)
            states.append(target)
            transitions.append({})
        transitions[state_id][byte] = state_ids[target]
        return state_ids[target]

    def is_viable(token: bytes) -> bool:
        state_id = 0
        for byte in token:
            known = transitions[state_id].get(byte)
            state_id = add_transition(state_id, byte) if known is None else known
            if state_id < 0:
                return False
        return True

    return list(map(is_viable, tokens))


def _step(
    readers: Mapping[str, PartReader], state: frozenset[_InPart], byte: int
) -> frozenset[_InPart]:
    """The byte goes on in each part. Where a part may end with it, the next parts begin."""
    moved = set()
    for name, rest, before in state:
        if position := readers[name].feed(before, byte):
            moved.add(_InPart(name, rest, position))
            if rest is not tree.EMPTY and readers[name].tracker.recogniser.accepts(position):
                for following, later in next_parts(rest):
                    start = readers[following].tracker.recogniser.start
                    moved.add(_InPart(following, later, start))
    return frozenset(moved)
