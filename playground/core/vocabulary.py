r"""A model's tokens as bytes, and the mask over them.

Constraints are checked on bytes, not characters, because a token may hold part of a character
(byte-level BPE: Radford et al. 2019, "Language Models are Unsupervised Multitask Learners"):

>>> vocabulary = Vocabulary([b"", b"c", b"af", b"caf", b"\xc3", b"\xa9"], eos_ids=[0])
>>> vocabulary.encode("café")
[3, 4, 5]

A *mask* has one bool for each token id: True if the token may come next. Special and padding
tokens have no bytes, so a constraint allows none of them, except EOS where the text may end.

>>> vocabulary.has_text.tolist()
[False, True, True, True, True, True]
"""

import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from playground.core.arguments import as_token_id, check_types
from playground.core.errors import InputError
from playground.core.pickling import check_picklable, without_caches
from playground.core.timeouts.deadline import deadline_paused

Mask = NDArray[np.bool_]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Token(NamedTuple):
    token_id: int
    token_bytes: bytes
    special_name: str | None  # Such as "<|im_end|>". Set if and only if the token has no bytes.
    is_end: bool  # It is an EOS token.


class Vocabulary:
    """The bytes of every token id. There are as many ids as the model has logits.

    `tokens[i]` is empty for special and padding ids, which `special_names` gives names to show.
    `usual_tokens` is the tokenizer's own `encode`, if there is a tokenizer.
    """

    @check_types()
    def __init__(
        self,
        tokens: Sequence[bytes | bytearray | None],
        eos_ids: Iterable[int],
        *,
        name: str = "",
        special_names: Mapping[int, str] | None = None,
        usual_tokens: Callable[[str], list[int]] | None = None,
    ) -> None:
        self.name = name
        self.size = len(tokens)
        self.eos_ids = frozenset(eos_ids)
        if not self.eos_ids or not all(0 <= i < self.size for i in self.eos_ids):
            raise InputError(
                f"A vocabulary of {self.size} tokens needs an end token among them, "
                f"and was given {sorted(self.eos_ids)}."
            )
        self.tokens = tuple(
            bytes(token) if token and index not in self.eos_ids else b""
            for index, token in enumerate(tokens)
        )
        self.usual_tokens = usual_tokens
        self._special_names = dict(special_names or {})

    def __repr__(self) -> str:
        return f"Vocabulary({self.name!r}, size={self.size})"

    def __getstate__(self) -> dict[str, Any]:
        check_picklable(self.usual_tokens, "The vocabulary's usual_tokens")
        return without_caches(self)

    def __deepcopy__(self, _memo: object = None) -> Self:
        """It never changes, and all that is compiled for it is cached by its identity."""
        return self

    __copy__ = __deepcopy__

    def token_bytes(self, token_id: int) -> bytes:
        """The bytes that the token adds to any text. Empty for special and padding ids."""
        if not 0 <= as_token_id(token_id) < self.size:
            raise InputError(f"There is no token {token_id}: ids run from 0 to {self.size - 1}.")
        return self.tokens[token_id]

    def special_name(self, token_id: int) -> str | None:
        """What to call a token that has no text, such as `<|im_end|>`. None for the others."""
        if self.token_bytes(token_id):
            return None
        unnamed = "<end>" if token_id in self.eos_ids else f"<unused {token_id}>"
        return self._special_names.get(token_id, unnamed)

    def token(self, token_id: int) -> Token:
        text = self.token_bytes(token_id)
        return Token(int(token_id), text, self.special_name(token_id), token_id in self.eos_ids)

    def encode(self, text: str) -> list[int]:
        """Token ids that spell exactly `text`. A special token's name is plain text here."""
        data = utf8(text)
        if self.usual_tokens is not None:
            # A tokenizer may add a space or normalise the text, so its answer has to be checked.
            token_ids = self.usual_tokens(text)
            spelled = [self.tokens[i] if i < self.size else b"" for i in token_ids]
            if all(spelled) and b"".join(spelled) == data:
                return token_ids
        return self._fewest_tokens(data)

    def encode_bytes(self, data: bytes) -> list[int]:
        """Like `encode`, for bytes that may begin or end in the middle of a character."""
        try:
            return self.encode(data.decode())
        except UnicodeDecodeError:
            return self._fewest_tokens(data)

    @cached_property
    def has_text(self) -> Mask:
        """True for each token that is neither special nor padding. Read-only."""
        mask = np.array([bool(token) for token in self.tokens])
        mask.flags.writeable = False
        return mask

    @cached_property
    def fingerprint(self) -> str:
        """A hash that two vocabularies share if and only if they give the same masks."""
        contents = repr((self.tokens, sorted(self.eos_ids)))
        return hashlib.sha256(contents.encode()).hexdigest()[:16]

    @cached_property
    def ids_by_bytes(self) -> dict[bytes, list[int]]:
        """The inverse of `tokens`. Ids can share bytes, as `A` and the byte fallback `<0x41>`."""
        ids: dict[bytes, list[int]] = {}
        for token_id, token in enumerate(self.tokens):
            if token:
                ids.setdefault(token, []).append(token_id)
        return ids

    @cached_property
    def _max_token_length(self) -> int:
        return max(map(len, self.tokens))

    def _fewest_tokens(self, data: bytes) -> list[int]:
        """The shortest tokenization, by dynamic programming over the prefixes of `data`."""
        counts = {0: 0}  # The fewest tokens that spell data[:end], for each end that has any.
        last_ids: dict[int, int] = {}  # The last of those tokens.
        for start in range(len(data)):
            if start not in counts:
                continue
            for end in range(start + 1, min(start + self._max_token_length, len(data)) + 1):
                ids = self.ids_by_bytes.get(data[start:end])
                if ids and (end not in counts or counts[start] + 1 < counts[end]):
                    counts[end] = counts[start] + 1
                    last_ids[end] = ids[-1]  # Not a byte fallback: those have the lowest ids.
        if len(data) not in counts:
            position = len(data[: max(counts)].decode(errors="ignore"))
            character = data.decode(errors="replace")[position]
            raise InputError(
                f"No token of this vocabulary spells {character!r} at position {position}."
            )
        token_ids = []
        end = len(data)
        while end:
            token_ids.append(last_ids[end])
            end -= len(self.tokens[last_ids[end]])
        return token_ids[::-1]


