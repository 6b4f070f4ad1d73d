"""A causal model of transformers, run in this process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from playground.core.errors import ModelError
from playground.core.trace import ModelInfo, Prompt
from playground.models.base import Model, Reading, Row, Wanted
from playground.models.hub import Progress, download_weights, loading
from playground.models.local import devices
from playground.models.local.kv_cache.choice import passes_for
from playground.models.tokenizer import load_tokenizer, vocabulary_of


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
        self._places = list(dict.fromkeys(str(p.device) for p in network.parameters()))
        # A graph is recorded on one device.
        self._passes = passes_for(self.network, cuda_graphs and len(self._places) == 1)

    @property
    def info(self) -> ModelInfo:
        dtype = str(self.dtype).removeprefix("torch.")
        size, fingerprint = self.vocabulary.size, self.vocabulary.fingerprint
        return ModelInfo(self.name, " + ".join(self._places), dtype, size, fingerprint)

    def read(self, prompt: Prompt) -> Reading:
        return self._passes.read(prompt)

    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        with devices.out_of_memory("The model ran out of memory.", "Shorten the prompt."):
            return self._passes.compute(wanted)


def load_local(
    name: str,
    device: str,
    dtype: str | torch.dtype | None,
    cuda_graphs: bool,
    progress: Progress | None,
) -> LocalModel:
    place = devices.device_named(device)
    precision = devices.dtype_for(dtype, place)
    report = progress or (lambda message, share: None)
    too_large = f"The model {name!r} ran out of memory while it was loaded on {place}."
    with loading(name), devices.out_of_memory(too_large, devices.SMALLER_MODEL):
        report("Fetching the tokenizer", None)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        masked_only = all("MaskedLM" in a for a in config.architectures or ["unknown"])
        if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or masked_only:
            raise ModelError(
                f"{name!r} is not a causal language model.",
                hint="Choose a model that writes text from left to right, such as GPT-2 or Llama.",
            )
        tokenizer, spread = load_tokenizer(name), {}
        if device == "auto" and torch.cuda.device_count() > 1:
            needed = devices.weight_bytes(config, precision)
            spread = devices.spread(needed, devices.free_gpu_memory())
        if progress:
            download_weights(name, progress)
        report("Loading the weights", None)
        return LocalModel(_network(name, precision, place, spread), tokenizer, name, cuda_graphs)


def _network(name: str, dtype: torch.dtype, place: torch.device, spread: dict[str, Any]) -> Any:
    network: Any = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, trust_remote_code=False, **spread
    )
    return network if spread else network.to(place)
