"""Seeded random regexes over the letters a and b, and short texts to try them on."""

import random

from tests.oracles import texts_over

TEXTS = list(texts_over("ab\n", 4))
_ATOMS = ["a", "b", "a", "b", "[ab]", ".", "\n", "^", "$", r"(?a:\b)", "(?<=a)", "(?<!b)"]
_FORMS = ["{}{}", "{}{}", "{}{}", "(?:{}|{})", "(?:{}|{})", "(?={}){}", "{}(?!{})"]
_QUANTIFIERS = ["*", "+", "?", "{2}", "{1,3}", "*?", "+?", "??"]


def _pattern(rng, depth):
    kind = rng.random() if depth else 0
    if kind < 0.2:
        return rng.choice(_ATOMS)
    if kind < 0.45:
        return f"(?:{_pattern(rng, depth - 1)}){rng.choice(_QUANTIFIERS)}"
    return rng.choice(_FORMS).format(_pattern(rng, depth - 1), _pattern(rng, depth - 1))


PATTERNS = [_pattern(random.Random(seed), 3) for seed in range(150)]
