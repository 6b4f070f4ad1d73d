"""The automata's states as numbers in one table over bytes, which numpy can walk in bulk."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from playground.automata.regex.automaton import Boundary, State
from playground.automata.regex.partition import INVALID, Unfinished
from playground.core.timeouts.deadline import tick

DEAD, _UNKNOWN = 0, -1
Numbers = NDArray[np.int32]
# Part of a character, and the number of the state that each of its possible blocks leads to.
_Inside = tuple[Unfinished, tuple[int, ...]]


class ByteTable:
    """Rows are filled on first use. Only states from which the pattern can end get a number."""

    def __init__(self) -> None:
        self.exits: list[Boundary | None] = [None]
        self.exit_numbers: Numbers = np.zeros(64, np.int32)  # Into `boundaries`; 0 for none.
        self.boundaries: list[Boundary | None] = [None]
        self._moves: Numbers = np.full((64, 256), _UNKNOWN, np.int32)
        self._moves[DEAD] = DEAD
        self._keys: list[State | _Inside | None] = [None]
        self._numbers: dict[Hashable, int] = {}
        self._first_bytes: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def number(self, state: State | None) -> int:
        if state is None:
            return DEAD
        if state not in self._numbers:
            self._numbers[state] = self._add(state, state.exit) if state.live else DEAD
        return self._numbers[state]

    def resting(self, boundary: Boundary) -> int:
        """A state that reads nothing and ends at the boundary: the place before any terminal."""
        number = self._add(None, boundary)
        self._moves[number] = DEAD
        return number

    def states(self, number: int) -> list[State]:
        """The state itself or, inside a character, those that the character can lead to."""
        key = self._keys[number]
        if isinstance(key, tuple):
            return [state for target in set(key[1]) for state in self.states(target)]
        return [key] if key else []

    def step(self, number: int, byte: int) -> int:
        target: int = self._moves.item(number, byte)
        if target != _UNKNOWN:
            return target
        state = self._keys[number]
        if not (0 < byte < 0x80 and isinstance(state, State)):
            return int(self.row(number)[byte])
        # A text may pass a state only once, so it gets one entry. A whole row has that of byte 0.
        target = self.number(state.after(byte))
        self._moves[number, byte] = target
        return target

    def steps(self, numbers: Numbers, data: NDArray[np.uint8]) -> Numbers:
        targets: Numbers = self._moves[numbers, data]
        if targets.min(initial=DEAD) == _UNKNOWN:
            for number in np.unique(numbers[targets == _UNKNOWN]).tolist():
                self.row(number)
            targets = self._moves[numbers, data]
        return targets

    def row(self, number: int) -> Numbers:
        if self._moves.item(number, 0) == _UNKNOWN:
            row = self._compute(self._keys[number])  # This can replace the table with a larger one.
            self._moves[number] = row
        moves: Numbers = self._moves[number]
        return moves

    def first_bytes(self, number: int) -> int:
        """The bytes that the state can read, as the bits of an integer."""
        if number not in self._first_bytes:
            self._first_bytes[number] = bits_of(self.row(number) != DEAD)
        return self._first_bytes[number]

    def _compute(self, key: State | _Inside | None) -> list[int]:
        tick()
        if isinstance(key, State):
            blocks, states = key.moves
            steps, targets = blocks.first_bytes, dict(enumerate(map(self.number, states)))
        else:
            assert key is not None
            steps = (*[INVALID] * 0x80, *key[0].steps, *[INVALID] * 0x40)
            targets = dict(zip(key[0].blocks, key[1], strict=True))
        leads = {
            s: self._inside(s, targets) if isinstance(s, Unfinished) else targets.get(s, DEAD)
            for s in dict.fromkeys(steps)
        }
        return list(map(leads.__getitem__, steps))

    def _inside(self, part: Unfinished, targets: dict[int, int]) -> int:
        key = part, tuple([targets[block] for block in part.blocks])
        if not any(key[1]):
            return DEAD
        if key not in self._numbers:
            self._numbers[key] = self._add(key, None)
        return self._numbers[key]

    def _add(self, key: State | _Inside | None, boundary: Boundary | None) -> int:
        number = len(self._keys)
        if number == len(self._moves):
            more = number // 2
            self._moves = np.concatenate([self._moves, np.full((more, 256), _UNKNOWN, np.int32)])
            self.exit_numbers = np.concatenate([self.exit_numbers, np.zeros(more, np.int32)])
        if boundary not in self.boundaries:
            self.boundaries.append(boundary)
        self.exit_numbers[number] = self.boundaries.index(boundary)
        self._keys.append(key)
        self.exits.append(boundary)
        return number


def bits_of(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
