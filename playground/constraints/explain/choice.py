"""Reasons for a `Choice`, which list the choices that begin with the text so far."""

from playground.constraints.choice import Choice
from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.json_text import item_spans


class ChoiceNarrator:
    def __init__(self, constraint: Choice) -> None:
        spans = (Span(*span) for span in item_spans(constraint.source))
        self._choices = list(zip(constraint.choices, spans, strict=True))

    def active(self, prefix: bytes) -> Reason:
        return self._listing(prefix, "the text can become ")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        if not rest:
            return self._listing(prefix, "the text is not yet ")
        verb = "goes on" if prefix else "begins"
        shown = first_character(prefix, rest)
        return self._listing(prefix, f"no choice {verb} with {shown}; it must be ")

    def _listing(self, prefix: bytes, opening: str) -> Reason:
        left = [(text, span) for text, span in self._choices if text.encode().startswith(prefix)]
        rule = listing(repr(shortened(text)) for text, _ in left)
        return Reason(opening + rule, rule, tuple(span for _, span in left[:100]))
