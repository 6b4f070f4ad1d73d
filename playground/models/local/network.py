"""Call a causal model of transformers, whatever it names its arguments."""

import inspect
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from playground.models.clock import HOST
from playground.models.devices import is_single_threaded, lock_for, upload
from playground.models.local.cpu_layers import CpuLayers
from playground.models.local.rope import RopeScaling
from playground.models.scorer import TokenIds

_CACHE_ARGUMENTS = ("cache", "past_key_values", "state")
_NO_LIMIT = (0, math.inf)


class Network:
    """`module` is the `torch.nn.Module`, and `arguments` names what its `forward` takes.

    Whoever works on the device holds `lock` meanwhile.
    """

    def __init__(self, module: Any) -> None:
        self.module = module
        self.device: torch.device = module.device
        self.devices = list(dict.fromkeys(weights.device for weights in module.parameters()))
        self.lock = lock_for(self.device)
        self.rope = RopeScaling(module)
        self.arguments = set(inspect.signature(module.forward).parameters)
        self._cache_name = next((n for n in _CACHE_ARGUMENTS if n in self.arguments), None)
        self._cpu_layers = CpuLayers(module)
        for mixer in module.modules():
            if tuple(getattr(mixer, "time_step_limit", None) or _NO_LIMIT) != _NO_LIMIT:
                mixer.in_proj.register_forward_hook(partial(_limit_time_step, mixer))

    def __call__(self, rows: int, cache: Any, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """The logits after each sequence's last `rows` tokens, and the cache."""
        if "logits_to_keep" in self.arguments:
            inputs["logits_to_keep"] = rows
        if self._cache_name:
            inputs = {self._cache_name: cache, "use_cache": True} | inputs
        self.rope.reset()
        with self._cpu_layers.in_use(inputs["input_ids"].numel()):
            output = self.module(**inputs)
        return output.logits[:, -rows:], getattr(output, self._cache_name or "", None)

    def whole_pass(self, tokens: TokenIds, rows: int) -> list[torch.Tensor]:
        """The logits after the last `rows` tokens of one sequence, with no cache at all."""
        logits, _ = self(rows, None, input_ids=self._row_of(tokens), use_cache=False)
        return self.copy_rows(logits[0])

    def read(
        self, tokens: TokenIds, past: int, rows: int, cache: Any
    ) -> tuple[list[torch.Tensor], Any]:
        """As `whole_pass`, after the `past` tokens in the model's own cache, which is returned."""
        inputs = {"input_ids": self._row_of(tokens)}
        if "position_ids" in self.arguments:  # Left to itself, Bamba starts each pass at 0.
            inputs["position_ids"] = self._row_of(range(past, past + len(tokens)))
        logits, cache = self(rows, cache, **inputs)
        return self.copy_rows(logits[0]), cache

    def copy_rows(self, logits: torch.Tensor) -> list[torch.Tensor]:
        """Each row in float32, as a tensor of its own that any thread may use without the lock."""
        device = HOST if is_single_threaded(self.device) else self.device
        return [_empty_row(len(row), device).copy_(row) for row in logits]

    def _row_of(self, numbers: Sequence[int]) -> torch.Tensor:
        return upload(torch.tensor([numbers]), self.device)


def _empty_row(width: int, device: torch.device) -> torch.Tensor:
    """Room for a row of logits that may be kept for long. On the host, numpy allocates it.

    Torch asks for aligned memory, for which glibc needs a gap a little larger than the row. So the
    gap that an evicted row leaves would never hold another, and the heap would grow at each step.
    """
    if device == HOST:
        return torch.from_numpy(np.empty(width, np.float32))
    return torch.empty(width, dtype=torch.float32, device=device)


def _limit_time_step(mixer: Any, _layer: Any, _inputs: Any, projected: torch.Tensor) -> None:
    """Apply a Mamba-2 mixer's `time_step_limit` in a pass over one token, as longer passes do.

    The time step is softplus(x + bias), where x is the end of the mixer's input projection.
    """
    if projected.shape[1] == 1:
        # This is the inverse of softplus.
        low, high = torch.tensor(mixer.time_step_limit).double().expm1().log().tolist()
        projected[..., -len(mixer.dt_bias) :].clamp_(low - mixer.dt_bias, high - mixer.dt_bias)
