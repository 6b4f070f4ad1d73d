"""Follow many texts that share their prefixes, without reading each from its start."""

from collections.abc import Callable
from typing import Any

from playground.automata.parsing.bookmark import STRIDE, Bookmark
from playground.automata.parsing.recogniser import PrefixRecogniser

_MAX_POSITIONS = 4_000
_MAX_BYTES = 50_000_000


class Tracker:
    """A position is good only until the next call, which replaces a recogniser grown too big."""

    def __init__(self, make: Callable[[], PrefixRecogniser]) -> None:
        self._make = make
        self._recogniser: PrefixRecogniser | None = make()
        self._onward: dict[tuple[int, bytes], tuple[Any, Any]] = {}
        self._bookmark: Bookmark[Any] | None = None

    @property
    def recogniser(self) -> Any:
        self._recogniser = self._recogniser or self._make()
        return self._recogniser

    def forget(self) -> None:
        self._recogniser, self._onward, self._bookmark = None, {}, None

    def position(self, text: bytes) -> Any:
        """The recogniser's position after the text. Falsy if no accepted text begins so."""
        if self.recogniser.footprint > _MAX_BYTES:
            self.forget()
        if len(self._onward) > _MAX_POSITIONS + len(text):
            self._onward = {}
        self._bookmark = self._bookmark or Bookmark(self.recogniser.start, self._feed)
        return self._bookmark.read(text)

    def _feed(self, position: Any, data: bytes) -> Any:
        """The position after each chunk is cached, for the texts that do not pass the bookmark."""
        for offset in range(0, len(data), STRIDE):
            key = id(position), data[offset : offset + STRIDE]
            if key not in self._onward:
                # The entry keeps the old position alive, so that no other can get its id.
                self._onward[key] = position, self.recogniser.feed(position, key[1])
            _, position = self._onward[key]
        return position

    def read(self, prefix: bytes, data: bytes) -> tuple[int, bool]:
        """How many bytes of `data` can follow the prefix, and whether the text may then end."""
        position = self.position(prefix)
        for count in range(len(data)):
            position = self.recogniser.feed(position, data[count : count + 1])
            if not position:
                return count, False
        return len(data), self.recogniser.accepts(position)
