"""llama.cpp's grammar notation, translated to Lark with exactly its language."""

from __future__ import annotations

import re

_OPENING = re.compile(r"(?:\s|#[^\n]*+)*+[\w-]+\s*::=")


def is_gbnf(text: str) -> bool:
    """No Lark grammar begins with `name ::=`."""
    return bool(_OPENING.match(text))
