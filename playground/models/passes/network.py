"""Call a network of transformers, whatever it names its arguments."""

from __future__ import annotations

import inspect
from typing import Any

import torch

_CACHE_ARGUMENTS = ("cache", "past_key_values", "state")


class Network:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.device: torch.device = module.device
        self.parameters = set(inspect.signature(module.forward).parameters)
        self._cache_name = next((n for n in _CACHE_ARGUMENTS if n in self.parameters), None)

    def __call__(self, rows: int, cache: Any, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """The logits after each sequence's last `rows` tokens, and the cache."""
        if "logits_to_keep" in self.parameters:
            inputs["logits_to_keep"] = rows
        if self._cache_name:
            inputs |= {self._cache_name: cache, "use_cache": True}
        output = self.module(**inputs)
        return output.logits[:, -rows:], getattr(output, self._cache_name or "", None)


def upload(host: torch.Tensor, device: torch.device) -> torch.Tensor:
    """From pinned memory a copy joins the GPU's queue. From any other, the host waits for it."""
    if device.type != "cuda":
        return host.to(device)
    return host.pin_memory().to(device, non_blocking=True)
