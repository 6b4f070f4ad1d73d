"""An HTTP error, with a body in the format of OpenAI's API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from playground.core.errors import Busy, InputError, PlaygroundError
from playground.core.limits import limits

Json = dict[str, Any]
RETRY_AFTER = {"Retry-After": "2"}  # In seconds.
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# The library starts some messages with the argument that they are about, as in "tools[1]: …".
_LEADING_FIELD = re.compile(
    r"(messages|documents|tools|tool_choice|prefix_stop|logit_bias|[a-z]+_penalty)"
    r"(\[\d+\])?(?=:? )"
)


class HttpError(InputError):
    """`param` is the request's field that is wrong, as a path such as `messages[0].content`."""

    def __init__(
        self, message: str, param: str | None = None, status: int = 400, code: str | None = None
    ) -> None:
        if param and not message.startswith((f"{param}:", f"{param} ")):
            message = f"{param}: {message}"
        super().__init__(message)
        self.param = param
        self.status = status
        self.code = code

    @staticmethod
    def over_limit(limit: str, what: str, status: int) -> HttpError:
        """The error for a request that exceeds the field `limit` of `limits`."""
        return HttpError(str(limits.refusal(limit, what, InputError)), None, status, limit)

    @staticmethod
    def of(error: PlaygroundError, status: int = 400) -> HttpError:
        """A library's error as a refusal. `status` is for one that the request is to blame for."""
        if isinstance(error, HttpError):
            return error
        if isinstance(error, Busy):
            return HttpError(str(error), None, 503, "busy")
        return HttpError(str(error), None, status)

    @property
    def is_busy(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status == 429 or self.code == "busy"

    def body(self) -> Json:
        default_type = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = _ERROR_TYPES.get(self.status, default_type)
        error = {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        headers = RETRY_AFTER if self.is_busy else headers
        return Response(json.dumps(self.body()), self.status, headers, "application/json")

    def as_data(self) -> Response:
        """With the status in the body, for a client that reads the body only of a success."""
        body = json.dumps(self.body() | {"status": self.status})
        return Response(body, 200, RETRY_AFTER if self.is_busy else None, "application/json")


@contextmanager
def errors_in_field(param: str, kind: type[PlaygroundError] = PlaygroundError) -> Iterator[None]:
    """Report an error of this kind as one in the field `param`, unless it names its own."""
    try:
        yield
    except (HttpError, Busy):
        raise
    except kind as error:
        field = _LEADING_FIELD.match(error.message)
        raise HttpError(str(error), field[0] if field else param) from error
