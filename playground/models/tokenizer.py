"""Read the exact bytes of each token out of a transformers tokenizer."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import tokenizers
import transformers

from playground.core.errors import ModelError
from playground.core.vocabulary import Vocabulary
from playground.models.hub import loading

_WORD_START = "▁"
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Byte-level BPE writes printable bytes as themselves, and the others as U+0100 and up.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + i): byte for i, byte in enumerate(b for b in range(256) if b not in _PRINTABLE)
}


def load_vocabulary(name: str | os.PathLike[str]) -> Vocabulary:
    """The vocabulary of a model, by its Hub name or its folder, without its weights."""
    return load_tokens(os.fspath(name))[1]


def load_tokens(name: str) -> tuple[Any, Vocabulary]:
    """A model's tokenizer and its vocabulary."""
    with loading(name):
        tokenizer = load_tokenizer(name)
        configs: list[Any] = []
        with suppress(OSError, ValueError):  # A folder may hold a tokenizer alone.
            configs.append(transformers.AutoConfig.from_pretrained(name, trust_remote_code=False))
        width = getattr(configs[0].get_text_config(), "vocab_size", None) if configs else None
        with suppress(OSError):
            configs = [transformers.GenerationConfig.from_pretrained(name)]
        return tokenizer, vocabulary_of(tokenizer, name, width, configs[0] if configs else None)


def load_tokenizer(name: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def vocabulary_of(tokenizer: Any, name: str, width: int | None, config: Any) -> Vocabulary:
    """`width` is that of the logits. The end tokens are the tokenizer's and those of `config`."""
    pieces = {token_id: piece for piece, token_id in tokenizer.get_vocab().items()}
    size = width or max(pieces) + 1
    added = tokenizer.added_tokens_decoder
    special = {*tokenizer.all_special_ids, *(i for i, token in added.items() if token.special)}
    listed = getattr(config, "eos_token_id", None)
    ends = {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])}
    eos_ids = {i for i in ends if i is not None and 0 <= i < size}
    if not eos_ids:
        raise ModelError(f"The model {name!r} has no end token, so no text could ever finish.")

    byte_level, byte_fallback, usual_tokens = _survey(tokenizer, name)
    tokens = [b""] * size
    for token_id, piece in pieces.items():
        if token_id >= size or token_id in special:
            continue
        if byte_level and token_id not in added and set(piece) <= _BYTE_OF.keys():
            tokens[token_id] = bytes(_BYTE_OF[character] for character in piece)
        elif byte_fallback and (byte := _BYTE_TOKEN.fullmatch(piece)):
            tokens[token_id] = bytes.fromhex(byte[1])
        else:
            tokens[token_id] = (piece if byte_level else piece.replace(_WORD_START, " ")).encode()
    names = {i: pieces[i] for i in special | eos_ids if i in pieces}
    return Vocabulary(tokens, eos_ids, name=name, special_names=names, usual_tokens=usual_tokens)


def _survey(tokenizer: Any, name: str) -> tuple[bool, bool, Callable[[str], list[int]] | None]:
    """Whether it is byte-level, whether it falls back to bytes, and how it splits a bare text."""
    if not hasattr(tokenizer, "backend_tokenizer") and hasattr(tokenizer, "sp_model"):
        return False, True, None
    backend = getattr(tokenizer, "backend_tokenizer", None)
    spec = json.loads(backend.to_str()) if backend else {"model": {}}
    stages = [
        s for key in ("normalizer", "pre_tokenizer", "decoder") for s in _stages(spec.get(key))
    ]
    kinds = {stage["type"] for stage in stages}
    byte_level = "ByteLevel" in kinds
    marks_words = _WORD_START in json.dumps(stages, ensure_ascii=False)
    if not (byte_level or marks_words) or spec["model"].get("end_of_word_suffix"):
        raise ModelError(
            f"The tokenizer of {name!r} is neither byte-level BPE nor SentencePiece, "
            "so its tokens have no fixed bytes to mask by."
        )
    byte_fallback = "ByteFallback" in kinds or bool(spec["model"].get("byte_fallback"))

    # A copy that adds no first space, normalises nothing away and knows no special tokens.
    spec |= {"normalizer": None, "post_processor": None, "truncation": None, "padding": None}
    splitters = [s for s in _stages(spec["pre_tokenizer"]) if s["type"] != "WhitespaceSplit"]
    for stage in splitters:
        if stage["type"] == "ByteLevel":
            stage["add_prefix_space"] = False
        elif stage["type"] == "Metaspace":
            stage["prepend_scheme"] = "never"
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": splitters}
    if not byte_level:
        spec["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": _WORD_START}
    bare = tokenizers.Tokenizer.from_str(json.dumps(spec))
    bare.encode_special_tokens = True
    return byte_level, byte_fallback, lambda text: bare.encode(text, add_special_tokens=False).ids


def _stages(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if stage is not None and stage["type"] == "Sequence":
        for inner in next(value for value in stage.values() if isinstance(value, list)):
            yield from _stages(inner)
    elif stage is not None:
        yield stage
