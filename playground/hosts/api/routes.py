"""The API's routes: read a request, wait for its model, take turns at stepping, and answer."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response, StreamingResponse
from starlette.requests import ClientDisconnect

from playground.core.errors import ModelError, PlaygroundError
from playground.core.limits import limits
from playground.hosts.api import protocol, writers
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.api.generation import Generation
from playground.hosts.api.linked_runs import LinkedRuns
from playground.hosts.api.responses_request import ResponsesRequest
from playground.hosts.api.responses_writer import ResponsesWriter
from playground.hosts.api.writers import ResponseWriter
from playground.hosts.server.access import body_of, is_from_this_machine
from playground.hosts.server.errors import HttpError, Json
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.model_registry import ModelRegistry

# Each route has a class that reads its request, and one that writes its answer.
_Route = tuple[type[protocol.GenerationRequest], type[ResponseWriter[Any]]]
_ROUTES: dict[str, _Route] = {
    "/generate": (protocol.GenerateRequest, writers.GenerateWriter),
    "/v1/completions": (protocol.CompletionRequest, writers.CompletionWriter),
    "/v1/chat/completions": (protocol.ChatCompletionRequest, writers.ChatCompletionWriter),
    "/v1/responses": (ResponsesRequest, ResponsesWriter),
}
_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.1


def api_router(models: ModelRegistry, scheduler: Scheduler) -> APIRouter:
    router = APIRouter()
    runs = LinkedRuns()
    handler = _RequestHandler(models, scheduler, runs)
    started = int(time.time())
    for path, route in _ROUTES.items():
        router.add_route(path, partial(handler.answer, route), ["POST"], name=path)

    def model_card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "playground"}

    @router.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [model_card(name) for name in models.offered]}

    @router.get("/v1/models/{name:path}")
    async def get_model(name: str) -> Json:
        if found := protocol.find_model(name, models.offered):
            return model_card(found)
        raise _unknown_model(name, models)

    @router.get("/playground/runs")
    def recent_runs(request: Request) -> Response:
        """A visitor must not see the requests of others, so only the operator gets the list."""
        is_operator = models.any_model and is_from_this_machine(request)
        listed = [asdict(run) for run in runs.recent()] if is_operator else []
        return Response(json.dumps(listed), 200, {"Cache-Control": "no-store"}, "application/json")

    @router.get("/playground/runs/{key}")
    def linked_run(key: str) -> Response:
        if (file := runs.get(key)) is None:
            message = "The server no longer holds this run. Send the request again, or paste it."
            raise HttpError(message, None, 404)
        return Response(file, 200, {"Cache-Control": "no-store"}, "application/json")

    async def unknown_route(request: Request) -> Response:
        routes = ", ".join([*(f"POST {path}" for path in _ROUTES), "GET /v1/models"])
        status = 405 if request.url.path in (*_ROUTES, "/v1/models") else 404
        asked = f"{request.method} {request.url.path}"
        raise HttpError(f"There is no route {asked}. There are {routes}.", None, status)

    for path in ("/generate", "/v1", "/v1/{rest:path}"):
        router.add_route(path, unknown_route, ["GET", "POST", "PUT", "PATCH", "DELETE"])
    return router


class _RequestHandler:
    """All slow work goes through the scheduler, so that the event loop stays free."""

    def __init__(self, models: ModelRegistry, scheduler: Scheduler, runs: LinkedRuns) -> None:
        self._models = models
        self._scheduler = scheduler
        self._runs = runs
        self._in_flight = 0

    async def answer(self, route: _Route, http: Request) -> Response:
        request_type, writer_type = route
        sent = await body_of(http)  # A request takes a place only once it has arrived.
        self._scheduler.require_room(self._in_flight)
        with self._serving():
            generation = await self._start(request_type, sent, http)
            writer = writer_type(generation.request, generation)
            if generation.request.stream:
                return StreamingResponse(self._stream(writer, http), media_type=writer.MEDIA_TYPE)
            while generation.unfinished:
                await self._step(writer, http)
            body = await self._scheduler.submit(generation, writer.body)
            return Response(body, media_type="application/json")

    @contextmanager
    def _serving(self) -> Iterator[None]:
        """Count the request, and turn whatever goes wrong into a `HttpError`."""
        self._in_flight += 1
        try:
            yield
        except (HttpError, ClientDisconnect):
            raise
        except PlaygroundError as error:
            raise HttpError.of(error, 422) from error
        except Exception as error:
            _log.exception("A request failed")
            message = f"The playground failed with {type(error).__name__}. Its log has the details."
            raise HttpError(message, None, 500) from error
        finally:
            self._in_flight -= 1

    async def _start(
        self, request_type: type[protocol.GenerationRequest], body: bytes, http: Request
    ) -> Generation:
        link_to = partial(self._runs.add, str(http.base_url))

        def parse() -> Generation:
            request = read_fields(request_type, read_object(body))
            return Generation(request, self._models.engine, link_to)

        generation = await self._scheduler.submit(id(http), parse)
        name = self._choose_model(generation.request, generation.notes)
        try:
            while (model := self._models.fetch(name)[1]) is None:  # It is still loading.
                await _require_client(http)
                await asyncio.sleep(_POLL_SECONDS)
        except ModelError as error:
            raise HttpError(str(error), "model", 503, "model_not_loaded") from error
        await self._scheduler.submit(generation, partial(generation.start, model))
        return generation

    def _choose_model(self, request: protocol.GenerationRequest, notes: list[str]) -> str:
        """The default model stands in for a hosted one, such as `gpt-4o`."""
        name, offered = request.model, self._models.offered
        if found := protocol.find_model(name, offered):
            return found
        if "/" in name or "\\" in name:  # A repository or a folder means those very weights.
            raise _unknown_model(name, self._models)
        if name:
            notes.append(protocol.stand_in_note(request, offered))
        return offered[0]

    async def _step(self, writer: ResponseWriter[Any], http: Request) -> str:
        """Step the request's share of the batch. Returns the text to stream, if there is any."""
        await _require_client(http)
        generation = writer.generation
        share = max(1, limits.running_sequences // self._in_flight)
        completions = generation.unfinished[:share]

        def step() -> str:
            deltas = generation.step(completions)
            return writer.stream(deltas) if generation.request.stream else ""

        # The scheduler's shared forward pass scores one token for each session. A request that
        # scores several at once stays out of it.
        looks_ahead = generation.request.jump_forward or generation.request.drafts
        sessions = [] if looks_ahead else [completion.session for completion in completions]
        return await self._scheduler.submit(generation, step, sessions)

    async def _stream(self, writer: ResponseWriter[Any], http: Request) -> AsyncIterator[str]:
        try:
            with self._serving():
                while writer.generation.unfinished:
                    if text := await self._step(writer, http):
                        yield text
        except ClientDisconnect:
            return
        except HttpError as refusal:  # The status has been sent, so the error is the last chunk.
            yield writer.frame(refusal.body())
        yield writer.END_OF_STREAM


def _unknown_model(name: str, models: ModelRegistry) -> HttpError:
    message = f"This server does not offer {name!r}. It has {', '.join(models.offered)}. "
    message += "Its operator can add another with --model or --allow-model."
    return HttpError(message, "model", 404, "model_not_found")


async def _require_client(http: Request) -> None:
    if await http.is_disconnected():
        raise ClientDisconnect
