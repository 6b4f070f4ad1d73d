"""The questions that a step can ask a server after one prompt. No question is asked twice.

`top` gets the usual list of logprobs, and `wider` a longer one. `search` finds the best of some
tokens that no list shows, by biasing the server toward them and reading what it writes.
"""

import hashlib
import math
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from playground.core.limits import limits
from playground.core.trace import Prompt
from playground.core.vocabulary import Mask, partial_char
from playground.models.remote.connection import RequestCost, StatusError, TransientError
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


class ServerQueries:
    """Each method adds what its requests cost to `cost`, and to the prompt's `stats`."""

    def __init__(self, prompt: Prompt, server: Server, cache: PredictionCache) -> None:
        self.stats = PromptStats()
        self._prompt, self._server, self._cache = prompt, server, cache
        self._own_key = object()

    def cached(self, completion: TokenIds) -> Prediction | None:
        return self._cache.get(self._key(completion))

    def top(
        self, completion: TokenIds, cost: RequestCost, draft_length: int, expected: int | None
    ) -> Prediction:
        """The usual list. With a draft, the lists of the next steps are cached as well.

        Without one, the same request can tell the logprob of the `expected` token.
        """
        request = self._request(completion, limits.remote_top_logprobs)
        if request is None:
            return Prediction(LogprobList())
        if draft_length > 1 and not self.cached(completion) and self._can_draft(completion):
            self._draft(completion, replace(request, max_tokens=draft_length, bias={}), cost)
        if request.bias and expected is not None and not self._server.parser.is_not_text[expected]:
            request = replace(request, bias={expected: BIAS})
        return self._predict(self._key(completion), request, cost)

    def wider(
        self, completion: TokenIds, logprobs: int, known: LogprobList, cost: RequestCost
    ) -> LogprobList:
        """Up to so many logprobs, as far as the server allows. That may be just the `known`."""
        asked = max(len(known), limits.remote_top_logprobs)
        while (request := self._request(completion, logprobs)) and request.logprobs > asked:
            try:
                return self._predict(self._key(completion, request.logprobs), request, cost).top
            except StatusError as error:
                if not error.is_bad_request:
                    raise
                if not self._server.learn_max_logprobs(error, request.logprobs, asked):
                    self._server.max_logprobs = asked
        return known

    def log_prob(self, completion: TokenIds, token_id: int, cost: RequestCost) -> float | None:
        """The logprob of an unlisted token, if the server can be made to tell it."""
        cached = self.cached(completion)
        if cached and cached.token_id == token_id and not math.isnan(cached.log_prob):
            return cached.log_prob
        if not self._server.raw_logprobs:
            return None
        only = np.arange(self._server.parser.vocabulary.size) == token_id
        log_prob = self.search(completion, only, cost).log_probs.get(token_id, math.nan)
        return None if math.isnan(log_prob) else log_prob

    def can_bias(self, tokens: Mask) -> bool:
        """Whether a search among these tokens would take a single request."""
        server = self._server
        return bool(np.count_nonzero(tokens) <= server.max_bias and server.writable[tokens].all())

    def search(
        self,
        completion: TokenIds,
        tokens: Mask,
        cost: RequestCost,
        temperature: float = 0,
        seed: int = 0,
    ) -> SearchResult:
        """Have the server write one of the tokens, from each batch that a `logit_bias` can hold.

        It draws at the temperature if one batch holds them all, and is greedy otherwise.
        """
        server = self._server
        plain = self._request(completion, 1)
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
                    key = self._key(completion, _digest(batch), temperature, seed)
                    written = self._predict(key, request, cost)
                    if written.token_id is not None and written.token_id in bias:
                        found[written.token_id] = written.log_prob
            except StatusError as error:
                if not error.is_bad_request:
                    raise
                server.max_bias = min(size, len(token_ids)) // 4  # The bias was too large for it.
                continue
            searched = min(len(token_ids), len(found) * size)
            return SearchResult(found, searched == np.count_nonzero(tokens) and not temperature)
        return SearchResult({}, False)

    def _request(self, completion: TokenIds, logprobs: int) -> ServerRequest | None:
        """A request for one list. A server that takes text cannot be asked in mid-character."""
        server = self._server
        prompt: TokenIds | str = self._prompt.token_ids + completion
        if not server.takes_ids:
            text = b"".join(map(server.parser.spelling, completion))
            if partial_char(text):
                return None
            prompt = self._prompt.text + text.decode(errors="replace")
        logprobs = min(max(1, logprobs), server.max_logprobs)
        if not server.raw_logprobs:  # With temperature 1 and no bias they are raw all the same.
            return ServerRequest(prompt, logprobs, temperature=1)
        # llama.cpp gives no list where it writes part of a character, so it is told what to write.
        bias = {server.plain_token: BIAS} if server.max_bias else {}
        return ServerRequest(prompt, logprobs, bias=bias)

    def _can_draft(self, completion: TokenIds) -> bool:
        """A server that cannot name parts of characters cannot draft from the middle of one."""
        tail = b"".join(map(self._server.parser.spelling, completion[-3:]))
        return not partial_char(tail) or bool(self._server.writable.all())

    def _draft(self, completion: TokenIds, request: ServerRequest, cost: RequestCost) -> None:
        """A draft that fails is dropped, since a request for a single token may still succeed."""
        with suppress(TransientError, StatusError):
            for generated in self._send(request, cost):
                if generated.top:
                    self._cache.store(self._key(completion), self._prediction(generated, True))
                if generated.written.token_id is not None:
                    completion += (generated.written.token_id,)

    def _predict(self, key: Hashable, request: ServerRequest, cost: RequestCost) -> Prediction:
        if cached := self._cache.get(key):
            return cached
        return self._cache.store(key, self._prediction(self._send(request, cost)[0]))

    def _prediction(self, generated: GeneratedToken, drafted: bool = False) -> Prediction:
        written = generated.written
        log_prob = min(written.log_prob, 0.0) if self._server.raw_logprobs else math.nan
        return Prediction(generated.top, written.token_id, log_prob, drafted)

    def _send(self, request: ServerRequest, cost: RequestCost) -> list[GeneratedToken]:
        before = cost.usage
        try:
            return self._server.complete(request, cost).tokens
        finally:
            self.stats.usage += cost.usage - before

    def _key(self, completion: TokenIds, *question: Hashable) -> Hashable:
        return self._own_key, _digest(completion), *question


def _digest(token_ids: Sequence[int]) -> bytes:
    return hashlib.blake2b(np.array(token_ids, np.int32).tobytes(), digest_size=16).digest()


def _nbytes(prediction: Prediction) -> int:
    """Roughly: the objects themselves, and an id and a logprob for each listed token."""
    return 1000 + 16 * len(prediction.top)
