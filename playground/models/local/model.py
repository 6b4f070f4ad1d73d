"""A causal model of transformers, with the runner for its forward passes."""

from collections.abc import Sequence
from typing import Any

import torch

from playground.core.trace import ModelInfo, Prompt
from playground.models.base import Model
from playground.models.local.network import Network
from playground.models.local.probe import choose_runner
from playground.models.local.scorer import LocalScorer, logits_rows
from playground.models.scorer import Scorer, TokenIds
from playground.models.tokenizer import vocabulary_of


class LocalModel(Model):
    """Weights and their tokenizer. `network` is the model of transformers."""

    def __init__(self, network: Any, tokenizer: Any, name: str, cuda_graphs: bool = False) -> None:
        config = network.config.get_text_config()
        generation = network.generation_config
        super().__init__(tokenizer, vocabulary_of(tokenizer, name, config.vocab_size, generation))
        self.name = name
        self.network = network.eval()
        self.device = network.device
        self.dtype: torch.dtype = network.dtype
        limit = getattr(config, "max_position_embeddings", None)
        self.context_length = limit if limit and limit > 0 else None
        wrapped = Network(network)
        self._devices = [str(device) for device in wrapped.devices]
        # A CUDA graph cannot span several devices.
        self.runner = choose_runner(wrapped, cuda_graphs and len(self._devices) == 1)

    @property
    def info(self) -> ModelInfo:
        dtype = str(self.dtype).removeprefix("torch.")
        size, fingerprint = self.vocabulary.size, self.vocabulary.fingerprint
        return ModelInfo(self.name, " + ".join(self._devices), dtype, size, fingerprint)

    def scorer(self, prompt: Prompt) -> LocalScorer:
        return LocalScorer(self.runner, prompt)

    def prefetch(self, batch: Sequence[tuple[Scorer, TokenIds]]) -> None:
        logits_rows([(scorer, ids) for scorer, ids in batch if isinstance(scorer, LocalScorer)])
