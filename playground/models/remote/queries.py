"""The questions that a step can ask a server. No question is asked twice.

`top` gets the usual list of logprobs, and `wider` a longer one. `search` finds the best of some
tokens that no list shows, by biasing the server toward them and reading what it writes.
"""

import hashlib
import math
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from playground.core.limits import limits
from playground.core.trace import Prompt
from playground.core.vocabulary import Mask, partial_char
from playground.models.remote.ambiguous import disambiguate, is_ambiguous
from playground.models.remote.connection import BadRequest, RequestCost, StatusError, TransientError
from playground.models.remote.logprob_list import LogprobList
from playground.models.remote.responses import GeneratedToken
from playground.models.remote.server import BIAS, Server, ServerRequest
from playground.models.scorer import PromptStats, TokenIds


class Prediction(NamedTuple):
    """The top logprobs at one position, and the token that the server wrote there.

    `log_prob` is that token's. It is NaN if the server's logprobs are not the raw model's.
    """

    top: LogprobList
    token_id: int | None = None
    log_prob: float = math.nan
    drafted: bool = False


class SearchResult(NamedTuple):
    """Unlisted tokens with their logprobs. With `has_best`, the likeliest is among them."""

    log_probs: dict[int, float]
    has_best: bool


class PredictionCache:
    """The predictions of all runs on one model, within the limit `kept_logits_bytes`."""

    def __init__(self) -> None:
        self._cache: LRUCache[Hashable, Prediction] = LRUCache(math.inf, _nbytes)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Prediction | None:
        with self._lock:
            return self._cache.get(key)

    def store(self, key: Hashable, prediction: Prediction) -> Prediction:
        """The first prediction stands, so that a step which is taken again is the very same."""
        with self._lock:
            prediction = self._cache.setdefault(key, prediction)
            while self._cache.currsize > limits.kept_logits_bytes:
                self._cache.popitem()
            return prediction


