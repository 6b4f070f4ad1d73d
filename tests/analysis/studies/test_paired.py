import math

import numpy as np
import pytest

from playground.analysis.studies.paired import paired_difference, points


def difference(wins, losses, rows):
    ties = [False] * (rows - wins - losses)
    return paired_difference(
        [True] * wins + [False] * losses + ties, [False] * wins + [True] * losses + ties
    )


@pytest.mark.parametrize("rows", [6, 12, 60])
def test_a_difference_is_clear_only_if_a_fair_coin_would_seldom_give_it(rows):
    for wins in range(7):
        for losses in range(min(wins, rows - wins) + 1):
            tail = sum(math.comb(wins + losses, k) for k in range(losses + 1)) / 2 ** (
                wins + losses
            )
            found = difference(wins, losses, rows)
            assert found.p_value == pytest.approx(min(1, 2 * tail))
            assert found.is_clear == (tail < 0.025) == difference(losses, wins, rows).is_clear
            assert found.low <= found.difference <= found.high


@pytest.mark.parametrize(("win", "loss"), [(0.05, 0.05), (0.3, 0.1), (0.5, 0.0)])
def test_the_interval_covers_the_true_difference(win, loss):
    draws = np.random.default_rng(0).multinomial(60, [win, loss, 1 - win - loss], 400).tolist()
    found = [difference(wins, losses, 60) for wins, losses, _ in draws]
    assert np.mean([each.low <= win - loss <= each.high for each in found]) > 0.92


def test_copies_of_rows_tell_no_more_than_the_rows():
    first, second = [True] * 5 + [False] * 3, [False] * 7 + [True]
    once = paired_difference(first, second)
    thrice = paired_difference(first * 3, second * 3, groups=[*range(8)] * 3)
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))
    assert thrice.p_value == pytest.approx(once.p_value)


@pytest.mark.parametrize(
    ("share", "text"),
    [(0.33, "+33"), (-0.01, "−1"), (0.004, "+0.4"), (-0.0003, "−0.03"), (2e-6, "+0.0002")],
)
def test_points_that_are_not_zero_never_read_as_zero(share, text):
    assert points(share) == text


def test_zero_points_have_no_sign():
    assert points(0.0) == points(-0.0) == "0"
