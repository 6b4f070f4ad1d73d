"""outlines' own compile, which cannot be interrupted, and so runs in a worker process.

It stands apart from the engine so that a worker need not import the rest.
"""

from __future__ import annotations

from functools import lru_cache
from time import perf_counter

import outlines_core

from playground.core.errors import UnsupportedConstraint

# Without the single bytes it calls some patterns unreachable.
_ADDED = b"\0\0", *(bytes([byte]) for byte in range(256))
EXTRA_IDS = len(_ADDED) + 1  # The last is its end token.


def index_of(
    regex: str, tokens: tuple[bytes, ...]
) -> tuple[outlines_core.Index, int | None, float]:
    """The index, its first state, and the seconds that outlines took for them."""
    vocabulary, began = _vocabulary(tokens), perf_counter()
    # Without the $, a shorter alternative hides a longer one. With it, a pattern that matches the
    # empty text fails. So every text gets a first token, which is taken at once. The empty
    # alternative keeps it from also building a search, whose DFA can be exponential.
    try:
        index = outlines_core.Index(f"\\x00\\x00(?:{regex})$|", vocabulary)
    except ValueError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise UnsupportedConstraint(f"outlines cannot take this constraint: {cause}.") from None
    start = index.get_next_state(index.get_initial_state(), len(tokens))
    return index, start, perf_counter() - began


@lru_cache(maxsize=1)
def _vocabulary(tokens: tuple[bytes, ...]) -> outlines_core.Vocabulary:
    ids: dict[bytes, list[int]] = {}
    for token_id, token in enumerate((*tokens, *_ADDED)):
        if token:
            ids.setdefault(token, []).append(token_id)
    return outlines_core.Vocabulary(len(tokens) + len(_ADDED), ids)
