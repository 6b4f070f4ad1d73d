"""A refused request, in the shape of OpenAI's errors."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from playground.core.errors import InputError, PlaygroundError
from playground.core.limits import limits

Json = dict[str, Any]
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_NAMED = re.compile(r"(messages|documents|tools|tool_choice|prefix_stop)(\[\d+\])?(?=:? )")


class Refusal(InputError):
    """`param` is the field at fault, as a path such as `messages[0].content`."""

    def __init__(
        self, message: str, param: str | None = None, status: int = 400, code: str | None = None
    ) -> None:
        is_named = not param or message.startswith((f"{param}:", f"{param} "))
        super().__init__(message if is_named else f"{param}: {message}")
        self.param, self.status, self.code = param, status, code

    @staticmethod
    def past(limit: str, what: str, status: int) -> Refusal:
        return Refusal(str(limits.refusal(limit, what, InputError)), None, status, limit)

    def body(self) -> Json:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = _TYPES.get(self.status, usual)
        error = {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        return Response(json.dumps(self.body()), self.status, headers, "application/json")


@contextmanager
def blamed_on(param: str, kind: type[PlaygroundError] = PlaygroundError) -> Iterator[None]:
    """Name the field that an error of this kind is about, unless it already names one."""
    try:
        yield
    except Refusal:
        raise
    except kind as error:
        named = _NAMED.match(error.message)
        raise Refusal(str(error), named[0] if named else param) from error
