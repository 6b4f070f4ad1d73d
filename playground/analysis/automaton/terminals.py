"""Grammars and completion engines. A token leaves by the first terminal, or offer, that it reads.

Ignored text before that terminal does not count. A token that several terminals could begin
makes a way of its own, named after them all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from playground.analysis.automaton.junction import Frame
from playground.analysis.automaton.states import moves_of, set_label
from playground.analysis.findings.wording import visible
from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.parsing.outlook import expectations
from playground.automata.parsing.recogniser import Position, Recogniser
from playground.automata.regex import tree
from playground.constraints.completion_points import Place, Strand
from playground.constraints.explain.reason import listing, shortened
from playground.constraints.explain.tracker import Tracker

_MOST_OFFERS, _LONGEST_OFFER = 80, 100


class _Name(NamedTuple):
    label: str
    rule: str | None = None
    begun: bool = False


Readings = tuple[tuple[_Name | None, Any], ...]
"""The ways to read some bytes: each with its name, or None if it has none yet, and its position."""


@dataclass
class _Fork:
    readings: Readings
    names: frozenset[_Name | None]
    onward: dict[int, _Fork] = field(default_factory=dict)


class _Racing(ABC):
    """Follows every reading of a token until one name is left, or the token ends."""

    nameless: str
    """What to call a token that ends before it reaches a name."""

    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        self._position = tracker.position(prefix)
        self._reader = tracker.reader
        self._forks: dict[Readings, _Fork] = {}
        self._root = self._fork(((None, self._position),))

    @abstractmethod
    def _named(self, position: Any, byte: int) -> Iterator[tuple[_Name | None, Any]]:
        """Read a byte from a position that has no name yet."""

    @abstractmethod
    def _fed(self, position: Any, byte: int) -> Any:
        """Read a byte from a position that has a name. False if it cannot."""

    def way_of(self, token: bytes) -> Hashable:
        fork = self._root
        for byte in token:
            if byte not in fork.onward:
                fork.onward[byte] = self._fork(tuple(self._after(fork.readings, byte)))
            fork = fork.onward[byte]
            if len(fork.names) == 1 and None not in fork.names:
                break
        return fork.names

    def describe(self, way: frozenset[_Name | None]) -> tuple[str, str | None]:
        names = [name or _Name(self.nameless) for name in way]
        rules = sorted({name.rule for name in names if name.rule})
        begun, new = (
            listing(sorted(name.label for name in names if name.begun == flag), 4)
            for flag in (True, False)
        )
        label = ", or ".join(filter(None, [begun and f"more of {begun}", new]))
        return label, listing(rules, 3) or None

    def _after(self, readings: Readings, byte: int) -> Iterator[tuple[_Name | None, Any]]:
        for name, position in readings:
            if name is None:
                yield from self._named(position, byte)
            elif moved := self._fed(position, byte):
                yield name, moved

    def _fork(self, readings: Readings) -> _Fork:
        if readings not in self._forks:
            self._forks[readings] = _Fork(readings, frozenset(name for name, _ in readings))
        return self._forks[readings]


class RuleJunction(_Racing):
    nameless = "ignored text"

    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        super().__init__(tracker, prefix)
        expected = [e for e in expectations(self._reader, self._position) if not e.ignored]
        self._rules = {(e.thread.terminal, e.begun): e.rules[-1].name for e in expected if e.rules}
        begun = [e for e in expected if e.begun]
        frames = []
        for rules in zip(*(e.rules for e in begun or expected), strict=False):
            if len(set(rules)) > 1:
                break
            frames.append(Frame(rules[0].name, f"line {rules[0].line}" if rules[0].line else ""))
        if begun:
            frames.append(Frame(listing(shortened(e.terminal.name) for e in begun), "begun"))
        self.frames = tuple(frames)

    def _named(self, position: Position, byte: int) -> Iterator[tuple[_Name | None, Position]]:
        reader: Recogniser = self._reader
        for thread in position:
            inside = thread._replace(state=reader.table.step(thread.state, byte))
            for moved in reader.feed((thread,), bytes([byte])):
                name, begun = None, moved == inside
                if not moved.skipped:
                    label = shortened(reader.syntax.terminals[moved.terminal].label)
                    rule = self._rules.get((moved.terminal, begun))
                    name = _Name(label, rule, begun)
                yield name, (moved,)

    def _fed(self, position: Position, byte: int) -> Position:
        reader: Recogniser = self._reader
        return reader.feed(position, bytes([byte]))


class OfferJunction(_Racing):
    """A named position is a place, and the bytes that are left of the text it is named after."""

    nameless = "a space alone"

    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        super().__init__(tracker, prefix)
        place: Place = self._position
        self._texts = cache(partial(_texts, place.table))
        going_on = (s for s in place.strands if place.table.first_bytes(s.state))
        pieces = dict.fromkeys(strand.piece for strand in going_on)
        self.frames = tuple(Frame(visible(piece), "so far") for piece in pieces)

    def _named(self, position: Place, byte: int) -> Iterator[tuple[_Name | None, Any]]:
        table, data = position.table, bytes([byte])
        for state, resume, piece in (*position.strands, *position.opened):
            if (target := table.step(state, byte)) == DEAD:
                continue
            moved = Place(table, [Strand(target, resume, piece + data)])
            texts = self._texts(state)
            if texts is None:
                yield _Name(f"{visible(piece)}{_beginnings(table, state)}…"), (moved, b"")
            elif texts == [b" "]:  # It is the next piece that tells such tokens apart.
                yield None, moved
            else:
                for text in (text for text in texts if text[0] == byte):
                    yield _Name(visible(piece + text)), _within(moved, text[1:])

    def _fed(self, position: tuple[Place, bytes], byte: int) -> tuple[Place, bytes] | None:
        place, rest = position
        if rest:
            ((state, resume, piece),) = place.strands
            moved = Strand(place.table.step(state, byte), resume, piece + rest[:1])
            return _within(Place(place.table, [moved]), rest[1:]) if rest[0] == byte else None
        return (after, b"") if (after := place.after(byte)) else None


def _within(place: Place, rest: bytes) -> tuple[Place, bytes]:
    """Once its text is read, a reading must hand over, and cannot go on into a longer offer."""
    return (place if rest else Place(place.table, [], place.points)), rest


def _texts(table: ByteTable, start: int) -> list[bytes] | None:
    """Every text that finishes a piece, or None if they are too many to name."""
    found: list[bytes] = []
    pending = [(b"", start)]
    while pending:
        text, state = pending.pop()
        if text and table.exits[state]:
            found.append(text)
        row = table.row(state)
        pending += [(text + bytes([b]), int(row[b])) for b in np.flatnonzero(row).tolist()]
        if len(found) + len(pending) > _MOST_OFFERS or len(text) > _LONGEST_OFFER:
            return None
    return found


def _beginnings(table: ByteTable, state: int) -> str:
    """The characters that a state can read next."""
    moves = (members for inner in table.states(state) for members in moves_of(inner).values())
    return set_label(tree.chars(pair for members in moves for pair in members.ranges))
