"""Reasons for `Quotes`, which say how the documents go on after the passage so far."""

from playground.automata.parsing.tracker import Tracker
from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.json_text import item_spans
from playground.constraints.quotes import CURLY_QUOTES, MARK, Quotes, is_whole

_CHARACTERS_SHOWN = 24


class QuoteNarrator:
    def __init__(self, quotes: Quotes, tracker: Tracker) -> None:
        self._quotes = quotes
        self._tracker = tracker
        self._spans = [Span(*span) for span in item_spans(quotes.source)]

    def active(self, prefix: bytes) -> Reason:
        passage = self._tracker.position(prefix).passage
        if passage is None:
            return Reason("outside quotation marks and brackets, the text is free")
        return self._in_passage(passage, None)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        passage = self._tracker.position(prefix).passage
        shown = first_character(prefix, rest)
        if passage is None:
            if shown[1:-1] in CURLY_QUOTES and rest:
                return Reason('a quotation stands in straight marks, "like this"')
            rule = listing(f"[{shortened(d['title'])}]" for d in self._quotes.documents)
            if prefix.rfind(b"[") > prefix.rfind(b"]") or rest.startswith(b"]"):
                return Reason(f"square brackets hold only a title: {rule}", rule)
            return Reason(f"{shown} cannot come here" if rest else "a character is not finished")
        if not rest or (self._quotes.prose and rest.startswith(MARK)):
            if is_whole(passage):
                return Reason("the quotation is not closed")
            return Reason("a quotation holds at least one character, and only whole ones")
        if not passage:
            return Reason(f"no document holds {shown}")
        return self._in_passage(passage, shown)

    def _in_passage(self, passage: bytes, refused: str | None) -> Reason:
        pairs = zip(self._quotes.documents, self._spans, strict=True)
        found = [(doc, span) for doc, span in pairs if passage in doc["text"].encode()]
        titles = listing((shortened(document["title"]) for document, _ in found), 3)
        spans = tuple(span for _, span in found[:100])
        text = found[0][0]["text"].encode()
        if not passage or len(found) > 1 or text.find(passage) != text.rfind(passage):
            closing = f", and {refused} never follows it" if refused else ""
            return Reason(f"the passage is in {titles}{closing}", titles, spans)
        # The passage occurs just once, so there is only one way to go on.
        following = text.partition(passage)[2][: 4 * _CHARACTERS_SHOWN].decode(errors="ignore")
        if not following:
            return Reason(f"{titles} ends here", titles, spans)
        closing = f", not {refused}" if refused else ""
        following = shortened(following, _CHARACTERS_SHOWN)
        return Reason(f"{titles} goes on {following!r}{closing}", titles, spans)
