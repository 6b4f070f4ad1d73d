r"""How a token is spelt on screen, and in which region of the mask's picture it is drawn.

White space and the bytes of a partial character are replaced by visible marks. These spellings are
for display only: nothing reads them back.

>>> token_view(7, b" To\xe6", None, False).label
'·To‹E6›'
"""

import base64
import codecs
import unicodedata
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from weakref import WeakKeyDictionary

from cachetools import cached

from playground.core.trace import Candidate
from playground.core.vocabulary import Vocabulary

_MARKS = {" ": "·", "\n": "↵", "\t": "⇥", "\r": "\\r"}
_MAX_REPEATS = 4  # A longer run of one mark is written with a count, as in ·×19.
_MAX_UNFINISHED = 3  # A character has at most four bytes.
_utf8_decoder = partial(codecs.getincrementaldecoder("utf-8"), "replace")
_CATEGORIES = ("space", "digits", "punctuation", "words", "word pieces", "other scripts", "special")


@dataclass(frozen=True)
class DisplayPiece:
    """Part of a token. A `mark` stands for something invisible, and is styled unlike real text."""

    text: str
    mark: bool


@dataclass(frozen=True)
class WrittenPiece:
    """Part of the output as real text. If it cannot be seen, it has a `mark` to be drawn by."""

    text: str
    mark: str | None = None


@dataclass(frozen=True)
class TokenView:
    id: int
    pieces: tuple[DisplayPiece, ...]
    description: str

    @property
    def label(self) -> str:
        return "".join(piece.text for piece in self.pieces)


@dataclass(frozen=True)
class VocabularyMap:
    """`token_category` is base64 with one byte for each token, which is an index into `kinds`."""

    fingerprint: str
    kinds: tuple[str, ...]
    kind_of: str


@lru_cache(maxsize=20_000)  # The same candidates come up at step after step.
def token_view(token_id: int, data: bytes, special_name: str | None, is_end: bool) -> TokenView:
    if not data:
        name = special_name or "special"
        what = "the end token" if is_end else "a special token"
        pieces = (DisplayPiece("end" if is_end else name, mark=True),)
        return TokenView(token_id, pieces, f"token {token_id}, {what} {name}")
    text = data.decode(errors="surrogateescape")
    spelling = repr(text).replace("\\udc", "\\x")
    return TokenView(token_id, pieces_of(data), f"token {token_id}, {spelling}")


def token_of(candidate: Candidate) -> TokenView:
    return token_view(*candidate.token)


def pieces_of(data: bytes) -> tuple[DisplayPiece, ...]:
    pieces = []
    for mark, characters in groupby(data.decode(errors="surrogateescape"), _mark_for):
        run = "".join(characters)
        if mark is None:
            # A combining character needs a base, or it would land on the token before it.
            base = "◌" if unicodedata.category(run[0]).startswith("M") else ""
            pieces.append(DisplayPiece(base + run, mark=False))
        else:
            marks = mark * len(run) if len(run) <= _MAX_REPEATS else f"{mark}×{len(run)}"
            pieces.append(DisplayPiece(marks, mark=True))
    return tuple(pieces)


def one_line(text: str) -> str:
    """A sentence that quotes a text. A page would show its line breaks and tabs as spaces."""
    return text.translate({ord(character): _MARKS[character] for character in "\n\t\r"})


def written_by(token: TokenView, data: bytes, before: bytes) -> tuple[WrittenPiece, ...]:
    """The characters that a token's `data` completes, after the bytes `before` it.

    Bytes that leave a character unfinished, and a special token, are a mark with no text.
    """
    if not data:
        return (WrittenPiece("", token.label),)
    decoder = _utf8_decoder()
    decoder.decode(before[-_MAX_UNFINISHED:])
    pieces = []
    for mark, characters in groupby(decoder.decode(data), _mark_for):
        if mark is None:
            pieces.append(WrittenPiece("".join(characters)))
        else:
            pieces += [WrittenPiece(character, mark) for character in characters]
    if unfinished := decoder.getstate()[0][-len(data) :]:
        pieces.append(WrittenPiece("", "".join(f"‹{byte:02X}›" for byte in unfinished)))
    return tuple(pieces)


def _mark_for(character: str) -> str | None:
    code = ord(character)
    if character in _MARKS:
        return _MARKS[character]
    if 0xDC80 <= code <= 0xDCFF:  # This is how surrogateescape holds a byte that is not UTF-8.
        return f"‹{code - 0xDC00:02X}›"
    return None if character.isprintable() else f"‹U+{code:04X}›"


@cached(WeakKeyDictionary(), key=lambda vocabulary: vocabulary)
def vocabulary_map(vocabulary: Vocabulary) -> VocabularyMap:
    indexes = bytes(_CATEGORIES.index(token_category(token)) for token in vocabulary.tokens)
    return VocabularyMap(vocabulary.fingerprint, _CATEGORIES, base64.b64encode(indexes).decode())


def token_category(token: bytes) -> str:
    """A word starts with a space, and a word piece does not. Both are in Latin letters."""
    if not token:
        return "special"
    try:
        text = token.decode()
    except UnicodeDecodeError:
        return "other scripts"
    if text.isspace():
        return "space"
    letters = [character for character in text if character.isalpha()]
    if not letters:
        return "digits" if any(map(str.isdigit, text)) else "punctuation"
    if not all(c.isascii() or unicodedata.name(c, "").startswith("LATIN") for c in letters):
        return "other scripts"
    return "words" if text[0].isspace() else "word pieces"
