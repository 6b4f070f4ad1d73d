"""One step's figures, held to plain arithmetic in float64 over every token."""

import math

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import playground as pg
from playground.core.trace import Sampling
from playground.models.clock import Duration, StepTimer
from playground.models.local.full_logits import FullLogits
from playground.models.local.runner import ForwardTime, LogitsRow
from playground.models.sampler import Sampler


def scores_of(logits, mask):
    row = LogitsRow(torch.from_numpy(logits), ForwardTime((Duration(0.0, 0.0),), 1, False))
    scores = FullLogits(row, (), print, StepTimer(), is_first_step=False)
    scores.apply_mask(mask, pg.Vocabulary([b"a"] * len(mask), [0]))
    return scores


@pytest.mark.parametrize("size", [3, 256, 5000])
@pytest.mark.parametrize("allowed_share", [0, 0.01, 0.45, 0.55, 0.99, 1])
@pytest.mark.parametrize("allowed_lead", [-500, 0, 40])
def test_the_figures_are_those_of_all_tokens(size, allowed_share, allowed_lead):
    rng = np.random.default_rng(size)
    mask = rng.random(size) < allowed_share
    mask[-1] = True
    logits = (3 * rng.normal(size=size) + allowed_lead * mask).astype(np.float32)
    logits[size // 2 : size // 2 + 4] += 9  # Several of the best tokens lie in one row.
    sample = scores_of(logits, mask).sample(Sampler(Sampling(), 0))

    exact = logits.astype(float)
    log_probs = exact - logsumexp(exact)
    log_odds = logsumexp(exact[~mask]) - logsumexp(exact[mask]) if not mask.all() else -math.inf
    assert sample.log_allowed_mass == pytest.approx(-np.logaddexp(0, log_odds), rel=1e-5, abs=0)
    ranked = np.argsort(-exact, kind="stable")
    for found, side in ((sample.top_allowed, mask), (sample.top_masked, ~mask)):
        expected = ranked[side[ranked]][:10]
        assert [candidate.token_id for candidate in found] == expected.tolist()
        assert [c.log_prob for c in found] == pytest.approx(log_probs[expected], abs=1e-5)
    assert sample.chosen == sample.top_allowed[0]


@pytest.mark.parametrize("place", [0, 999])
@pytest.mark.parametrize("sampling", [Sampling(), Sampling(1.0), Sampling(1.0, top_p=0.9)])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_logit_that_is_no_number_is_reported_on_either_side(place, sampling, bad):
    logits = np.zeros(1000, np.float32)
    logits[place] = bad
    with pytest.raises(pg.ModelError, match="not numbers"):
        scores_of(logits, np.arange(1000) < 10).sample(Sampler(sampling, 0))


@pytest.mark.parametrize("allowed_count", [20, 49_980])
def test_a_step_makes_one_softmax_as_wide_as_the_vocabulary_and_no_such_search(
    monkeypatch, allowed_count
):
    size, wide = 50_000, []

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(values, *arguments, **options):
            wide.extend([name] * (math.prod(values.shape) > size / 5))
            return real(values, *arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    watch(np, "sort")
    for name in ("softmax", "topk", "sort", "cumsum", "double"):
        watch(torch.Tensor, name)
    logits = np.random.default_rng(0).normal(size=size).astype(np.float32)
    scores_of(logits, np.arange(size) < allowed_count).sample(Sampler(Sampling(0.8, 0, 0.9), 0))
    assert wide == ["softmax"]


def test_kept_logits_take_no_aligned_memory_whose_gaps_would_stay_empty(tiny):
    session = pg.Session(tiny, prompt="go")
    session.run(3)
    rows = session.scorer.logits([session.token_ids[:count] for count in range(3)])
    # Torch can resize just the memory that it has allocated itself.
    assert [row.untyped_storage().resizable() for row in rows] == [False] * 3
