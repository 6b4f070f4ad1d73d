"""One text out of a list."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from playground.automata.regex import tree
from playground.automata.syntax import Syntax
from playground.constraints.base import SyntaxConstraint, check_size
from playground.constraints.json_text import read_json
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource

_SURROGATE = re.compile("[\ud800-\udfff]")


class Choice(SyntaxConstraint):
    """Accepts exactly the given texts. Their spaces count."""

    validator = "the list of choices"
    noun = "choice"
    hint_if_empty = "Give at least one text to choose."

    def __init__(self, choices: Iterable[str]) -> None:
        if isinstance(choices, str | bytes | dict) or not isinstance(choices, Iterable):
            raise ConstraintError(
                f"A choice takes a list of texts, not one {type(choices).__name__}.",
                hint='Write it as ["yes", "no"].',
            )
        self.choices = tuple(choices)
        for number, choice in enumerate(self.choices, 1):
            if not isinstance(choice, str):
                raise ConstraintError(
                    f"Choice {number}, {choice!r}, is not a text.", hint="Put it in quotes."
                )
            if _SURROGATE.search(choice):
                raise ConstraintError(f"Choice {number} holds half of a surrogate pair.")
        self.source = json.dumps(self.choices, ensure_ascii=False)
        check_size(self.source, self.noun)

    @staticmethod
    def from_json(source: str) -> Choice:
        """Keeps the text as it was typed, so that messages can point into it."""
        choice = Choice(read_json(source, "list of choices"))
        choice.source = source
        return choice

    def describe(self) -> ConstraintSource:
        return ConstraintSource("choice", self.source)

    def validation_error(self, text: str) -> str | None:
        return None if text in self.choices else "The text is none of the choices."

    def _build_syntax(self) -> Syntax:
        return Syntax.of_pattern(tree.alt(*map(tree.literal, self.choices)), "the choices")
