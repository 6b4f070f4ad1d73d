"""Where a model's weights go, in what precision, and what is said when memory runs out."""

import copy
import gc
import re
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
import transformers
from transformers.quantizers import AutoHfQuantizer

from playground.core.errors import ModelError

_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
# These families overflow in float16, whatever dtype a checkpoint of theirs was saved in.
_OVERFLOW_FLOAT16 = ("gemma2", "gemma3", "gemma4", "glm4")
_BITS_OF_METHOD = {"fp8": 8, "fbgemm_fp8": 8, "eetq": 8, "mxfp4": 4}
_NOT_QUANTIZED_KEYS = ("modules_to_not_convert", "llm_int8_skip_modules", "ignore")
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


def dtype_named(wanted: str | torch.dtype | None) -> torch.dtype | None:
    """None stands for the default, which depends on the device and the checkpoint."""
    name = str(wanted).removeprefix("torch.")
    if name not in (*_DTYPES, "auto", "None"):
        raise ModelError(f"The dtype {name!r} is not supported.", hint=f"Use {', '.join(_DTYPES)}.")
    return _DTYPES.get(name)


def default_dtype(config: Any, device: torch.device) -> torch.dtype:
    """float16 ends at 65,504. A model that was trained in bfloat16 may well compute more."""
    if device.type == "cpu":
        return torch.float32
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    may_overflow = any(
        part.dtype == torch.bfloat16 or part.model_type.startswith(_OVERFLOW_FLOAT16)
        for part in (config, config.get_text_config())
    )
    return torch.bfloat16 if native or may_overflow else torch.float16


def auto_class(config: Any) -> Any:
    """The class of transformers that makes this a causal model, or None if it is not one.

    A multimodal model is kept whole. Given only text, it runs only its language model.
    """
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        masked_only = all("MaskedLM" in name for name in config.architectures or ["unknown"])
        return None if masked_only else transformers.AutoModelForCausalLM
    is_wrapper = type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
    is_decoder = not (config.is_encoder_decoder or config.get_text_config().is_encoder_decoder)
    return transformers.AutoModelForMultimodalLM if is_wrapper and is_decoder else None


def quantization_of(config: Any) -> dict[str, Any]:
    """The checkpoint's `quantization_config`, which is empty if it is not quantised."""
    found = (getattr(c, "quantization_config", None) for c in (config, config.get_text_config()))
    return dict(next(filter(None, found), {}))


def weight_bytes(config: Any, dtype: torch.dtype) -> int:
    """The size of the weights, counted on an empty model before anything is downloaded."""
    with torch.device("meta"):
        empty = auto_class(config).from_config(copy.deepcopy(config), trust_remote_code=False)
    quantization = quantization_of(config)
    bits = _bits_per_weight(quantization) or 8 * dtype.itemsize
    # A method packs the matrices, but for the embeddings and the modules that it lists.
    listed = [pattern for key in _NOT_QUANTIZED_KEYS for pattern in quantization.get(key) or ()]
    patterns = [p[3:] if p.startswith("re:") else p.replace("*", ".*") for p in listed]
    unpacked = re.compile("|".join(["embed|lm_head|wte", *(rf"(?:{p})\b" for p in patterns)]))
    total = 0.0
    for name, weights in empty.named_parameters():
        is_packed = weights.ndim > 1 and not unpacked.search(name)
        total += weights.numel() * (bits / 8 if is_packed else dtype.itemsize)
    return int(total)


def _bits_per_weight(quantization: dict[str, Any]) -> float | None:
    """With its share of a group's scale. None if the weights are unpacked, or it is unknown."""
    method = quantization.get("quant_method")
    if method in ("fp8", "mxfp4"):
        # transformers unpacks these two where the GPU or the installed kernels cannot run them.
        quantizer = AutoHfQuantizer.from_config(quantization, pre_quantized=True)
        quantizer.validate_environment(device_map="auto")
        if quantizer.quantization_config.dequantize:
            return None
    if groups := quantization.get("config_groups"):  # This is the form of compressed-tensors.
        quantization = next(iter(groups.values())).get("weights") or {}
    stated = quantization.get("bits") or quantization.get("num_bits")
    flagged = next((n for n in (4, 8) if quantization.get(f"load_in_{n}bit")), None)
    bits = stated or flagged or _BITS_OF_METHOD.get(method or "")
    group_size = quantization.get("group_size") or (64 if bits == 4 else 0)
    return bits + 16 / group_size if bits and group_size > 0 else bits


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
