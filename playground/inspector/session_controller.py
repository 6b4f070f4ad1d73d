"""The controller of a widget, which starts from a session that was made in Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from playground.core.trace import CallbackSource
from playground.decoding.callbacks.state import Callback
from playground.examples.engines import lending
from playground.inspector.controller import Controller
from playground.inspector.messages import ModelStatus, Reply, Request, Seen, write_reply
from playground.inspector.model_registry import ModelRegistry, status_of
from playground.inspector.runs import Runs
from playground.inspector.setups import setup_of_trace

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model


class SessionController(Controller):
    """The editor names the session's constraint and functions, and they stand for themselves."""

    def __init__(self, session: Session, max_tokens: int) -> None:
        callbacks, functions = _named_callbacks(session)
        super().__init__(_OneModel(session.model, functions), max_tokens=max_tokens)
        setup = setup_of_trace(replace(session.trace, callbacks=callbacks))
        self._lent = {setup.constraint: session.constraint} if session.constraint else {}
        self._runs = Runs(session, setup)

    @property
    def _actions(self) -> dict[str, Callable[[Request, Reply], None]]:
        return super()._actions | {"show": self._show_with_setup}

    def answer(self, text: str) -> str:
        with lending(self._lent):
            return super().answer(text)

    def news(self, session: Session | None) -> str | None:
        """A reply with what has changed since the last one, after showing `session`'s branch."""
        tree, last, reply = self._require_runs().tree, self._shown, Reply()
        tree.current = next((b for b in tree.all if b.session is session), tree.current)
        if last is None:
            return None
        vocabulary = last.session.model.vocabulary.fingerprint
        seen = Seen(run=last.run_id, steps=len(last.steps), vocabulary=vocabulary)
        self._show_with_setup(Request(action="show", seen=seen), reply)
        return write_reply(reply)

    def _show_with_setup(self, request: Request, reply: Reply) -> None:
        reply.restored = self._require_runs().setup
        self._show(request, reply)

    def _open(self, request: Request, reply: Reply) -> None:
        super()._open(request, reply)
        assert reply.choices is not None
        own = [source.source for source in self._lent if source.kind == "python"]
        programs = tuple(dict.fromkeys([*own, *reply.choices.programs]))
        reply.choices = replace(reply.choices, programs=programs)
        runs = self._require_runs()
        reply.restored, reply.model = runs.setup, status_of(runs.session.model)
        self._show(request, reply)

    def _reset(self, request: Request, reply: Reply) -> None:
        """Without an edit the session itself is rewound, so that its variable follows."""
        runs = self._require_runs()
        if request.setup in (None, runs.setup) and (len(runs.tree.all) == 1 or runs.is_spare):
            runs.session.rewind(0)
            self._show(request, reply)
        else:
            super()._reset(request, reply)


class _OneModel(ModelRegistry):
    def __init__(self, model: Model, functions: dict[str, Callback]) -> None:
        super().__init__([model.info.name], model.info.device, any_model=False, functions=functions)
        self._model = model

    def fetch(self, name: str) -> tuple[ModelStatus, Model]:
        return status_of(self._model), self._model


def _named_callbacks(session: Session) -> tuple[tuple[CallbackSource, ...], dict[str, Callback]]:
    """Two functions can have one name, as lambdas do. The second is told apart by its path."""
    sources, functions = [], dict[str, Callback]()
    for source, function in zip(session.trace.callbacks, session.callbacks.values(), strict=True):
        if source.kind == "function":
            if functions.get(source.text, function) is not function:
                source = replace(source, text=f"{source.text} at {source.path}")
            functions[source.text] = function
        sources.append(source)
    return tuple(sources), functions
