"""Call a causal model of transformers, whatever it names its arguments."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

_CACHE_ARGUMENTS = ("cache", "past_key_values", "state")
# Passes over so many tokens, such as a draft or a small batch, are the ones that MKL is slow at.
_FEW_TOKENS = range(2, 49)


class Network:
    """`module` is the `torch.nn.Module`, and `arguments` names what its `forward` takes."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.device: torch.device = module.device
        self.arguments = set(inspect.signature(module.forward).parameters)
        self._cache_name = next((n for n in _CACHE_ARGUMENTS if n in self.arguments), None)
        on_mkl = self.device.type == "cpu" and torch.backends.mkl.is_available()
        self._linears = [
            layer
            for layer in (module.modules() if on_mkl else ())
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32
            if "forward" not in vars(layer)  # A device map has replaced it already.
        ]

    def __call__(self, rows: int, cache: Any, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """The logits after each sequence's last `rows` tokens, and the cache."""
        if "logits_to_keep" in self.arguments:
            inputs["logits_to_keep"] = rows
        if self._cache_name:
            inputs |= {self._cache_name: cache, "use_cache": True}
        is_few = inputs["input_ids"].numel() in _FEW_TOKENS
        with _weights_first(self._linears if is_few else []):
            output = self.module(**inputs)
        return output.logits[:, -rows:], getattr(output, self._cache_name or "", None)


@contextmanager
def _weights_first(layers: list[torch.nn.Linear]) -> Iterator[None]:
    """Have these layers compute W·xᵀ. For a few tokens MKL takes up to twice as long over x·Wᵀ."""
    try:
        for layer in layers:
            vars(layer)["forward"] = partial(_linear_weights_first, layer)
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)


def _linear_weights_first(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    outputs = (layer.weight @ inputs.reshape(-1, inputs.shape[-1]).T).T.contiguous()
    outputs = outputs.view(*inputs.shape[:-1], len(layer.weight))
    return outputs if layer.bias is None else outputs + layer.bias
