"""Load a model here, or connect to one on a server."""

import os
from typing import Any, Literal

import torch
import transformers

from playground.core.arguments import check_types
from playground.core.errors import ModelError
from playground.models import devices
from playground.models.base import Model
from playground.models.hub import Progress, download_weights, find_gguf, load_errors
from playground.models.local.model import LocalModel
from playground.models.notebook_progress import progress_as_text
from playground.models.remote.connection import Connection
from playground.models.remote.model import RemoteModel, check_logprobs
from playground.models.tokenizer import load_tokenizer, load_tokenizer_and_vocabulary


@check_types("name", "cuda_graphs", "base_url", "tokenizer", "progress")
def load_model(
    name: str | os.PathLike[str],
    device: str = "auto",
    *,
    dtype: str | torch.dtype | None = None,
    cuda_graphs: bool = False,
    base_url: str | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    progress: Progress | Literal[False] | None = None,
) -> Model:
    """Load a causal model by its Hub name or its folder. Code from a repository is never run.

    A multimodal model is run on text. A GGUF file is named by its path, or as
    `owner/repository/file.gguf`.

    `device="auto"` takes CUDA, then MPS, then the CPU, and several GPUs if one is too small. The
    default `dtype` is float32 on a CPU and half precision on a GPU. `progress(message, share)`
    hears of the download; `share` may be None. `cuda_graphs` gives a step fixed shapes, and on CUDA
    replays it from a recorded graph.

    With `base_url`, an OpenAI-compatible server runs the model, and `name` is what it calls it.
    Only the `tokenizer` is loaded, by default that of `name`. The key is `OPENAI_API_KEY`.
    """
    name, progress = os.fspath(name), progress or None
    if base_url is not None:
        if dtype not in (None, "auto") or cuda_graphs or device not in ("auto", "cpu"):
            raise ModelError("A model on a server takes no device, dtype or CUDA graphs from here.")
        tokenizer = None if tokenizer is None else os.fspath(tokenizer)
        with progress_as_text(progress) as report:
            return _connect(name, base_url, tokenizer, report or _report_nothing)
    if tokenizer is not None:
        raise ModelError(
            "A tokenizer is named only for a model on a server. A local one has its own.",
            hint="Give base_url= or --base-url too.",
        )
    with progress_as_text(progress) as report:
        return _load_local(name, device, dtype, cuda_graphs, report or _report_nothing)


def _report_nothing(message: str, share: float | None) -> None:
    """With this as the `progress`, transformers downloads the weights itself."""


def _load_local(
    name: str, device: str, dtype: str | torch.dtype | None, cuda_graphs: bool, report: Progress
) -> LocalModel:
    place = devices.device_named(device)
    precision = devices.dtype_named(dtype)
    too_large = f"The model {name!r} ran out of memory while it was loaded on {place}."
    with load_errors(name), devices.out_of_memory(too_large, devices.SMALLER_MODEL):
        report("Fetching the tokenizer", None)
        file = find_gguf(name, None if report is _report_nothing else report)
        config = file.config() if file else _causal_config(name)
        tokenizer = file.tokenizer() if file else load_tokenizer(name)
        precision = precision or devices.default_dtype(config, place)
        placement: dict[str, Any] = {}
        if device == "auto" and torch.cuda.device_count() > 1:
            free = {i: torch.cuda.mem_get_info(i)[0] for i in range(torch.cuda.device_count())}
            placement = devices.placement(devices.weight_bytes(config, precision), free)
        elif devices.quantization_of(config):  # Packed weights cannot be moved later.
            placement = {"device_map": {"": place}}
        if not file and report is not _report_nothing:
            download_weights(name, report)
        report("Loading the weights", None)
        options = {"dtype": precision, "trust_remote_code": False, **placement}
        if placement and devices.is_single_threaded(place):
            os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"  # Else transformers loads on many threads.
        with devices.lock_for(place if placement else torch.device("cpu")):
            network = file.network(config, **options) if file else _network(name, config, **options)
        with devices.lock_for(place):
            if not placement:
                network = network.to(place)
            if devices.auto_class(config) is not transformers.AutoModelForCausalLM:
                _check_reads_text(name, network)
        return LocalModel(network, tokenizer, name, cuda_graphs)


def _causal_config(name: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if devices.auto_class(config) is None:
        raise _not_causal(name)
    return config


def _network(name: str, config: Any, **options: Any) -> Any:
    auto_class = devices.auto_class(config)
    if auto_class is transformers.AutoModelForCausalLM:
        return auto_class.from_pretrained(name, **options)
    wrapper, report = auto_class.from_pretrained(name, output_loading_info=True, **options)
    # transformers fills missing weights with random numbers. That does no harm in a vision tower.
    for_text = set(wrapper.get_decoder().parameters())
    for key, weights in wrapper.named_parameters():
        if key in report["missing_keys"] and (weights in for_text or "lm_head" in key):
            raise ModelError(f"The model {name!r} lacks the weights {key}.")
    return wrapper


@torch.inference_mode()
def _check_reads_text(name: str, wrapper: Any) -> None:
    """Some multimodal models need an image, and in some a token also attends to later ones."""
    token_ids = torch.tensor([[3, 1, 4], [3, 5, 9]], device=wrapper.device)
    try:
        ours, theirs = wrapper(input_ids=token_ids).logits[:, 0].float().cpu()
    except (TypeError, ValueError, AttributeError) as error:
        raise ModelError(f"{name!r} cannot be run on text alone: {error}") from error
    if (ours - theirs).abs().max() > 0.02 * ours.abs().max():
        raise _not_causal(name)


def _not_causal(name: str) -> ModelError:
    return ModelError(
        f"{name!r} is not a causal language model.",
        hint="Choose a model that writes text from left to right, such as GPT-2 or Llama.",
    )


def _connect(name: str, base_url: str, tokenizer: str | None, report: Progress) -> RemoteModel:
    if not name.strip():
        raise ModelError("No model was named.")
    connection = Connection(base_url)
    report("Fetching the tokenizer", None)
    try:
        loaded = load_tokenizer_and_vocabulary(name if tokenizer is None else tokenizer)
    except ModelError as error:
        if tokenizer is not None:
            raise
        check_logprobs(connection, name)  # No tokenizer would help with a server that has none.
        hint = "If only the server knows it by that name, give tokenizer= or --tokenizer."
        raise ModelError(error.message, hint=hint) from error
    report("Connecting to the server", None)
    return RemoteModel(name, connection, *loaded)
