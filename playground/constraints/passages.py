"""Follow a text that quotes documents, byte by byte. It searches them, and builds no index."""

from __future__ import annotations

from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.automaton import Automaton
from playground.automata.regex.parse import parse
from playground.constraints.quotes import Quotes
from playground.core.vocabulary import unfinished

MARK = b'"'
BREAK = b"\xff"
"""Stands where no passage may run on. UTF-8 never holds this byte."""


class Spot(NamedTuple):
    """Inside a quotation, the `passage` so far. Else None, and `state` follows the prose."""

    passage: bytes | None
    state: int = DEAD


class Passages:
    def __init__(self, quotes: Quotes) -> None:
        self.prose = quotes.prose
        self.text = b"".join(document["text"].encode() + BREAK for document in quotes.documents)
        self.table = ByteTable()
        self.start = Spot(b"")
        if self.prose:
            self.text = self.text.replace(MARK, BREAK)
            self.start = Spot(
                None, self.table.number(Automaton().whole(parse(quotes.between_quotes)))
            )
        self._quotable = bool(self.text.strip(BREAK))

    @property
    def footprint(self) -> int:
        return 4300 * len(self.table)

    def feed(self, spot: Spot | None, data: bytes) -> Spot | None:
        while spot and data:
            if spot.passage is None:
                spot, data = self._in_prose(spot.state, data[0]), data[1:]
                continue
            more, mark, data = data.partition(MARK) if self.prose else (data, b"", b"")
            passage = spot.passage + more
            if not self.holds(passage) or (mark and not is_whole(passage)):
                return None
            spot = self.start if mark else Spot(passage)
        return spot

    def accepts(self, spot: Spot) -> bool:
        if spot.passage is None:
            return self.table.exits[spot.state] is not None
        return not self.prose and is_whole(spot.passage)

    def holds(self, passage: bytes) -> bool:
        begins_inside_a_character = b"\x80" <= passage[:1] < b"\xc0"
        return not begins_inside_a_character and BREAK not in passage and passage in self.text

    def _in_prose(self, state: int, byte: int) -> Spot | None:
        if byte == MARK[0] and self.table.exits[state] is not None:
            return Spot(b"") if self._quotable else None
        target = self.table.step(state, byte)
        return None if target == DEAD else Spot(None, target)


def is_whole(passage: bytes) -> bool:
    return bool(passage) and not unfinished(passage)
