"""The routes by which the renderer in a browser tab reaches that tab's controller."""

from functools import partial

from fastapi import APIRouter, Request, Response

from playground.hosts.page.pasted import read_pasted_request
from playground.hosts.page.tabs import Tabs
from playground.hosts.server.access import body_of
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.controller import parse_request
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
