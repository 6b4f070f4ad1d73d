"""Choices, as a list or one a line. Their spaces are content."""

from __future__ import annotations

import re
from contextlib import suppress

from playground.constraints.choice import Choice
from playground.constraints.load.reading import Reading
from playground.constraints.load.values import read_value
from playground.constraints.load.wrappings import assigned
from playground.core.errors import ConstraintError

_LIST = re.compile(r"""(?:\s|(?://|#)[^\n]*+)*+\[(?:\s|(?://|#)[^\n]*+)*+["'“‘]""")
_BULLET = re.compile(r"^\s*(?:[-*•]|[0-9]+[.)]) +(?=\S)")


def is_list(text: str) -> bool:
    """Whether it is a list of texts, and no class of a regex."""
    with suppress(ConstraintError):
        listed = _LIST.match(assigned(text)) and read_value(text, "list", []).value
        return isinstance(listed, list) and all(isinstance(item, str) for item in listed)
    return bool(re.match(r'\s*\[\s*"[^"\]]*"\s*,\s*"', text))  # A broken one.


def read_choice(text: str, reading: Reading) -> Choice:
    if is_list(text) or reading.language in ("json", "yaml", "yml"):
        listed, source = read_value(text, "list of choices", reading.notes, yaml=False)
        choice = Choice.from_json(source) if source else Choice(listed)
    else:
        lines = [line for line in text.split("\n") if line]
        choice = Choice(lines)
        if all(map(_BULLET.match, lines)):
            bare = Choice(_BULLET.sub("", line) for line in lines).source
            reading.offer("Each choice begins with a list's mark.", "Drop them", "choice", bare)
        elif any(line[:2].isspace() or line[-1].isspace() for line in lines):
            trimmed = Choice(line.strip() for line in lines if line.strip()).source
            doubt = "The white space around a choice is a part of it."
            reading.offer(doubt, "Trim it", "choice", trimmed)
    reading.source = choice.describe()
    return choice
