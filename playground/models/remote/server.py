"""One completion request, in the dialect and within the limits of a server."""

from __future__ import annotations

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
from playground.models.remote.connection import Bill, Connection, Passing, Refusal, pause_after
from playground.models.remote.replies import Position, Reader

# vLLM's engine dies of a longer `logit_bias`. That is its limit, so it is no setting of ours.
MOST_BIASED = 1024
BIAS = 100
_OPENAI_WIDTH = 5
_STATED_WIDTH = re.compile(r"(?:max allowed:|at most|maximum (?:value )?(?:of|is)|<=) ?([0-9]+)")
# Without these, a model's own generation config would cut and penalise what the server draws.
_EXTRAS = {
    "return_tokens_as_token_ids": True,
    "top_k": -1,
    "min_p": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
}


@dataclass(frozen=True)
class Ask:
    """A request. `prompt` is token ids, or text for a server that takes none."""

    prompt: Sequence[int] | str
    width: int
    tokens: int = 1
    temperature: float = 0.0
    bias: Mapping[int, int] = field(default_factory=dict)
    seed: int = 0


class Reply(NamedTuple):
    positions: list[Position]
    text: str
    prompt_tokens: int


class NoLogprobs(Passing):
    def __init__(self) -> None:
        super().__init__(
            "The server's reply holds no logprobs.",
            hint="The server must give top logprobs on /completions, as vLLM and llama.cpp do.",
        )


class Server:
    """The handshake finds out what this server does, and sets the attributes.

    `raw` says that its lists come before bias and temperature. `most_biased` is 0 where it takes
    no bias. `widest` and `most_biased` shrink when it refuses a request for its size. `writable`
    are the tokens that it can write alone and then name, and `plain_token` is one for any server.
    """

    def __init__(self, connection: Connection, name: str, reader: Reader) -> None:
        self.connection, self.name, self.reader = connection, name, reader
        self.takes_ids = self.takes_extras = True
        self.raw = False
        self.widest, self.most_biased = reader.vocabulary.size, MOST_BIASED
        self.writable = np.ones(reader.vocabulary.size, np.bool_)
        self.plain_token = reader.vocabulary.encode("a")[0]

    def complete(self, ask: Ask, bill: Bill) -> Reply:
        """With retries. The reply has at least one position."""
        began = perf_counter()
        for tries in count(1):
            try:
                return self._attempt(ask, bill)
            except Passing as error:
                fault = error
            cause = fault.__cause__
            failed = isinstance(cause, Refusal) and cause.status == 500
            if ask.tokens > 1 and (failed or isinstance(fault, NoLogprobs)):
                break  # llama.cpp does so each time that it writes part of a character.
            pause_after(fault, tries, perf_counter() - began)
        raise fault

    def narrow(self, refusal: Refusal, width: int, known: int = _OPENAI_WIDTH) -> bool:
        """Learn from a refusal that a list of `width` is too wide, and say whether it was that."""
        if not refusal.of_the_request or "logprobs" not in refusal.detail.lower():
            return False
        stated = _STATED_WIDTH.search(refusal.detail)
        widest = int(stated[1]) if stated else known
        if not 0 < widest < width:
            return False
        self.widest = min(self.widest, widest)
        return True

    def _attempt(self, ask: Ask, bill: Bill) -> Reply:
        data = self.connection.once("completions", self._body(ask), bill)
        with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
            return self._reply(data, ask, bill)
        raise Passing("The server's reply is not a completion.")

    def _body(self, ask: Ask) -> dict[str, Any]:
        if len(ask.bias) > MOST_BIASED:
            raise ModelError(f"A bias on over {MOST_BIASED:,} tokens could stop the server.")
        body: dict[str, Any] = {
            "model": self.name,
            "prompt": ask.prompt if isinstance(ask.prompt, str) else list(ask.prompt),
            "max_tokens": ask.tokens,
            "logprobs": ask.width,
            "temperature": ask.temperature,
            "top_p": 1,
            "seed": ask.seed,
        }
        if ask.bias:
            body["logit_bias"] = {str(token_id): bias for token_id, bias in ask.bias.items()}
        return body | _EXTRAS if self.takes_extras else body

    def _reply(self, data: Any, ask: Ask, bill: Bill) -> Reply:
        choice, usage, timings = data["choices"][0], data.get("usage") or {}, data.get("timings")
        read, written = (int(usage.get(f"{n}_tokens") or 0) for n in ("prompt", "completion"))
        text = str(choice.get("text") or "")
        positions = self.reader.positions(choice, ask.width)
        sent = 0 if isinstance(ask.prompt, str) else len(ask.prompt)
        bill.usage += Usage(0, max(0, read or sent), max(0, written or len(positions)))
        if timings:
            spent = sum(float(timings.get(f"{n}_ms") or 0) for n in ("prompt", "predicted")) / 1000
            bill.forward = min(bill.seconds, bill.forward + max(0.0, spent))
        ended = choice.get("finish_reason") == "stop" and not text
        if not positions and not (
            ended and (choice.get("logprobs") or self.reader.end_id in ask.bias)
        ):
            raise NoLogprobs
        return Reply(positions or [self.reader.ending()], text, read)
