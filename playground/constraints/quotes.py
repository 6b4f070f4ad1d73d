"""Constraints made from documents: cite only their titles, and quote only what they contain."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.dfa import LazyDFA
from playground.automata.regex.parse import parse
from playground.constraints.base import Constraint, Procedural, check_size
from playground.constraints.json_text import read_json
from playground.constraints.regex import Regex
from playground.core.arguments import check_types
from playground.core.documents import Document, checked_documents
from playground.core.errors import ConstraintError, InputError
from playground.core.trace import ConstraintSource
from playground.core.vocabulary import partial_char

MARK = b'"'
BREAK = b"\xff"
"""Separates the texts, so that no passage runs from one into the next. UTF-8 has no such byte."""
CURLY_QUOTES = "“”"
_SENTENCE = r"(?:[^\[\].!?\n]|[.!?]+[0-9,])*(?:[.!?]+ ?)?"


class Citations(Regex):
    """Free text in which square brackets hold only a document's title, as in `[Handbook]`.

    With `required`, the first sentence cites one, at the latest right after its full stop.
    """

    @check_types()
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

    @check_types()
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


@dataclass(frozen=True)
class Substrings(Procedural):
    """One substring of any of `texts`. With the regex `prose`, such prose around quoted ones."""

    texts: tuple[str, ...]
    prose: str | None = None

    what = "quotes from documents"
    job = "searches documents"
    job_while_masking = "searches them"

    def recogniser(self) -> SubstringRecogniser:
        return SubstringRecogniser(self)


class QuoteState(NamedTuple):
    """Inside a quotation, the `passage` so far. Outside, None and the prose's DFA `state`."""

    passage: bytes | None
    state: int = DEAD


class SubstringRecogniser:
    """Follows a text byte by byte. It searches the documents, and builds no index."""

    def __init__(self, substrings: Substrings) -> None:
        self.prose = substrings.prose is not None
        self.text = b"".join(text.encode() + BREAK for text in substrings.texts)
        self.table = ByteTable()
        self.start = QuoteState(b"")
        if substrings.prose is not None:
            self.text = self.text.replace(MARK, BREAK)  # A quotation mark would end the quotation.
            prose = LazyDFA().fullmatch(parse(substrings.prose))
            self.start = QuoteState(None, self.table.state_id(prose))
        self._quotable = bool(self.text.strip(BREAK))

    @property
    def footprint(self) -> int:
        return 4300 * len(self.table)

    def feed(self, position: QuoteState | None, data: bytes) -> QuoteState | None:
        while position and data:
            if position.passage is None:
                position = self._step_in_prose(position.state, data[0])
                data = data[1:]
                continue
            more, closing_mark, data = data.partition(MARK) if self.prose else (data, b"", b"")
            passage = position.passage + more
            if not self.holds(passage) or (closing_mark and not is_whole(passage)):
                return None
            position = self.start if closing_mark else QuoteState(passage)
        return position

    def accepts(self, position: QuoteState) -> bool:
        if position.passage is None:
            return self.table.exits[position.state] is not None
        return not self.prose and is_whole(position.passage)

    def holds(self, passage: bytes) -> bool:
        begins_inside_a_character = b"\x80" <= passage[:1] < b"\xc0"
        return not begins_inside_a_character and BREAK not in passage and passage in self.text

    def _step_in_prose(self, state: int, byte: int) -> QuoteState | None:
        if byte == MARK[0] and self.table.exits[state] is not None:
            return QuoteState(b"") if self._quotable else None
        target = self.table.step(state, byte)
        return None if target == DEAD else QuoteState(None, target)


def is_whole(passage: bytes) -> bool:
    """Whether a quotation may end here: it is not empty, and its last character is complete."""
    return bool(passage) and not partial_char(passage)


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
