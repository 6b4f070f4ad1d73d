"""Tokens and probabilities inside a finding's sentence."""

from __future__ import annotations

import math
import re

from playground.reasons.reason import shortened
from playground.trace import Candidate, Step

# A backtick would end the code that it stands in, so a look-alike takes its place.
_MARKS = {"\n": "↵", "\t": "⇥", "\r": "\\r", "`": "ˋ"}


def visible(text: bytes | str) -> str:
    """With marks for what cannot be seen: spaces at the edges, breaks, parts of a character."""
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    text = re.sub(r"(?<!\S) +| +(?!\S)", lambda spaces: "·" * len(spaces[0]), text)
    return "".join(map(_mark, shortened(text)))


def code(text: bytes | str) -> str:
    return f"`{visible(text)}`"


def token(candidate: Candidate) -> str:
    if candidate.is_end:
        return "the end token"
    return code(candidate.token_bytes or candidate.special_name or "")


def weighed(candidate: Candidate) -> str:
    return f"{token(candidate)} ({percent(candidate.probability)})"


def percent(share: float) -> str:
    """Never rounded to 0% or 100%."""
    if share > 0.9999:
        return "over 99.99%"
    if share < 1e-6:
        return "under 0.0001%"
    edge = min(share, 1 - share)
    decimals = 0 if share >= 0.1 and edge >= 0.01 else max(1, -math.floor(math.log10(edge)) - 2)
    return f"{share:.{decimals}%}"


def pruned(step: Step) -> str:
    """An inexact mask gives a lower bound, which is rounded down."""
    if step.exact:
        return percent(step.pruned_mass)
    return f"at least {min(99, math.floor(step.pruned_mass * 100))}%"


def _mark(character: str) -> str:
    point = ord(character)
    if 0xDC80 <= point <= 0xDCFF:
        return f"‹{point - 0xDC00:02X}›"
    return _MARKS.get(character, character if character.isprintable() else f"‹U+{point:04X}›")
