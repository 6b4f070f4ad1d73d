"""Constraints made from documents: cite only their titles, and quote only what they contain."""

from __future__ import annotations

import json
import re

from playground.constraints.base import Constraint, check_size
from playground.constraints.json_text import read_json
from playground.constraints.passages import Substrings
from playground.constraints.regex import Regex
from playground.core.documents import Document, checked_documents
from playground.core.errors import ConstraintError, InputError
from playground.core.trace import ConstraintSource

CURLY_QUOTES = "“”"
_SENTENCE = r"(?:[^\[\].!?\n]|[.!?]+[0-9,])*(?:[.!?]+ ?)?"


class Citations(Regex):
    """Free text in which square brackets hold only a document's title, as in `[Handbook]`.

    With `required`, the first sentence cites one, at the latest right after its full stop.
    """

    def __init__(self, documents: object, *, required: bool = False) -> None:
        citation = citation_pattern(_at_least_one(documents))
        # Masking only the end would let a model that never cites write on for ever.
        first = _SENTENCE + citation if required else ""
        super().__init__(rf"{first}[^\[\]]*(?:{citation}[^\[\]]*)*")


class Quotes(Constraint):
    """One passage of a document, letter for letter.

    With `prose`, free text in which `"…"` holds only such a passage, and `[…]` only a title.
    """

    validator = "a search of the documents"
    noun = "list of documents"

    def __init__(self, documents: object, *, prose: bool = False) -> None:
        self.documents = _at_least_one(documents)
        self.prose = bool(prose)
        self.source = json.dumps(self.documents, indent=2, ensure_ascii=False)
        check_size(self.source, self.noun)
        if not any(document["text"] for document in self.documents):
            raise ConstraintError("The documents hold no text to quote.")

    @staticmethod
    def from_json(source: str, prose: bool) -> Quotes:
        """Keeps the text as it was typed, so that messages can point into it."""
        quotes = Quotes(read_json(source, Quotes.noun), prose=prose)
        quotes.source = source
        return quotes

    @property
    def between_quotes(self) -> str:
        """The regex of prose that holds no quotation."""
        return rf'(?:[^"\[\]{CURLY_QUOTES}]|{citation_pattern(self.documents)})*'

    def describe(self) -> ConstraintSource:
        return ConstraintSource("quotes", self.source, style="prose" if self.prose else "passage")

    def lowered_form(self) -> Substrings:
        texts = tuple(document["text"] for document in self.documents)
        return Substrings(texts, self.between_quotes if self.prose else None)

    def validation_error(self, text: str) -> str | None:
        passages = [] if self.prose else [text]
        prose_then_quotation = re.compile(f'{self.between_quotes}(?:"([^"]*)")?')
        end = 0
        while self.prose and end < len(text):
            match = prose_then_quotation.match(text, end)
            if not match or match.end() == end:
                return f"The mark at position {end} begins neither a title nor a closed quotation."
            if match[1] is not None:
                passages.append(match[1])
            end = match.end()
        for passage in passages:
            if not passage or not any(passage in document["text"] for document in self.documents):
                return f"{passage[:60]!r} is no passage of a document."
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quotes) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(self.describe())

    def __repr__(self) -> str:
        return f"Quotes({len(self.documents)} documents, prose={self.prose})"


def citation_pattern(documents: list[Document]) -> str:
    titles = dict.fromkeys(re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", d["title"]) for d in documents)
    return rf"\[(?:{'|'.join(titles)})\]"


def _at_least_one(documents: object) -> list[Document]:
    try:
        checked = checked_documents(documents)
    except InputError as error:
        raise ConstraintError(error.message, hint=error.hint) from None
    if not checked:
        raise ConstraintError("documents: at least one is needed.")
    return checked
