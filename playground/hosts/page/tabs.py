"""One controller for each open browser tab, and the turns that their requests take."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from playground.constraints.base import Constraint
from playground.core.limits import limits
from playground.core.trace import ConstraintSource
from playground.hosts.page.pasted import read_pasted_request
from playground.hosts.server.access import check_body_size
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.controller import Controller, parse_request
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.protocol import EarlyReply, Reply

T = TypeVar("T")


class TabServer:
    """Answers all the tabs that show one playground. Use it from one event loop.

    `new_controller` starts a tab of a component. Without it the tabs are those of our own page.
    """

    def __init__(
        self, registry: ModelRegistry, new_controller: Callable[[], Controller] | None = None
    ) -> None:
        self.is_page = new_controller is None
        self.scheduler = Scheduler()
        self._registry = registry
        self._tabs = Tabs(new_controller or partial(Controller.for_page, registry))

    async def answer(
        self, tab: str, text: str, known: bool, own: Mapping[ConstraintSource, Constraint]
    ) -> str:
        """A `known` tab that the server has lost is told so, and nothing is done."""
        check_body_size(len(text))
        self.scheduler.require_room()
        if known and tab not in self._tabs:
            raise HttpError("The server no longer holds this tab's runs.", None, 410)
        controller = self._tabs.controller(tab)
        controller.own_constraints = {**controller.own_constraints, **own}
        try:
            parsed = parse_request(text)
        except EarlyReply as early:
            return early.reply.to_json()
        session = controller.runs.snapshot and controller.runs.snapshot.session
        sessions = [session] if session and parsed.is_plain_step else []
        reply = await self.scheduler.submit(tab, partial(controller.handle, parsed), sessions)
        self._tabs.touch(tab)
        return reply

    async def read_pasted(self, tab: str, text: str) -> str:
        check_body_size(len(text))
        opened = await self.submit(tab, partial(read_pasted_request, text, self._registry))
        return Reply(answer=opened).to_json()

    async def submit(self, tab: str, work: Callable[[], T]) -> T:
        self.scheduler.require_room()
        return await self.scheduler.submit(tab, work)

    def close(self, tab: str) -> None:
        self._tabs.close(tab)


@dataclass
class _Tab:
    controller: Controller
    last_used: float = 0.0
    size: int = 0


class Tabs:
    """Controllers by the secret id that a tab gives itself. Use it from one thread.

    To stay within the limits on tabs and memory it evicts the least recently used tab, whose page
    recreates its runs if it comes back. Unlike an LRU cache it never evicts a tab that is in use,
    which would come back at once and evict another. It refuses the newcomer instead.
    """

    def __init__(self, new_controller: Callable[[], Controller]) -> None:
        self._new_controller = new_controller
        self._tabs: dict[str, _Tab] = {}  # The most recently used is last.

    def __contains__(self, tab_id: str) -> bool:
        return tab_id in self._tabs

    def controller(self, tab_id: str) -> Controller:
        if tab_id not in self._tabs:
            self._require_room()
            self._tabs[tab_id] = _Tab(self._new_controller())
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
                what = f"The server is busy, as {len(self._tabs):,} tabs are in use"
                raise HttpError.over_limit("open_runs", what, 429)
        while self._total_size() > limits.open_steps:
            if not self._evict_one():
                what = "The server is busy, as the tabs in use hold all there is room for"
                raise HttpError.over_limit("open_steps", what, 429)

    def _total_size(self) -> int:
        return sum(tab.size for tab in self._tabs.values())

    def _evict_one(self) -> bool:
        """False if no tab has been idle for long enough."""
        oldest = next(iter(self._tabs), None)
        if oldest is None or time.monotonic() - self._tabs[oldest].last_used < limits.idle_seconds:
            return False
        self.close(oldest)
        return True
