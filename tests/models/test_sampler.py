import math
import random

import numpy as np
import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from playground.core.trace import Sampling
from playground.models.sampler import Sampler, truncate


def test_top_p_keeps_the_fewest_best_tokens_that_reach_it():
    rng = random.Random(0)
    for _ in range(300):
        logits = [0.0, *rng.choices([-math.inf, -2.0, 0.0, 0.5, rng.random()], k=rng.randrange(9))]
        rng.shuffle(logits)
        top_p, total = rng.choice([1e-9, rng.random(), 1 - 1e-12]), sum(map(math.exp, logits))
        kept, mass = [], 0.0
        for i in sorted(range(len(logits)), key=lambda i: -logits[i]):
            if mass < top_p:
                kept.append(i)
                mass += math.exp(logits[i]) / total
        scores = truncate(torch.tensor(logits), Sampling(1.0, top_p=top_p))
        assert scores.isfinite().nonzero().flatten().tolist() == sorted(kept)


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1.0), (3, 1.0), (0, 0.6), (5, 0.8)])
def test_draws_follow_the_distribution_of_transformers(top_k, top_p):
    logits = torch.tensor([1.0, -math.inf, 0.2, 2.0, -1.0, 0.7, 1.4, -math.inf])
    expected = TemperatureLogitsWarper(1.3)(None, logits[None])
    expected = TopPLogitsWarper(top_p)(None, TopKLogitsWarper(top_k or 8)(None, expected)).softmax(
        1
    )[0]
    spread = torch.full((800,), -math.inf)
    spread[::100] = logits
    draws = [int(Sampler(Sampling(1.3, top_k, top_p), step).draw(spread)) for step in range(4000)]
    shares = np.bincount(draws, minlength=800)[::100] / 4000
    assert shares == pytest.approx(expected.numpy(), abs=0.025)
    assert (shares > 0).tolist() == (expected > 0).tolist()


def test_the_rounding_of_a_batch_does_not_change_a_draw():
    logits, rounding = torch.from_numpy(np.random.default_rng(0).normal(size=(2, 50_000)))
    alone, batched = (
        [int(Sampler(Sampling(1.0), step).draw(row)) for step in range(200)]
        for row in (logits, logits + 2e-4 * rounding)
    )
    assert alone == batched
