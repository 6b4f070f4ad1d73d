"""Time the phases of a step, on the host or on the model's device.

A GPU works through its queue behind the host, so the host's clock would charge that work to a
later phase. A moment on a GPU is therefore a CUDA event, which is read only when it is needed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Literal, NamedTuple, get_args

import torch

from playground.core.trace import Timing

HOST = torch.device("cpu")
Phase = Literal["mask", "apply", "advance", "sample", "statistics", "callback"]
_PHASES: tuple[Phase, ...] = get_args(Phase)


def now(device: torch.device = HOST) -> Any:
    """The moment at which the device will have done all the work that it has been given."""
    if device.type == "cuda":
        event = torch.Event(device, enable_timing=True)
        event.record(torch.cuda.current_stream(device))
        return event
    if device.type == "mps":
        torch.mps.synchronize()
    return perf_counter()


class Duration(NamedTuple):
    """The time between two moments on one device."""

    start: Any
    end: Any

    @property
    def seconds(self) -> float:
        """Reading this waits until the device has reached the end."""
        if isinstance(self.end, float):
            return float(self.end - self.start)
        self.end.synchronize()
        return float(self.start.elapsed_time(self.end)) / 1000


class StepTimer:
    """Adds up each phase of one step. A phase may be entered many times."""

    def __init__(self) -> None:
        self.durations: dict[Phase, list[Duration]] = {phase: [] for phase in _PHASES}

    @contextmanager
    def phase(self, name: Phase, device: torch.device = HOST) -> Iterator[None]:
        start = now(device)
        yield
        self.durations[name].append(Duration(start, now(device)))

    def timing(self, **model_times: Any) -> Timing:
        """The phases, together with the fields of `Timing` that only a scorer knows."""
        seconds: dict[str, Any] = {
            phase: sum((duration.seconds for duration in durations), 0.0)
            for phase, durations in self.durations.items()
        }
        # A callback runs while the matcher advances, but the user's own code is no overhead.
        seconds["advance"] -= seconds.pop("callback")
        return Timing(**seconds, **model_times)
