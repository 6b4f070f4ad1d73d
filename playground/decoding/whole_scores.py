"""A step's scores where the model gives a logit for every token."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from playground.core.trace import Timing
from playground.core.vocabulary import Mask
from playground.decoding.place import Place
from playground.decoding.sampling import draw
from playground.decoding.statistics import Figures, Masked, figures, reduce
from playground.decoding.stopwatch import Stopwatch
from playground.engines.matcher import Matcher


class WholeScores:
    """Making one starts the forward pass, and a GPU goes on with it while the mask is computed."""

    partial = None

    def __init__(self, place: Place, watch: Stopwatch) -> None:
        self._place, self._watch = place, watch
        self._logits, self._cost = place.store.after(place.completion, place.plan.tokens)
        self._drafted = () if place.plan.jump else place.plan.tokens
        self.draft = self._drafted[0] if self._drafted else None

    def apply(self, matcher: Matcher) -> None:
        self._vocabulary = matcher.vocabulary
        with self._watch.masking(self._cost):
            self.mask = matcher.mask()
        with self._watch.device("apply"):
            self._masked = Masked.of(self._logits, self.mask)
        self.packed_mask, self._left = self._masked.packed, self._masked.logits

    def expect(self, token_ids: Sequence[int]) -> None:
        """The next steps will take these tokens, so they can share a pass."""
        self._place.store.after(self._place.completion, token_ids)

    def strike(self, token_ids: list[int]) -> None:
        """They stay in the mask, and can no longer be drawn."""
        if token_ids:
            indices = torch.tensor(token_ids, device=self._left.device)
            self._left = self._left.index_fill(0, indices, -math.inf)

    def narrow(self, exact_mask: Mask) -> None:
        self._left = Masked.of(self._left, exact_mask).logits

    def choose(self, given: int | None, attempt: int) -> Figures | None:
        """Draw a token unless one is given, and measure. None if there is none left to draw."""
        place, left = self._place, self._left
        with self._watch.device("sample"):
            if given is None:
                token = draw(left, place.sampling, len(place.completion), attempt)
            else:
                token = torch.full((1,), given, device=left.device)
        with self._watch.device("statistics"):
            drawn_from = left if given is None else torch.zeros_like(left)
            return figures(reduce(self._masked, token, drawn_from).tolist(), self._vocabulary)

    def timing(self, token_id: int) -> Timing:
        unused_rows = 0 if self.draft == token_id else len(self._drafted)
        return self._watch.timing(self._cost, not self._place.completion, unused_rows)
