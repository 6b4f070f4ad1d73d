"""One completion request, in the dialect and within the limits of a server."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from playground.core.errors import ModelError
from playground.core.trace import Usage
from playground.models.remote.connection import (
    BadRequest,
    Connection,
    RequestCost,
    StatusError,
    TransientError,
    wait_to_retry,
)
from playground.models.remote.responses import GeneratedToken, ResponseParser

# A longer `logit_bias` is reported to stop vLLM. That is its limit, and so no setting of ours.
MAX_BIAS = 1024
BIAS = 100
_STATED_LIMIT = re.compile(r"(?:max allowed:|at most|maximum (?:value )?(?:of|is)|<=) ?([0-9]+)")
# Without these, a model's own generation config would cut and penalise what the server draws.
_EXTRAS = {
    "return_tokens_as_token_ids": True,
    "top_k": -1,
    "min_p": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "skip_special_tokens": True,
}


@dataclass(frozen=True)
class ServerRequest:
    """A completion request. `prompt` is token ids, or text for a server that takes none."""

    prompt: Sequence[int] | str
    logprobs: int
    max_tokens: int = 1
    temperature: float = 0.0
    bias: Mapping[int, int] = field(default_factory=dict)
    seed: int = 0


class ServerResponse(NamedTuple):
    tokens: list[GeneratedToken]
    text: str
    prompt_tokens: int


class NoLogprobs(TransientError):
    def __init__(self) -> None:
        super().__init__(
            "The server's reply holds no logprobs.",
            hint="The server must give top logprobs on /completions, as vLLM and llama.cpp do.",
        )


class Server:
    """What one server can do. The handshake finds that out, and sets the attributes."""

    def __init__(self, connection: Connection, name: str, parser: ResponseParser) -> None:
        self.connection, self.name, self.parser = connection, name, parser
        self.takes_ids = self.takes_extras = True
        # Once it has given logprobs, a reply with none is a passing fault.
        self._gave_logprobs = False
        # Whether its logprobs are those before bias and temperature.
        self.raw_logprobs = False
        # These two shrink when it refuses a request for its size. With no bias, `max_bias` is 0.
        self.max_logprobs = parser.vocabulary.size
        self.max_bias = MAX_BIAS
        # The tokens that it can write alone and then name. Any server can write `plain_token`.
        self.writable = np.ones(parser.vocabulary.size, np.bool_)
        self.plain_token = parser.vocabulary.encode("a")[0]

    def complete(self, request: ServerRequest, cost: RequestCost) -> ServerResponse:
        """Send the request, with retries. The response has at least one token."""
        began = perf_counter()
        for tries in count(1):
            try:
                return self._attempt(request, cost)
            except TransientError as error:
                failure = error
            if isinstance(failure, NoLogprobs) and not self._gave_logprobs:
                break
            cause = failure.__cause__
            failed = isinstance(cause, StatusError) and cause.status == 500
            if request.max_tokens > 1 and (failed or isinstance(failure, NoLogprobs)):
                break  # llama.cpp fails so whenever a draft holds part of a character.
            wait_to_retry(failure, tries, perf_counter() - began)
        raise failure

    def learn_max_logprobs(self, error: StatusError, asked: int, known: int) -> bool:
        """If the error says that too many logprobs were asked for, lower the limit and say so.

        If it states no limit, that is taken to be the `known` good number.
        """
        if not isinstance(error, BadRequest) or "logprobs" not in error.detail.lower():
            return False
        stated = _STATED_LIMIT.search(error.detail)
        limit = int(stated[1]) if stated else known
        if not 0 < limit < asked:
            return False
        self.max_logprobs = min(self.max_logprobs, limit)
        return True

    def _attempt(self, request: ServerRequest, cost: RequestCost) -> ServerResponse:
        data = self.connection.send("completions", self._body(request), cost)
        with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
            return self._parse(data, request, cost)
        raise TransientError("The server's reply is not a completion.")

    def _body(self, request: ServerRequest) -> dict[str, Any]:
        if len(request.bias) > MAX_BIAS:
            raise ModelError(f"A bias on over {MAX_BIAS:,} tokens could stop the server.")
        body: dict[str, Any] = {
            "model": self.name,
            "prompt": request.prompt if isinstance(request.prompt, str) else list(request.prompt),
            "max_tokens": request.max_tokens,
            "logprobs": request.logprobs,
            "temperature": request.temperature,
            "top_p": 1,
            "seed": request.seed,
        }
        if request.bias:
            body["logit_bias"] = {str(token_id): bias for token_id, bias in request.bias.items()}
        if request.bias and self.takes_extras and self.parser.ids_by_text:
            body["return_token_ids"] = True  # SGLang then gives the id of the token that it wrote.
        return body | _EXTRAS if self.takes_extras else body

    def _parse(self, data: Any, request: ServerRequest, cost: RequestCost) -> ServerResponse:
        choice, usage, timings = data["choices"][0], data.get("usage") or {}, data.get("timings")
        read, written = (int(usage.get(f"{n}_tokens") or 0) for n in ("prompt", "completion"))
        text = str(choice.get("text") or "")
        favoured = {token_id for token_id, bias in request.bias.items() if bias > 0}
        tokens = self.parser.tokens(choice, request.logprobs, favoured)
        sent = 0 if isinstance(request.prompt, str) else len(request.prompt)
        cost.usage += Usage(0, max(0, read or sent), max(0, written or len(tokens)))
        if timings:
            spent = sum(float(timings.get(f"{n}_ms") or 0) for n in ("prompt", "predicted")) / 1000
            cost.server_seconds = min(cost.seconds, cost.server_seconds + max(0.0, spent))
        ended = choice.get("finish_reason") == "stop" and not text
        # Some servers give no list where they write the end token.
        wrote_end = ended and (choice.get("logprobs") or self.parser.end_id in request.bias)
        if not tokens and not wrote_end:
            raise NoLogprobs
        self._gave_logprobs = True
        return ServerResponse(tokens or [self.parser.ending()], text, read)
