"""The notebook host."""

from __future__ import annotations

import json
from typing import Any, ClassVar

import anywidget

from playground.core.errors import InputError
from playground.decoding.session import Session
from playground.decoding.watching import TURN, watch
from playground.inspector import assets
from playground.inspector.controller import Controller
from playground.inspector.views.displays import html_of


class Playground(anywidget.AnyWidget):
    """The page's editor and inspector, in a notebook.

    Give a session, or the arguments of `Session`. Clicks change that session, and calls on it in
    Python repaint the widget. Play stops after `max_tokens` more steps.
    """

    # The renderer is sent when a view asks for it, so that no saved notebook holds a copy.
    _esm = assets.host_script("widget.js")
    _answering: ClassVar[Playground | None] = None

    def __init__(
        self, session: Any = None, *constraint: object, max_tokens: int = 256, **settings: Any
    ) -> None:
        if not isinstance(max_tokens, int) or max_tokens < 1:
            raise InputError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}.")
        given = _session(session or settings.pop("model", None), constraint, settings)
        self._controller = Controller.for_session(given, len(given.steps) + max_tokens)
        super().__init__()
        watch(given, self)
        self.on_msg(self._answer)

    @property
    def session(self) -> Session:
        """The session on show: the one that was given, until an edit or a branch makes another."""
        assert self._controller.runs.session is not None
        return self._controller.runs.session

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Where there is no kernel, as on a course's site, the run so far stands in for it."""
        bundle = super()._repr_mimebundle_(**options)
        return bundle and ({**bundle[0], "text/html": html_of(self.session)}, bundle[1])

    def _session_changed(self, session: Session) -> None:
        if Playground._answering is self:
            return
        # A call in a cell brings its branch into view. A click in another widget does not.
        if Playground._answering is None:
            self._controller.runs.tree.switch_to_session(session)
        if news := self._controller.unasked_update():
            self.send({"news": news})

    def _answer(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if wanted := message.get("asset"):
            plotly = wanted == "plotly"
            text = (
                assets.PLOTLY.read_text("utf-8") if plotly else json.dumps(vars(assets.renderer()))
            )
            self.send({"id": message["id"], "text": text})
            return
        with TURN:
            before, Playground._answering = (self.session, self.session.trace), self
            try:
                text = self._controller.answer(message["request"])
            finally:
                Playground._answering = None
            watch(self.session, self)
            changed = (self.session, self.session.trace) != before
            self.send({"id": message["id"], "text": text, "changed": changed})


def _session(first: Any, constraint: tuple[object, ...], settings: dict[str, Any]) -> Session:
    if isinstance(first, Session) and not constraint and not settings:
        return first
    hint = "Write Playground(session), or Playground(model, constraint, prompt=…)."
    if isinstance(first, Session):
        raise InputError("A session has its constraint and settings already.", hint=hint)
    if not hasattr(first, "vocabulary"):
        raise InputError(f"A {type(first).__name__} is not a session or a model.", hint=hint)
    return Session(first, *constraint, **settings)
