"""Read a text that keeps growing, without starting from its first byte each time.

>>> fed = []
>>> bookmark = Bookmark(0, lambda length, data: fed.append(len(data)) or length + len(data))
>>> bookmark.read(b"a" * 1000), bookmark.read(b"a" * 1000 + b"b"), bookmark.read(b"a" * 999)
(1000, 1001, 999)
>>> fed
[960, 40, 41, 39]
"""

from collections.abc import Callable
from typing import Generic, TypeVar

STRIDE = 32  # The bookmark lies at a multiple of so many bytes.
_State = TypeVar("_State")


class Bookmark(Generic[_State]):
    """`feed(state, data)` gives the state after more bytes, and leaves the old one as it is.

    The bookmark stays a little behind the end of the text. The next question is often about another
    token in the place of the last one, and that text then still passes the bookmark.
    """

    def __init__(self, start: _State, feed: Callable[[_State, bytes], _State]) -> None:
        self._feed = feed
        self._start = self._mark = b"", start

    def read(self, text: bytes) -> _State:
        """The state after the text."""
        mark = self._mark
        passed, state = mark if text.startswith(mark[0]) else self._start
        offset = (len(text) // STRIDE - 1) * STRIDE
        if offset > len(passed):
            passed, state = text[:offset], self._feed(state, text[len(passed) : offset])
            self._mark = passed, state
        return self._feed(state, text[len(passed) :])
