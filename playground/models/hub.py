"""Find a model's files, in a folder or on the Hugging Face Hub."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import huggingface_hub
from huggingface_hub.utils import tqdm

from playground.core.errors import ModelError, PlaygroundError
from playground.models.gguf_file import GgufFile

_NAME_A_GGUF = "Name one GGUF file, by its path or as owner/repository/file.gguf."
Progress = Callable[[str, float | None], None]
"""Called with a description of the work, and the fraction that is done if that is known."""


def download_weights(name: str, progress: Progress) -> None:
    """Fetch safetensors weights ahead of transformers, which has no way to report progress."""
    if os.path.isdir(name):
        return
    for cached in ("model.safetensors", "model.safetensors.index.json"):
        if isinstance(huggingface_hub.try_to_load_from_cache(name, cached), str):
            return
    bar = _reporting_bar(progress)
    huggingface_hub.snapshot_download(name, allow_patterns=["model*.safetensors"], tqdm_class=bar)


def find_gguf(name: str, progress: Progress | None = None) -> GgufFile | None:
    """The file at a path, or at `owner/repository/file.gguf`. None if `name` names no file."""
    path = os.path.expanduser(name)
    if os.path.isfile(path):  # Ollama's files have no extension.
        return GgufFile(path)
    if os.path.isdir(name) or not name.lower().endswith(".gguf"):
        return None
    *repository, file = name.split("/", 2)
    if len(repository) < 2 or os.path.isdir(repository[0] or "/"):
        raise ModelError(f"There is no file {name!r}.", hint=_NAME_A_GGUF)
    bar = _reporting_bar(progress) if progress else None
    return GgufFile(huggingface_hub.hf_hub_download("/".join(repository), file, tqdm_class=bar))


def _reporting_bar(progress: Progress) -> type[tqdm]:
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

    return ReportingBar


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
    is_gguf_repository = "gguf" in name.lower() and not name.lower().endswith(".gguf")
    if glob.glob("*.gguf", root_dir=name) and not glob.glob("config.json", root_dir=name):
        return ModelError(f"{name!r} is a folder of GGUF files.", hint=_NAME_A_GGUF)
    if not os.path.exists(os.path.expanduser(name)) and not _is_cached(name):
        hint = "Check the spelling and the connection. A gated model needs `hf auth login`."
        return ModelError(
            f"No model called {name!r} was found, as a folder or on the Hugging Face Hub.",
            hint=_NAME_A_GGUF if is_gguf_repository else hint,
        )
    return ModelError(f"The model {name!r} cannot be loaded: {detail.splitlines()[0]}")


def _is_cached(name: str) -> bool:
    owner, repository, file, *_ = *name.split("/", 2), "", ""
    where = (f"{owner}/{repository}", file) if file else (name, "config.json")
    try:
        return isinstance(huggingface_hub.try_to_load_from_cache(*where), str)
    except ValueError:
        return False
