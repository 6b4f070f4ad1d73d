"""The routes by which a page reaches its controller."""

from __future__ import annotations

import re
from functools import partial

from fastapi import APIRouter, Request, Response

from playground.hosts.page.pasted import arrival_of
from playground.hosts.page.tabs import Tabs
from playground.hosts.server.access import body_of
from playground.hosts.server.refusals import Refusal
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.messages import Reply, write_reply
from playground.inspector.model_registry import ModelRegistry

# Only a hint that the request should share a forward pass, so it need not be read as JSON yet.
_STEP = re.compile(r'\{"action": ?"step"')
_SHORTCUT = re.compile(r'"(jump_forward|drafts)": ?true')  # Such a step plans a pass of its own.


def page_router(registry: ModelRegistry, scheduler: Scheduler) -> APIRouter:
    router, tabs = APIRouter(prefix="/playground"), Tabs(registry)

    @router.post("/answer/{tab}")
    async def answer(tab: str, request: Request) -> Response:
        """With `?known`, a tab that the server has lost is told so, and nothing is done."""
        scheduler.require_room()
        text = (await body_of(request)).decode(errors="replace")
        if "known" in request.query_params and tab not in tabs:
            raise Refusal("The server no longer holds this tab's runs.", None, 410)
        controller = tabs.controller(tab)
        session = controller.session if _STEP.match(text) and not _SHORTCUT.search(text) else None
        reply = await scheduler.take(
            tab, partial(controller.answer, text), [session] if session else []
        )
        tabs.note_use(tab)
        return Response(reply, media_type="application/json")

    @router.get("/others/{tab}")
    async def others(tab: str) -> int:
        return scheduler.others(tab)

    @router.post("/close/{tab}", status_code=204)
    async def close(tab: str) -> None:
        tabs.close(tab)

    @router.post("/pasted")
    async def pasted(request: Request) -> Response:
        scheduler.require_room()
        text = (await body_of(request)).decode(errors="replace")
        arrival = await scheduler.take(id(request), partial(arrival_of, text, registry))
        return Response(write_reply(Reply(answer=arrival)), media_type="application/json")

    return router
