"""One step's scores on a local model: mask the logits, draw, and measure what was pruned.

Masking adds −∞ to the logits of the tokens that are not allowed:

>>> logits = torch.tensor([0.6, 0.3, 0.1]).log()
>>> masked = MaskedLogits.of(logits, np.array([False, True, True]))
>>> masked.allowed.softmax(0)
tensor([0.0000, 0.7500, 0.2500])

The allowed mass Z is 0.4 here, and the pruned mass 0.6. All of this runs on the model's device.
The host reads one small tensor for each draw, since every read makes it wait for a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from playground.core.errors import ModelError
from playground.core.trace import Candidate, Timing
from playground.core.vocabulary import Mask, Vocabulary, pack_mask
from playground.models import clock
from playground.models.devices import upload
from playground.models.local.runner import LogitsRow
from playground.models.sampler import Sampler
from playground.models.scorer import Sample, TokenIds

TOP_CANDIDATES = 10


class MaskedLogits(NamedTuple):
    """The mask goes to the device packed, eight tokens to a byte. `allowed` has it applied."""

    raw: torch.Tensor
    packed_mask: bytes
    mask_bytes: torch.Tensor
    allowed: torch.Tensor

    @staticmethod
    def of(raw: torch.Tensor, mask: Mask) -> MaskedLogits:
        packed = pack_mask(mask)
        on_host = torch.frombuffer(bytearray(packed), dtype=torch.uint8)
        mask_bytes = upload(on_host, raw.device).int()
        return MaskedLogits(raw, packed, mask_bytes, _one_side(raw, mask_bytes, allowed=True))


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
        token_id, logit, *rest = numbers
        half = len(rest) // 2
        allowed, masked = _Side.read(rest[:half]), _Side.read(rest[half:])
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

    It holds the token, its logit, a `_Side` for the allowed tokens and one for the masked, and
    the token's logit in `drawable`. Token ids are exact in float32, up to 16 million.
    """
    pruned = _one_side(masked.raw, masked.mask_bytes, allowed=False)
    sides = torch.stack([masked.allowed, pruned])
    top = sides.topk(min(TOP_CANDIDATES, sides.shape[1]))
    best_shares = sides.softmax(1).amax(1, keepdim=True)
    summaries = torch.cat([best_shares, top.values, top.indices], dim=1).flatten()
    return torch.cat([token, masked.raw.gather(0, token), summaries, drawable.gather(0, token)])


class _Side(NamedTuple):
    """The best tokens on one side of the mask, and the very best one's share of that side."""

    best_share: float
    logits: list[float]
    token_ids: list[float]

    @staticmethod
    def read(numbers: list[float]) -> _Side:
        count = len(numbers) // 2
        return _Side(numbers[0], numbers[1 : 1 + count], numbers[1 + count :])

    @property
    def log_sum(self) -> float:
        """The side's logsumexp. By way of the best token's share it takes a third of the time."""
        best = self.logits[0]
        return best - math.log(self.best_share) if best > -math.inf else -math.inf

    def ranked(self) -> list[tuple[int, float]]:
        """Token ids with their logits, the likeliest first and ties by id."""
        pairs = zip(map(int, self.token_ids), self.logits, strict=True)
        finite = [(token_id, logit) for token_id, logit in pairs if logit > -math.inf]
        return sorted(finite, key=lambda pair: (-pair[1], pair[0]))


def _log_add(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


def _one_side(raw: torch.Tensor, mask_bytes: torch.Tensor, allowed: bool) -> torch.Tensor:
    """The logits with −∞ for each token on the other side of the mask."""
    biases = _bias_table(raw.device, allowed).index_select(0, mask_bytes)
    return raw + biases.view(-1)[: len(raw)]


@cache
def _bias_table(device: torch.device, allowed: bool) -> torch.Tensor:
    """For each value of a mask's byte, the bias of its eight tokens: 0 on this side, else −∞."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    return torch.from_numpy(np.where(bits == allowed, 0, -math.inf).astype(np.float32)).to(device)
