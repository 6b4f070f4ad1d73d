"""What the grammar's `Recogniser` and a completion engine's `Follower` have in common."""

from __future__ import annotations

from typing import Any, Protocol


class Reader(Protocol):
    """Positions are immutable, and false when no accepted text begins with what was fed."""

    start: Any

    @property
    def footprint(self) -> int: ...
    def feed(self, position: Any, data: bytes, /) -> Any: ...
    def accepts(self, position: Any, /) -> bool: ...
