"""One step's scores on a local model: mask the logits, draw, and measure what was pruned.

Masking puts −∞ for the logits of the tokens that are not allowed:

>>> logits = torch.tensor([0.6, 0.3, 0.1]).log()
>>> masked = MaskedLogits.of(logits, np.array([False, True, True]))
>>> masked.allowed.softmax(0)
tensor([0.0000, 0.7500, 0.2500])

The allowed mass Z is 0.4 here, and the pruned mass 0.6. All of this runs on the model's device.
The host reads one small tensor for each draw, since every read makes it wait for a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from playground.core.errors import ModelError
from playground.core.trace import Candidate, Timing
from playground.core.vocabulary import Mask, Vocabulary, pack_mask
from playground.models import clock
from playground.models.devices import upload
from playground.models.local.runner import LogitsRow
from playground.models.sampler import ROW_LENGTH, Sampler, to_grid
from playground.models.scorer import Sample, TokenIds

TOP_CANDIDATES = 10


class _Side(NamedTuple):
    """The logits on one side of the mask, in rows. With no `token_ids`, a place is a token id."""

    grid: torch.Tensor
    token_ids: NDArray[np.intp] | None


class MaskedLogits(NamedTuple):
    """`allowed` has the mask applied. The `sides` are the allowed tokens and the masked ones."""

    raw: torch.Tensor
    packed_mask: bytes
    allowed: torch.Tensor
    sides: tuple[_Side, _Side]

    @staticmethod
    def of(raw: torch.Tensor, mask: Mask) -> MaskedLogits:
        # Most masks allow few tokens, or nearly all. Only the larger side needs the whole width.
        allows_most = 2 * np.count_nonzero(mask) > len(mask)
        few_ids = np.flatnonzero(~mask if allows_most else mask)
        indices = upload(torch.from_numpy(few_ids), raw.device)
        few_logits = raw.index_select(0, indices)
        few, most = _Side(to_grid(few_logits), few_ids), _Side(to_grid(raw), None)
        most_logits = most.grid.view(-1).index_fill_(0, indices, -math.inf)
        if allows_most:
            return MaskedLogits(raw, pack_mask(mask), most_logits[: len(mask)], (most, few))
        allowed = torch.full_like(raw, -math.inf).index_copy_(0, indices, few_logits)
        return MaskedLogits(raw, pack_mask(mask), allowed, (few, most))


class FullLogits:
    """The `Scores` of a model that gives a logit for every token."""

    def __init__(
        self,
        row: LogitsRow,
        draft: TokenIds,
        score_ahead: Callable[[TokenIds], object],
        timer: clock.StepTimer,
        is_first_step: bool,
    ) -> None:
        self._logits, self._forward_time = row
        self._device = row.logits.device
        self._draft = draft
        self._score_ahead = score_ahead
        self._timer = timer
        self._is_first_step = is_first_step
        self._overlap: tuple[clock.Duration, ...] = ()

    def apply_mask(self, mask: Mask, vocabulary: Vocabulary) -> None:
        if not self._overlap:
            # The host has just computed the mask. The device idled only once its pass was over.
            idle = clock.Duration(self._forward_time.passes[-1].end, clock.now(self._device))
            self._overlap = (*self._timer.durations["mask"][-1:], idle)
        self._vocabulary = vocabulary
        with self._timer.phase("apply", self._device):
            self._masked = MaskedLogits.of(self._logits, mask)
        self._drawable = self._masked.allowed

    def exclude(self, token_ids: Sequence[int]) -> None:
        if token_ids:
            indices = torch.tensor(token_ids, device=self._device)
            self._drawable = self._drawable.index_fill(0, indices, -math.inf)

    def sample(self, sampler: Sampler) -> Sample | None:
        with self._timer.phase("sample", self._device):
            token = sampler.draw(self._drawable)
        with self._timer.phase("statistics", self._device):
            *numbers, drawable_logit = summarize(self._masked, token, self._drawable).tolist()
            sample = self._read(numbers)
        return None if drawable_logit == -math.inf else sample

    def measure(self, token_id: int) -> Sample:
        with self._timer.phase("sample", self._device):
            token = torch.full((1,), token_id, device=self._device)
        with self._timer.phase("statistics", self._device):
            *numbers, _ = summarize(self._masked, token, self._drawable).tolist()
            return self._read(numbers)

    def expect(self, token_ids: TokenIds) -> None:
        self._score_ahead(token_ids)

    def timing(self, token_id: int) -> Timing:
        # The step at which a draft fails also pays for the rows that no step will use.
        wasted_rows = 0 if self._draft[:1] == (token_id,) else len(self._draft)
        *masking, idle = (duration.seconds for duration in self._overlap)
        return self._timer.timing(
            forward=self._forward_time.seconds_per_row * (1 + wasted_rows),
            hidden=max(0.0, sum(masking) - idle),
            shared_by=self._forward_time.rows,
            warm_up=self._forward_time.warm_up or self._is_first_step,
        )

    def _read(self, numbers: list[float]) -> Sample:
        """Turn what `summarize` gave into probabilities."""
        remaining = iter(numbers)
        token_id, logit = islice(remaining, 2)
        allowed, masked = (_SideSummary.read(side, remaining) for side in self._masked.sides)
        best_logits = allowed.logits[0], masked.logits[0]
        if not all(best < math.inf for best in best_logits) or max(best_logits) == -math.inf:
            hint = 'Load it with dtype="float32".'
            raise ModelError("The model's logits are not numbers.", hint=hint)
        log_total = _log_add(allowed.log_sum, masked.log_sum)

        def candidate(token_id: int, logit: float, is_allowed: bool) -> Candidate:
            _, text, name, is_end = self._vocabulary.token(token_id)
            return Candidate(token_id, text, min(0.0, logit - log_total), is_allowed, name, is_end)

        return Sample(
            chosen=candidate(int(token_id), logit, True),
            # Z = 1 / (1 + masked / allowed), which keeps its digits both near 0 and near 1.
            log_allowed_mass=0.0 - _log_add(0.0, masked.log_sum - allowed.log_sum),
            top_allowed=tuple(candidate(*pair, True) for pair in allowed.ranked()),
            top_masked=tuple(candidate(*pair, False) for pair in masked.ranked()),
            packed_mask=self._masked.packed_mask,
            draft=self._draft[0] if self._draft else None,
        )


def summarize(masked: MaskedLogits, token: torch.Tensor, drawable: torch.Tensor) -> torch.Tensor:
    """All that the host needs of a draw, as one tensor and so as one copy.

    It holds the token, its logit, what `_measure` gives for each side, and the token's logit in
    `drawable`. Indices are exact in float32, up to 16 million.
    """
    sides = (tensor for side in masked.sides for tensor in _measure(side.grid))
    return torch.cat([token, masked.raw.gather(0, token), *sides, drawable.gather(0, token)])


def _measure(grid: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The best rows, the best logits with their places in those rows, and the very best's share.

    The ten largest logits lie in the ten rows with the largest maxima. To find those rows first
    takes a fifth of the time of one `topk` over all tokens.
    """
    rows = grid.amax(1).topk(min(TOP_CANDIDATES, len(grid))).indices
    logits, places = grid.index_select(0, rows).view(-1).topk(TOP_CANDIDATES)
    return rows, places, logits, grid.view(-1).softmax(0).amax(0, keepdim=True)


