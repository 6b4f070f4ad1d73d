r"""The transition table of a DFA over *bytes*: a row for each state, and 256 columns.

It is a numpy array, so a mask can step thousands of tokens at once. Rows are filled on first use.
A character of several bytes passes through states of its own. Only live states get a row, so any
byte that does not lead to `DEAD` can be completed to a match.

>>> from playground.automata.regex.dfa import LazyDFA
>>> from playground.automata.regex.parse import parse
>>> table = ByteTable()
>>> start = table.state_id(LazyDFA().fullmatch(parse("é|a")))
>>> np.flatnonzero(table.row(start)).tolist() == list(b"a\xc3")
True
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.automata.regex.dfa import Boundary, DFAState
from playground.automata.regex.partition import INVALID, PartialChar, Partition
from playground.core.timeouts.deadline import check_deadline

DEAD = 0
_UNKNOWN = -1
StateIds = NDArray[np.int32]


class _MidChar(NamedTuple):
    """A state in the middle of a character."""

    char: PartialChar
    targets: tuple[int, ...]  # The id of the state that each of `char.blocks` leads to.


class ByteTable:
    def __init__(self) -> None:
        self.exits: list[Boundary | None] = [None]  # By state id. None if it is not accepting.
        self.boundaries: list[Boundary | None] = [None]  # The distinct exits.
        self.exit_ids: StateIds = np.zeros(64, np.int32)  # `exits`, as indices into `boundaries`.
        self._rows: StateIds = np.full((64, 256), _UNKNOWN, np.int32)
        self._rows[DEAD] = DEAD
        self._states: list[DFAState | _MidChar | None] = [None]
        self._ids: dict[Hashable, int] = {}
        self._visited: set[int] = set()
        self._first_bytes: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._states)

    def state_id(self, state: DFAState | None) -> int:
        """The row of a DFA state, or `DEAD` if it is not live."""
        if state is None:
            return DEAD
        if state not in self._ids:
            self._ids[state] = self._add(state, state.exit) if state.live else DEAD
        return self._ids[state]

    def add_final_state(self, boundary: Boundary) -> int:
        """An accepting state with no transitions."""
        state_id = self._add(None, boundary)
        self._rows[state_id] = DEAD
        return state_id

    def states(self, state_id: int) -> list[DFAState]:
        """The DFA state of a row or, in mid-character, those that the character can lead to."""
        state = self._states[state_id]
        if isinstance(state, _MidChar):
            return [found for target in set(state.targets) for found in self.states(target)]
        return [state] if state else []

    def step(self, state_id: int, byte: int) -> int:
        target: int = self._rows.item(state_id, byte)
        if target != _UNKNOWN:
            return target
        state = self._states[state_id]
        if not (0 < byte < 0x80 and isinstance(state, DFAState)) or state_id in self._visited:
            return int(self.row(state_id)[byte])
        # Many states are visited only once, so at first just this one entry is computed.
        self._visited.add(state_id)
        target = self.state_id(state.after(byte))
        self._rows[state_id, byte] = target
        return target

    def steps(self, state_ids: StateIds, data: NDArray[np.uint8]) -> StateIds:
        """`step` for many states at once, each with its own byte."""
        cells = state_ids << 8  # Indices into the flattened table, which numpy takes quickest.
        cells |= data
        targets: StateIds = self._rows.take(cells, mode="wrap")  # That mode checks no bounds.
        if targets.min(initial=DEAD) == _UNKNOWN:
            for state_id in np.unique(state_ids[targets == _UNKNOWN]).tolist():
                self.row(state_id)
            targets = self._rows.take(cells)
        return targets

    def row(self, state_id: int) -> StateIds:
        if self._rows.item(state_id, 0) == _UNKNOWN:  # Byte 0 is only ever set with its whole row.
            computed = self._compute_row(self._states[state_id])  # This can reallocate `_rows`.
            self._rows[state_id] = computed
        row: StateIds = self._rows[state_id]
        return row

    def first_bytes(self, state_id: int) -> int:
        """A bitset of the bytes that the state can read."""
        if state_id not in self._first_bytes:
            self._first_bytes[state_id] = bitset(self.row(state_id) != DEAD)
        return self._first_bytes[state_id]

    def _compute_row(self, state: DFAState | _MidChar | None) -> StateIds:
        check_deadline()
        if isinstance(state, DFAState):
            blocks, successors = state.transitions
            nodes, by_byte = _next_nodes(blocks)
            by_block = dict(enumerate(map(self.state_id, successors)))
        else:
            assert state is not None
            nodes, by_byte = _next_nodes(state.char)
            by_block = dict(zip(state.char.blocks, state.targets, strict=True))
        return np.array([self._target(node, by_block) for node in nodes], np.int32).take(by_byte)

    def _target(self, node: int | PartialChar, by_block: dict[int, int]) -> int:
        """The state id for a node of the UTF-8 trie. A leaf is the block of a whole character."""
        if isinstance(node, int):
            return by_block.get(node, DEAD)
        targets = tuple([by_block[block] for block in node.blocks])
        if not any(targets):  # All are `DEAD`.
            return DEAD
        state = _MidChar(node, targets)
        if state not in self._ids:
            self._ids[state] = self._add(state, None)
        return self._ids[state]

    def _add(self, state: DFAState | _MidChar | None, boundary: Boundary | None) -> int:
        state_id = len(self._states)
        if state_id == len(self._rows):
            more = state_id // 2
            self._rows = np.concatenate([self._rows, np.full((more, 256), _UNKNOWN, np.int32)])
            self.exit_ids = np.concatenate([self.exit_ids, np.zeros(more, np.int32)])
        if boundary not in self.boundaries:
            self.boundaries.append(boundary)
        self.exit_ids[state_id] = self.boundaries.index(boundary)
        self._states.append(state)
        self.exits.append(boundary)
        return state_id


@lru_cache(maxsize=2048)
def _next_nodes(
    parent: Partition | PartialChar,
) -> tuple[list[int | PartialChar], NDArray[np.uint8]]:
    """The distinct children of a node of the UTF-8 trie, and for each byte an index into those."""
    if isinstance(parent, Partition):
        children = parent.utf8_trie
    else:
        children = (*[INVALID] * 0x80, *parent.children, *[INVALID] * 0x40)
    indices = {child: index for index, child in enumerate(dict.fromkeys(children))}
    return list(indices), np.array([indices[child] for child in children], np.uint8)


def bitset(flags: NDArray[np.bool_]) -> int:
    """The integer whose bit `i` is `flags[i]`."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
