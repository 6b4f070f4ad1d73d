"""Top-p: keep the fewest of the likeliest tokens that together have a share p of the weight.

>>> weights = torch.tensor([2.0, 5.0, 2.0, 1.0])
>>> keep_nucleus(weights, 0.65)
>>> weights.tolist()
[2.0, 5.0, 0.0, 0.0]

Of tokens with equal weights, those with the lowest ids stay. This is nucleus sampling (Holtzman
et al. 2019, arXiv:1904.09751).

A GPU sorts all the weights. On a CPU that would cost more than the rest of the step. There a sample
of the weights tells roughly where the cut falls, and only the weights near it are sorted, as in
Floyd and Rivest's selection algorithm.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray

_SAMPLE_EVERY = 32


def keep_nucleus(weights: torch.Tensor, top_p: float) -> None:
    """Set the weights of all other tokens to 0, in place."""
    if weights.is_cpu:
        _keep_by_selection(weights, top_p)
    else:
        _keep_by_sorting(weights, top_p)


def _keep_by_sorting(weights: torch.Tensor, top_p: float) -> None:
    ranked, token_ids = weights.sort(descending=True, stable=True)
    so_far = ranked.cumsum(0, dtype=torch.float64)
    is_needed = so_far - ranked < top_p * so_far[-1]
    weights.scatter_(0, token_ids, ranked * is_needed)


def _keep_by_selection(weights: torch.Tensor, top_p: float) -> None:
    total = float(weights.sum())
    # The most weight that may be removed. Taking 1 − 0.8 first would give just under a fifth.
    spare = total - top_p * total
    if not spare > 0:  # The logits are not numbers, or all are −∞. The step reports that.
        return
    values = weights.numpy()
    for low, high in (_likely_range(values, spare), (0, math.inf)):
        token_ids = np.flatnonzero((values > low) & (values <= high))
        near = values[token_ids]
        ranked = np.sort(near)
        # Tokens are removed from the least likely one up, for as long as their weight is spare.
        below = total - float(torch.threshold(weights, low, 0).sum())
        count = int(np.searchsorted(ranked.cumsum(dtype=np.float64), spare - below, side="right"))
        if below <= spare and count < len(ranked):
            break
    least_kept = ranked[min(count, len(ranked) - 1)]
    tied = token_ids[near == least_kept]
    kept_ties = max(1, np.searchsorted(ranked, least_kept, side="right") - count)
    torch.threshold_(weights, float(least_kept), 0)
    values[tied[:kept_ties]] = least_kept


def _likely_range(weights: NDArray[np.floating], spare: float) -> tuple[float, float]:
    """Two weights between which the cut nearly always falls."""
    sample = np.sort(weights[::_SAMPLE_EVERY])
    rank = int(np.searchsorted(sample.cumsum(), spare / _SAMPLE_EVERY))
    margin = 16 + 4 * math.isqrt(min(rank, len(sample) - rank))  # Four standard errors, or more.
    low = sample[rank - margin] if rank >= margin else 0
    high = sample[rank + margin] if rank + margin < len(sample) else math.inf
    return float(low), float(high)