@dataclass
class ServerQueries:
    """One step's questions. Their requests add to its `cost`, and to the prompt's `stats`."""

    server: Server
    cache: PredictionCache
    owner: Hashable  # It keeps one scorer's predictions apart from another's in the cache.
    prompt: Prompt
    stats: PromptStats
    completion: TokenIds
    cost: RequestCost = field(default_factory=RequestCost)

    def cached(self) -> Prediction | None:
        return self.cache.get(self._key(self.completion))

    def top(self, draft_length: int, expected: int | None) -> Prediction:
        """The usual list. With a draft, the lists of the next steps are cached as well.

        Without one, the same request can tell the logprob of the `expected` token.
        """
        request = self._request(limits.remote_top_logprobs)
        if request is None:
            return Prediction(LogprobList())
        if draft_length > 1 and not self.cached() and self._can_draft():
            self._draft(replace(request, max_tokens=draft_length, bias={}))
        if request.bias and expected is not None and not self.server.parser.is_not_text[expected]:
            request = replace(request, bias={expected: BIAS})
        return self._predict(request)

    def wider(self, logprobs: int, known: LogprobList) -> LogprobList:
        """Up to so many logprobs, as far as the server allows. That may be just the `known`."""
        asked = max(len(known), limits.remote_top_logprobs)
        while (request := self._request(logprobs)) and request.logprobs > asked:
            try:
                return self._predict(request, request.logprobs).top
            except BadRequest as error:
                if not self.server.learn_max_logprobs(error, request.logprobs, asked):
                    self.server.max_logprobs = asked
        return known

    def log_prob(self, token_id: int) -> float | None:
        """The logprob of an unlisted token, if the server can be made to tell it."""
        cached = self.cached()
        if cached and cached.token_id == token_id and not math.isnan(cached.log_prob):
            return cached.log_prob
        if not self.server.raw_logprobs:
            return None
        only = np.arange(self.server.parser.vocabulary.size) == token_id
        log_prob = self.search(only).log_probs.get(token_id, math.nan)
        return None if math.isnan(log_prob) else log_prob

    def can_bias(self, tokens: Mask) -> bool:
        """Whether a search among these tokens would take a single request."""
        server = self.server
        return bool(np.count_nonzero(tokens) <= server.max_bias and server.writable[tokens].all())

    def search(self, tokens: Mask, temperature: float = 0, seed: int = 0) -> SearchResult:
        """Have the server write one of the tokens, from each batch that a `logit_bias` can hold.

        It draws at the temperature if one batch holds them all, and is greedy otherwise.
        """
        server = self.server
        plain = self._request(1)
        token_ids = np.flatnonzero(tokens & server.writable).tolist()
        while plain and token_ids and (size := server.max_bias):
            if len(token_ids) > size:
                temperature = seed = 0
            # Only raw logprobs can tell which batch's token is the best.
            most_batches = limits.remote_searches if server.raw_logprobs else 1
            found = {}
            try:
                for start in range(0, len(token_ids), size)[:most_batches]:
                    batch = token_ids[start : start + size]
                    bias = dict.fromkeys(batch, BIAS)
                    request = replace(plain, temperature=temperature, bias=bias, seed=seed)
                    written = self._predict(request, _digest(batch), temperature, seed)
                    if written.token_id is not None and written.token_id in bias:
                        found[written.token_id] = written.log_prob
            except BadRequest:
                server.max_bias = min(size, len(token_ids)) // 4  # The bias was too large for it.
                continue
            searched = min(len(token_ids), len(found) * size)
            return SearchResult(found, searched == np.count_nonzero(tokens) and not temperature)
        return SearchResult({}, False)

    def _request(self, logprobs: int) -> ServerRequest | None:
        """A request for one list. A server that takes text cannot be asked in mid-character."""
        server = self.server
        prompt: TokenIds | str = self.prompt.token_ids + self.completion
        if not server.takes_ids:
            text = b"".join(map(server.parser.spelling, self.completion))
            if partial_char(text):
                return None
            prompt = self.prompt.text + text.decode(errors="replace")
        logprobs = min(max(1, logprobs), server.max_logprobs)
        if not server.raw_logprobs:  # With temperature 1 and no bias they are raw all the same.
            return ServerRequest(prompt, logprobs, temperature=1)
        # llama.cpp gives no list where it writes part of a character, so it is told what to write.
        bias = {server.plain_token: BIAS} if server.max_bias else {}
        return ServerRequest(prompt, logprobs, bias=bias)

    def _can_draft(self) -> bool:
        """A server that cannot name parts of characters cannot draft from the middle of one."""
        tail = b"".join(map(self.server.parser.spelling, self.completion[-3:]))
        return not partial_char(tail) or bool(self.server.writable.all())

    def _draft(self, request: ServerRequest) -> None:
        """A draft that fails is dropped, since a request for a single token may still succeed."""
        completion = self.completion
        with suppress(TransientError, StatusError):
            for generated in self._send(request):
                if generated.top:
                    self.cache.store(self._key(completion), self._prediction(generated, True))
                if generated.written.token_id is not None:
                    completion += (generated.written.token_id,)

    def _predict(self, request: ServerRequest, *question: Hashable) -> Prediction:
        key = self._key(self.completion, *question)
        if cached := self.cache.get(key):
            return cached
        return self.cache.store(key, self._prediction(self._send(request)[0]))

    def _prediction(self, generated: GeneratedToken, drafted: bool = False) -> Prediction:
        written = generated.written
        log_prob = min(written.log_prob, 0.0) if self.server.raw_logprobs else math.nan
        return Prediction(generated.top, written.token_id, log_prob, drafted)

    def _send(self, request: ServerRequest) -> list[GeneratedToken]:
        before = self.cost.usage
        try:
            first, *rest = self.server.complete(request, self.cost).tokens
            # Telling tokens apart takes requests, which the rest of a draft may not be worth.
            rest = list(takewhile(lambda token: not is_ambiguous(token), rest))
            return [disambiguate(self.server, request, first, self.cost), *rest]
        finally:
            self.stats.usage += self.cost.usage - before

    def _key(self, completion: TokenIds, *question: Hashable) -> Hashable:
        return self.owner, _digest(completion), *question


def _digest(token_ids: Sequence[int]) -> bytes:
    return hashlib.blake2b(np.array(token_ids, np.int32).tobytes(), digest_size=16).digest()


def _nbytes(prediction: Prediction) -> int:
    """Roughly: the objects themselves, and an id and a logprob for each listed token."""
    return 1000 + 16 * len(prediction.top)
