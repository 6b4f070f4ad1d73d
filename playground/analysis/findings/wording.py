"""Tokens and probabilities inside a finding's sentence."""

from __future__ import annotations

import math
import re

from playground.constraints.explain.reason import shortened
from playground.core.trace import Candidate, Step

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
    return f"{token(candidate)} ({share_of(candidate.probability, candidate.is_bound)})"


def share_of(share: float, at_most: bool) -> str:
    """An upper bound is rounded up."""
    if not at_most or share < 1e-6:
        return percent(share)
    scale = 10.0 ** (1 - math.floor(math.log10(share)) - (share < 0.1))
    rounded = math.ceil(share * scale) / scale
    return "at most " + ("100%" if rounded >= 1 else percent(rounded))


def is_bounded(step: Step) -> bool:
    """Whether its allowed mass is known only to be at most what it says."""
    return step.least_log_allowed_mass < step.log_allowed_mass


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
    """An inexact mask or a server gives a lower bound, which is rounded down."""
    if not is_bounded(step):
        return percent(step.pruned_mass)
    return f"at least {min(99, math.floor(step.pruned_mass * 100))}%"


def _mark(character: str) -> str:
    point = ord(character)
    if 0xDC80 <= point <= 0xDCFF:
        return f"‹{point - 0xDC00:02X}›"
    return _MARKS.get(character, character if character.isprintable() else f"‹U+{point:04X}›")
