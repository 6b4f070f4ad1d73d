"""One controller for each open browser tab."""

from __future__ import annotations

import threading

from playground.ui.controller import Controller
from playground.ui.replay_controller import controller_for
from playground.ui.shelf import Shelf


class Tabs:
    """Controllers by the random id that a tab gives itself. The one idle longest makes room."""

    def __init__(self, shelf: Shelf, most: int = 64) -> None:
        self._shelf = shelf
        self._most = most
        self._controllers: dict[str, Controller] = {}
        self._lock = threading.Lock()

    def controller(self, tab: str) -> Controller:
        with self._lock:
            controller = self._controllers.pop(tab, None) or controller_for(self._shelf)
            self._controllers[tab] = controller
            if len(self._controllers) > self._most:
                del self._controllers[next(iter(self._controllers))]
            return controller

    def close(self, tab: str) -> None:
        with self._lock:
            self._controllers.pop(tab, None)
