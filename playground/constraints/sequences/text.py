"""Free text and literal text: what a model writes before, between and after constrained parts.

>>> thought = Text(until="Answer: ")
>>> thought.validation_error("Six sevens. Answer: "), thought.validation_error("Six sevens.")
(None, "The text does not reach 'Answer: '.")

Where a literal text or a marker names one of the model's special tokens, such as `</think>`, the
model writes that token, and not its name letter by letter.
"""

import json
from collections.abc import Iterable, Mapping
from numbers import Integral

from playground.automata.regex import tree
from playground.automata.regex.tree import ANY, ANYTHING, Node, alt, literal, seq
from playground.automata.syntax import Syntax
from playground.constraints.base import (
    Composite,
    LoweredForm,
    Part,
    SpecialTokenSyntax,
    SyntaxConstraint,
    check_size,
    with_stand_ins,
)
from playground.core.errors import ConstraintError, InputError
from playground.core.trace import ConstraintSource
from playground.core.vocabulary import utf8

KIND = "sequence"


class Literal(SyntaxConstraint):
    """Accepts exactly one text. A `str` among the parts of a sequence becomes this."""

    validator = "the literal text"
    noun = "literal text"

    def __init__(self, text: str) -> None:
        self.text = _checked(text, "A literal text")

    def describe(self) -> ConstraintSource:
        return ConstraintSource(KIND, json.dumps(self.text, ensure_ascii=False))

    def __repr__(self) -> str:
        return repr(self.text)

    def validation_error(self, text: str) -> str | None:
        return None if text == self.text else f"The text must go on with {self.text!r}."

    def lowered_form(self) -> LoweredForm:
        return SpecialTokenSyntax(self.syntax, (self.text,), self._spelt)

    def _build_syntax(self) -> Syntax:
        return self._spelt({})

    def _spelt(self, stand_ins: Mapping[str, str]) -> Syntax:
        return Syntax.of_pattern(literal(with_stand_ins(self.text, stand_ins)), repr(self.text))


class Text(SyntaxConstraint):
    """Any text up to and including the first `until`, or any text at all if that is None.

    After `max_tokens` tokens, the mask allows only the rest of `until`. The text holds none of
    `excludes`. A budget counts tokens, so `check` and the validator, which see none, ignore it.
    """

    validator = "the search for its marker"
    noun = "free text"
    hint_if_empty = "Its marker holds a text that it excludes."

    def __init__(
        self,
        until: str | None = None,
        max_tokens: int | None = None,
        *,
        excludes: Iterable[str] = (),
    ) -> None:
        if isinstance(excludes, str) or not isinstance(excludes, Iterable):
            raise ConstraintError(f"excludes must be a list of texts, not {excludes!r}.")
        self.until = None if until is None else _marker(until, "until")
        self.excludes = tuple(_marker(text, "An excluded text") for text in excludes)
        self.max_tokens = None if max_tokens is None else checked_count(max_tokens, "max_tokens")

    @property
    def markers(self) -> tuple[str, ...]:
        """The texts that cannot stand inside it."""
        return self.excludes if self.until is None else (self.until, *self.excludes)

    @property
    def _options(self) -> dict[str, object]:
        given = {"until": self.until, "max_tokens": self.max_tokens, "excludes": self.excludes}
        return {name: value for name, value in given.items() if value not in (None, ())}

    def describe(self) -> ConstraintSource:
        return ConstraintSource(KIND, json.dumps({"text": self._options}, ensure_ascii=False))

    def __repr__(self) -> str:
        return f"Text({', '.join(f'{name}={value!r}' for name, value in self._options.items())})"

    def validation_error(self, text: str) -> str | None:
        if self.until is not None and self.until not in text:
            return f"The text does not reach {self.until!r}."
        inside = text if self.until is None else text[:-1]
        if found := next((marker for marker in self.markers if marker in inside), None):
            verb = "goes on after" if found == self.until else "holds"
            return f"The text {verb} {found!r}."
        return None

    def lowered_form(self) -> LoweredForm:
        if self.max_tokens is None:
            return SpecialTokenSyntax(self.syntax, self.markers, self._spelt, is_free_text=True)
        closing = Part(Literal(self.until or ""))
        unbounded = Text(self.until, excludes=self.excludes)
        text = Part(unbounded, max_tokens=self.max_tokens, closing="0")
        first = "1" if self.max_tokens else "0"
        return Composite(tree.symbol(first), {"0": closing, "1": text})

    def pattern(self, stand_ins: Mapping[str, str], *excluded: Node) -> Node:
        """Its texts, with each special token of the marker spelt as its stand-in.

        Those that match one of `excluded` are left out.
        """
        # A special token stands in the marker alone, and its name cannot be spelt out instead.
        free = tree.repeat(tree.complement(tree.one_of("".join(stand_ins.values()))))
        any_marker = alt(*map(literal, self.markers))
        if self.until is None:
            return tree.intersection([free], [seq(ANYTHING, any_marker, ANYTHING), *excluded])
        closed = seq(free, literal(with_stand_ins(self.until, stand_ins)))
        return tree.intersection([closed], [seq(ANYTHING, any_marker, ANY, ANYTHING), *excluded])

    def _build_syntax(self) -> Syntax:
        if self.until and self.validation_error(self.until):
            raise self.unsatisfiable()
        return self._spelt({})

    def _spelt(self, stand_ins: Mapping[str, str]) -> Syntax:
        return Syntax.of_pattern(self.pattern(stand_ins), "free text")


def checked_count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise ConstraintError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def _marker(text: object, name: str) -> str:
    if text == "":
        raise ConstraintError(f"{name} is empty, so the text would end before it begins.")
    return _checked(text, name)


def _checked(text: object, name: str) -> str:
    if not isinstance(text, str):
        raise ConstraintError(f"{name} must be a str, not {type(text).__name__}.")
    check_size(text, "literal text")
    try:
        utf8(text)
    except InputError as error:
        raise ConstraintError(f"{name} cannot be written. {error.message}") from None
    return text
