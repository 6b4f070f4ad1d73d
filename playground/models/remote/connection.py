"""JSON over HTTP with bounded retries. Only this module sees the API key."""

import ipaddress
import json
import logging
import os
import re
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import perf_counter, sleep, time
from typing import Any
from urllib.parse import quote

import httpx

from playground.core.errors import ModelError
from playground.core.limits import limits
from playground.core.trace import Usage

KEY_VARIABLE = "OPENAI_API_KEY"
_SECRET_LENGTH = 8  # A piece of the key that is this long is blanked out like the whole.
_MAX_QUOTED = 300
_BAD_REQUEST = (400, 413, 422)
_BUSY = (408, 429)


@dataclass
class RequestCost:
    """What some requests cost, failed ones too. `server_seconds` is a part of `seconds`."""

    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    server_seconds: float = 0.0


class StatusError(ModelError):
    """The server answered with an error."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"The server answered {status}{f': {detail}' if detail else '.'}")
        self.status, self.detail = status, detail


class BadRequest(StatusError):
    """The server refused the request for what it holds, so a plainer one may succeed."""


class TransientError(ModelError):
    """A failure that may be over at the next try. `wait` is the server's Retry-After."""

    wait: float | None = None


class Connection:
    """`base_url` is what an OpenAI client takes. With no path, `/v1` is meant."""

    def __init__(self, base_url: str) -> None:
        self.url = _checked(base_url)
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{KEY_VARIABLE} holds a character that no key can have.")
        self._redactor = _KeyRedactor(key)
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            follow_redirects=False,
            trust_env=not _is_loopback(self.url.host),
        )
        # httpx logs the status line and the headers of each reply, which may echo the key.
        loggers = [logging.getLogger(name) for name in ("httpx", "httpcore.http11")]
        for logger in loggers:
            logger.addFilter(self._redactor)
            weakref.finalize(self, logger.removeFilter, self._redactor)
        weakref.finalize(self, self._client.close)

    def quoted(self, text: object) -> str:
        """A text from the server, made fit for a message: short, and without the key."""
        words = " ".join(self._redactor.redact(str(text)[: 20 * _MAX_QUOTED]).split())
        words = words.encode(errors="replace").decode()
        return words if len(words) <= _MAX_QUOTED else words[:_MAX_QUOTED] + "…"

    def send(self, path: str, body: object, cost: RequestCost) -> Any:
        """Try once: a POST or, with no body, a GET. `path` is relative to the address."""
        began = perf_counter()
        cost.usage += Usage(requests=1)
        try:
            response, content = self._exchange(path, body, began)
        except httpx.TimeoutException:
            failure = f"The server did not answer within {limits.remote_timeout_seconds:g} s."
        except httpx.ConnectError as error:
            failure = f"The server cannot be reached: {self.quoted(error)}."
        except httpx.HTTPError:
            failure = "The server dropped the connection."
        else:
            return self._read(response, content)
        finally:
            cost.seconds += perf_counter() - began
        # Raised out here, it has no error of httpx as its context. That would hold the key.
        raise TransientError(failure)

    def _exchange(self, path: str, body: object, began: float) -> tuple[httpx.Response, bytes]:
        seconds, pieces = limits.remote_timeout_seconds, []
        method = "GET" if body is None else "POST"
        with self._client.stream(method, self.url.join(path), json=body, timeout=seconds) as reply:
            for piece in reply.iter_bytes():  # httpx times only each piece, not the whole.
                if perf_counter() - began > seconds:
                    raise httpx.ReadTimeout("")
                pieces.append(piece)
        return reply, b"".join(pieces)

    def _read(self, response: httpx.Response, content: bytes) -> Any:
        status, data = response.status_code, None
        with suppress(ValueError, RecursionError):
            data = json.loads(content)
        if response.is_success:
            if data is None:
                raise TransientError("The server's reply is not JSON.")
            return data
        if 300 <= status < 400:
            raise ModelError(
                f"The server answered {status}, a redirect, which is never followed.",
                hint="Give the address that it leads to.",
            )
        if status in (401, 403):
            raise ModelError(
                f"The server answered {status}: it wants a key, or another one.",
                hint=f"Put the key in the environment variable {KEY_VARIABLE}, and connect again.",
            )
        detail = _message(data) if data else content.decode(errors="replace")
        error = (BadRequest if status in _BAD_REQUEST else StatusError)(status, self.quoted(detail))
        if (status < 500 and status not in _BUSY) or status == httpx.codes.NOT_IMPLEMENTED:
            raise error
        transient = TransientError(error.message)
        transient.wait = _seconds(response.headers.get("Retry-After", ""))
        raise transient from error


def wait_to_retry(failure: TransientError, tries: int, elapsed: float) -> None:
    """Wait for the next try, or raise if there is to be none."""
    backoff = limits.remote_backoff_seconds * 2 ** (tries - 1)
    wait = backoff if failure.wait is None else failure.wait
    if tries <= limits.remote_retries and elapsed + wait <= limits.remote_patience_seconds:
        return sleep(wait)
    tried = f" It was tried {tries} times." if tries > 1 else ""
    asked = f" It asks for a pause of {failure.wait:,.0f} s." if (failure.wait or 0) >= 1 else ""
    hint = failure.hint or "Try again once it is well."
    raise ModelError(failure.message + tried + asked, hint=hint)


class _KeyRedactor(logging.Filter):
    """Blanks out the key and its long pieces, also where they are escaped for a URL or JSON."""

    def __init__(self, key: str) -> None:
        super().__init__()
        forms = {key, quote(key, safe=""), json.dumps(key)[1:-1]}
        size = min(len(key), _SECRET_LENGTH)
        pieces = {form[i : i + size] for form in forms for i in range(len(form) - size + 1)}
        self._pattern = re.compile(f"(?=({'|'.join(map(re.escape, pieces))}))") if key else None

    def redact(self, text: str) -> str:
        shown = list(text)
        for match in self._pattern.finditer(text) if self._pattern else ():
            shown[match.start(1) : match.end(1)] = "*" * len(match[1])
        return "".join(shown)

    def filter(self, record: logging.LogRecord) -> bool:
        if self._pattern:
            record.msg, record.args = self.redact(record.getMessage()), ()
        return True


def _checked(base_url: str) -> httpx.URL:
    """No message repeats the address, which may hold a secret."""
    url = None
    with suppress(httpx.InvalidURL, TypeError, ValueError):
        url = httpx.URL(base_url)
    if url is None or url.scheme not in ("http", "https") or not url.host:
        raise ModelError(
            "The server's address is not an http or https URL.",
            hint="Write it as http://127.0.0.1:8000/v1.",
        )
    if url.userinfo or url.query or url.fragment:
        raise ModelError(
            "The server's address cannot hold a password, a query or a fragment.",
            hint=f"Put the key in the environment variable {KEY_VARIABLE}.",
        )
    return url.copy_with(path=(url.path.rstrip("/") or "/v1") + "/")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _message(data: Any) -> object:
    for name in ("error", "message", "detail"):
        if isinstance(data, dict) and data.get(name):
            data = data[name]
    return data


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds, or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time())
    return None
