"""Read a model out of a GGUF file, llama.cpp's format: its tokenizer, its config and its weights.

transformers does most of that, but silently passes over some of what a file states, such as the
scaling of its rotary embedding (RoPE). That is added here. Quantised weights are unpacked.
"""

import logging
import math
import os
import struct
from collections.abc import Collection
from typing import Any

import gguf
import torch
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers.integrations.gguf import convert_gguf_tokenizer, get_gguf_tokenizer
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS
from transformers.integrations.gguf.reader import (
    GgufHeader,
    load_gguf_state_dict,
    read_gguf_metadata,
)

from playground.core.errors import ModelError

_log = logging.getLogger(__name__)
# For these the logits are those of the checkpoint that the file was converted from.
_ARCHITECTURES = {"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "phi3"}
_ARCHITECTURES |= {"gemma2", "gemma3", "gpt2", "lfm2", "minimax-m2", "nemotron", "stablelm"}
_ARCHITECTURES |= {"bloom", "mamba", "starcoder2"}
# These keys of a file are not always read by transformers. Each has its name in a config.
_UNREAD_KEYS = {
    "attention.key_length": "head_dim",
    "attention.sliding_window": "sliding_window",
    "attn_logit_softcapping": "attn_logit_softcapping",
    "context_length": "max_position_embeddings",
    "expert_feed_forward_length": "moe_intermediate_size",
    "expert_shared_feed_forward_length": "shared_expert_intermediate_size",
    "final_logit_softcapping": "final_logit_softcapping",
    "rope.scaling.original_context_length": "original_max_position_embeddings",
}
_SERVE_IT = "Serve it with llama-server, and give base_url= or --base-url."
# A file names the rule that splits a text into words. transformers lacks these rules.
_SPLITS = GGUF_PRE_TOKENIZER_SPLITS | {"glm4": GGUF_PRE_TOKENIZER_SPLITS["llama3"]}
_SPLITS_DIGITS = ("smollm", "starcoder", "refact", "command-r", "codeshell", "exaone")
_SPLITS_AS_GPT2 = ("gpt-2", "phi-2", "mpt", "olmo")
# A file has one end token, though a chat model may stop at several. llama.cpp goes by their names.
_END_NAMES = {"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>", "<|return|>"}
_END_NAMES |= {"<|call|>", "<eos>", "<end_of_turn>", "<turn|>", "<|tool_response>"}
_NO_TEXT = (gguf.TokenType.CONTROL, gguf.TokenType.UNKNOWN, gguf.TokenType.UNUSED)


class GgufFile:
    """`path` is a file on this machine."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._folder, self._name = os.path.split(os.path.abspath(path))
        if not os.path.getsize(path):
            raise cut_short(path)
        try:
            self._metadata, self._tensor_names = read_gguf_metadata(path, ["tokenizer.ggml.tokens"])
        except (struct.error, OverflowError, UnicodeDecodeError):
            raise cut_short(path) from None
        self._architecture = self._metadata["general.architecture"]

    def tokenizer(self) -> Any:
        """With the file's special tokens and chat template."""
        architecture, stored, options = get_gguf_tokenizer(self.path)
        if stored["tokenizer_type"] == "gpt2":
            backend = _byte_level_bpe(stored)
        else:
            backend, _ = convert_gguf_tokenizer(architecture, stored)
        typed = zip(stored["tokens"], stored.get("token_type", ()), strict=False)
        added = [(t, kind) for t, kind in typed if kind in (*_NO_TEXT, gguf.TokenType.USER_DEFINED)]
        backend.add_tokens(
            [
                AddedToken(token, normalized=False, special=kind in _NO_TEXT)
                for token, kind in added
                if backend.token_to_id(token) is not None
            ]
        )
        # Llama 3's first files do not say that a text begins with the start token.
        options.setdefault("add_bos_token", stored.get("pre_tokenizer_type") == "llama-bpe")
        return transformers.TokenizersBackend(tokenizer_object=backend, **options)

    def generation_config(self) -> Any:
        """It holds the end tokens."""
        tokens, names = self._metadata["tokenizer.ggml.tokens"], set(_END_NAMES)
        ids = {
            role: self._metadata.get(f"tokenizer.ggml.{role}_token_id")
            for role in ("eos", "eot", "eom", "bos")
        }
        if "<|channel|>" in tokens:  # In gpt-oss this ends one message of a turn.
            names.remove("<|end|>")
        if (start := ids.pop("bos")) is not None and tokens[start] == "<|endoftext|>":
            names.add("<|endoftext|>")  # It stands between texts, as in Qwen.
        ends = {i for i, token in enumerate(tokens) if token in names} | set(ids.values())
        return transformers.GenerationConfig(eos_token_id=sorted(i for i in ends if i is not None))

    def config(self) -> Any:
        if self._architecture not in _ARCHITECTURES:
            raise self._refusal(f"its architecture is {self._architecture}")
        if self._metadata.get("split.count", 1) > 1:
            raise self._refusal("it is one of several parts")
        header = GgufHeader.from_file(self.path)
        end = max((tensor.offset + tensor.nbytes for tensor in header.tensors), default=0)
        if header.data_start + end > os.path.getsize(self.path):
            raise cut_short(self.path)
        values, _ = transformers.PreTrainedConfig.get_config_dict(
            self._folder, gguf_file=self._name
        )
        if "rope_parameters" not in values:  # transformers reads its newest architectures whole.
            values |= self._unread_values(values)
        # A file does not say what it was trained in, and most of today's models were in this.
        return transformers.AutoConfig.for_model(**values | {"dtype": "bfloat16"})

    def network(self, config: Any, **options: Any) -> Any:
        """`options` go to `from_pretrained`."""
        auto_class: Any = transformers.AutoModelForCausalLM
        network, report = auto_class.from_pretrained(
            self._folder,
            gguf_file=self._name,
            config=config,
            quantization_config=transformers.GgufConfig(dequantize=True),
            output_loading_info=True,
            **options,
        )
        self._check_all_read(network, report["missing_keys"])
        if self._architecture == "llama" and "rope_freqs.weight" in self._tensor_names:
            # Llama 3.1's RoPE scaling is stored as a divisor for each frequency.
            frequencies = network.model.rotary_emb.inv_freq
            frequencies /= self._tensor("rope_freqs").to(frequencies.device)
        network.generation_config = self.generation_config()
        return network

    def _unread_values(self, known: dict[str, Any]) -> dict[str, Any]:
        """The part of a config that transformers does not read from the file."""
        values = {name: self._get(key) for key, name in _UNREAD_KEYS.items() if self._get(key)}
        if scaling := self._rope_scaling():
            values["rope_scaling"] = scaling
        width = known.get("hidden_size", 1) // known.get("num_attention_heads", 1)
        if self._architecture == "phi3":
            values["partial_rotary_factor"] = (self._get("rope.dimension_count") or width) / width
        if depth_of_27b := {"gemma2": 46, "gemma3": 62}.get(self._architecture):
            # No key holds the scale of attention, which differs in the models of 27B parameters.
            is_27b = known["num_hidden_layers"] == depth_of_27b
            values["query_pre_attn_scalar"] = width if is_27b else values.get("head_dim", width)
        return values

    def _check_all_read(self, network: Any, missing: Collection[str]) -> None:
        """transformers fills missing weights with random numbers, and drops unknown ones."""
        if missing:
            raise self._refusal(f"the weights {min(missing)} were not found in it")
        tensors = GgufHeader.from_file(self.path).tensors
        stored = sum(math.prod(t.shape) for t in tensors if t.name.startswith("blk.0."))
        loaded = sum(t.numel() for name, t in network.state_dict().items() if ".0." in name)
        if stored > loaded:
            raise self._refusal("its layers have weights that transformers does not read")

    def _rope_scaling(self) -> dict[str, Any]:
        original = {
            "original_max_position_embeddings": self._get("rope.scaling.original_context_length")
        }
        if "rope_factors_long.weight" in self._tensor_names:
            return original | {
                "rope_type": "longrope",
                "long_factor": self._tensor("rope_factors_long").tolist(),
                "short_factor": self._tensor("rope_factors_short").tolist(),
                "attention_factor": self._get("rope.scaling.attn_factor"),
            }
        kind, factor = self._get("rope.scaling.type"), self._get("rope.scaling.factor")
        if kind == "none" or not factor:
            return {}
        if kind == "yarn":
            return original | {"rope_type": "yarn", "factor": factor}
        return {"rope_type": "linear", "factor": factor}

    def _get(self, key: str) -> Any:
        return self._metadata.get(f"{self._architecture}.{key}")

    def _tensor(self, name: str) -> torch.Tensor:
        return load_gguf_state_dict(GgufHeader.from_file(self.path))[f"{name}.weight"][...]

    def _refusal(self, reason: str) -> ModelError:
        return ModelError(f"The file {self._name!r} cannot be run here: {reason}.", hint=_SERVE_IT)


def cut_short(path: str) -> ModelError:
    hint = "Delete it and download it again. In a git clone, run `git lfs pull`."
    return ModelError(f"The file {path!r} is cut short or damaged.", hint=hint)


def _byte_level_bpe(stored: dict[str, Any]) -> Tokenizer:
    """transformers' own would break special tokens that are not ASCII, such as DeepSeek's."""
    rule = stored.get("pre_tokenizer_type")
    ids = {token: token_id for token_id, token in enumerate(stored["tokens"])}
    merges = [tuple(merge.split(" ")) for merge in stored["merges"]]
    takes_whole_words = rule in ("llama3", "llama-bpe", "tekken")
    backend = Tokenizer(models.BPE(ids, merges, ignore_merges=takes_whole_words))
    splitters: list[Any] = []
    if rule in _SPLITS:
        splitters.append(pre_tokenizers.Split(Regex(_SPLITS[rule]), "isolated"))
    elif rule in _SPLITS_DIGITS:
        splitters.append(pre_tokenizers.Digits(individual_digits=True))
    elif rule not in _SPLITS_AS_GPT2:
        _log.warning("The word splitting %r is unknown, so prompts are split as in GPT-2.", rule)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=rule not in _SPLITS)
    backend.pre_tokenizer = pre_tokenizers.Sequence([*splitters, to_bytes])
    backend.decoder = decoders.ByteLevel()
    return backend
