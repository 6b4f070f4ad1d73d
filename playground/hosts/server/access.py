"""Who may ask: the host's name, the origin, the password and the API key."""

from __future__ import annotations

import base64
import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground.core.limits import limits
from playground.hosts.server.refusals import Refusal


@dataclass(frozen=True)
class Access:
    """`hosts` are the names that the server is reached by, beside its addresses and own name."""

    password: str | None = None
    api_key: str | None = None
    hosts: tuple[str, ...] = ()


class Guard:
    """ASGI middleware that stands before every route."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        own = socket.gethostname()
        names = ("localhost", own, f"{own.partition('.')[0]}.local", *access.hosts)
        self._names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = "frame-ancestors 'self'"
            await send(message)

        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refusal(scope, receive, send)
        else:
            await self._app(scope, receive, unframed)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, access = Headers(scope=scope), self._access
        if not self._is_ours(name := _name_in(headers.get("host", "localhost"))):
            message = f"This server does not answer to the name {name!r}. "
            message += "Use its address, or start it with --allow-host and that name."
            return Refusal(message, None, 403, "host_not_allowed").response()
        if _is_foreign(headers, scope["method"]):
            message = "A page of another origin may not use this server."
            return Refusal(message, None, 403, "origin_not_allowed").response()
        if is_api(scope["path"]):
            if _lacks(headers, access.api_key or access.password):
                message = "The API key is missing or wrong. Send `Authorization: Bearer KEY`."
                refusal = Refusal(message, None, 401, "invalid_api_key")
                return refusal.response({"WWW-Authenticate": "Bearer"})
        elif _lacks(headers, access.password):
            return Response(
                "This playground has a password. Reload, and give it with any user name.",
                401,
                {"WWW-Authenticate": 'Basic realm="Any user name will do", charset="UTF-8"'},
                "text/plain",
            )
        return None

    def _is_ours(self, name: str) -> bool:
        """Someone else's name can be pointed at this machine, which an address cannot."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names or name.endswith(".localhost")
        return True


def is_api(path: str) -> bool:
    return path.split("/")[1:2] in (["v1"], ["generate"])


async def body_of(request: Request) -> bytes:
    """Refuses a large body before reading it, or if it comes in chunks, as it passes the limit."""
    body, promised = bytearray(), int(request.headers.get("content-length", 0))
    if promised <= limits.upload_bytes:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.upload_bytes:
                break
        else:
            return bytes(body)
    raise Refusal.past("upload_bytes", "The request is too large", 413)


def _name_in(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return host


def _is_foreign(headers: Headers, method: str) -> bool:
    """Browsers say where a request comes from. From elsewhere, one may only follow a link."""
    if (site := headers.get("sec-fetch-site")) in ("cross-site", "same-site"):
        return method != "GET" or headers.get("sec-fetch-mode") != "navigate"
    # A proxy may have changed the host, and then only the browser's own word can be trusted.
    if site == "same-origin" or (origin := headers.get("origin")) is None:
        return False
    return origin.partition("://")[2].lower() != headers.get("host", "").lower()


def _lacks(headers: Headers, secret: str | None) -> bool:
    if secret is None:
        return False
    scheme, _, text = headers.get("authorization", "").partition(" ")
    given = text.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return True
    return not secrets.compare_digest(given, secret.encode())
