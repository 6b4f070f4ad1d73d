"""Jump-forward: the text that a constraint forces next, in the tokenizer's usual spelling."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from playground.core.vocabulary import Vocabulary, unfinished
from playground.decoding.stepping import try_ahead
from playground.engines.matcher import Matcher

_LONGEST_TEXT = 256
_NO_TEXT = -1
_shapes: WeakKeyDictionary[Vocabulary, tuple[NDArray[np.int16], ...]] = WeakKeyDictionary()


def forced_tokens(matcher: Matcher) -> tuple[int, ...]:
    """Leaves the matcher where it is.

    The jump stops where one token could hold the rest of the text and more, as `",` holds a closing
    quote: the model would seldom have seen the two apart.
    """
    vocabulary, text = matcher.vocabulary, forced_text(matcher)
    if not text:
        return ()
    _, lengths = _shapes_of(vocabulary)
    trial, tokens, left = matcher.fork(), [], len(text)
    for token_id in vocabulary.encode_bytes(text):
        if (trial.mask() & (lengths > left)).any() or not try_ahead(trial, token_id):
            break
        tokens.append(token_id)
        left -= len(vocabulary.tokens[token_id])
    return tuple(tokens)


def forced_text(matcher: Matcher) -> bytes:
    """Whole characters with which every way on begins, as far as single bytes are tokens."""
    vocabulary, trial, text = matcher.vocabulary, matcher, b""
    first_bytes, _ = _shapes_of(vocabulary)
    while len(text) < _LONGEST_TEXT:
        mask = trial.mask()
        byte = first_bytes[mask.argmax()]
        if byte == _NO_TEXT or not mask.any() or (mask & (first_bytes != byte)).any():
            break
        spellings = vocabulary.ids_by_bytes.get(bytes([byte]))
        trial = trial if text else matcher.fork()
        if not spellings or not try_ahead(trial, spellings[0]):
            break
        text += bytes([byte])
    return text[: len(text) - len(unfinished(text))]


def _shapes_of(vocabulary: Vocabulary) -> tuple[NDArray[np.int16], ...]:
    if vocabulary not in _shapes:
        pairs = [(token[0] if token else _NO_TEXT, len(token)) for token in vocabulary.tokens]
        _shapes[vocabulary] = tuple(np.array(pairs, np.int16).T.copy())
    return _shapes[vocabulary]
