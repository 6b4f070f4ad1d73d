"""Time the phases of a step, on the host or on the model's device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from time import perf_counter
from typing import Any

import torch

from playground.trace import Timing


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._seconds = {phase.name: 0.0 for phase in fields(Timing)}
        self._events: list[tuple[str, Any, Any]] = []

    @contextmanager
    def host(self, phase: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self._seconds[phase] += perf_counter() - start

    @contextmanager
    def device(self, phase: str) -> Iterator[None]:
        """A GPU runs behind the host, whose clock would charge its work to a later phase."""
        if self._device.type != "cuda":
            with self.host(phase):
                yield
                if self._device.type == "mps":
                    torch.mps.synchronize()
            return
        stream = torch.cuda.current_stream(self._device)
        start, end = (torch.Event(self._device, enable_timing=True) for _ in range(2))
        start.record(stream)
        yield
        end.record(stream)
        self._events.append((phase, start, end))

    def add(self, phase: str, seconds: float) -> None:
        self._seconds[phase] += seconds

    def timing(self) -> Timing:
        seconds = dict(self._seconds)
        for phase, start, end in self._events:
            end.synchronize()
            seconds[phase] += start.elapsed_time(end) / 1000
        return Timing(**seconds)
