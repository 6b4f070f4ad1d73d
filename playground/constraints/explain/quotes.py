"""Reasons that say how the documents go on."""

from __future__ import annotations

from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.explain.tracker import Tracker
from playground.constraints.json_text import item_spans
from playground.constraints.passages import MARK, Spot, is_whole
from playground.constraints.quotes import CURLY_QUOTES, Quotes

_SHOWN = 24


class QuoteNarrator:
    def __init__(self, quotes: Quotes, tracker: Tracker) -> None:
        self._quotes, self._tracker = quotes, tracker
        self._spans = [Span(*span) for span in item_spans(quotes.source)]

    def active(self, prefix: bytes) -> Reason:
        spot: Spot = self._tracker.position(prefix)
        if spot.passage is None:
            return Reason("outside quotation marks and brackets, the text is free")
        return self._in_passage(spot.passage, None)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        spot: Spot = self._tracker.position(prefix)
        shown = first_character(prefix, rest)
        if spot.passage is None:
            if shown[1:-1] in CURLY_QUOTES and rest:
                return Reason('a quotation stands in straight marks, "like this"')
            rule = listing(f"[{shortened(d['title'])}]" for d in self._quotes.documents)
            if prefix.rfind(b"[") > prefix.rfind(b"]") or rest.startswith(b"]"):
                return Reason(f"square brackets hold only a title: {rule}", rule)
            return Reason(f"{shown} cannot come here" if rest else "a character is not finished")
        if not rest or (self._quotes.prose and rest.startswith(MARK)):
            if is_whole(spot.passage):
                return Reason("the quotation is not closed")
            return Reason("a quotation holds at least one character, and only whole ones")
        if not spot.passage:
            return Reason(f"no document holds {shown}")
        return self._in_passage(spot.passage, shown)

    def _in_passage(self, passage: bytes, refused: str | None) -> Reason:
        pairs = zip(self._quotes.documents, self._spans, strict=True)
        holding = [(d, span) for d, span in pairs if passage in d["text"].encode()]
        rule = listing((shortened(document["title"]) for document, _ in holding), 3)
        text = f"the passage is in {rule}"
        text += f", and {refused} never follows it" if refused else ""
        first = holding[0][0]["text"].encode()
        if passage and len(holding) == 1 and first.find(passage) == first.rfind(passage):
            onward = first.partition(passage)[2][: 4 * _SHOWN]
            more = shortened(onward.decode(errors="ignore"), _SHOWN)
            text = f"{rule} goes on {more!r}" if more else f"{rule} ends here"
            text += f", not {refused}" if more and refused else ""
        return Reason(text, rule, tuple(span for _, span in holding[:100]))
