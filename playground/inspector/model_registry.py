"""The models that all of a server's visitors share. They are loaded in the background."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from playground.core.errors import ModelError, PlaygroundError
from playground.decoding.callbacks.state import Callback
from playground.examples import FIRST, load_examples
from playground.inspector.protocol import ModelStatus
from playground.inspector.views.tokens import vocabulary_map

if TYPE_CHECKING:
    from playground.models.base import Model

_log = logging.getLogger(__name__)
_MAX_UNLISTED_MODELS = 2


@dataclass
class _Entry:
    """A model that is loading, is loaded or has failed. `progress` is a message and a share."""

    progress: tuple[str, float | None] = ("Waiting to load", None)
    model: Model | None = None
    error: PlaygroundError | None = None
    done: threading.Event = field(default_factory=threading.Event)


class ModelRegistry:
    """Loads and holds the `offered` models, which the operator listed. The first is the default.

    With `any_model` the page may name others, and the two most recently used of those stay loaded.
    `functions` are the callbacks that the operator registered, by name. `engine` is the default
    engine. `load_options` go to `load_model`.
    """

    def __init__(
        self,
        offered: Iterable[str],
        device: str,
        *,
        any_model: bool,
        functions: Mapping[str, Callback] | None = None,
        engine: str = "auto",
        **load_options: Any,
    ) -> None:
        self.engine = engine
        self.functions = dict(functions or {})
        self.offered = tuple(dict.fromkeys(offered))
        self.any_model = any_model
        self._device = device
        self._load_options = load_options
        self._entries: dict[str, _Entry] = {}  # The most recently used is last.
        self._lock = threading.Lock()
        self._loading_lock = threading.Lock()

    def fetch(self, name: str) -> tuple[ModelStatus, Model | None]:
        """The model if it is ready; otherwise start loading it. Never waits.

        A failed load raises `ModelError` once, and is tried again on the next call.
        """
        if name not in self.offered and not self.any_model:
            hint = f"Choose one of {', '.join(self.offered)}."
            raise ModelError(f"This server does not offer the model {name!r}.", hint=hint)
        with self._lock:
            entry = self._entries.pop(name, None)
            if entry is None:
                entry = _Entry()
                threading.Thread(target=self._load, args=(name, entry), daemon=True).start()
            elif entry.error:
                raise ModelError(entry.error.message, hint=entry.error.hint)
            self._entries[name] = entry
            loaded = [other for other, its_entry in self._entries.items() if its_entry.model]
            unlisted = [other for other in loaded if other not in self.offered]
            for stale in unlisted[:-_MAX_UNLISTED_MODELS]:
                del self._entries[stale]
        if (model := entry.model) is None:
            return ModelStatus(name, False, *entry.progress), None
        return status_of(model), model

    def wait(self) -> None:
        """Return once the models that are loading now have loaded or failed."""
        with self._lock:
            entries = list(self._entries.values())
        for entry in entries:
            entry.done.wait()

    def _load(self, name: str, entry: _Entry) -> None:
        def report(message: str, share: float | None) -> None:
            entry.progress = message, share

        try:
            # transformers changes process-wide state while it builds a model.
            with self._loading_lock:
                report("Starting PyTorch", None)
                from playground.models.loading import load_model

                model = load_model(name, self._device, progress=report, **self._load_options)
            vocabulary_map(model.vocabulary)  # It is cached, so the first reply need not wait.
            entry.model = model
        except PlaygroundError as error:
            _log.warning("%s", error)
            entry.error = error
        except Exception as error:
            _log.exception("Loading %r failed", name)
            entry.error = ModelError(f"The model {name!r} cannot be loaded: {error}")
        finally:
            entry.done.set()


class OneModel(ModelRegistry):
    """For a widget or a component. It holds the model that the user has already loaded."""

    def __init__(self, model: Model, functions: Mapping[str, Callback]) -> None:
        super().__init__([model.info.name], model.info.device, any_model=False, functions=functions)
        self._model = model

    def fetch(self, name: str) -> tuple[ModelStatus, Model]:
        return status_of(self._model), self._model


class NoModels(ModelRegistry):
    """The registry of `--no-model`. It lists the examples' models, and refuses to load them."""

    def __init__(self) -> None:
        examples = load_examples()
        names = [example.model for example in (examples[FIRST], *examples.values())]
        super().__init__(names, "cpu", any_model=False)

    def fetch(self, name: str) -> NoReturn:
        raise needs_model()


def needs_model(what: str = "That") -> ModelError:
    return ModelError(
        f"{what} needs a model, and the playground was started with --no-model.",
        hint="Test texts work without one. Choose an example, or open a saved run, to replay it.",
    )


def status_of(model: Model) -> ModelStatus:
    info = model.info
    where = "on a server" if info.is_remote else f"{info.device} · {info.dtype}"
    return ModelStatus(info.name, True, where, chat=model.has_chat_template, thinks=model.thinks)
