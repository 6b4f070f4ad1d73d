"""A causal model of transformers, run in this process."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from playground.errors import ModelError
from playground.models.base import Model, Reading, Row, Wanted
from playground.models.hub import Progress, download_weights, loading
from playground.models.passes.choice import passes_for
from playground.models.tokenizer import load_tokenizer, vocabulary_of
from playground.trace import ModelInfo, Prompt

_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


class LocalModel(Model):
    """Weights and their tokenizer."""

    def __init__(self, network: Any, tokenizer: Any, name: str, cuda_graphs: bool = False) -> None:
        super().__init__(tokenizer)
        self.name = name
        self.network = network.eval()
        self.device = network.device
        self.dtype: torch.dtype = network.dtype
        config = network.config.get_text_config()
        self.vocabulary = vocabulary_of(
            tokenizer, name, config.vocab_size, network.generation_config
        )
        limit = getattr(config, "max_position_embeddings", None)
        self.context_length = limit if limit and limit > 0 else None
        self._passes = passes_for(self.network, cuda_graphs)

    @property
    def info(self) -> ModelInfo:
        dtype = str(self.dtype).removeprefix("torch.")
        size, fingerprint = self.vocabulary.size, self.vocabulary.fingerprint
        return ModelInfo(self.name, str(self.device), dtype, size, fingerprint)

    def read(self, prompt: Prompt) -> Reading:
        return self._passes.read(prompt)

    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        try:
            return self._passes.compute(wanted)
        except torch.OutOfMemoryError as error:
            raise ModelError("The model ran out of memory.", hint="Shorten the prompt.") from error


def load_model(
    name: str | os.PathLike[str],
    device: str = "auto",
    *,
    dtype: str | torch.dtype | None = None,
    cuda_graphs: bool = False,
    progress: Progress | None = None,
) -> LocalModel:
    """Load a causal model by its Hub name or its folder. Code from a repository is never run.

    `device="auto"` takes CUDA, then MPS, then the CPU. The default `dtype` is float32 on a CPU and
    half precision on a GPU. `progress(message, share)` hears of the download; `share` may be None.
    `cuda_graphs` gives a step fixed shapes, and on CUDA replays it from a recorded graph.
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
        return LocalModel(network.to(place), tokenizer, name, cuda_graphs)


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
