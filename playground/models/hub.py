"""Find a model's files, in a folder or on the Hugging Face Hub."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import huggingface_hub
from huggingface_hub.utils import tqdm

from playground.core.errors import ModelError, PlaygroundError

Progress = Callable[[str, float | None], None]
"""Called with a description of the work, and the fraction that is done if that is known."""


def download_weights(name: str, progress: Progress) -> None:
    """Fetch safetensors weights ahead of transformers, which has no way to report progress."""
    if os.path.isdir(name):
        return
    for cached in ("model.safetensors", "model.safetensors.index.json"):
        if isinstance(huggingface_hub.try_to_load_from_cache(name, cached), str):
            return

    class ReportingBar(tqdm):
        done = 0.0  # A bar that is switched off does not count for itself.

        def __init__(self, *args: Any, **options: Any) -> None:
            self.counts_bytes = options.get("unit") == "B"
            super().__init__(*args, **options)

        def update(self, n: float | None = 1) -> Any:
            self.done += n or 0
            if self.counts_bytes and self.total:
                progress(f"Downloading {self.total / 1e6:,.0f} MB", min(self.done / self.total, 1))
            return super().update(n)

    weights = ["model*.safetensors"]
    huggingface_hub.snapshot_download(name, allow_patterns=weights, tqdm_class=ReportingBar)


@contextmanager
def load_errors(name: str) -> Iterator[None]:
    """Turn whatever goes wrong in loading `name` into one plain `ModelError`."""
    if not name.strip():
        raise ModelError("No model was named.")
    try:
        yield
    except PlaygroundError:
        raise
    except Exception as error:
        raise _as_model_error(name, error) from error


def _as_model_error(name: str, error: Exception) -> ModelError:
    detail = str(error).strip() or repr(error)
    if "trust_remote_code" in detail:
        return ModelError(
            f"The model {name!r} needs code from its own repository, which is never run here.",
            hint="Choose a model whose architecture is part of transformers.",
        )
    if not os.path.isdir(name) and not _is_cached(name):
        return ModelError(
            f"No model called {name!r} was found, as a folder or on the Hugging Face Hub.",
            hint="Check the spelling and the connection. A gated model needs `hf auth login`.",
        )
    return ModelError(f"The model {name!r} cannot be loaded: {detail.splitlines()[0]}")


def _is_cached(name: str) -> bool:
    try:
        return isinstance(huggingface_hub.try_to_load_from_cache(name, "config.json"), str)
    except ValueError:
        return False
