"""Quicker ways to compute two kinds of layer on a CPU, in float32.

They stand in for a layer's `forward` only during our own passes. So a program that uses the same
model with transformers finds it as it was.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

Forwards = dict[torch.nn.Module, Callable[..., torch.Tensor]]
# Passes over so many tokens, such as a draft or a small batch, are the ones that MKL is slow at.
_FEW_TOKENS = range(2, 49)


class CpuLayers:
    def __init__(self, module: Any) -> None:
        layers = [layer for layer in module.modules() if _is_plain_float32(layer)]
        has_mkl = torch.backends.mkl.is_available()
        self._linears: Forwards = {
            layer: partial(_linear_weights_first, layer)
            for layer in layers
            if has_mkl and type(layer) is torch.nn.Linear
        }
        self._norms: Forwards = {
            layer: partial(_rms_norm, layer) for layer in layers if _is_rms_norm(layer)
        }

    @contextmanager
    def in_use(self, token_count: int) -> Iterator[None]:
        """For one pass over so many tokens."""
        forwards = self._norms if token_count == 1 else {}
        if token_count in _FEW_TOKENS:
            forwards = self._linears
        try:
            for layer, forward in forwards.items():
                vars(layer)["forward"] = forward
            yield
        finally:
            for layer in forwards:
                vars(layer).pop("forward", None)


def _is_plain_float32(layer: torch.nn.Module) -> bool:
    weight = getattr(layer, "weight", None)
    if not isinstance(weight, torch.Tensor):
        return False
    # A device map may have replaced its `forward` already.
    return weight.dtype == torch.float32 and weight.is_cpu and "forward" not in vars(layer)


def _linear_weights_first(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """W·xᵀ. For a few tokens MKL takes up to twice as long over x·Wᵀ."""
    outputs = (layer.weight @ inputs.reshape(-1, inputs.shape[-1]).T).T.contiguous()
    outputs = outputs.view(*inputs.shape[:-1], len(layer.weight))
    return outputs if layer.bias is None else outputs + layer.bias


def _rms_norm(layer: Any, inputs: torch.Tensor) -> torch.Tensor:
    """For one token the scale is one number. To find it here spares torch four tiny operations."""
    weight = layer.weight
    # Some layers get a row for each head, or activations in half precision.
    if inputs.numel() != weight.numel() or inputs.dtype != torch.float32:
        return type(layer).forward(layer, inputs)  # type: ignore[no-any-return]
    mean_square = np.float32(inputs.mul(inputs).sum().item()) / weight.numel()
    scale = 1 / np.sqrt(mean_square + layer.variance_epsilon)
    return torch.from_numpy(inputs.numpy(force=True) * scale).mul_(weight)


@torch.inference_mode()
def _is_rms_norm(layer: Any) -> bool:
    """Whether `_rms_norm` gives the layer's own numbers, to the last bit. Many variants exist."""
    if not hasattr(layer, "variance_epsilon") or layer.weight.dim() != 1:
        return False
    if len(inspect.signature(layer.forward).parameters) != 1:  # It takes a gate too.
        return False
    row = torch.linspace(-1, 2, len(layer.weight))[None, None]
    trials = row, row / 1000  # The epsilon shows in the second.
    try:
        return all(torch.equal(layer.forward(each), _rms_norm(layer, each)) for each in trials)
    except (RuntimeError, IndexError, ValueError):  # It expects another shape.
        return False
