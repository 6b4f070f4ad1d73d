"""All texts of a small constraint, as the places that its tokens lead to. It needs no model."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from playground.engines.matcher import Matcher

MOST_TEXTS = 1_000
_MOST_PLACES = 10_000
_LONGEST_TEXT = 1_000  # In bytes.


@dataclass(eq=False)
class Place:
    """A prefix, however it was spelt. `text` is set if it is accepted.

    `fate` is set if every run from here ends in that one text. `ahead` is the most accepted texts
    that one run can still pass, and `is_dead` says that none can be reached.
    """

    text: str | None = None
    moves: dict[int, Place] = field(default_factory=dict)
    fate: str | None = None
    ahead: int = 0

    @property
    def is_dead(self) -> bool:
        return self.text is None and not self.ahead


def small_language(start: Matcher) -> tuple[Place, list[str]] | None:
    """The first place and the accepted texts, or None if there are too many to list."""
    vocabulary = start.vocabulary
    places, texts = {b"": Place()}, list[str]()
    pending = [(b"", start)]
    while pending:
        prefix, matcher = pending.pop()
        place = places[prefix]
        # The mask is quick, and what an inexact one really takes is not.
        if np.count_nonzero(mask := matcher.mask()) > _MOST_PLACES:
            return None
        for token_id in np.flatnonzero(mask if matcher.exact else matcher.exact_mask()).tolist():
            if token_id in vocabulary.eos_ids:
                place.text = prefix.decode()
                continue
            longer = prefix + vocabulary.tokens[token_id]
            if longer not in places:
                places[longer], heir = Place(), matcher.fork()
                heir.advance(token_id)
                pending.append((longer, heir))
            place.moves[token_id] = places[longer]
        texts += [] if place.text is None else [place.text]
        if len(places) > _MOST_PLACES or len(texts) > MOST_TEXTS or len(prefix) > _LONGEST_TEXT:
            return None
    for prefix in sorted(places, key=len, reverse=True):
        _look_ahead(places[prefix], backtracks=not start.exact)
    return places[b""], sorted(texts)


def _look_ahead(place: Place, backtracks: bool) -> None:
    """A run that backtracks out of dead ends draws as if their tokens were masked."""
    if backtracks:
        place.moves = {i: heir for i, heir in place.moves.items() if not heir.is_dead}
    heirs = place.moves.values()
    place.ahead = max((heir.ahead + (heir.text is not None) for heir in heirs), default=0)
    fates = {heir.fate for heir in heirs} | ({place.text} - {None})
    place.fate = fates.pop() if len(fates) == 1 else None
