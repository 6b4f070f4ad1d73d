"""A reason, and the words that all kinds of constraint use for one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from playground.core.vocabulary import partial_char, quote_bytes


class Span(NamedTuple):
    """Characters of the constraint's source, counted from 0. `end` is not included."""

    start: int
    end: int


@dataclass(frozen=True)
class Reason:
    """`text` is a clause that reads on its own. `rule` is the part of it that quotes the source."""

    text: str
    rule: str | None = None
    spans: tuple[Span, ...] = ()


def first_character(prefix: bytes, rest: bytes) -> str:
    """The character that the first byte of `rest` belongs to, quoted for a message."""
    data = partial_char(prefix) + rest
    character = data.decode(errors="surrogateescape")[:1]
    if "\udc80" <= character <= "\udcff":
        return quote_bytes(data[: len(data) - len(rest) + 1])
    return repr(character)


def listing(names: Iterable[str], most: int = 6, conjunction: str = "or") -> str:
    """`a`, `a or b`, `a, b or c`, and at most so many of them."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        distinct[most - 1 :] = [f"{len(distinct) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))


def shortened(text: str, most: int = 48) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
