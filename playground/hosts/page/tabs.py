"""One controller for each open browser tab."""

from __future__ import annotations

import time
from dataclasses import dataclass

from playground.core.limits import limits
from playground.hosts.server.refusals import Refusal
from playground.inspector.controller import Controller
from playground.inspector.model_registry import ModelRegistry


@dataclass
class _Tab:
    controller: Controller
    used: float = 0.0
    size: int = 0


class Tabs:
    """Controllers by the secret id that a tab gives itself. Use it from one thread.

    The tabs idle longest make room, and their pages make their runs again when they come back.
    """

    def __init__(self, registry: ModelRegistry) -> None:
        self._registry = registry
        self._tabs: dict[str, _Tab] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tabs

    def controller(self, name: str) -> Controller:
        if name not in self._tabs:
            self._tabs[name] = self._open()
        self.note_use(name)
        return self._tabs[name].controller

    def note_use(self, name: str) -> None:
        """Call it after an action too, since the tab may have grown."""
        if tab := self._tabs.pop(name, None):
            tab.used, tab.size = time.monotonic(), tab.controller.runs.size
            while self._size() + tab.size > limits.open_steps and self._drop_idlest():
                pass
            self._tabs[name] = tab

    def close(self, name: str) -> None:
        self._tabs.pop(name, None)

    def _open(self) -> _Tab:
        while len(self._tabs) >= limits.open_runs:
            if not self._drop_idlest():
                raise Refusal.past("open_runs", f"{len(self._tabs):,} tabs are in use", 429)
        while self._size() > limits.open_steps:
            if not self._drop_idlest():
                raise Refusal.past("open_steps", "The tabs in use hold all there is room for", 429)
        return _Tab(Controller.for_page(self._registry))

    def _size(self) -> int:
        return sum(tab.size for tab in self._tabs.values())

    def _drop_idlest(self) -> bool:
        """One that is in use stays, since it would come back at once and push out another."""
        name = next(iter(self._tabs), None)
        if name is None or time.monotonic() - self._tabs[name].used < limits.idle_seconds:
            return False
        del self._tabs[name]
        return True
