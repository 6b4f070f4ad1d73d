"""Reasons for the literal text and the free text of a sequence."""

from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.sequences.text import Literal, Text


class LiteralNarrator:
    def __init__(self, literal: Literal) -> None:
        self._text = literal.text.encode()
        self._spans = (Span(0, len(literal.describe().source)),)

    def active(self, prefix: bytes) -> Reason:
        return self._due(prefix, "")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        return self._due(prefix, f", not {first_character(prefix, rest)}" if rest else "")

    def _due(self, prefix: bytes, instead: str) -> Reason:
        if prefix == self._text:
            return Reason("the text is complete", None, self._spans)
        rule = repr(shortened(self._text.removeprefix(prefix).decode(errors="replace")))
        return Reason(f"the text must go on with {rule}{instead}", rule, self._spans)


class TextNarrator:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._until = text.until and repr(shortened(text.until))

    def active(self, prefix: bytes) -> Reason:
        if self._is_closed(prefix):
            return Reason("the text is complete")
        if self._until:
            return Reason(f"the text is free until {self._until}", self._until)
        return Reason("the text is free")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        if self._is_closed(prefix):
            return Reason(f"the free text has ended with {self._until}")
        if not rest and self._until:
            return Reason(f"the free text has not reached {self._until}", self._until)
        text = prefix + rest[:1]
        if found := [each for each in self._text.excludes if each.encode() in text]:
            rule = listing(repr(shortened(each)) for each in found)
            return Reason(f"the free text may not hold {rule}", rule)
        return Reason("the text must be whole characters of UTF-8")

    def _is_closed(self, prefix: bytes) -> bool:
        return self._text.until is not None and prefix.endswith(self._text.until.encode())
