"""Tiny random models that carry real chat templates, which `make templates` fetches."""

import functools
import re
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

from playground.models.local.model import LocalModel

FOLDER = Path(__file__).parents[1] / ".templates"
NAMES = sorted(path.stem for path in FOLDER.glob("*.jinja"))
needs_templates = pytest.mark.skipif(not NAMES, reason="Run make templates to fetch them.")
# What real tokenizers hold as special tokens: <|channel|>, <｜Assistant｜>, [TOOL_CALLS], </think>.
_SPECIAL = re.compile(
    r"<[|｜][\w▁:|]+[|｜]>|<\|\w+>|<\w+\|>|\[/?[A-Z_]{4,}\]|</?(?:think|tool_call)>"
)
_END_OF_TURN = re.compile(r"(\[e~\[|<[^<>\s]+>)\s*\Z")
_VOCABULARY_SIZE = 400


def source_of(name):
    return (FOLDER / f"{name}.jinja").read_text("utf-8")


def real_model(name, special=True):
    return model_with(source_of(name), special)


def model_with(template, special=True):
    """Its tokens are the bytes, the tag that ends its turns, and if `special` its other tags."""
    pieces = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    tokenizer = transformers.GPT2Tokenizer(
        vocab, [], unk_token=None, eos_token="<end>", bos_token="<end>"
    )
    tokenizer.chat_template = template
    tags = sorted(set(_SPECIAL.findall(template))) if special else []
    end = _end_of_turn(tokenizer)
    tokenizer.add_tokens([end, *tags], special_tokens=True)
    tokenizer.eos_token = end
    return LocalModel(_network(), tokenizer, "tiny")


def _end_of_turn(tokenizer):
    messages = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "ANSWER"}]
    messages[1]["reasoning"] = ""  # One template insists on it.
    try:
        ending = tokenizer.apply_chat_template(messages, tokenize=False).partition("ANSWER")[2]
    except Exception:  # Some are templates for speech, which take no conversation.
        return "<end>"
    # One template goes on to the next turn, and some end with the tokenizer's own end token.
    ending = re.split(r"<\|START_OF_TURN_TOKEN\|>|(?<=\n)<end>", ending)[0]
    found = _END_OF_TURN.search(ending)
    return found[1] if found else "<end>"


@functools.cache
def _network():
    config = transformers.LlamaConfig(
        vocab_size=_VOCABULARY_SIZE,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=32_768,
        initializer_range=0.2,
        eos_token_id=0,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config)
