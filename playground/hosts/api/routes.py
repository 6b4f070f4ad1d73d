"""The API's routes: read a request, wait for its model, take turns at stepping, and answer."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Protocol

from fastapi import APIRouter, Request
from fastapi.responses import Response, StreamingResponse
from starlette.requests import ClientDisconnect

from playground.core.errors import ModelError, PlaygroundError
from playground.core.limits import limits
from playground.hosts.api import model_names
from playground.hosts.api.call import Call
from playground.hosts.api.chat_call import ChatCall
from playground.hosts.api.completion import Completion
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.api.generation import Generation
from playground.hosts.api.links import LinkedRuns
from playground.hosts.api.response_call import ResponseCall
from playground.hosts.api.text_calls import CompletionCall, GenerateCall
from playground.hosts.server.access import body_of
from playground.hosts.server.refusals import Json, Refusal
from playground.hosts.server.scheduler import Scheduler

if TYPE_CHECKING:
    from playground.models.base import Model

CALLS: dict[str, type[Call]] = {
    "/generate": GenerateCall,
    "/v1/completions": CompletionCall,
    "/v1/chat/completions": ChatCall,
    "/v1/responses": ResponseCall,
}
_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.1


class Models(Protocol):
    """The models that the operator listed, the default first, and the default engine."""

    offered: tuple[str, ...]
    engine: str

    def fetch(self, name: str) -> tuple[object, Model | None]: ...


def api_router(models: Models, scheduler: Scheduler) -> APIRouter:
    router, links = APIRouter(), LinkedRuns()
    api, started = _Api(models, scheduler, links), int(time.time())
    for path, shape in CALLS.items():
        router.add_route(path, api.endpoint(shape), ["POST"])

    def card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "playground"}

    @router.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [card(name) for name in models.offered]}

    @router.get("/v1/models/{name:path}")
    async def get_model(name: str) -> Json:
        if found := model_names.listed(name, models.offered):
            return card(found)
        raise model_names.unknown(name, models.offered)

    @router.get("/playground/runs/{key}")
    def linked_run(key: str) -> Response:
        if (file := links.file(key)) is None:
            message = "The server no longer holds this run. Send the request again, or paste it."
            raise Refusal(message, None, 404)
        return Response(file, 200, {"Cache-Control": "no-store"}, "application/json")

    async def other(request: Request) -> Response:
        routes = ", ".join([*(f"POST {path}" for path in CALLS), "GET /v1/models"])
        status = 405 if request.url.path in (*CALLS, "/v1/models") else 404
        asked = f"{request.method} {request.url.path}"
        raise Refusal(f"There is no route {asked}. There are {routes}.", None, status)

    for path in ("/generate", "/v1", "/v1/{rest:path}"):
        router.add_route(path, other, ["GET", "POST", "PUT", "PATCH", "DELETE"])
    return router


class _Api:
    def __init__(self, models: Models, scheduler: Scheduler, links: LinkedRuns) -> None:
        self._models, self._scheduler, self._links = models, scheduler, links
        self._under_way = 0

    def endpoint(self, shape: type[Call]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            self._scheduler.require_room(self._under_way)
            with self._serving():
                generation = await self._begin(shape, request)
                if generation.call.stream:
                    stream = self._stream(generation, request)
                    return StreamingResponse(stream, media_type=shape.MEDIA_TYPE)
                while generation.open:
                    await self._round(generation, request)
                text = await self._scheduler.take(generation, partial(_whole, generation))
                return Response(text, media_type="application/json")

        return answer

    @contextmanager
    def _serving(self) -> Iterator[None]:
        """Count the request, and turn whatever goes wrong into a `Refusal`."""
        self._under_way += 1
        try:
            yield
        except (Refusal, ClientDisconnect):
            raise
        except PlaygroundError as error:
            raise Refusal(str(error), None, 422) from error
        except Exception as error:
            _log.exception("A request failed")
            message = f"The playground failed with {type(error).__name__}. Its log has the details."
            raise Refusal(message, None, 500) from error
        finally:
            self._under_way -= 1

    async def _begin(self, shape: type[Call], request: Request) -> Generation:
        body, link_to = await body_of(request), partial(self._links.keep, str(request.base_url))

        def read() -> Generation:
            return Generation(read_fields(shape, read_object(body)), self._models.engine, link_to)

        generation = await self._scheduler.take(id(request), read)
        name, notes = model_names.answering(generation.call.model, self._models.offered)
        generation.notes += notes
        try:
            while (model := self._models.fetch(name)[1]) is None:
                await _require_client(request)
                await asyncio.sleep(_POLL_SECONDS)
        except ModelError as error:
            raise Refusal(str(error), "model", 503, "model_not_loaded") from error
        await self._scheduler.take(generation, partial(generation.begin, model))
        return generation

    async def _round(self, generation: Generation, request: Request) -> str:
        """Step the request's share of the batch. Returns what its stream has to say."""
        await _require_client(request)
        completions = generation.open[: max(1, limits.running_sequences // self._under_way)]
        call = generation.call  # One that looks ahead has a pass of its own.
        sessions = [] if call.jump_forward or call.drafts else [c.session for c in completions]
        return await self._scheduler.take(
            generation, partial(_step, generation, completions), sessions
        )

    async def _stream(self, generation: Generation, request: Request) -> AsyncIterator[str]:
        try:
            with self._serving():
                while generation.open:
                    if news := await self._round(generation, request):
                        yield news
        except ClientDisconnect:
            return
        except Refusal as refusal:
            yield generation.call.frame(refusal.body())
        yield generation.call.LAST_FRAME


def _step(generation: Generation, completions: list[Completion]) -> str:
    call, pieces = generation.call, generation.advance(completions)
    if not call.stream:
        return ""
    chunks = list(call.chunks(generation, pieces))
    if not generation.open:
        chunks[-1]["playground"] = generation.report()
        chunks += call.closing(generation)
    return "".join(map(call.frame, chunks))


def _whole(generation: Generation) -> str:
    return json.dumps(generation.call.whole(generation) | {"playground": generation.report()})


async def _require_client(request: Request) -> None:
    if await request.is_disconnected():
        raise ClientDisconnect
