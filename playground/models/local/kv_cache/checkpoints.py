"""Saved copies of a model's own cache, from which a run can go on, rewind or branch.

A recurrent layer folds the whole past into one state, and a sliding window drops it. Neither can
be cut back to an earlier token. So the cache is saved after each pass, and never written to again:
the next pass works on a copy.

A run keeps the checkpoint of its prompt, and ever fewer of the others as they fall behind. Their
number grows with the logarithm of its length, and a rewind reads again at most a few times as many
tokens as it took back.
"""

import copy
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from playground.core.vocabulary import common_prefix_length
from playground.models.local.kv_cache.budget import KVBudget
from playground.models.local.runner import SequenceGroup
from playground.models.scorer import TokenIds

# The gap between two checkpoints may be this many times their distance from the end of the run.
_GAP_PER_DISTANCE = 4
_MIN_PER_GROUP = 32


class Checkpoint:
    """The `cache` after a group's prompt and a completion, in one regime of `RopeScaling`."""

    def __init__(self, group: SequenceGroup, completion: TokenIds, regime: int, cache: Any) -> None:
        self.completion, self.regime = completion, regime
        self.length = len(group.prompt.token_ids) + len(completion)
        self.last_used = 0
        self._cache = cache
        self._tensors = list(_tensors_in(cache))
        self.nbytes = sum(tensor.untyped_storage().nbytes() for tensor in self._tensors)
        self.can_crop = _has_every_key(cache, self.length)

    def leads_to(self, completion: TokenIds) -> bool:
        return completion[: len(self.completion)] == self.completion

    def reach(self, completion: TokenIds, most: int) -> int:
        """How many tokens of the prompt and this completion it can supply, up to `most`."""
        if self.length <= most and self.leads_to(completion):
            return self.length
        if not self.can_crop:
            return 0
        astray = len(self.completion) - common_prefix_length(self.completion, completion)
        return min(most, self.length - astray)

    def restore(self, length: int) -> Any:
        """A cache of the first `length` tokens, which a pass may write to."""
        # A pass replaces an attention layer's tensors with longer ones, so they need no copy.
        shared = {
            id(tensor)
            for layer in getattr(self._cache, "layers", ())
            if isinstance(layer, DynamicLayer)
            for tensor in (layer.keys, layer.values)
        }
        copies = {id(t): t if id(t) in shared else t.clone() for t in self._tensors}
        cache = copy.deepcopy(self._cache, memo=copies)
        if length < self.length:
            cache.crop(length - self.length)
        return cache


class Checkpoints:
    """Those of all groups on one model. Past the budget, the least recently used are dropped."""

    def __init__(self, budget: KVBudget) -> None:
        self._budget = budget
        self._groups: WeakKeyDictionary[SequenceGroup, list[Checkpoint]] = WeakKeyDictionary()
        self._per_group = _MIN_PER_GROUP
        self._clock = count()

    def of(self, group: SequenceGroup, regime: int) -> list[Checkpoint]:
        return [saved for saved in self._groups.get(group, ()) if saved.regime == regime]

    def reserve(self, branches: int) -> None:
        """Let a group keep the last few checkpoints of so many branches that step in turn."""
        self._per_group = max(self._per_group, 3 * branches)

    def add(self, group: SequenceGroup, new: Checkpoint) -> None:
        path = [saved for saved in self.of(group, new.regime) if saved.leads_to(new.completion)]
        path.sort(key=lambda saved: saved.length)
        needless = _needless(path, new)
        # All branches fall back on the first checkpoint, so each pass counts as a use of it.
        for used in (*path[:1], new):
            used.last_used = next(self._clock)
        kept = [saved for saved in (*self._groups.get(group, ()), new) if saved not in needless]
        kept.sort(key=lambda saved: saved.last_used)
        self._groups[group] = kept[-self._per_group :]
        self._evict()

    def _evict(self) -> None:
        """The newest checkpoint stays even past the budget, so that a run can go on."""
        held = [(saved, own) for own in self._groups.values() for saved in own]
        size = sum(saved.nbytes for saved, _ in held)
        budget = self._budget.bytes(size)
        for saved, own in sorted(held, key=lambda pair: pair[0].last_used)[:-1]:
            if size <= budget:
                break
            own.remove(saved)
            size -= saved.nbytes


def _has_every_key(cache: Any, length: int) -> bool:
    """Whether the cache is the keys and values of all tokens, and nothing else."""
    layers = getattr(cache, "layers", ())
    return type(cache) is DynamicCache and all(
        type(layer) in (DynamicLayer, DynamicSlidingWindowLayer)
        and layer.keys is not None
        and layer.keys.shape[-2] == length
        for layer in layers
    )


def _needless(path: list[Checkpoint], new: Checkpoint) -> list[Checkpoint]:
    """Those of the checkpoints on the way to a new one that the run can now do without."""
    if new.can_crop:
        return path
    needless = [saved for saved in path if saved.length == new.length]
    kept = path[:1]
    for saved, following in pairwise(path[1:]):
        gap, distance = following.length - kept[-1].length, new.length - following.length
        (needless if gap <= _GAP_PER_DISTANCE * distance else kept).append(saved)
    return needless


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Every tensor of a cache, whatever classes and containers it is made of."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(value, dict):
        yield from _tensors_in(list(value.values()))
    elif hasattr(value, "__dict__") and not callable(value):
        yield from _tensors_in(vars(value))
