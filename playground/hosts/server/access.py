"""Access control: every request's host name, origin and password or API key are checked.

The first two checks matter even on a laptop. Any site that the user visits can have the browser
send requests to localhost (CSRF), or can point its own name there (DNS rebinding).
"""

import asyncio
import base64
import ipaddress
import secrets
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from time import monotonic
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground.core.limits import limits
from playground.hosts.server.errors import HttpError

_COOKIE = "decoding-playground"
_LOGIN_BYTES = 4096
_SLOWEST_UPLOAD = 10_000  # Bytes a second.


@dataclass(frozen=True)
class AccessPolicy:
    """`hosts` are host names to accept besides IP addresses, localhost and this machine's own.

    `frame_origins` are those of the other sites that may put the page in a frame.
    """

    password: str | None = None
    api_key: str | None = None
    hosts: tuple[str, ...] = ()
    frame_origins: tuple[str, ...] = ()


class AccessMiddleware:
    """Refuses what `access` does not allow, and tells the browser who may frame the page."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app = app
        self._access = access
        machine = socket.gethostname()
        names = ("localhost", machine, f"{machine.partition('.')[0]}.local", *access.hosts)
        self.host_names = {name.lower() for name in names}
        self._frame_policy = " ".join(["frame-ancestors 'self'", *access.frame_origins])
        self._login_token = secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = self._frame_policy
            await send(message)

        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refusal(scope, receive, send)
        elif _is_login(scope):
            response = await self._log_in(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send_with_policy)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        name = _host_name(headers.get("host", "localhost"))
        if not self._is_allowed_host(name):
            message = f"This server does not answer to the name {name!r}. "
            message += "Use its address, or start it with --allow-host and that name."
            return HttpError(message, None, 403, "host_not_allowed").response()
        if _is_cross_origin(headers, scope["method"]):
            message = "A page of another origin may not use this server."
            return HttpError(message, None, 403, "origin_not_allowed").response()
        if scope["path"].split("/")[1:2] in (["v1"], ["generate"]):  # The API has its own key.
            if not _is_authorized(headers, self._access.api_key or self._access.password):
                message = "The API key is missing or wrong. Send `Authorization: Bearer KEY`."
                refusal = HttpError(message, None, 401, "invalid_api_key")
                return refusal.response({"WWW-Authenticate": "Bearer"})
        elif not (_is_login(scope) or self._has_password(Request(scope))):
            return Response(
                "This playground has a password. Reload, and give it with any user name.",
                401,
                {"WWW-Authenticate": 'Basic realm="Any user name will do", charset="UTF-8"'},
                "text/plain",
            )
        return None

    def _has_password(self, request: Request) -> bool:
        token = request.cookies.get(_COOKIE, "")
        has_logged_in = secrets.compare_digest(token.encode(), self._login_token.encode())
        return has_logged_in or _is_authorized(request.headers, self._access.password)

    async def _log_in(self, request: Request) -> Response:
        """With `auth=`, gradio_client posts the password in a form, and then sends a cookie."""
        form = b""
        try:
            async for chunk in _chunks_of(request):
                form += chunk
                if len(form) > _LOGIN_BYTES:
                    raise HttpError("The form is too large.", None, 413)
        except HttpError as refusal:
            return refusal.response()
        given = parse_qs(form.decode(errors="replace")).get("password", [""])[0]
        password = self._access.password
        if password is not None and not secrets.compare_digest(given.encode(), password.encode()):
            return HttpError("The password is wrong.", None, 401).response()
        response = Response(status_code=204)
        response.set_cookie(_COOKIE, self._login_token, httponly=True, samesite="strict")
        return response

    def _is_allowed_host(self, name: str) -> bool:
        """Any IP address is allowed, since DNS rebinding needs a name."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self.host_names or name.endswith(".localhost")
        return True


async def body_of(request: Request) -> bytes:
    """The request's body. One that is too large is refused before it has all been read."""
    check_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in _chunks_of(request):
        body += chunk
        check_body_size(len(body))  # A chunked body declares no length.
    return bytes(body)


async def _chunks_of(request: Request) -> AsyncIterator[bytes]:
    """An upload that stalls, or that only trickles, is ended with a 408."""
    chunks, patience = request.stream(), limits.wait_seconds
    while True:
        began = monotonic()
        try:
            chunk = await asyncio.wait_for(anext(chunks, None), patience)
        except TimeoutError:
            raise HttpError.over_limit("wait_seconds", "The upload has stalled", 408) from None
        if chunk is None:
            return
        # Waiting uses patience up, and data earns it back.
        patience += len(chunk) / _SLOWEST_UPLOAD - (monotonic() - began)
        patience = min(patience, limits.wait_seconds)
        yield chunk


def is_from_this_machine(request: Request) -> bool:
    """Whether it came over loopback, with no sign of a proxy that may serve others."""
    signs = ("forwarded", "x-forwarded-", "x-real-ip", "via")
    is_proxied = any(name.startswith(signs) for name in request.headers)
    peer = request.client.host if request.client else ""
    return peer in ("127.0.0.1", "::1") and not is_proxied


def check_body_size(size: int) -> None:
    if size > limits.upload_bytes:
        raise HttpError.over_limit("upload_bytes", "The request is too large", 413)


def _is_login(scope: Scope) -> bool:
    return (scope.get("method"), scope.get("path")) == ("POST", "/login")


def _host_name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return host


def _is_cross_origin(headers: Headers, method: str) -> bool:
    """Whether a page of another origin sent it. Following a link from such a page is allowed."""
    site = headers.get("sec-fetch-site")
    if site in ("cross-site", "same-site"):
        return method != "GET" or headers.get("sec-fetch-mode") != "navigate"
    # A proxy may have rewritten the Host header, so the browser's own verdict comes first.
    origin = headers.get("origin")
    if site == "same-origin" or origin is None:
        return False
    return origin.partition("://")[2].lower() != headers.get("host", "").lower()


def _is_authorized(headers: Headers, secret: str | None) -> bool:
    """The secret may come as a bearer token, or as the password of basic authentication."""
    if secret is None:
        return True
    scheme, _, text = headers.get("authorization", "").partition(" ")
    given = text.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return secrets.compare_digest(given, secret.encode())
