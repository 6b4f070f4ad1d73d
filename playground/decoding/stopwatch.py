"""Time the phases of a step, on the host or on the model's device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from playground.core.trace import Timing
from playground.models import clock
from playground.models.base import Cost

_PHASES = ("mask", "apply", "advance", "sample", "statistics")


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._spans: dict[str, list[clock.Span]] = {phase: [] for phase in _PHASES}
        self._asides: list[clock.Span] = []
        self._overlap: tuple[clock.Span, clock.Span] | None = None

    def host(self, phase: str) -> AbstractContextManager[None]:
        return self._timed(phase, clock.HOST)

    def device(self, phase: str) -> AbstractContextManager[None]:
        return self._timed(phase, self._device)

    @contextmanager
    def masking(self, cost: Cost) -> Iterator[None]:
        """The mask's phase, which the device spends on the pass as far as that still lasts."""
        with self.host("mask"):
            yield
        idle = clock.Span(cost.spans[-1].end, clock.now(self._device))
        self._overlap = self._overlap or (self._spans["mask"][-1], idle)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Inside the phase "advance": the user's own code, which is no part of it."""
        start = clock.now(clock.HOST)
        yield
        self._asides.append(clock.Span(start, clock.now(clock.HOST)))

    def phases(self) -> dict[str, Any]:
        """The seconds of each, as arguments of `Timing`."""
        seconds = {phase: sum((s.seconds for s in self._spans[phase]), 0.0) for phase in _PHASES}
        seconds["advance"] -= sum(span.seconds for span in self._asides)
        return seconds

    def timing(self, cost: Cost, is_first: bool, unused_rows: int) -> Timing:
        """A step also pays for the `unused_rows` of a draft that fails at it."""
        mask, idle = (span.seconds for span in self._overlap) if self._overlap else (0.0, 0.0)
        return Timing(
            forward=cost.seconds_a_row * (1 + unused_rows),
            hidden=max(0.0, mask - idle),
            shared_by=cost.rows,
            warm_up=cost.warm_up or is_first,
            **self.phases(),
        )

    @contextmanager
    def _timed(self, phase: str, device: torch.device) -> Iterator[None]:
        start = clock.now(device)
        yield
        self._spans[phase].append(clock.Span(start, clock.now(device)))
