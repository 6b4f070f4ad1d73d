"""The models that all tabs share, loaded in the background."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.core.errors import ModelError, PlaygroundError
from playground.decoding.callbacks.state import Callback
from playground.inspector.messages import ModelStatus
from playground.inspector.views.vocabulary_map import vocabulary_map

if TYPE_CHECKING:
    from playground.models.base import Model

_log = logging.getLogger(__name__)
_MOST_UNLISTED = 2


@dataclass
class _Slot:
    progress: tuple[str, float | None] = ("Waiting to load", None)
    model: Model | None = None
    error: PlaygroundError | None = None


class ModelRegistry:
    """Keeps the `offered` models, which the operator listed. The first is the default.

    With `any_model` the page may name others, of which the last few are kept. `functions` are the
    callbacks that the operator registered, by name, and `engine` is the default engine.
    With `base_url`, that server runs the models.
    """

    def __init__(
        self,
        offered: Iterable[str],
        device: str,
        *,
        any_model: bool,
        functions: Mapping[str, Callback] | None = None,
        engine: str = "auto",
        base_url: str | None = None,
        tokenizer: str | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        self.engine = engine
        self.functions = dict(functions or {})
        self.offered = tuple(dict.fromkeys(offered))
        self.any_model = any_model
        self._device, self._base_url, self._tokenizer = device, base_url, tokenizer
        self._cuda_graphs = cuda_graphs
        self._slots: dict[str, _Slot] = {}
        self._lock = threading.Lock()
        self._one_at_a_time = threading.Lock()

    def fetch(self, name: str) -> tuple[ModelStatus, Model | None]:
        """The model if it is ready; otherwise start loading it. Never waits.

        A failed load raises `ModelError` once, and is tried again on the next call.
        """
        if name not in self.offered and not self.any_model:
            hint = f"Choose one of {', '.join(self.offered)}."
            raise ModelError(f"This server does not offer the model {name!r}.", hint=hint)
        with self._lock:
            slot = self._slots.pop(name, None)
            if slot is None:
                slot = _Slot()
                threading.Thread(target=self._load, args=(name, slot), daemon=True).start()
            elif slot.error:
                raise ModelError(slot.error.message, hint=slot.error.hint)
            self._slots[name] = slot
            unlisted = [n for n, s in self._slots.items() if s.model and n not in self.offered]
            for stale in unlisted[:-_MOST_UNLISTED]:
                del self._slots[stale]
        if (model := slot.model) is None:
            return ModelStatus(name, False, *slot.progress), None
        return status_of(model), model

    def _load(self, name: str, slot: _Slot) -> None:
        def report(message: str, share: float | None) -> None:
            slot.progress = message, share

        try:
            # transformers changes process-wide state while it builds a model.
            with self._one_at_a_time:
                report("Starting PyTorch", None)
                from playground.models.loading import load_model

                model = load_model(
                    name,
                    self._device,
                    base_url=self._base_url,
                    tokenizer=self._tokenizer,
                    cuda_graphs=self._cuda_graphs,
                    progress=report,
                )
            vocabulary_map(model.vocabulary)
            slot.model = model
        except PlaygroundError as error:
            _log.warning("%s", error)
            slot.error = error
        except Exception as error:
            _log.exception("Loading %r failed", name)
            slot.error = ModelError(f"The model {name!r} cannot be loaded: {error}")


def status_of(model: Model) -> ModelStatus:
    info = model.info
    where = f"{info.device} · {info.dtype}" if model.whole_logits else "on a server"
    return ModelStatus(info.name, True, where, chat=model.has_chat_template)
