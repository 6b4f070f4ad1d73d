"""The way into our own app: the root path comes off, access is checked, and the request is routed.

Of Gradio's routes, only those that the page and `gradio_client` need are open. Those for uploads,
files and proxying are closed.
"""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground.hosts.server.access import AccessMiddleware, AccessPolicy, body_of
from playground.hosts.server.errors import RETRY_AFTER, HttpError

_HTTP_API = re.compile(r"/generate|/v1(/.*)?|/playground/runs(/.*)?")
_GRADIO_FILES = re.compile(r"/|/config|/theme\.css|/favicon\.ico|/(assets|static|svelte)/.+")
_GRADIO_READS = re.compile(r"/gradio_api/(info/?|queue/data|app_id|dev/reload)")
_SERVER_FUNCTION = "/gradio_api/component_server/"
_JOIN_QUEUE = "/gradio_api/queue/join"
_STARTUP = "/gradio_api/startup-events"


class _Visitor(BaseModel):
    """Gradio keeps some state under each session's hash, and so it must be short."""

    session_hash: str = Field(max_length=64)


class _Prediction(_Visitor):
    """Gradio would download a file that an object among the arguments names. So there is none."""

    data: list[str | bool | float | None]


_GRADIO_POSTS: dict[str, type[BaseModel]] = {
    _SERVER_FUNCTION: _Visitor,
    _JOIN_QUEUE: _Prediction,
    "/gradio_api/cancel": _Visitor,
}


class Gateway:
    """ASGI middleware around Gradio. `demo` is the `PlaygroundApp` that it began with."""

    def __init__(self, app: ASGIApp, demo: Any, access: AccessPolicy, root_path: str) -> None:
        self._gradio = app
        self._demo = demo
        self._root_path = root_path
        self._guarded = AccessMiddleware(self._route, access)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Gradio's `launch` asks its own server for one route, once, and knows no password.
        is_launching = self._demo.local_url and not self._demo.app.startup_events_triggered
        if scope["type"] == "lifespan" or (is_launching and scope["path"] == _STARTUP):
            return await self._gradio(scope, receive, send)
        if link := self._demo.share_url:
            self._guarded.host_names.add(urlsplit(link).netloc.lower())
        await self._guarded({**scope, "path": self._route_path(scope["path"])}, receive, send)

    def _route_path(self, path: str) -> str:
        """Some proxies take the root path off, and some pass it on."""
        is_passed_on = path.startswith(f"{self._root_path}/") and not _HTTP_API.fullmatch(path)
        return path.removeprefix(self._root_path) if is_passed_on else path

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        if _HTTP_API.fullmatch(path):
            # After a reload, Gradio runs a new `PlaygroundApp` behind the old gateway.
            api = self._demo.app.get_blocks().http_api
            rooted = {"root_path": self._root_path, "path": self._root_path + path}
            await api({**scope, **rooted}, receive, send)
        elif path == self._root_path:  # The page's relative addresses need the closing slash.
            await RedirectResponse(f"{path}/")(scope, receive, send)
        elif method in ("GET", "HEAD") and _GRADIO_FILES.fullmatch(path):
            await self._gradio({**scope, "query_string": b""}, receive, send)
        elif method == "GET" and _GRADIO_READS.fullmatch(path):
            await self._gradio(scope, receive, send)
        elif method == "POST" and path in _GRADIO_POSTS:
            await self._post(scope, receive, send)
        else:
            await HttpError("There is no such route.", None, 404).response()(scope, receive, send)

    async def _post(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio reads a body of any size and form, so it gets only one that has been checked."""
        try:
            body = await _checked_body(Request(scope, receive), _GRADIO_POSTS[scope["path"]])
            if scope["path"] == _JOIN_QUEUE:  # Later a refusal could only be an event of a stream.
                self._demo.app.get_blocks().scheduler.require_room()
        except ClientDisconnect:
            return
        except HttpError as refusal:
            is_call = scope["path"] == _SERVER_FUNCTION
            response = refusal.as_data() if is_call else refusal.response()
            return await response(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_retry(message: Message) -> None:
            if message.get("status") == 503:  # Gradio's own queue is full.
                MutableHeaders(scope=message).update(RETRY_AFTER)
            await send(message)

        await self._gradio(scope, receive_again, send_with_retry)


async def _checked_body(request: Request, form: type[BaseModel]) -> bytes:
    body = await body_of(request)
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise HttpError("The request must be JSON.", None, 415)
    try:
        form.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise HttpError(first["msg"], ".".join(map(str, first["loc"][:2]))) from None
    return body
