"""Compare two setups on the same rows. Only the rows on which they disagree tell them apart.

>>> print(paired_difference([True] * 9 + [False] * 11, [False] * 20))
Better by 45 points (95% interval +17 to +65): 9 of 20 right, against 0.
>>> print(paired_difference([True, True, False], [False, True, False]))
No clear difference: +33 points (95% interval −46 to +86), 2 of 3 right, against 1.

The verdict is McNemar's exact test. The interval is that of Bonett and Price (2012), "Adjusted Wald
confidence interval for a difference of binomial proportions based on paired data".
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """The first setup's share less the second's, and its 95% interval from `low` to `high`.

    `measure` is "right", or "valid" if no row has a right answer. Of the `rows` compared, the first
    setup has `count` such rows and the second `other_count`. Only the first has `wins` of them, and
    only the second `losses`.
    """

    difference: float
    low: float
    high: float
    p_value: float
    rows: int
    count: int
    other_count: int
    wins: int
    losses: int
    measure: str = "right"
    caveat: str = ""

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        interval = f"(95% interval {points(self.low)} to {points(self.high)})"
        counts = f"{self.count:,} of {self.rows:,} {self.measure}, against {self.other_count:,}."
        sentence = f"No clear difference: {points(self.difference)} points {interval}, {counts}"
        if self.is_clear:
            verdict = "Better" if self.difference > 0 else "Worse"
            sentence = f"{verdict} by {points(self.difference)[1:]} points {interval}: {counts}"
        return f"{sentence} {self.caveat}".strip()


def points(share: float) -> str:
    """In percentage points, with a sign, and with enough decimals to tell it from zero."""
    if share == 0:
        return "0"
    decimals = max(0, -math.floor(math.log10(100 * abs(share))))
    return f"{100 * share:+.{decimals}f}".replace("-", "−")


def _design_effect(gains: Sequence[int], groups: Sequence[Hashable]) -> float:
    """How many rows tell as much as one independent row. It is 3 if each row comes three times."""
    sums: Counter[Hashable] = Counter()
    for group, gain in zip(groups, gains, strict=False):
        sums[group] += gain
    return max(1.0, sum(total**2 for total in sums.values()) / max(1, sum(map(abs, gains))))


def paired_difference(
    first: Sequence[bool],
    second: Sequence[bool],
    measure: str = "right",
    groups: Sequence[Hashable] = (),
) -> Difference:
    """Rows of one of the `groups`, such as copies of an input, are not independent evidence."""
    from scipy.stats import binomtest  # Importing it takes a second.

    rows = len(first)
    wins = sum(a and not b for a, b in zip(first, second, strict=True))
    losses = sum(b and not a for a, b in zip(first, second, strict=True))
    effect = _design_effect([a - b for a, b in zip(first, second, strict=True)], groups)
    tosses = round((wins + losses) / effect)
    p_value = float(binomtest(round(wins / effect), tosses).pvalue) if tosses else 1.0

    # The interval is Wald's, after one imaginary win and one imaginary loss.
    size = rows / effect + 2
    won, lost = (wins / effect + 1) / size, (losses / effect + 1) / size
    error = math.sqrt((won + lost - (won - lost) ** 2) / size)
    margin = NormalDist().inv_cdf(1 - LEVEL / 2) * error
    low, high = max(-1.0, won - lost - margin), min(1.0, won - lost + margin)
    if p_value >= LEVEL:  # On few rows the exact test is the stricter one, and it has the say.
        low, high = min(low, 0.0), max(high, 0.0)
    counts = rows, sum(first), sum(second), wins, losses
    return Difference((wins - losses) / rows, low, high, p_value, *counts, measure)
