"""Moments on a device's own timeline.

A GPU runs behind the host, whose clock would charge its work to a later phase. So a moment there is
a CUDA event, which is read only when a figure is wanted.
"""

from __future__ import annotations

from time import perf_counter
from typing import Any, NamedTuple

import torch

HOST = torch.device("cpu")


def now(device: torch.device = HOST) -> Any:
    """The moment at which the device will have done all that it has been given."""
    if device.type == "cuda":
        event = torch.Event(device, enable_timing=True)
        event.record(torch.cuda.current_stream(device))
        return event
    if device.type == "mps":
        torch.mps.synchronize()
    return perf_counter()


class Span(NamedTuple):
    start: Any
    end: Any

    @property
    def seconds(self) -> float:
        """Waits for the device to get there."""
        if isinstance(self.end, float):
            return float(self.end - self.start)
        self.end.synchronize()
        return float(self.start.elapsed_time(self.end)) / 1000
