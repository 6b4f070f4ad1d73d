import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground.core.interval import Interval
from playground.inspector.views import numbers


def number_in(text):
    return float(re.search(r"[\d.]+(e-\d+)?", text).group())


@pytest.mark.parametrize(
    ("allowed_mass", "text"),
    [
        (1.0, "0%"),
        (1 - 1e-9, "< 0.0001%"),
        (0.9998, "0.020%"),
        (0.217, "78.3%"),
        (0.00778, "99.2%"),
        (1.69e-4, "99.983%"),
        (9.26e-6, "99.99907%"),
        (2e-9, "99.99999980%"),
        (1e-40, "> 99.99999999%"),
    ],
)
def test_pruned_mass_keeps_its_nines(allowed_mass, text):
    assert numbers.pruned(Interval.exactly(math.log(allowed_mass))) == text


@given(st.floats(-2000, -1e-300), st.booleans())
def test_a_share_short_of_all_or_nothing_never_reads_as_either(log_z, exact):
    text = numbers.pruned(Interval.exactly(log_z) if exact else Interval.at_most(log_z))
    assert number_in(text) < 100
    assert number_in(text) > 0 or text.startswith("≥")


@given(st.floats(-30, -1e-12))
def test_a_bound_is_rounded_so_that_it_stays_true(log_z):
    slack = 1 + 1e-12
    bound = Interval.at_most(log_z)
    pruned = numbers.pruned(bound)
    assert pruned[0] in "≥>"
    assert number_in(pruned) <= -100 * math.expm1(log_z) * slack
    assert number_in(numbers.bits(bound)) <= -log_z / math.log(2) * slack
    assert number_in(numbers.mass(bound)) * slack >= math.exp(log_z)


@given(st.floats(-12, -1e-4), st.floats(1e-3, 5))
def test_a_range_is_rounded_outward(log_high, width):
    log_z = Interval(log_high - width, log_high)
    least, most = map(number_in, numbers.pruned(log_z).split("–"))
    assert least <= -100 * math.expm1(log_z.high) + 1e-9
    assert most >= -100 * math.expm1(log_z.low) - 1e-9


def test_a_range_that_is_open_at_one_end_is_told_apart_from_a_bound():
    assert numbers.pruned(Interval(-math.inf, math.log(0.25))) == "75.0–100%"
    assert numbers.pruned(Interval.at_most(math.log(0.25))) == "≥ 75.0%"


@given(st.floats(0, 1))
def test_a_probability_is_shown_closely_and_never_as_certain(probability):
    shown = number_in(numbers.probability_percent(probability))
    assert 0 < shown < 100
    assert shown == pytest.approx(100 * probability, abs=0.051)


@pytest.mark.parametrize(
    ("log_mass", "text"),
    [
        (0.0, "= 1"),
        (-1e-7, "> 0.999"),
        (math.log(0.217), "= 0.217"),
        (math.log(9.26e-6), "= 9.26e-6"),
        (-1000 * math.log(10), "= 1.00e-1000"),
        (-3e38, "< 1e-99999"),
        (-math.inf, "= 0"),
    ],
)
def test_a_mass_does_not_underflow(log_mass, text):
    assert numbers.mass(Interval.exactly(log_mass)) == text


def test_times_carry_their_unit():
    shown = [numbers.duration(seconds) for seconds in (1e-6, 0.00042, 0.0552, 0.31, 2.5)]
    assert shown == ["< 0.01 ms", "0.42 ms", "55.2 ms", "310 ms", "2.50 s"]
    assert [numbers.ratio(part, 100) for part in (0.01, 2, 350)] == ["< 0.1%", "2.0%", "3.5×"]
