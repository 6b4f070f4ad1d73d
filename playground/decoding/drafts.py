"""Drafts: where the text repeats the prompt, guess that it goes on as the prompt does."""

from __future__ import annotations

from itertools import takewhile

import numpy as np

from playground.decoding.stepping import try_ahead
from playground.engines.matcher import Matcher

_LONGEST_MATCH = 8
_MOST_TRIED = 4
# On a CPU a pass over 16 tokens costs about two steps, and one over 3 nearly as much. So a draft
# is long or is not made, and a single token in common is too little to go by.
_SHORTEST_MATCH = 2
_LONGEST_DRAFT = 15


def draft_tokens(read: tuple[int, ...], matcher: Matcher) -> tuple[int, ...]:
    """What followed the longest earlier match of the end of `read`, as far as the mask allows."""
    tokens = np.array(read)
    # Positions just after a match, for ever longer matches.
    matches = [np.arange(1, len(tokens))]
    for back in range(1, min(_LONGEST_MATCH, len(tokens)) + 1):
        ends = matches[-1][matches[-1] >= back]
        matches.append(ends[tokens[ends - back] == tokens[-back]])
    best_first = (end for ends in matches[: _SHORTEST_MATCH - 1 : -1] for end in ends.tolist())
    for end in list(dict.fromkeys(best_first))[:_MOST_TRIED]:
        if draft := _allowed(read[end : end + _LONGEST_DRAFT], matcher.fork()):
            return draft
    return ()


def _allowed(proposal: tuple[int, ...], trial: Matcher) -> tuple[int, ...]:
    texts = trial.vocabulary.tokens
    return tuple(takewhile(lambda i: texts[i] and try_ahead(trial, i), proposal))
