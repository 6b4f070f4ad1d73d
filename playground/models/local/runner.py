"""A model runner turns requests for logits into forward passes, and owns the KV cache.

The words are vLLM's. `SimpleRunner` here works with any model, and is the one to read first.
`PagedRunner` adds batches and a shared cache for the models that allow them.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import torch
import transformers

from playground.core.trace import Prompt
from playground.models import clock
from playground.models.chat.prompts import common_prefix_length
from playground.models.local.network import Network
from playground.models.scorer import PromptStats, TokenIds

_MAX_CACHES = 4


class SequenceGroup:
    """All sequences that begin with one prompt. A runner keeps keys and values by group."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.stats = PromptStats()


class LogitsRequest(NamedTuple):
    """Asks for a row of logits after each of the last `rows` tokens of prompt and completion."""

    group: SequenceGroup
    completion: TokenIds
    rows: int = 1

    @property
    def token_ids(self) -> TokenIds:
        return self.group.prompt.token_ids + self.completion


@dataclass(frozen=True)
class ForwardTime:
    """The passes that gave `rows` rows of logits. A `warm_up` did more than a usual step does."""

    passes: tuple[clock.Duration, ...]
    rows: int
    warm_up: bool

    @property
    def seconds_per_row(self) -> float:
        return sum(duration.seconds for duration in self.passes) / self.rows


class LogitsRow(NamedTuple):
    """Logits in float32 on the model's device, which may still be computing them."""

    logits: torch.Tensor
    time: ForwardTime


class ModelRunner(Protocol):
    def new_group(self, prompt: Prompt) -> SequenceGroup: ...

    def execute(self, requests: Sequence[LogitsRequest]) -> list[list[LogitsRow]]:
        """The rows of each request, in as few passes as it can. Any thread may call it."""


class SimpleRunner:
    """Runs one sequence at a time on the model's own cache. The last few groups keep theirs."""

    def __init__(self, network: Network) -> None:
        self._network = network
        # For each group: a cache of transformers, and the tokens that it holds.
        self._caches: WeakKeyDictionary[SequenceGroup, tuple[Any, TokenIds]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def new_group(self, prompt: Prompt) -> SequenceGroup:
        return SequenceGroup(prompt)

    def execute(self, requests: Sequence[LogitsRequest]) -> list[list[LogitsRow]]:
        with self._lock:
            return [self._forward(request) for request in requests]

    @torch.inference_mode()
    def _forward(self, request: LogitsRequest) -> list[LogitsRow]:
        device, tokens, rows = self._network.device, request.token_ids, request.rows
        began = clock.now(device)
        # The cache is taken out, since an interrupted pass would leave it half written.
        cache, cached_tokens = self._caches.pop(request.group, (None, ()))
        cache, start = _crop(cache, cached_tokens, tokens[:-rows])
        input_ids = torch.tensor([tokens[start:]], device=device)
        logits, cache = self._network(rows, cache, input_ids=input_ids)
        copies = [row.to(device, torch.float32, copy=True) for row in logits[0]]
        duration = clock.Duration(began, clock.now(device))
        time = ForwardTime((duration,), rows, warm_up=len(tokens) - start > rows)

        self._caches[request.group] = cache, tokens
        for idle in list(self._caches)[:-_MAX_CACHES]:
            del self._caches[idle]
        return [LogitsRow(row, time) for row in copies]


def _crop(cache: Any, cached: TokenIds, wanted: TokenIds) -> tuple[Any, int]:
    """The cache for as many of the `wanted` tokens as it holds, and their number."""
    if cache is not None and cached == wanted:
        return cache, len(cached)
    # A sliding window or a recurrent state has forgotten its past, and must be recomputed.
    layers = getattr(cache, "layers", [None])
    if any(type(layer) is not transformers.DynamicLayer for layer in layers):
        return None, 0
    shared = common_prefix_length(cached, wanted)
    if shared < len(cached):
        cache.crop(shared - len(cached))
    return cache, shared
