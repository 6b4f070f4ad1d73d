"""A model with random weights and a made-up tokenizer of any size. It needs no network."""

from __future__ import annotations

import random
import string

import tokenizers
import torch
import transformers

# The shape of Qwen2.5-0.5B, a small model of the kind that has a vocabulary of 150,000.
HALF_A_BILLION = {
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
}
ONE_LAYER = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_LONGEST_TOKEN = 12


def save_model(folder: str, vocabulary_size: int, shape: dict[str, int]) -> None:
    config = transformers.LlamaConfig(
        vocab_size=vocabulary_size,
        eos_token_id=0,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        **shape,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    _tokenizer(vocabulary_size).save_pretrained(folder)


def _tokenizer(size: int) -> transformers.GPT2Tokenizer:
    """Byte-level BPE. Each merge adds a character to an earlier token."""
    pieces = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    ids, merges = {piece: i for i, piece in enumerate(pieces)}, []
    stems, rng = [*string.ascii_letters, *'ĠĠĠĠ"{}[],:.0123456789'], random.Random(0)
    endings = string.ascii_lowercase * 4 + string.digits + string.punctuation
    while len(ids) < size:
        stem, ending = rng.choice(stems), rng.choice(endings)
        if len(stem) < _LONGEST_TOKEN and stem + ending not in ids:
            ids[stem + ending] = len(ids)
            merges.append((stem, ending))
            stems.append(stem + ending)
    return transformers.GPT2Tokenizer(
        ids, merges, unk_token=None, eos_token="<end>", bos_token="<end>"
    )
