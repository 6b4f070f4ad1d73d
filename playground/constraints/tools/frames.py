"""Read a text, which may be unfinished, against the frames of a call syntax."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from playground.constraints.tools.styles import (
    ID,
    INDEX,
    KEY,
    NAME,
    Frame,
    Style,
    is_blank,
    pattern_of,
)

END = "the end"
"""The piece that stands for the end of the text."""
_HOLES = {NAME: "a tool's name", KEY: "an argument's name", ID: "an id", INDEX: "a number"}
_WORD_CHARACTER = re.compile(r"\w")


@dataclass(frozen=True)
class FrameMatch:
    """A frame was read up to `stop`. Unless it is whole, the piece `due` must stand there."""

    stop: int
    word: str = ""  # The name or the key, once that is read.
    due: str | None = None
    missing: str | None = ""  # What the text lacks of that piece. None if it goes on otherwise.

    @property
    def is_whole(self) -> bool:
        return self.due is None

    @property
    def is_viable(self) -> bool:
        return self.missing is not None

    @property
    def expected(self) -> str:
        return _HOLES.get(self.due or "", self.due or "")


@dataclass(frozen=True)
class FrameReader:
    style: Style
    names: Collection[str]
    text: str

    def match(self, frame: Frame, start: int) -> FrameMatch:
        found = FrameMatch(start)
        for piece in frame:
            found = self._after(found, piece)
            if not found.is_whole:
                break
        return found

    def best(self, frames: Iterable[Frame], start: int) -> list[FrameMatch]:
        """The matches that get furthest. The first is whole, or else viable, if any is."""
        matches = [self.match(frame, start) for frame in frames]
        matches.sort(key=lambda m: (m.is_whole, m.is_viable, m.stop), reverse=True)
        return [match for match in matches if match.stop == matches[0].stop]

    def literal(self, piece: str, at: int) -> FrameMatch:
        if self.text.startswith(piece, at):
            return FrameMatch(at + len(piece))
        begun = self.text[at : at + len(piece)]
        return FrameMatch(at, "", piece, piece[len(begun) :] if piece.startswith(begun) else None)

    def _after(self, found: FrameMatch, piece: str) -> FrameMatch:
        at = found.stop
        stuck = replace(found, due=piece, missing="" if at == len(self.text) else None)
        if piece == END:
            return found if stuck.is_viable else stuck
        if piece == NAME and not found.word:
            return self._name(at)
        if piece == KEY and self.style.parameters:
            key = re.compile(self.style.parameters.key_pattern).match(self.text, at)
            return FrameMatch(key.end(), key[0]) if key else stuck
        if piece in (ID, INDEX) or is_blank(piece):
            if filled := re.compile(pattern_of(piece)).match(self.text, at):
                return replace(found, stop=filled.end())
            return found if is_blank(piece) else stuck
        return replace(self.literal(found.word if piece == NAME else piece, at), word=found.word)

    def _name(self, at: int) -> FrameMatch:
        """One name may begin another, so a name is whole only when the text has gone past it."""
        begun = self.text[at : at + max(map(len, self.names)) + 1]
        if any(name.startswith(begun) for name in self.names):
            return FrameMatch(at, due=NAME)
        name = max(filter(begun.startswith, self.names), key=len, default="")
        if not name or _WORD_CHARACTER.match(begun, len(name)):
            return FrameMatch(at, due=NAME, missing=None)
        return FrameMatch(at + len(name), name)
