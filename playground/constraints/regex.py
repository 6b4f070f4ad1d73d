"""A regular expression, as `re.fullmatch` means it."""

import re

from playground.automata.regex import tree
from playground.automata.regex.dfa import is_empty
from playground.automata.regex.parse import for_fullmatch, parse
from playground.automata.regex.python_re import check_regex, matches, misreadings
from playground.automata.syntax import Syntax
from playground.constraints.base import LoweredForm, SyntaxConstraint
from playground.constraints.relaxation import relax_patterns
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource

_FLAG_LETTERS = {re.A: "a", re.I: "i", re.M: "m", re.S: "s", re.X: "x"}
_REGEX_PACKAGE_ONLY = re.compile(r"\[:\^?[a-z]+:\]|(?<!\\)(?:\\[pP]|\{(?:[0-9]+<=?)?[eids][<,}+])")
_REGEX_PACKAGE_FLAGS = 0x4500  # Its FULLCASE, REVERSE and V1.
_REGEX_PACKAGE_ASCII = 0x80  # It numbers the other flags as `re` does.


class Regex(SyntaxConstraint):
    """Accepts the texts that `re.fullmatch(pattern, text)` accepts."""

    validator = "re"
    noun = "regex"
    hint_if_empty = "Look for an anchor in the middle, an empty class or a lookahead that fails."

    def __init__(self, pattern: str | re.Pattern[str]) -> None:
        self.pattern = pattern_text(pattern)
        with self.deadline("Reading"), self._reading(self.pattern):
            check_regex(self.pattern)

    def describe(self) -> ConstraintSource:
        return ConstraintSource("regex", self.pattern)

    def validation_error(self, text: str) -> str | None:
        with self.validating():
            matched = matches("fullmatch", self.pattern, text)
        return None if matched else "The regex does not match the whole text."

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(misreadings(self.pattern))

    def lowered_form(self) -> LoweredForm:
        return relax_patterns(self.syntax, self.pattern)

    def _build_syntax(self) -> Syntax:
        pattern = for_fullmatch(parse(self.pattern))
        if tree.irregular_construct(pattern) is None and is_empty(pattern):
            pattern = tree.NOTHING
        return Syntax.of_pattern(pattern, "the regex")


def pattern_text(pattern: object) -> str:
    """The source of a regex. A compiled one (of `re` or `regex`) gets its flags written in."""
    if isinstance(pattern, str):
        return pattern
    source, flags = getattr(pattern, "pattern", None), getattr(pattern, "flags", 0)
    if not isinstance(source, str):
        raise ConstraintError(f"A regex must be a str, not {type(pattern).__name__}.")
    if type(pattern).__module__.lstrip("_").startswith("regex"):
        own = _REGEX_PACKAGE_ONLY.search(source)
        if own or flags & _REGEX_PACKAGE_FLAGS:
            raise ConstraintError(
                f"{own[0] + '…' if own else 'A flag of this pattern'} belongs to the regex "
                "package, and patterns are read as Python's re reads them.",
                hint="List the characters, as in [0-9] or [^\\W\\d_].",
            )
        flags = flags & ~re.A | (re.A if flags & _REGEX_PACKAGE_ASCII else 0)
    letters = "".join(letter for flag, letter in _FLAG_LETTERS.items() if flags & flag)
    return f"(?{letters}){source}" if letters else source
