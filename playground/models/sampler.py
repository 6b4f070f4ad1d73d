"""Draw one token from masked logits, in the order of vLLM's sampler.

    logit bias → penalties → temperature → min-p → top-k → top-p

>>> logits = torch.tensor([0.5, 0.3, 0.2]).log()
>>> truncate(logits, Sampling(temperature=1.0, top_p=0.7)).isfinite().tolist()
[True, True, False]

The draw is an exponential race, as in vLLM: each probability is divided by its own exponentially
distributed number, and the largest quotient wins. This is the Gumbel-max trick without logarithms.
A batch rounds logits a little differently from a lone pass. That hardly ever changes the winner of
a race, while it would often move a point in one long cumulative sum to another token.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from playground.core.sampling import Sampling
from playground.models.devices import upload
from playground.models.nucleus import keep_nucleus

ROW_LENGTH = 256
# Within these, a temperature and its inverse are numbers in float32. Beyond them no draw changes.
_COLDEST, _HOTTEST = 1e-30, 1e30


@dataclass(frozen=True)
class Sampler:
    """One draw. `attempt` counts the draws that were thrown away at the same step."""

    settings: Sampling
    step: int
    attempt: int = 0
    prompt_ids: tuple[int, ...] = ()
    completion: tuple[int, ...] = ()

    def random(self) -> np.random.Generator:
        """The numbers depend on nothing but the seed and the place, so a rewound step repeats."""
        return np.random.default_rng([self.settings.seed, self.step, self.attempt])

    def draw(self, logits: torch.Tensor) -> torch.Tensor:
        """A tensor of one token id, still on the device. It is arbitrary if no logit is finite."""
        return self._race(self.processed(logits))

    def processed(self, logits: torch.Tensor) -> torch.Tensor:
        """The logits after the bias and the penalties. A masked token stays at −∞."""
        settings = self.settings
        if settings.logit_bias:
            logits = _added(logits, dict(settings.logit_bias))
        if (penalty := settings.repetition_penalty) != 1:
            # This one counts the prompt too. It divides a positive logit, and multiplies another.
            seen = _indices(list({*self.prompt_ids, *self.completion}), logits)
            old = logits.index_select(0, seen)
            logits = logits.index_copy(0, seen, torch.where(old > 0, old / penalty, old * penalty))
        if settings.frequency_penalty or settings.presence_penalty:
            each_time, once = settings.frequency_penalty, settings.presence_penalty
            counts = Counter(self.completion).items()
            logits = _added(logits, {token: -(each_time * n + once) for token, n in counts})
        return logits

    def _race(self, logits: torch.Tensor) -> torch.Tensor:
        if self.settings.temperature == 0:
            return _argmax(logits)
        grid = to_grid(_top_k(logits, self.settings.top_k))
        rows, weights = _weights(grid, self.settings)

        # One race picks a row of the grid, and another a token in that row. The two need a few
        # hundred random numbers, where a single race would need one for every token.
        times = self.random().standard_exponential(ROW_LENGTH + len(grid)).clip(min=1e-30)
        on_device = upload(torch.from_numpy(times), grid.device)
        row_times = on_device[ROW_LENGTH:].index_select(0, rows)
        winner = (weights.sum(1) / row_times).argmax(0, keepdim=True)
        column = (weights.index_select(0, winner) / on_device[:ROW_LENGTH]).argmax(1)
        return rows.index_select(0, winner) * ROW_LENGTH + column


def to_grid(logits: torch.Tensor) -> torch.Tensor:
    """A copy in rows of `ROW_LENGTH`. There is at least one, and −∞ fills up the last."""
    missing = -len(logits) % ROW_LENGTH if len(logits) else ROW_LENGTH
    return torch.cat([logits, logits.new_full((missing,), -math.inf)]).view(-1, ROW_LENGTH)


def _argmax(logits: torch.Tensor) -> torch.Tensor:
    if logits.is_cpu:  # There numpy finds it twenty times as fast as torch.
        return torch.from_numpy(logits.numpy().argmax(0, keepdims=True))
    return logits.argmax(0, keepdim=True)


def _indices(token_ids: Sequence[int], logits: torch.Tensor) -> torch.Tensor:
    return upload(torch.tensor(token_ids, dtype=torch.long), logits.device)


def _added(logits: torch.Tensor, amounts: dict[int, float]) -> torch.Tensor:
    values = upload(torch.tensor(list(amounts.values()), dtype=logits.dtype), logits.device)
    return logits.index_add(0, _indices(list(amounts), logits), values)


def truncate(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """The logits at a positive temperature, with −∞ for what min-p, top-k and top-p remove."""
    logits = _top_k(logits, sampling.top_k)
    scores = logits.double()
    scores = (scores - scores.max()) / sampling.temperature
    if sampling.min_p or sampling.top_p < 1:
        grid = to_grid(logits)
        all_weights = torch.zeros_like(grid).index_copy_(0, *_weights(grid, sampling))
        is_removed = all_weights.view(-1)[: len(logits)] == 0
        scores = scores.masked_fill(is_removed, -math.inf)
    return scores


def _weights(grid: torch.Tensor, sampling: Sampling) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows that can win, and their weights. It may overwrite the grid of logits.

    A weight is a token's probability over the best one's, or 0 if the token is cut off.
    """
    rows, row_best = torch.arange(len(grid), device=grid.device), grid.amax(1)
    if grid.is_cpu:  # On a GPU, the host would have to wait to learn how many rows are left.
        in_play = rows[row_best != -math.inf]
        if 0 < 2 * len(in_play) < len(rows):  # A narrow mask leaves most rows empty.
            rows, grid = in_play, grid.index_select(0, in_play)
    temperature = min(max(sampling.temperature, _COLDEST), _HOTTEST)
    # This is exp((logit − best) / temperature). Torch's own `exp` is ten times as slow at −∞.
    grid.sub_(row_best.amax()).mul_(math.log2(math.e) / temperature).exp2_()
    if sampling.min_p:
        grid.mul_(grid >= sampling.min_p)
    if sampling.top_p < 1:
        keep_nucleus(grid.view(-1), sampling.top_p)
    return rows, grid


def _top_k(logits: torch.Tensor, count: int) -> torch.Tensor:
    if not 0 < count < len(logits):
        return logits
    best = logits.topk(count)
    return torch.full_like(logits, -math.inf).scatter_(0, best.indices, best.values)
