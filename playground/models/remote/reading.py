"""What a run asks of a server after its prompt. A kept answer is not asked for again."""

from __future__ import annotations

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from playground.core.limits import limits
from playground.core.trace import Prompt
from playground.core.vocabulary import Mask, unfinished
from playground.models.base import Reading
from playground.models.remote.connection import Bill, Passing, Refusal
from playground.models.remote.listing import Listing
from playground.models.remote.server import BIAS, Ask, Server

Completion = tuple[int, ...]
_ENTRY_BYTES = 1000


class Answer(NamedTuple):
    """A list, and the token that the server wrote from it. `log_prob` is NaN if it is not raw."""

    listing: Listing
    token_id: int | None = None
    log_prob: float = math.nan
    drafted: bool = False


class Found(NamedTuple):
    """Tokens from beyond the list, with their logprobs. `best` if the likeliest is among them."""

    log_probs: dict[int, float]
    best: bool


class Answers:
    """Those of all runs on one model, under one bound."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Answer] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Answer | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def keep(self, key: Hashable, answer: Answer) -> Answer:
        """The first answer stands, so that a rewound step is the same step."""
        with self._lock:
            self._bytes += 0 if key in self._kept else _size(answer)
            answer = self._kept.setdefault(key, answer)
            while self._bytes > limits.kept_logits_bytes:
                self._bytes -= _size(self._kept.popitem(last=False)[1])
            return answer


class RemoteReading(Reading):
    def __init__(self, prompt: Prompt, server: Server, answers: Answers) -> None:
        super().__init__(prompt)
        self._server, self._answers = server, answers
        self._own = object()

    def kept(self, completion: Completion) -> Answer | None:
        return self._answers.get(self._key(completion))

    def top(self, completion: Completion, bill: Bill, ahead: int, expected: int | None) -> Answer:
        """The usual list. With `ahead` over 1 the server writes on, and later lists come with it.

        Otherwise the same request may tell the logprob of the `expected` token.
        """
        if (ask := self._ask(completion, limits.remote_top_logprobs)) is None:
            return Answer(Listing())
        if ahead > 1 and not self.kept(completion) and self._can_draft(completion):
            self._draft(completion, replace(ask, tokens=ahead, bias={}), bill)
        if answer := self.kept(completion):
            return answer
        reader = self._server.reader
        if ask.bias and expected is not None and not reader.unspeakable[expected]:
            ask = replace(ask, bias={expected: BIAS})
        return self._answer(self._key(completion), ask, bill)

    def wider(self, completion: Completion, width: int, known: Listing, bill: Bill) -> Listing:
        """As wide as the server allows, up to `width`. That may be just what is `known`."""
        asked = max(len(known), limits.remote_top_logprobs)
        while (ask := self._ask(completion, width)) and ask.width > asked:
            try:
                return self._answer(self._key(completion, ask.width), ask, bill).listing
            except Refusal as refusal:
                if not refusal.of_the_request:
                    raise
                if not self._server.narrow(refusal, ask.width, asked):
                    self._server.widest = asked
        return known

    def log_prob(self, completion: Completion, token_id: int, bill: Bill) -> float | None:
        """Of a token that is off the list, if the server can be made to tell."""
        answer = self.kept(completion)
        if answer and answer.token_id == token_id and not math.isnan(answer.log_prob):
            return answer.log_prob
        if not self._server.raw:
            return None
        only = np.arange(self._server.reader.vocabulary.size) == token_id
        log_prob = self.search(completion, only, bill).log_probs.get(token_id, math.nan)
        return None if math.isnan(log_prob) else log_prob

    def can_bias(self, tokens: Mask) -> bool:
        """Whether one request would find the best of them."""
        server = self._server
        return bool(
            np.count_nonzero(tokens) <= server.most_biased and server.writable[tokens].all()
        )

    def search(
        self, completion: Completion, tokens: Mask, bill: Bill, heat: tuple[float, int] = (0, 0)
    ) -> Found:
        """Have the server write one of `tokens`, from each batch that a bias can hold.

        If one batch holds them all, it draws with the temperature and the seed of `heat`.
        """
        server, ask = self._server, self._ask(completion, 1)
        token_ids = np.flatnonzero(tokens & server.writable).tolist()
        while ask and token_ids and (size := server.most_biased):
            # Only raw logprobs can tell which batch's token is the best.
            starts = range(0, len(token_ids), size)[: limits.remote_searches if server.raw else 1]
            temperature, seed = heat if len(token_ids) <= size else (0, 0)
            found = {}
            try:
                for batch in (token_ids[start : start + size] for start in starts):
                    biased = Ask(ask.prompt, 1, 1, temperature, dict.fromkeys(batch, BIAS), seed)
                    key = self._key(completion, _digest(batch), temperature, seed)
                    answer = self._answer(key, biased, bill)
                    if answer.token_id is not None and answer.token_id in biased.bias:
                        found[answer.token_id] = answer.log_prob
            except Refusal as refusal:
                if not refusal.of_the_request:
                    raise
                server.most_biased = min(size, len(token_ids)) // 4
                continue
            reached = min(len(token_ids), len(found) * size)
            return Found(found, reached == np.count_nonzero(tokens) and not temperature)
        return Found({}, False)

    def _ask(self, completion: Completion, width: int) -> Ask | None:
        """A request for one raw list. None where a server that takes text cannot be asked."""
        server = self._server
        prompt: Completion | str = self.prompt.token_ids + completion
        if not server.takes_ids:
            text = b"".join(map(server.reader.spelling, completion))
            if unfinished(text):
                return None
            prompt = self.prompt.text + text.decode(errors="replace")
        width = min(max(1, width), server.widest)
        if not server.raw:
            return Ask(prompt, width, temperature=1)
        # llama.cpp gives no list where it writes part of a character, so it is told what to write.
        return Ask(prompt, width, bias={server.plain_token: BIAS} if server.most_biased else {})

    def _can_draft(self, completion: Completion) -> bool:
        """Not from the middle of a character, if the server cannot name what it would write."""
        server = self._server
        tail = b"".join(map(server.reader.spelling, completion[-3:]))
        return not unfinished(tail) or bool(server.writable.all())

    def _draft(self, completion: Completion, ask: Ask, bill: Bill) -> None:
        """Where a draft fails, a single token may not: its request has the last word."""
        with suppress(Passing, Refusal), self._charged(bill):
            for written, listing, _ in self._server.complete(ask, bill).positions:
                if listing:
                    answer = Answer(listing, written.token_id, self._raw(written.log_prob), True)
                    self._answers.keep(self._key(completion), answer)
                if written.token_id is not None:
                    completion += (written.token_id,)

    def _answer(self, key: Hashable, ask: Ask, bill: Bill) -> Answer:
        if answer := self._answers.get(key):
            return answer
        with self._charged(bill):
            written, listing, _ = self._server.complete(ask, bill).positions[0]
        return self._answers.keep(
            key, Answer(listing, written.token_id, self._raw(written.log_prob))
        )

    def _raw(self, log_prob: float) -> float:
        return min(log_prob, 0.0) if self._server.raw else math.nan

    @contextmanager
    def _charged(self, bill: Bill) -> Iterator[None]:
        before = bill.usage
        try:
            yield
        finally:
            self.usage += bill.usage - before

    def _key(self, completion: Completion, *question: Hashable) -> Hashable:
        return self._own, _digest(completion), *question


def _digest(token_ids: Completion | list[int]) -> bytes:
    return hashlib.blake2b(np.array(token_ids, np.int32).tobytes(), digest_size=16).digest()


def _size(answer: Answer) -> int:
    return _ENTRY_BYTES + 16 * len(answer.listing)
