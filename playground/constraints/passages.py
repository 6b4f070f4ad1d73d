"""Recognise a text that quotes documents, byte by byte. It searches them, and builds no index."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.dfa import LazyDFA
from playground.automata.regex.parse import parse
from playground.constraints.base import Procedural
from playground.core.vocabulary import partial_char

MARK = b'"'
BREAK = b"\xff"
"""Separates the texts, so that no passage runs from one into the next. UTF-8 has no such byte."""


@dataclass(frozen=True)
class Substrings(Procedural):
    """One substring of any of `texts`. With the regex `prose`, such prose around quoted ones."""

    texts: tuple[str, ...]
    prose: str | None = None

    what = "quotes from documents"
    job = "searches documents"
    job_while_masking = "searches them"

    def recogniser(self) -> SubstringRecogniser:
        return SubstringRecogniser(self)


class QuoteState(NamedTuple):
    """Inside a quotation, the `passage` so far. Outside, None and the prose's DFA `state`."""

    passage: bytes | None
    state: int = DEAD


class SubstringRecogniser:
    def __init__(self, substrings: Substrings) -> None:
        self.prose = substrings.prose is not None
        self.text = b"".join(text.encode() + BREAK for text in substrings.texts)
        self.table = ByteTable()
        self.start = QuoteState(b"")
        if substrings.prose is not None:
            self.text = self.text.replace(MARK, BREAK)  # A quotation mark would end the quotation.
            self.start = QuoteState(
                None, self.table.state_id(LazyDFA().fullmatch(parse(substrings.prose)))
            )
        self._quotable = bool(self.text.strip(BREAK))

    @property
    def footprint(self) -> int:
        return 4300 * len(self.table)

    def feed(self, position: QuoteState | None, data: bytes) -> QuoteState | None:
        while position and data:
            if position.passage is None:
                position = self._step_in_prose(position.state, data[0])
                data = data[1:]
                continue
            more, closing_mark, data = data.partition(MARK) if self.prose else (data, b"", b"")
            passage = position.passage + more
            if not self.holds(passage) or (closing_mark and not is_whole(passage)):
                return None
            position = self.start if closing_mark else QuoteState(passage)
        return position

    def accepts(self, position: QuoteState) -> bool:
        if position.passage is None:
            return self.table.exits[position.state] is not None
        return not self.prose and is_whole(position.passage)

    def holds(self, passage: bytes) -> bool:
        begins_inside_a_character = b"\x80" <= passage[:1] < b"\xc0"
        return not begins_inside_a_character and BREAK not in passage and passage in self.text

    def _step_in_prose(self, state: int, byte: int) -> QuoteState | None:
        if byte == MARK[0] and self.table.exits[state] is not None:
            return QuoteState(b"") if self._quotable else None
        target = self.table.step(state, byte)
        return None if target == DEAD else QuoteState(None, target)


def is_whole(passage: bytes) -> bool:
    """Whether a quotation may end here: it is not empty, and its last character is complete."""
    return bool(passage) and not partial_char(passage)
