"""One controller for each open browser tab, within the server's limits on tabs and on memory."""

import time
from collections import OrderedDict
from dataclasses import dataclass

from playground.core.limits import limits
from playground.hosts.server.errors import HttpError
from playground.inspector.controller import Controller
from playground.inspector.model_registry import ModelRegistry


@dataclass
class _Tab:
    controller: Controller
    last_used: float = 0.0
    size: int = 0


class Tabs:
    """Controllers by the secret id that a tab gives itself. Use it from one thread.

    It evicts the least recently used tab, whose page recreates its runs if it comes back. Unlike
    an LRU cache it never evicts a tab that is in use, which would come back at once and evict
    another. It refuses the newcomer instead.
    """

    def __init__(self, registry: ModelRegistry) -> None:
        self._registry = registry
        self._tabs: OrderedDict[str, _Tab] = OrderedDict()

    def __contains__(self, tab_id: str) -> bool:
        return tab_id in self._tabs

    def controller(self, tab_id: str) -> Controller:
        if tab_id not in self._tabs:
            self._require_room()
            self._tabs[tab_id] = _Tab(Controller.for_page(self._registry))
        self.touch(tab_id)
        return self._tabs[tab_id].controller

    def touch(self, tab_id: str) -> None:
        """Mark the tab as used, and measure it again, since its runs may have grown."""
        tab = self._tabs.pop(tab_id, None)  # It is taken out, so that it cannot evict itself.
        if tab is None:
            return
        tab.last_used = time.monotonic()
        tab.size = tab.controller.runs.size
        while self._total_size() + tab.size > limits.open_steps:
            if not self._evict_one():
                break
        self._tabs[tab_id] = tab

    def close(self, tab_id: str) -> None:
        self._tabs.pop(tab_id, None)

    def _require_room(self) -> None:
        while len(self._tabs) >= limits.open_runs:
            if not self._evict_one():
                raise HttpError.over_limit("open_runs", f"{len(self._tabs):,} tabs are in use", 429)
        while self._total_size() > limits.open_steps:
            if not self._evict_one():
                raise HttpError.over_limit(
                    "open_steps", "The tabs in use hold all there is room for", 429
                )

    def _total_size(self) -> int:
        return sum(tab.size for tab in self._tabs.values())

    def _evict_one(self) -> bool:
        """False if no tab has been idle for long enough."""
        oldest = next(iter(self._tabs.values()), None)
        if oldest is None or time.monotonic() - oldest.last_used < limits.idle_seconds:
            return False
        self._tabs.popitem(last=False)
        return True
