"""Find a model's files, in a folder or on the Hugging Face Hub."""

import glob
import json
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils import tqdm

from playground.core.errors import ModelError, PlaygroundError
from playground.models.gguf_file import GgufFile, cut_short

_NAME_A_GGUF = "Name one GGUF file, by its path or as owner/repository/file.gguf."
_MODEL_FILES = ("*.safetensors", "*.index.json", "config.json", "tokenizer*.json", "vocab.json")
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


def check_optional_file(name: str, file: str) -> None:
    """A model may lack this JSON file, so transformers also goes on if it cannot get or read it.

    The model would then silently have other end tokens, or no chat template.
    """
    path: object = os.path.join(name, file)
    if not os.path.isdir(name):
        try:
            path = huggingface_hub.try_to_load_from_cache(name, file)
            path = path or huggingface_hub.hf_hub_download(name, file)
        except Exception as error:
            if _download_failure(error):
                raise
    if isinstance(path, str) and os.path.isfile(path) and not _is_whole(Path(path)):
        raise cut_short(path)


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
    if failure := _download_failure(error):
        cause = (str(failure).strip() or repr(failure)).splitlines()[0].rstrip(".")
        hint = "Check the connection and the free disk space, and load it again."
        return ModelError(f"The download of {name!r} broke off: {cause}.", hint=hint)
    if damaged := next((path for path in _files_of(name) if not _is_whole(path)), None):
        return cut_short(str(damaged))
    is_gguf_repository = "gguf" in name.lower() and not name.lower().endswith(".gguf")
    if glob.glob("*.gguf", root_dir=name) and not glob.glob("config.json", root_dir=name):
        return ModelError(f"{name!r} is a folder of GGUF files.", hint=_NAME_A_GGUF)
    if not os.path.exists(os.path.expanduser(name)) and not _cached_file(name):
        hint = "Check the spelling and the connection. A gated model needs `hf auth login`."
        return ModelError(
            f"No model called {name!r} was found, as a folder or on the Hugging Face Hub.",
            hint=_NAME_A_GGUF if is_gguf_repository else hint,
        )
    return ModelError(f"The model {name!r} cannot be loaded: {detail.splitlines()[0]}")


def _download_failure(error: BaseException | None) -> BaseException | None:
    """Of an error and its causes, the one that was raised while a file's bytes were coming in."""
    while error is not None:
        functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
        if functions & {"http_get", "xet_get"}:
            return error
        error = error.__cause__ or error.__context__
    return None


def _files_of(name: str) -> list[Path]:
    """The files of a model that is in a folder or in the Hub's cache."""
    folder = name if os.path.isdir(name) else os.path.dirname(_cached_file(name) or "")
    return [path for each in _MODEL_FILES if folder for path in sorted(Path(folder).glob(each))]


def _is_whole(path: Path) -> bool:
    """A safetensors file is the length of a JSON header, that header, and the tensors it lists."""
    try:
        with path.open("rb") as file:
            if path.suffix == ".json":
                json.load(file)
                return True
            size = path.stat().st_size
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), size)))
            ends = (entry["data_offsets"][1] for entry in header.values() if "shape" in entry)
            return bool(file.tell() + max(ends, default=0) <= size)
    except (ValueError, LookupError, AttributeError, TypeError):
        return False
    except OSError:  # That has a message of its own.
        return True


def _cached_file(name: str) -> str | None:
    owner, repository, file, *_ = *name.split("/", 2), "", ""
    where = (f"{owner}/{repository}", file) if file else (name, "config.json")
    try:
        path = huggingface_hub.try_to_load_from_cache(*where)
    except ValueError:
        return None
    return path if isinstance(path, str) else None
