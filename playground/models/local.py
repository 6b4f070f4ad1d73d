"""A causal model of transformers, run in this process."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from playground.errors import InputError, ModelError
from playground.models.hub import Progress, download_weights, loading
from playground.models.prompts import Messages, chat_prompt, raw_prompt
from playground.models.tokenizer import load_tokenizer, vocabulary_of
from playground.trace import ModelInfo, Prompt

_CACHE_ARGUMENTS = ("cache", "past_key_values", "state")
_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


class Model:
    """Weights and their tokenizer. Any number of sessions may share one."""

    def __init__(self, network: Any, tokenizer: Any, name: str) -> None:
        self.name = name
        self.network = network.eval()
        self.tokenizer = tokenizer
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        config = network.config.get_text_config()
        self.vocabulary = vocabulary_of(
            tokenizer, name, config.vocab_size, network.generation_config
        )
        limit = getattr(config, "max_position_embeddings", None)
        self.context_length: int | None = limit if limit and limit > 0 else None
        self._tokenizer_lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Model({self.name!r}, device={self.info.device!r}, dtype={self.info.dtype!r})"

    @property
    def info(self) -> ModelInfo:
        dtype = str(self.dtype).removeprefix("torch.")
        size, fingerprint = self.vocabulary.size, self.vocabulary.fingerprint
        return ModelInfo(self.name, str(self.device), dtype, size, fingerprint)

    @property
    def has_chat_template(self) -> bool:
        return bool(self.tokenizer.chat_template)

    def render(self, prompt: str | None, messages: Messages | None) -> Prompt:
        if prompt is not None and messages is not None:
            raise InputError("Give either a prompt or messages, not both.")
        with self._tokenizer_lock:
            if messages is not None:
                rendered = chat_prompt(self.tokenizer, messages)
            else:
                rendered = raw_prompt(self.tokenizer, "" if prompt is None else prompt)
        if self.context_length and len(rendered.token_ids) > self.context_length:
            raise InputError(
                f"The prompt has {len(rendered.token_ids):,} tokens, which is more than "
                f"the model's context of {self.context_length:,}.",
                hint="Shorten the prompt.",
            )
        if (largest := max(rendered.token_ids)) >= self.vocabulary.size:
            piece = self.tokenizer.convert_ids_to_tokens(largest)
            raise InputError(f"The prompt holds {piece!r}, a token that the weights do not have.")
        return rendered

    def read(self, prompt: Prompt) -> Reading:
        return Reading(self.network, prompt.token_ids)


class Reading:
    """One prompt and its KV cache, which follows the completion as it grows and shrinks."""

    def __init__(self, network: Any, prompt_ids: Sequence[int]) -> None:
        self._network = network
        self._prompt_ids = list(prompt_ids)
        parameters = inspect.signature(network.forward).parameters
        self._cache_name = next((name for name in _CACHE_ARGUMENTS if name in parameters), None)
        self._keeps_few = "logits_to_keep" in parameters
        self._cache: Any = None
        self._read: list[int] = []

    @torch.inference_mode()
    def logits(self, completion: Sequence[int], count: int = 1) -> torch.Tensor:
        """A row of logits after each of the last `count` tokens, on the model's device."""
        tokens = [*self._prompt_ids, *completion]
        self._keep_shared_with(tokens[:-count])
        cache, self._cache = self._cache, None  # An interrupted pass leaves it half written.
        inputs: dict[str, Any] = {"logits_to_keep": count} if self._keeps_few else {}
        if self._cache_name:
            inputs |= {self._cache_name: cache, "use_cache": True}
        fresh = torch.tensor([tokens[len(self._read) :]], device=self._network.device)
        try:
            output = self._network(input_ids=fresh, **inputs)
        except torch.OutOfMemoryError as error:
            raise ModelError("The model ran out of memory.", hint="Shorten the prompt.") from error
        self._cache, self._read = getattr(output, self._cache_name or "", None), tokens
        logits: torch.Tensor = output.logits[0, -count:]
        return logits

    def _keep_shared_with(self, tokens: list[int]) -> None:
        if self._cache is not None and self._read == tokens:
            return
        # A sliding window or a recurrent state has forgotten its past, and must be recomputed.
        layers = getattr(self._cache, "layers", [None])
        if not all(type(layer) is transformers.DynamicLayer for layer in layers):
            self._cache, self._read = None, []
            return
        pairs = enumerate(zip(self._read, tokens, strict=False))
        shared = next((i for i, (a, b) in pairs if a != b), min(len(self._read), len(tokens)))
        if shared < len(self._read):
            self._cache.crop(shared - len(self._read))
        self._read = self._read[:shared]


def load_model(
    name: str | os.PathLike[str],
    device: str = "auto",
    *,
    dtype: str | torch.dtype | None = None,
    progress: Progress | None = None,
) -> Model:
    """Load a causal model by its Hub name or its folder. Code from a repository is never run.

    `device="auto"` takes CUDA, then MPS, then the CPU. The default `dtype` is float32 on a CPU and
    half precision on a GPU. `progress(message, share)` hears of the download; `share` may be None.
    """
    name, place = os.fspath(name), _device(device)
    precision = _dtype(dtype, place)
    report = progress or (lambda message, share: None)
    with loading(name):
        report("Fetching the tokenizer", None)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        masked_only = all("MaskedLM" in a for a in config.architectures or ["unknown"])
        if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or masked_only:
            raise ModelError(
                f"{name!r} is not a causal language model.",
                hint="Choose a model that writes text from left to right, such as GPT-2 or Llama.",
            )
        tokenizer = load_tokenizer(name)
        if progress:
            download_weights(name, progress)
        report("Loading the weights", None)
        network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=precision, trust_remote_code=False
        )
        return Model(network.to(place), tokenizer, name)


def _device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or not available.get(device.type):
        present = ", ".join(kind for kind in available if available[kind])
        raise ModelError(f"There is no device {name!r} here.", hint=f"Choose auto or {present}.")
    return device


def _dtype(wanted: str | torch.dtype | None, device: torch.device) -> torch.dtype:
    if wanted is None:
        if device.type == "cpu":
            return torch.float32
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    name = str(wanted).removeprefix("torch.")
    if name not in _DTYPES:
        raise ModelError(f"The dtype {name!r} is not supported.", hint=f"Use {', '.join(_DTYPES)}.")
    return _DTYPES[name]
