"""Grammars and completion engines. A token leaves by the first terminal, or offer, that it reads.

Ignored text before that terminal does not count. A token that several terminals could begin
makes a way of its own, named after them all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playground.analysis.automaton.junction import Frame
from playground.parsing.byte_table import DEAD
from playground.parsing.outlook import expectations
from playground.parsing.points import Place, Strand
from playground.parsing.recogniser import Position, Recogniser
from playground.reasons.completion import _continuations
from playground.reasons.reason import listing, shortened
from playground.reasons.tracker import Tracker

_IGNORED = "ignored text"


class _Name(NamedTuple):
    label: str
    rule: str | None = None


Readings = tuple[tuple[_Name | None, Any], ...]
"""The ways to read some bytes: each with its name, or None if it has none yet, and its position."""


@dataclass
class _Fork:
    readings: Readings
    names: frozenset[_Name | None]
    onward: dict[int, _Fork] = field(default_factory=dict)


class _Racing(ABC):
    """Follows every reading of a token until one name is left, or the token ends."""

    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        self._position = tracker.position(prefix)
        self._reader = tracker.reader
        self._forks: dict[Readings, _Fork] = {}
        self._root = self._fork(((None, self._position),))

    @abstractmethod
    def _named(self, position: Any, byte: int) -> Iterator[tuple[_Name | None, Any]]:
        """Read a byte from a position that has no name yet."""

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
        names = [name or _Name(_IGNORED) for name in way]
        rules = sorted({name.rule for name in names if name.rule})
        return listing(sorted(name.label for name in names), 4), listing(rules, 3) or None

    def _after(self, readings: Readings, byte: int) -> Iterator[tuple[_Name | None, Any]]:
        for name, position in readings:
            if name is None:
                yield from self._named(position, byte)
            elif moved := self._reader.feed(position, bytes([byte])):
                yield name, moved

    def _fork(self, readings: Readings) -> _Fork:
        if readings not in self._forks:
            self._forks[readings] = _Fork(readings, frozenset(name for name, _ in readings))
        return self._forks[readings]


class RuleJunction(_Racing):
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
                    name = _Name(f"more of {label}" if begun else label, rule)
                yield name, (moved,)


class OfferJunction(_Racing):
    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        super().__init__(tracker, prefix)
        place: Place = self._position
        self._names: dict[Strand, _Name] = {}
        going_on = (s for s in place.strands if place.table.first_bytes(s.state))
        pieces = dict.fromkeys(strand.piece.decode(errors="ignore") for strand in going_on)
        self.frames = tuple(Frame(repr(shortened(piece)), "begun") for piece in pieces)

    def _named(self, position: Place, byte: int) -> Iterator[tuple[_Name | None, Place]]:
        table = position.table
        for strand in (*position.strands, *position.opened):
            if (target := table.step(strand.state, byte)) == DEAD:
                continue
            if strand not in self._names:
                offers = (text for s in table.states(strand.state) for text in _continuations(s))
                self._names[strand] = _Name(listing(offers, 8))
            moved = Strand(target, strand.resume, strand.piece + bytes([byte]))
            yield self._names[strand], Place(table, [moved])
