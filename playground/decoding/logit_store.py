"""The logits after one prompt, kept so that rewinding, branching and looking back need no pass."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import torch

from playground.decoding.stopwatch import Stopwatch
from playground.models.local import Model
from playground.trace import Prompt

KEPT_BYTES = 256_000_000


class Pass(NamedTuple):
    """Logits in float32 on the model's device, and the seconds that their forward pass took."""

    logits: torch.Tensor
    seconds: float


class LogitStore:
    """Shared by a session's branches and replays. Past its bound it drops the least used."""

    def __init__(self, model: Model, prompt: Prompt) -> None:
        self._device = model.device
        self._reading = model.read(prompt)
        self._passes: OrderedDict[tuple[int, ...], Pass] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def kept(self, completion: Sequence[int]) -> Pass | None:
        return self._passes.get(tuple(completion))

    def after(self, completion: Sequence[int], last: int = 1) -> Pass:
        """With `last`, one pass gives the logits after each of the last few tokens."""
        keys = [tuple(completion[: len(completion) - back]) for back in reversed(range(last))]
        with self._lock:
            if any(key not in self._passes for key in keys):
                watch = Stopwatch(self._device)
                with watch.device("forward"):
                    rows = [
                        row.to(torch.float32, copy=True)
                        for row in self._reading.logits(completion, last)
                    ]
                seconds = watch.timing().forward / last
                for key, row in zip(keys, rows, strict=True):
                    self._bytes += 0 if key in self._passes else row.nbytes + 8 * len(key)
                    self._passes.setdefault(key, Pass(row, seconds))
            self._passes.move_to_end(keys[-1])
            while self._bytes > KEPT_BYTES and len(self._passes) > 1:
                dropped, oldest = self._passes.popitem(last=False)
                self._bytes -= oldest.logits.nbytes + 8 * len(dropped)
            return self._passes[keys[-1]]
