"""Sort a vocabulary into the kinds of token that the picture of the mask is divided by."""

from __future__ import annotations

import base64
import unicodedata
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from playground.core.vocabulary import Vocabulary

KINDS = ("space", "digits", "punctuation", "words", "word pieces", "other scripts", "special")


@dataclass(frozen=True)
class VocabularyMap:
    """`kind_of` is base64, one byte a token: its index in `kinds`."""

    fingerprint: str
    kinds: tuple[str, ...]
    kind_of: str


_MAPS: WeakKeyDictionary[Vocabulary, VocabularyMap] = WeakKeyDictionary()


def vocabulary_map(vocabulary: Vocabulary) -> VocabularyMap:
    if vocabulary not in _MAPS:
        indexes = bytes(KINDS.index(kind_of(token)) for token in vocabulary.tokens)
        encoded = base64.b64encode(indexes).decode()
        _MAPS[vocabulary] = VocabularyMap(vocabulary.fingerprint, KINDS, encoded)
    return _MAPS[vocabulary]


def kind_of(token: bytes) -> str:
    """A word starts with a space, and a word piece does not. Parts of characters are "other"."""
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
