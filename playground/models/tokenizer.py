"""Read the exact bytes of each token out of a transformers tokenizer.

A mask is decided by bytes, and `tokenizer.decode` does not give them: it may drop a leading space,
and turns part of a character into "�". So they are worked out from the token's own spelling:

    byte-level BPE (GPT-2)    "Ġthe" is b" the", and "Ã" is the single byte C3
    SentencePiece (Llama 2)   "▁the" is b" the", and "<0xC3>" is that byte (its byte fallback)
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
import transformers
from jinja2 import TemplateError
from transformers.convert_slow_tokenizer import bytes_to_unicode

from playground.core.arguments import check_types
from playground.core.errors import ModelError
from playground.core.vocabulary import Vocabulary
from playground.models.hub import check_optional_file, find_gguf, load_errors

_METASPACE = "▁"
_BYTE_FALLBACK_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_BYTE_DECODER = {ord(character): byte for byte, character in bytes_to_unicode().items()}
_BYTE_ALPHABET = frozenset(map(chr, _BYTE_DECODER))


class _Scheme(NamedTuple):
    byte_level: bool  # Otherwise it is SentencePiece.
    byte_fallback: bool
    encode: Callable[[str], list[int]] | None  # Gives tokens that spell exactly the text.


@check_types()
def load_vocabulary(name: str | os.PathLike[str]) -> Vocabulary:
    """The vocabulary of a model, by its Hub name, folder or GGUF file, without its weights."""
    return load_tokenizer_and_vocabulary(os.fspath(name))[1]


def load_tokenizer_and_vocabulary(name: str) -> tuple[Any, Vocabulary]:
    with load_errors(name):
        if file := find_gguf(name):
            tokenizer = file.tokenizer()
            return tokenizer, vocabulary_of(tokenizer, name, None, file.generation_config())
        tokenizer = load_tokenizer(name)
        width = generation = None
        with suppress(OSError, ValueError):  # A folder may hold a tokenizer alone.
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            width = getattr(config.get_text_config(), "vocab_size", None)
            generation = transformers.GenerationConfig.from_model_config(config)
        with suppress(OSError):  # Where there is a generation config, its end tokens count.
            generation = transformers.GenerationConfig.from_pretrained(name)
        return tokenizer, vocabulary_of(tokenizer, name, width, generation)


def load_tokenizer(name: str) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    for file in ("config.json", "generation_config.json"):
        check_optional_file(name, file)
    if not tokenizer.chat_template:
        check_optional_file(name, "chat_template.json")
        # A multimodal checkpoint may keep its template with its processor. Some of those templates
        # read only lists of parts, and would silently drop a message that is a plain text.
        with suppress(OSError, ValueError, KeyError, TypeError, TemplateError):
            path = Path(transformers.utils.cached_file(name, "chat_template.json") or "")
            template = json.loads(path.read_bytes())["chat_template"]
            chat = [{"role": "user", "content": "§"}]
            if "§" in tokenizer.apply_chat_template(chat, chat_template=template, tokenize=False):
                tokenizer.chat_template = template
    return tokenizer


def vocabulary_of(tokenizer: Any, name: str, width: int | None, config: Any) -> Vocabulary:
    """`width` is that of the logits, which may be padded. Special and padding tokens get no bytes.

    The end tokens are the tokenizer's `eos_token_id` and those of `config`.
    """
    spellings = {token_id: token for token, token_id in tokenizer.get_vocab().items()}
    size = width or max(spellings) + 1
    added = tokenizer.added_tokens_decoder
    special_ids = {*tokenizer.all_special_ids, *(i for i, token in added.items() if token.special)}
    configured = getattr(config, "eos_token_id", None)
    ends = [tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])]
    eos_ids = {i for i in ends if i is not None and 0 <= i < size}
    if not eos_ids:
        raise ModelError(f"The model {name!r} has no end token, so no text could ever finish.")

    byte_level, byte_fallback, encode = _scheme_of(tokenizer, name)
    tokens = [b""] * size
    for token_id, token in spellings.items():
        if token_id >= size or token_id in special_ids:
            continue
        if byte_level and token_id not in added and _BYTE_ALPHABET.issuperset(token):
            tokens[token_id] = token.translate(_BYTE_DECODER).encode("latin-1")
        elif byte_fallback and (byte := _BYTE_FALLBACK_TOKEN.fullmatch(token)):
            tokens[token_id] = bytes.fromhex(byte[1])
        else:
            tokens[token_id] = (token if byte_level else token.replace(_METASPACE, " ")).encode()
    names = {i: spellings[i] for i in special_ids | eos_ids if i in spellings}
    return Vocabulary(tokens, eos_ids, name=name, special_names=names, usual_tokens=encode)


def _scheme_of(tokenizer: Any, name: str) -> _Scheme:
    """Read from the tokenizer's pipeline, which is what `tokenizer.json` holds."""
    if not hasattr(tokenizer, "backend_tokenizer") and hasattr(tokenizer, "sp_model"):
        return _Scheme(byte_level=False, byte_fallback=True, encode=None)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    pipeline = json.loads(backend.to_str()) if backend else {"model": {}}
    stages = ("normalizer", "pre_tokenizer", "decoder")
    components = [component for stage in stages for component in _components(pipeline.get(stage))]
    types = {component["type"] for component in components}
    byte_level = "ByteLevel" in types
    has_metaspace = _METASPACE in json.dumps(components, ensure_ascii=False)
    if not (byte_level or has_metaspace) or pipeline["model"].get("end_of_word_suffix"):
        raise ModelError(
            f"The tokenizer of {name!r} is neither byte-level BPE nor SentencePiece, "
            "so its tokens have no fixed bytes to mask by."
        )
    byte_fallback = "ByteFallback" in types or bool(pipeline["model"].get("byte_fallback"))
    return _Scheme(byte_level, byte_fallback, _verbatim_encoder(pipeline, byte_level))


def _verbatim_encoder(pipeline: dict[str, Any], byte_level: bool) -> Callable[[str], list[int]]:
    """A copy of the tokenizer with no prefix space, no normalizer and no special tokens."""
    components = _components(pipeline["pre_tokenizer"])
    splitters = [component for component in components if component["type"] != "WhitespaceSplit"]
    for component in splitters:
        if component["type"] == "ByteLevel":
            component["add_prefix_space"] = False
        elif component["type"] == "Metaspace":
            component["prepend_scheme"] = "never"
    to_metaspace = {"type": "Replace", "pattern": {"String": " "}, "content": _METASPACE}
    pipeline["normalizer"] = None if byte_level else to_metaspace
    pipeline["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": splitters}
    pipeline |= {"post_processor": None, "truncation": None, "padding": None}
    return _Encoder(json.dumps(pipeline))


class _Encoder:
    """Encodes a text by a pipeline. Unlike a closure, it can be pickled with its vocabulary."""

    def __init__(self, pipeline: str) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(pipeline)
        self._tokenizer.encode_special_tokens = True  # "</s>" is then ordinary characters.

    def __call__(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def __reduce__(self) -> tuple[Any, ...]:
        """The tokenizer's own pickle would forget `encode_special_tokens`."""
        return _Encoder, (self._tokenizer.to_str(),)


def _components(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """The components of one stage, with each `Sequence` flattened."""
    if stage is not None and stage["type"] == "Sequence":
        for inner in next(value for value in stage.values() if isinstance(value, list)):
            yield from _components(inner)
    elif stage is not None:
        yield stage
