"""How a token is drawn. This is for display only: nothing reads these spellings back."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from itertools import groupby

_MARKS = {" ": "·", "\n": "↵", "\t": "⇥"}
_LONGEST_RUN = 4


@dataclass(frozen=True)
class Piece:
    """Part of a token. A `mark` stands for something unseen, and is drawn unlike real text."""

    text: str
    mark: bool


@dataclass(frozen=True)
class TokenView:
    id: int
    pieces: tuple[Piece, ...]
    description: str

    @property
    def label(self) -> str:
        return "".join(piece.text for piece in self.pieces)


def token_view(token_id: int, data: bytes, special_name: str | None, is_end: bool) -> TokenView:
    if not data:
        name = special_name or "special"
        what = "the end token" if is_end else "a special token"
        pieces = (Piece("end" if is_end else name, mark=True),)
        return TokenView(token_id, pieces, f"token {token_id}, {what} {name}")
    text = data.decode(errors="surrogateescape")
    spelling = repr(text).replace("\\udc", "\\x")
    return TokenView(token_id, pieces_of(data), f"token {token_id}, {spelling}")


def pieces_of(data: bytes) -> tuple[Piece, ...]:
    pieces = []
    for mark, characters in groupby(data.decode(errors="surrogateescape"), _mark):
        run = "".join(characters)
        if mark is None:
            # A combining character needs a base, or it would land on the token before it.
            base = "◌" if unicodedata.category(run[0]).startswith("M") else ""
            pieces.append(Piece(base + run, mark=False))
        else:
            short = len(run) <= _LONGEST_RUN
            pieces.append(Piece(mark * len(run) if short else f"{mark}×{len(run)}", mark=True))
    return tuple(pieces)


def _mark(character: str) -> str | None:
    code = ord(character)
    if character in _MARKS:
        return _MARKS[character]
    if 0xDC80 <= code <= 0xDCFF:
        return f"‹{code - 0xDC00:02X}›"
    if character == "\r":
        return "\\r"
    return None if character.isprintable() else f"‹U+{code:04X}›"
