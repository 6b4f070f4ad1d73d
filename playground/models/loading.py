"""Load a model here, or connect to one on a server."""

import os

import torch

from playground.core.errors import ModelError
from playground.models.base import Model
from playground.models.hub import Progress
from playground.models.local.model import load_local
from playground.models.remote.model import connect


def load_model(
    name: str | os.PathLike[str],
    device: str = "auto",
    *,
    dtype: str | torch.dtype | None = None,
    cuda_graphs: bool = False,
    base_url: str | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Load a causal model by its Hub name or its folder. Code from a repository is never run.

    `device="auto"` takes CUDA, then MPS, then the CPU, and several GPUs if one is too small. The
    default `dtype` is float32 on a CPU and half precision on a GPU. `progress(message, share)`
    hears of the download; `share` may be None. `cuda_graphs` gives a step fixed shapes, and on CUDA
    replays it from a recorded graph.

    With `base_url`, an OpenAI-compatible server runs the model, and `name` is what it calls it.
    Only the `tokenizer` is loaded, by default that of `name`. The key is `OPENAI_API_KEY`.
    """
    name, report = os.fspath(name), progress or (lambda message, share: None)
    if base_url is not None:
        if dtype is not None or cuda_graphs or device not in ("auto", "cpu"):
            raise ModelError("A model on a server takes no device, dtype or CUDA graphs from here.")
        return connect(name, base_url, None if tokenizer is None else os.fspath(tokenizer), report)
    if tokenizer is not None:
        raise ModelError(
            "A tokenizer is named only for a model on a server. A local one has its own.",
            hint="Give base_url= or --base-url too.",
        )
    return load_local(name, device, dtype, cuda_graphs, progress)
