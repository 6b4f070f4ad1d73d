"""The notebook host."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from playground.decoding.session import Session
from playground.errors import InputError
from playground.ui.controller import Controller
from playground.views import assets


class Playground(anywidget.AnyWidget):
    """The page's inspector for a session, in a notebook. Its buttons step that session.

    The run is cut off after `max_tokens` more steps. Call `refresh` after stepping it from Python.
    """

    _esm = (Path(__file__).parent / "ui" / "widget.js").read_text(encoding="utf-8")
    _css = assets.stylesheet()
    _markup = traitlets.Unicode(assets.markup()).tag(sync=True)
    _modules = traitlets.Dict(assets.modules()).tag(sync=True)

    def __init__(self, session: Session, *, max_tokens: int = 256) -> None:
        if not isinstance(session, Session):
            raise InputError(
                f"A {type(session).__name__} is not a session.",
                hint="Pass Session(model, constraint, prompt=…).",
            )
        if not isinstance(max_tokens, int) or max_tokens < 1:
            raise InputError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}.")
        super().__init__()
        self._controller = Controller(session=session, max_tokens=len(session.steps) + max_tokens)
        self.on_msg(self._answer)

    @property
    def session(self) -> Session:
        """The session of the branch on show. Until one branches, it is the one that was given."""
        assert self._controller.session is not None
        return self._controller.session

    def refresh(self) -> None:
        """Show the session as it is now."""
        self.send({"changed": True})

    def _answer(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if message.get("plotly"):  # Asked for, not synced, so that no saved notebook holds it.
            self.send({"id": message["id"], "text": assets.PLOTLY.read_text(encoding="utf-8")})
            return
        before = self.session.trace
        text = self._controller.answer(message["request"])
        self.send({"id": message["id"], "text": text, "changed": self.session.trace != before})
