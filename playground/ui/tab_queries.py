"""The read-only questions that the dock's tabs ask about a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playground.decoding.session import Session

# An answer is anything that JSON can hold, dataclasses included. A `PlaygroundError` is shown.
TAB_QUERIES: dict[str, Callable[[Session, dict[str, Any]], object]] = {}