BYTE_VOCABULARY = Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])
"""Each byte is the token of that id, and 256 is the end token."""


def per_vocabulary(make: _Function) -> _Function:
    """Cache `make(vocabulary, …)` while the vocabulary lives. Its time counts against no limit."""
    results = WeakKeyDictionary[Vocabulary, dict[tuple[object, ...], object]]()
    lock = threading.Lock()

    def get(vocabulary: Vocabulary, *arguments: object) -> object:
        known = results.setdefault(vocabulary, {})
        if arguments not in known:
            with deadline_paused(), lock:
                if arguments not in known:
                    known[arguments] = make(vocabulary, *arguments)
        return known[arguments]

    return cast(_Function, get)


def common_prefix_length(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def pack_mask(mask: Mask) -> bytes:
    """The mask as a bitmask: token `i` is bit `i % 8` of byte `i // 8`."""
    return np.packbits(mask, bitorder="little").tobytes()


def unpack_mask(bits: bytes, size: int) -> Mask:
    flags = np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little")
    return flags.view(np.bool_)


def utf8(text: str) -> bytes:
    """`text.encode()`, with an error that a user can understand."""
    if not isinstance(text, str):
        raise InputError(f"A text must be a str, not {type(text).__name__}.")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"Position {error.start} of the text holds half of a surrogate pair, "
            "which is not a character."
        ) from None


def partial_char(prefix: bytes) -> bytes:
    """The bytes at the end of a UTF-8 text that are not yet a whole character."""
    for length in range(1, min(4, len(prefix) + 1)):
        byte = prefix[-length]
        if not 0x80 <= byte < 0xC0:  # Not a continuation byte, so the last character starts here.
            char_length = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            return prefix[-length:] if length < char_length else b""
    return b""


def quote_bytes(token: bytes) -> str:
    """A token's bytes for a message: in quotes, with any part of a character as `\\xNN`."""
    return repr(token.decode(errors="surrogateescape")).replace("\\udc", "\\x")