class _SideSummary(NamedTuple):
    """The best tokens on one side of the mask, and the very best one's share of that side."""

    best_share: float
    logits: list[float]
    token_ids: list[int]  # Only of the finite logits, which come first.

    @staticmethod
    def read(side: _Side, numbers: Iterator[float]) -> _SideSummary:
        """Take what `_measure` gave for this side."""
        rows = list(islice(numbers, min(TOP_CANDIDATES, len(side.grid))))
        places = [divmod(int(place), ROW_LENGTH) for place in islice(numbers, TOP_CANDIDATES)]
        logits = list(islice(numbers, TOP_CANDIDATES))
        finite = places[: sum(map(math.isfinite, logits))]
        indices = [int(rows[row]) * ROW_LENGTH + column for row, column in finite]
        token_ids = indices if side.token_ids is None else side.token_ids[indices].tolist()
        return _SideSummary(next(numbers), logits, token_ids)

    @property
    def log_sum(self) -> float:
        """The side's logsumexp. By way of the best token's share it takes a third of the time."""
        best = self.logits[0]
        return best - math.log(self.best_share) if best > -math.inf else -math.inf

    def ranked(self) -> list[tuple[int, float]]:
        """Token ids with their logits, the likeliest first and ties by id."""
        pairs = zip(self.token_ids, self.logits, strict=False)
        return sorted(pairs, key=lambda pair: (-pair[1], pair[0]))


def _log_add(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))
