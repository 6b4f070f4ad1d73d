r"""A schema's `pattern`: as Python reads it where Python can, and otherwise as ECMAScript does.

>>> pattern_matches(r"^\d$", "٣"), pattern_matches(r"^(?<digit>\d)$", "٣")
(True, False)
"""

from functools import lru_cache

from playground.automata.regex import ecmascript, python_re, tree
from playground.automata.regex.parse import for_fullmatch, for_search, parse
from playground.core.errors import ConstraintError, OverLimit


@lru_cache(maxsize=4096)
def as_ecmascript(pattern: str) -> str | None:
    """Its strict form, or None if Python reads it. Raises `ConstraintError` if neither can."""
    try:
        python_re.check_regex(pattern)
    except OverLimit:
        raise
    except ConstraintError as in_python:
        try:
            return ecmascript.strict(pattern)
        except OverLimit:
            raise
        except ConstraintError as error:
            hint = in_python.hint if r"\p" not in in_python.message.lower() else None
            message = f"{in_python.message} ECMAScript refuses it too: {error.message}."
            hint = hint or r"Name a property as in \p{L} or \p{Script=Greek}."
            raise ConstraintError(message, hint=hint) from None
    # Python takes the halves of a surrogate pair for two characters, which no text holds.
    return ecmascript.strict(pattern) if ecmascript.has_surrogate_pair(pattern) else None


def pattern_matches(pattern: str, text: str) -> bool:
    if (strict := as_ecmascript(pattern)) is None:
        return python_re.matches("search", pattern, text)
    return ecmascript.search(strict, text)


@lru_cache(maxsize=1024)
def matching_texts(pattern: str, anchored: bool = False) -> tree.Node | None:
    """The whole texts in which the pattern matches. None if no automaton can follow it.

    With `anchored`, only those that it matches from end to end.
    """
    strict = as_ecmascript(pattern)
    node = parse(pattern) if strict is None else ecmascript.parse_ecmascript(strict)
    if node is None or tree.irregular_construct(node):
        return None
    return for_fullmatch(node) if anchored else for_search(node)
