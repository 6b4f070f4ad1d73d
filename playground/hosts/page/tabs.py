"""One controller for each open browser tab, and the routes by which the tab reaches it."""

import time
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, Request, Response

from playground.core.limits import limits
from playground.hosts.page.pasted import read_pasted_request
from playground.hosts.server.access import body_of
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.controller import Controller, parse_request
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.protocol import EarlyReply, Reply


def page_router(registry: ModelRegistry, scheduler: Scheduler) -> APIRouter:
    router = APIRouter(prefix="/playground")
    tabs = Tabs(registry)

    async def admit(request: Request) -> str:
        scheduler.require_room()
        return (await body_of(request)).decode(errors="replace")

    @router.post("/answer/{tab}")
    async def answer(tab: str, request: Request) -> Response:
        """With `?known`, a tab that the server has lost is told so, and nothing is done."""
        text = await admit(request)
        if "known" in request.query_params and tab not in tabs:
            raise HttpError("The server no longer holds this tab's runs.", None, 410)
        controller = tabs.controller(tab)
        try:
            parsed = parse_request(text)
        except EarlyReply as early:
            return _json(early.reply.to_json())
        session = controller.runs.snapshot and controller.runs.snapshot.session
        sessions = [session] if session and parsed.is_plain_step else []
        reply = await scheduler.submit(tab, partial(controller.handle, parsed), sessions)
        tabs.touch(tab)
        return _json(reply)

    @router.get("/others/{tab}")
    async def others(tab: str) -> int:
        return scheduler.count_others(tab)

    @router.post("/close/{tab}", status_code=204)
    async def close(tab: str) -> None:
        tabs.close(tab)

    @router.post("/pasted")
    async def pasted(request: Request) -> Response:
        text = await admit(request)
        answer = await scheduler.submit(id(request), partial(read_pasted_request, text, registry))
        return _json(Reply(answer=answer).to_json())

    return router


def _json(text: str) -> Response:
    return Response(text, media_type="application/json")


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

    def __init__(self, registry: ModelRegistry) -> None:
        self._registry = registry
        self._tabs: dict[str, _Tab] = {}  # The most recently used is last.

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
                what = "The tabs in use hold all there is room for"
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
