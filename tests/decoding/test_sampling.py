import math
import random

import torch

from playground.core.trace import Sampling
from playground.decoding.sampling import truncated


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
        scores = truncated(torch.tensor(logits), Sampling(1.0, top_p=top_p))
        assert scores.isfinite().nonzero().flatten().tolist() == sorted(kept)
