"""How many bytes the KV cache of one model may take."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from time import monotonic

import psutil
import torch

from playground.core.limits import limits

# The rest of the memory is left to the passes, the prefix cache and other programs.
_SHARE = 0.5
_MEASURE_EVERY_SECONDS = 1.0
# Where Linux states a container's memory limit, in version 2 and in version 1 of cgroups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class KVBudget:
    """The limit `kv_cache_bytes` if that is set, and otherwise a share of the free memory."""

    def __init__(self, devices: Iterable[torch.device]) -> None:
        self._devices = list(devices)
        self._bytes = 0
        self._measured_at = -math.inf

    def bytes(self, held: int) -> int:
        """`held` is the size of the cache now. That memory is not free, but is the cache's own."""
        if limits.kv_cache_bytes != "auto":
            return limits.kv_cache_bytes
        if monotonic() - self._measured_at >= _MEASURE_EVERY_SECONDS:
            free = min(free_bytes(device) for device in self._devices)
            self._bytes, self._measured_at = int(_SHARE * (free + held)), monotonic()
        return self._bytes


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        # The driver counts as taken what torch has freed and keeps for its next tensors.
        return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    bounds = [psutil.virtual_memory().available]
    if device.type == "mps":  # It shares the host's memory, and may use only a part.
        bounds.append(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # With no limit the file is missing, or says "max".
            bounds.append(int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return max(0, int(min(bounds)))
