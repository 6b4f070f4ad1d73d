"""Where a model's weights go, in what precision, and what is said when memory runs out."""

import gc
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
import transformers

from playground.core.errors import ModelError

_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
# The weights may take this share of a GPU's free memory. The KV cache and the passes need the rest.
_WEIGHTS_SHARE = 0.85
# Only CUDA's allocator raises OutOfMemoryError. The others say one of these in a plain error.
_OOM_WORDS = ("out of memory", "allocate memory", "not enough memory", "alloc_failed", "bad_alloc")
# Two threads that use MPS at once can abort the process, even with a model each.
_PROCESS_LOCKS = {"mps": threading.RLock()}
SMALLER_MODEL = "Choose a smaller model or dtype, or reach it on a server with base_url."


def device_named(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or not available.get(device.type):
        present = ", ".join(kind for kind in available if available[kind])
        raise ModelError(f"There is no device {name!r} here.", hint=f"Choose auto or {present}.")
    return device


def dtype_for(wanted: str | torch.dtype | None, device: torch.device) -> torch.dtype:
    if wanted is None:
        if device.type == "cpu":
            return torch.float32
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    name = str(wanted).removeprefix("torch.")
    if name not in _DTYPES:
        raise ModelError(f"The dtype {name!r} is not supported.", hint=f"Use {', '.join(_DTYPES)}.")
    return _DTYPES[name]


def weight_bytes(config: Any, dtype: torch.dtype) -> int:
    """The size of the weights, counted on an empty model before anything is downloaded."""
    with torch.device("meta"):
        empty = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    return int(empty.num_parameters()) * dtype.itemsize


def placement(needed: int, free: Mapping[int, int]) -> dict[str, Any]:
    """The arguments of `from_pretrained` on several GPUs. It uses only one, if one is enough."""
    room = {index: int(size * _WEIGHTS_SHARE) for index, size in free.items()}
    roomiest = max(room, key=room.__getitem__)
    if needed <= room[roomiest]:
        return {"device_map": {"": roomiest}}
    if needed > sum(room.values()):
        raise ModelError(
            f"The weights take {needed / 1e9:,.1f} GB, and the {len(room)} GPUs have memory for "
            f"{sum(room.values()) / 1e9:,.1f} GB of them.",
            hint=SMALLER_MODEL,
        )
    return {"device_map": "auto", "max_memory": room}


def is_single_threaded(device: torch.device) -> bool:
    return device.type in _PROCESS_LOCKS


def lock_for(device: torch.device) -> AbstractContextManager[object]:
    """A lock for one model's work. All models on a single-threaded device get the same one."""
    return _PROCESS_LOCKS.get(device.type) or threading.RLock()


def upload(host: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device. From pinned memory the copy joins a GPU's queue, and the host goes on."""
    if device.type != "cuda":
        return host.to(device)
    return host.pin_memory().to(device, non_blocking=True)


@contextmanager
def out_of_memory(message: str, hint: str) -> Iterator[None]:
    """Turn running out of memory into a `ModelError`, and free what the failed work had taken."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        known = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not known and not any(words in str(error).lower() for words in _OOM_WORDS):
            raise
        traceback.clear_frames(error.__traceback__)  # Its frames hold the tensors.
        gc.collect()
        torch.cuda.empty_cache()
        raise ModelError(message, hint=hint) from None
