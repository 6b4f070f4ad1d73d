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


def plain_nucleus(logits, temperature, top_p):
    """The probabilities that top-p leaves, by one whole sort in float64."""
    weights = np.exp((logits.astype(float) - logits.max()) / temperature)
    order = np.argsort(-weights, kind="stable")
    before = np.cumsum(weights[order]) - weights[order]
    weights[order[before >= top_p * weights.sum()]] = 0
    return weights / weights.sum()


def shaped_logits(shape, size=20_000):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=size).astype(np.float32)
    return {
        "flat": logits / 10,
        "peaked": logits * 4,
        "ties": logits.round(),
        "narrow": np.where(rng.random(size) < 0.001, logits, -np.inf),
        # A sample of every few tokens sees only the heavy ones here, or only the light ones.
        "heavy in step": logits + 3 * (np.arange(size) % 32 == 0),
        "light in step": logits - 9 * (np.arange(size) % 32 == 0),
    }[shape].astype(np.float32)


SHAPES = ["flat", "peaked", "ties", "narrow", "heavy in step", "light in step"]


@pytest.mark.parametrize(("size", "top_p", "kept"), [(5, 0.8, 4), (10, 0.9, 9), (50, 0.9, 45)])
@pytest.mark.parametrize("is_cpu", [True, False])
def test_top_p_that_is_reached_exactly_keeps_no_more(monkeypatch, size, top_p, kept, is_cpu):
    monkeypatch.setattr(torch.Tensor, "is_cpu", is_cpu)
    assert truncate(torch.zeros(size), Sampling(1.0, top_p=top_p)).isfinite().sum() == kept


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("top_p", [1e-9, 0.3, 0.9, 0.99])
@pytest.mark.parametrize("is_cpu", [True, False])
def test_top_p_over_many_tokens_keeps_what_a_whole_sort_does(monkeypatch, shape, top_p, is_cpu):
    monkeypatch.setattr(torch.Tensor, "is_cpu", is_cpu)
    logits = shaped_logits(shape)
    kept = truncate(torch.from_numpy(logits), Sampling(0.8, top_p=top_p)).isfinite().numpy()
    assert np.array_equal(kept, plain_nucleus(logits, 0.8, top_p) > 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("top_p", [0.9, 1.0])
def test_a_seed_draws_the_tokens_that_saved_links_rely_on(shape, top_p):
    logits = shaped_logits(shape)
    rows = np.pad(plain_nucleus(logits, 0.8, top_p), (0, -len(logits) % 256)).reshape(-1, 256)
    for step in range(20):
        times = np.random.default_rng([7, step, 0]).standard_exponential(256 + len(rows))
        row = np.argmax(rows.sum(1) / times[256:])
        expected = 256 * row + np.argmax(rows[row] / times[:256])
        drawn = Sampler(Sampling(0.8, top_p=top_p, seed=7), step).draw(torch.from_numpy(logits))
        assert int(drawn) == expected


def test_extreme_temperatures_draw_the_best_token_or_any_allowed_one():
    logits = torch.tensor([-math.inf, 1.0, 30.0, -math.inf, -20.0])

    def drawn(temperature):
        return {int(Sampler(Sampling(temperature), step).draw(logits)) for step in range(40)}

    assert (drawn(1e-300), drawn(1e300)) == ({2}, {1, 2, 4})
