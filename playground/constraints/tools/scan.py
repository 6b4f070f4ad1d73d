"""Find the calls in a completion, which may be unfinished. It shares nothing with the masks."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from playground.constraints.tools.styles import BLANKS, Pieces, Style

_BLANKS = {piece: re.compile(f"(?:{pattern})?") for piece, pattern in BLANKS.items()}
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+(?:"|\\?\Z)|[{}]', re.DOTALL)


@dataclass
class Written:
    """A call whose name is whole. Its arguments are `text[start:end]`, whole if `closed`."""

    name: str
    start: int
    end: int
    closed: bool = False


@dataclass
class Scan:
    """The calls begin at `start`, and were read up to `stop`, where one of `expected` is due.

    `within` says what is due there. `viable` is false if the text goes on otherwise.
    """

    start: int
    stop: int
    calls: list[Written] = field(default_factory=list)
    within: Literal["frame", "name", "arguments"] = "frame"
    expected: Pieces = ()
    viable: bool = True
    complete: bool = False


def scan(style: Style, names: Collection[str], text: str, start: int = 0) -> Scan:
    """Read the calls that begin at `start`."""
    reader = _Reader(text, Scan(start, start))
    found = reader.found
    openings = [(style.opener, *style.first)] + [style.bare_opening] * (style.bare and not start)
    if reader.one_of(*openings) is None:
        return found
    while True:
        found.within = "name"
        named = reader.one_of(*((name + style.middle[0],) for name in names))
        if named is None:
            return found
        found.within = "frame"
        if reader.one_of(style.middle[1:]) is None:
            return found
        found.within = "arguments"
        found.calls.append(reader.arguments(named[0].removesuffix(style.middle[0])))
        if not found.calls[-1].closed:
            return found
        found.within = "frame"
        if reader.one_of(style.tail) is None:
            return found
        found.complete = text[found.stop :] == "".join(style.closing)
        if found.complete or reader.one_of(style.between) is None:
            return found


def first_opening(style: Style, text: str) -> tuple[int, bool]:
    """Where a call opens in free text, or may yet open, and whether it surely does."""
    if style.bare:
        reader = _Reader(text, Scan(0, 0))
        if (opened := reader.one_of(style.bare_opening) is not None) or reader.found.viable:
            return 0, opened
    if (start := text.find(style.opener)) >= 0:
        return start, True
    ends = range(max(0, len(text) - len(style.opener)), len(text) + 1)
    return next(end for end in ends if style.opener.startswith(text[end:])), False


class _Reader:
    def __init__(self, text: str, found: Scan) -> None:
        self._text, self.found = text, found

    def one_of(self, *options: Pieces) -> Pieces | None:
        """Read past the option that is written here, or as far as any is."""
        found, text = self.found, self._text
        stops = []
        for pieces in options:
            at = found.stop
            for piece in pieces:
                if blank := piece in _BLANKS and _BLANKS[piece].match(text, at):
                    at = blank.end()
                elif text.startswith(piece, at):
                    at += len(piece)
                else:
                    stops.append((at, piece))
                    break
            else:
                found.stop = at
                return pieces
        found.stop = max(at for at, _ in stops)
        found.expected = tuple(piece for at, piece in stops if at == found.stop)
        found.viable = any(piece.startswith(text[found.stop :]) for piece in found.expected)
        return None

    def arguments(self, name: str) -> Written:
        found, text = self.found, self._text
        start, depth = found.stop, 0
        found.expected = ("{",)
        if not text.startswith("{", start):
            found.viable = start == len(text)
            return Written(name, start, start)
        for token in _STRUCTURE.finditer(text, start):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                found.stop = token.end()
                return Written(name, start, token.end(), closed=True)
        found.stop, found.expected = len(text), ("}",)
        return Written(name, start, len(text))
