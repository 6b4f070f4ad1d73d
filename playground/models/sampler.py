"""Draw one token from masked logits: temperature first, then top-k, then top-p.

>>> logits = torch.tensor([0.5, 0.3, 0.2]).log()
>>> truncate(logits, Sampling(temperature=1.0, top_p=0.7)).isfinite().tolist()
[True, True, False]

The draw is an exponential race, as in vLLM: each probability is divided by its own exponentially
distributed number, and the largest quotient wins. This is the Gumbel-max trick without logarithms.
A batch rounds logits a little differently from a lone pass. That hardly ever changes the winner of
a race, while it would often move a point in one long cumulative sum to another token.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from playground.core.trace import Sampling
from playground.models.devices import upload

_ROW_LENGTH = 256


@dataclass(frozen=True)
class Sampler:
    """One draw. `attempt` counts the draws that were thrown away at the same step."""

    settings: Sampling
    step: int
    attempt: int = 0

    def random(self) -> np.random.Generator:
        """The numbers depend on nothing but the seed and the place, so a rewound step repeats."""
        return np.random.default_rng([self.settings.seed, self.step, self.attempt])

    def draw(self, logits: torch.Tensor) -> torch.Tensor:
        """A tensor of one token id, still on the device. It is arbitrary if no logit is finite."""
        if self.settings.temperature == 0:
            return logits.argmax(0, keepdim=True)
        probabilities = truncate(logits, self.settings).softmax(0)

        # One race picks a row of this grid, and another a token in that row. The two need a few
        # hundred random numbers, where a single race would need one for every token.
        padding = -len(probabilities) % _ROW_LENGTH
        grid = torch.nn.functional.pad(probabilities, (0, padding)).view(-1, _ROW_LENGTH)
        times = self.random().standard_exponential(_ROW_LENGTH + len(grid)).clip(min=1e-30)
        on_device = upload(torch.from_numpy(times).to(grid.dtype), grid.device)
        row = (grid.sum(1) / on_device[_ROW_LENGTH:]).argmax(0, keepdim=True)
        column = (grid.index_select(0, row) / on_device[:_ROW_LENGTH]).argmax(1)
        return row * _ROW_LENGTH + column


def truncate(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """The logits at a positive temperature, with −∞ for what top-k and top-p remove."""
    scores = logits.double()
    scores = (scores - scores.max()) / sampling.temperature
    if 0 < sampling.top_k < len(scores):
        best = scores.topk(sampling.top_k)
        scores = torch.full_like(scores, -math.inf).scatter(0, best.indices, best.values)
    if sampling.top_p < 1:
        scores = scores.masked_fill(_outside_nucleus(scores, sampling.top_p), -math.inf)
    return scores


def _outside_nucleus(scores: torch.Tensor, top_p: float) -> torch.Tensor:
    """True for the tokens that top-p removes."""
    if scores.is_cpu:  # On a CPU numpy sorts ten times as fast as torch.
        ranked = torch.from_numpy(-np.sort(-scores.numpy()))
    else:
        ranked = scores.sort(descending=True).values
    last_rank = torch.searchsorted(ranked.softmax(0).cumsum(0), top_p).clamp(max=len(scores) - 1)
    threshold = ranked.gather(0, last_rank.view(1))
    # Of the tokens that tie at the threshold, those with the lowest ids fill the last ranks.
    tied = scores == threshold
    ranks_for_tied = last_rank + 1 - (scores > threshold).count_nonzero()
    return (scores < threshold) | (tied & (tied.cumsum(0) > ranks_for_tied))
