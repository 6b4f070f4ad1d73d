"""How tokens and probabilities are written inside a finding's sentence."""

import math
import re

from playground.constraints.explain.reason import shortened
from playground.core import interval
from playground.core.trace import Candidate, Step

# A backtick would end the code that it stands in, so a look-alike takes its place.
_MARKS = {"\n": "↵", "\t": "⇥", "\r": "\\r", "`": "ˋ"}


def visible(text: bytes | str) -> str:
    r"""The text, with marks for spaces at its edges, line breaks and parts of a character.

    >>> visible(b" New York\n\xe6")
    '·New York↵‹E6›'
    """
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


def with_probability(candidate: Candidate) -> str:
    return f"{token(candidate)} ({probability(interval.log_prob(candidate))})"


def probability(log_prob: interval.Interval) -> str:
    """As a percentage. Of a range it gives the upper end, rounded up so that it stays a bound."""
    share = math.exp(log_prob.high)
    if log_prob.is_exact or share < 1e-6:
        return percent(share)
    digits = 1 if share < 0.1 else 2
    scale = 10.0 ** (digits - 1 - math.floor(math.log10(share)))
    rounded = math.ceil(share * scale) / scale
    return "at most " + ("100%" if rounded >= 1 else percent(rounded))


def pruned(step: Step) -> str:
    """The pruned mass. Of a range it gives the lower end, rounded down."""
    if interval.log_allowed_mass(step).is_exact:
        return percent(step.pruned_mass)
    return f"at least {min(99, math.floor(step.pruned_mass * 100))}%"


def percent(share: float) -> str:
    """With as many decimals as it takes not to round to 0% or 100%."""
    if share > 0.9999:
        return "over 99.99%"
    if share < 1e-6:
        return "under 0.0001%"
    margin = min(share, 1 - share)
    if share >= 0.1 and margin >= 0.01:
        return f"{share:.0%}"
    decimals = max(1, -math.floor(math.log10(margin)) - 2)
    return f"{share:.{decimals}%}"


def _mark(character: str) -> str:
    point = ord(character)
    if 0xDC80 <= point <= 0xDCFF:  # This is how "surrogateescape" holds a stray byte.
        return f"‹{point - 0xDC00:02X}›"
    return _MARKS.get(character, character if character.isprintable() else f"‹U+{point:04X}›")
