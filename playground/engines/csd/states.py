"""The states that a text has passed through, each with the answers that were computed for it.

A grammar's positions recur: every letter of a string leads back to the same one. So equal positions
share one `State`, and the moves between states form a DFA over bytes that is built as it is used,
like the state cache of RE2 (Cox, "Regular Expression Matching in the Wild", 2010). A step that
stays on known states is a few look-ups in dictionaries, and never reaches the lexer or the parser.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from playground.automata.parsing.recogniser import PrefixRecogniser

_STATE_BYTES = 700  # With its position and a few moves.
_MOVE_BYTES = 40


class Masker(PrefixRecogniser, Protocol):
    """A byte-level recogniser that can also give the mask at a position."""

    positions_recur: bool  # If not, nearly every text has a position of its own.

    def packed_mask(self, position: Any, /) -> bytes: ...
    def release(self) -> None:
        """Free the caches at once. The masker is not used again."""


@dataclass(eq=False, slots=True)
class State:
    """A masker's position. An answer is None until it has been computed."""

    position: Any
    accepting: bool | None = None
    packed_mask: bytes | None = None
    moves: dict[int, State] = field(default_factory=dict)  # By the next byte.

    def known_after(self, data: bytes) -> State | None:
        """The state after these bytes, if every move on the way was made before."""
        state = self
        for byte in data:
            if byte not in state.moves:
                return None
            state = state.moves[byte]
        return state


class StateCache:
    """Asks a masker what a state does not know yet, and writes the answer into the state."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker
        self._states: dict[Any, State] = {}
        self._bytes = 0

    @property
    def footprint(self) -> int:
        return self.masker.footprint + self._bytes

    def state_at(self, position: Any) -> State:
        if not self.masker.positions_recur:
            return State(position)
        state = self._states.get(position)
        if state is None:
            state = self._states[position] = State(position)
            self._bytes += _STATE_BYTES
        return state

    def after(self, state: State, data: bytes) -> State:
        if not self.masker.positions_recur:
            return State(self.masker.feed(state.position, data))
        for byte in data:
            if byte not in state.moves:
                position = self.masker.feed(state.position, bytes([byte]))
                state.moves[byte] = self.state_at(position)
                self._bytes += _MOVE_BYTES
            state = state.moves[byte]
        return state

    def accepts(self, state: State) -> bool:
        state.accepting = bool(self.masker.accepts(state.position))
        return state.accepting

    def packed_mask(self, state: State) -> bytes:
        state.packed_mask = self.masker.packed_mask(state.position)
        self.accepts(state)  # Whoever wants the mask asks this next.
        return state.packed_mask

    def release(self) -> None:
        """Free the states at once. They form cycles, which the garbage collector finds late."""
        for state in self._states.values():
            state.moves.clear()
        self.masker.release()
