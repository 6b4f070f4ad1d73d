"""The bytes that each token stands for."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.core.errors import InputError

Mask = NDArray[np.bool_]


class Token(NamedTuple):
    """`special_name` is set exactly if the token has no bytes."""

    token_id: int
    token_bytes: bytes
    special_name: str | None
    is_end: bool


class Vocabulary:
    """Token ids and their bytes, as wide as the model's logits.

    `tokens[i]` is empty for special and padding ids; `special_names` says how to show those.
    `usual_tokens` is the tokenizer's own split of a text, which `encode` prefers.
    """

    def __init__(
        self,
        tokens: Sequence[bytes],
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
        self.tokens = tuple(b"" if i in self.eos_ids else t for i, t in enumerate(tokens))
        self._special_names = dict(special_names or {})
        self._usual_tokens = usual_tokens

    def __repr__(self) -> str:
        return f"Vocabulary({self.name!r}, size={self.size})"

    def token_bytes(self, token_id: int) -> bytes:
        """The token's text, whatever surrounds it. Empty for special and padding ids."""
        if not 0 <= operator.index(token_id) < self.size:
            raise InputError(f"There is no token {token_id}: ids run from 0 to {self.size - 1}.")
        return self.tokens[token_id]

    def special_name(self, token_id: int) -> str | None:
        """What to call a token that has no text, such as `<|im_end|>`. None for the others."""
        if self.token_bytes(token_id):
            return None
        unnamed = "<end>" if token_id in self.eos_ids else f"<unused {token_id}>"
        return self._special_names.get(token_id, unnamed)

    def token(self, token_id: int) -> Token:
        text, name = self.token_bytes(token_id), self.special_name(token_id)
        return Token(int(token_id), text, name, token_id in self.eos_ids)

    def encode(self, text: str) -> list[int]:
        """Tokens that spell exactly `text`. A special token's name is plain text here."""
        data = utf8(text)
        if self._usual_tokens is not None:
            usual = self._usual_tokens(text)
            pieces = [self.tokens[i] if i < self.size else b"" for i in usual]
            if all(pieces) and b"".join(pieces) == data:
                return usual
        return self._fewest_tokens(data)

    def encode_bytes(self, data: bytes) -> list[int]:
        """As `encode`, for bytes that may begin in the middle of a character."""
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
        """Equal for two vocabularies exactly when they give the same masks."""
        return hashlib.sha256(repr((self.tokens, sorted(self.eos_ids))).encode()).hexdigest()[:16]

    @cached_property
    def ids_by_bytes(self) -> dict[bytes, list[int]]:
        """Several ids can share their bytes: `A` and the byte fallback `<0x41>`."""
        ids: dict[bytes, list[int]] = {}
        for token_id, token in enumerate(self.tokens):
            if token:
                ids.setdefault(token, []).append(token_id)
        return ids

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.tokens))

    def _fewest_tokens(self, data: bytes) -> list[int]:
        # For each offset that can be reached: how many tokens it takes, and the last of them.
        best: dict[int, tuple[int, int]] = {0: (0, -1)}
        for start in range(len(data)):
            if start not in best:
                continue
            count = best[start][0] + 1
            for end in range(start + 1, min(start + self._longest, len(data)) + 1):
                ids = self.ids_by_bytes.get(data[start:end])
                if ids and (end not in best or count < best[end][0]):
                    best[end] = count, ids[-1]  # Byte fallbacks come early in a vocabulary.
        if len(data) not in best:
            position = len(data[: max(best)].decode(errors="ignore"))
            character = data.decode(errors="replace")[position]
            raise InputError(
                f"No token of this vocabulary spells {character!r} at position {position}."
            )
        tokens, end = [], len(data)
        while end:
            tokens.append(best[end][1])
            end -= len(self.tokens[tokens[-1]])
        return tokens[::-1]


def pack(mask: Mask) -> bytes:
    """Token `i` is bit `i % 8` of byte `i // 8`."""
    return np.packbits(mask, bitorder="little").tobytes()


def unpack(bits: bytes, size: int) -> Mask:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little").view(
        np.bool_
    )


def utf8(text: str) -> bytes:
    """The bytes of a text, or a plain error for half of a surrogate pair."""
    if not isinstance(text, str):
        raise InputError(f"A text must be a str, not {type(text).__name__}.")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"Position {error.start} of the text holds half of a surrogate pair, "
            "which is not a character."
        ) from None


def unfinished(prefix: bytes) -> bytes:
    """The bytes at the end of a text that are not yet a whole character."""
    for length in range(1, min(4, len(prefix) + 1)):
        byte = prefix[-length]
        if byte < 0x80 or byte >= 0xC0:
            needed = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            return prefix[-length:] if length < needed else b""
    return b""


def quoted(token: bytes) -> str:
    """A token's bytes for a message: quoted, with any part of a character as `\\xNN`."""
    return repr(token.decode(errors="surrogateescape")).replace("\\udc", "\\x")
