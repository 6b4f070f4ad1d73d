"""A step's scores where a server gives only the top of the distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from playground.core.limits import limits
from playground.core.trace import Candidate, Partial, Timing
from playground.core.vocabulary import Mask, pack
from playground.decoding.place import Place
from playground.decoding.sampling import draw
from playground.decoding.statistics import Figures
from playground.decoding.stopwatch import Stopwatch
from playground.engines.matcher import Matcher
from playground.models.remote.connection import Bill
from playground.models.remote.listing import Listing
from playground.models.remote.reading import RemoteReading

_KEPT_A_SIDE = 20
_LEAST_IN_VIEW = 0.5  # Of the allowed mass, for a draw to be made from the first list.


class _Choice(NamedTuple):
    """`log_prob` is None if the server has not told it."""

    listing: Listing
    token_id: int
    log_prob: float | None
    approximate: bool = False


class ListedScores:
    """The mask comes first here, since it decides what the server must be asked."""

    def __init__(self, place: Place, watch: Stopwatch) -> None:
        assert isinstance(place.store.reading, RemoteReading)
        self._reading, self._place, self._watch = place.store.reading, place, watch
        self._bill = Bill()
        self.draft: int | None = None
        self.partial: Partial | None = None

    def apply(self, matcher: Matcher) -> None:
        self._vocabulary = matcher.vocabulary
        with self._watch.host("mask"):
            self.mask = matcher.mask()
        with self._watch.host("apply"):
            self.packed_mask, self._left = pack(self.mask), self.mask.copy()

    def expect(self, token_ids: Sequence[int]) -> None:
        """A server cannot be asked about several given tokens at once."""

    def strike(self, token_ids: list[int]) -> None:
        self._left[token_ids] = False

    def narrow(self, exact_mask: Mask) -> None:
        self._left &= exact_mask

    def choose(self, given: int | None, attempt: int) -> Figures | None:
        if given is None and (count := np.count_nonzero(self._left)) <= 1:
            if not count:
                return None
            given = int(self._left.argmax())
        choice = self._drawn(attempt) if given is None else self._given(given)
        with self._watch.host("statistics"):
            return self._figures(choice)

    def timing(self, token_id: int) -> Timing:
        """A step pays for the requests that it made, whichever later steps they also serve."""
        bill = self._bill
        return Timing(
            forward=bill.forward,
            network=bill.seconds - bill.forward,
            warm_up=not self._place.completion,
            **self._watch.phases(),
        )

    def _top(self, expected: int | None) -> Listing:
        place = self._place
        answer = self._reading.top(place.completion, self._bill, place.plan.ahead, expected)
        self.draft = answer.token_id if answer.drafted else None
        return answer.listing

    def _given(self, token_id: int) -> _Choice:
        completion, spare_requests = self._place.completion, self._place.plan.jump
        if spare_requests and not self._reading.kept(completion):
            return _Choice(Listing(), token_id, None)
        listing = self._top(token_id)
        log_prob = listing.log_prob(token_id)
        if log_prob is None and not spare_requests:
            log_prob = self._reading.log_prob(completion, token_id, self._bill)
        return _Choice(listing, token_id, log_prob)

    def _drawn(self, attempt: int) -> _Choice:
        left, sampling, completion = self._left, self._place.sampling, self._place.completion
        listing = self._top(None)
        if not left[listing.token_ids].any() or (sampling.temperature and self._is_thin(listing)):
            listing = self._reading.wider(
                completion, limits.remote_wide_logprobs, listing, self._bill
            )
        # The whole list takes many times longer than a bias, and only a draw has use for it.
        if not left[listing.token_ids].any() and (
            sampling.temperature or not self._reading.can_bias(left)
        ):
            listing = self._reading.wider(completion, len(left), listing, self._bill)
        if not (in_view := left[listing.token_ids]).any():
            return self._searched(listing, attempt)
        token_ids, log_probs = listing.token_ids[in_view], listing.log_probs[in_view]
        token_id = self._draw(token_ids.tolist(), log_probs.tolist(), attempt)
        # The draw is the true one if it is among so many tokens, and all of them are in view.
        among = (sampling.top_k or len(left)) if sampling.temperature else 1
        in_sight = among <= len(log_probs) and log_probs[among - 1] >= listing.log_ceiling_of(left)
        approximate = listing.unlisted(left) > 0 and not in_sight
        return _Choice(listing, token_id, listing.log_prob(token_id), approximate)

    def _is_thin(self, listing: Listing) -> bool:
        low, high = listing.log_mass_interval(self._left)
        return low < high + math.log(_LEAST_IN_VIEW)

    def _searched(self, listing: Listing, attempt: int) -> _Choice:
        """No allowed token is on the widest list, so the server is biased toward them."""
        sampling, completion = self._place.sampling, self._place.completion
        heat = 0.0, 0
        if sampling.temperature and not sampling.top_k and sampling.top_p == 1:
            random = np.random.default_rng([sampling.seed, len(completion), attempt])
            heat = sampling.temperature, int(random.integers(1 << 31))
        found, best = self._reading.search(completion, self._left, self._bill, heat)
        if not found:
            return _Choice(listing, self._guess(), None, approximate=True)
        token_id = self._draw(list(found), list(found.values()), attempt)
        log_prob = None if math.isnan(found[token_id]) else found[token_id]
        greedy = not sampling.temperature or sampling.top_k == 1
        return _Choice(listing, token_id, log_prob, approximate=not (best and greedy))

    def _guess(self) -> int:
        """With nothing to go by, the way that soonest ends: the end, else the longest text."""
        tokens, ends = self._vocabulary.tokens, self._vocabulary.eos_ids
        allowed: list[int] = np.flatnonzero(self._left).tolist()
        return max(allowed, key=lambda i: (i in ends, len(tokens[i].strip())))

    def _draw(self, token_ids: list[int], log_probs: list[float], attempt: int) -> int:
        """Each at the place of its id, so that a seed means what it means on a local model."""
        with self._watch.host("sample"):
            place, row = self._place, np.full(max(token_ids) + 1, -math.inf)
            row[token_ids] = np.nan_to_num(log_probs, nan=-1e30, neginf=-1e30)
            return int(draw(torch.from_numpy(row), place.sampling, len(place.completion), attempt))

    def _figures(self, choice: _Choice) -> Figures:
        listing, token_id, log_prob, approximate = choice
        known = listing
        if log_prob is not None and listing.log_prob(token_id) is None:
            known = listing.including(token_id, log_prob)
        low, high = known.log_mass_interval(self.mask)
        (allowed, over_allowed), (masked, over_masked) = (
            self._side(listing, s) for s in (True, False)
        )
        is_bound = log_prob is None
        log_prob = listing.log_ceiling_of(self.mask) if log_prob is None else log_prob
        chosen = self._candidate(token_id, log_prob, True, is_bound)
        unlisted_mass = listing.unlisted_mass if len(listing) < len(self.mask) else 0.0
        self.partial = Partial(
            len(listing),
            unlisted_mass,
            low,
            over_allowed,
            over_masked,
            approximate,
            self._bill.usage,
        )
        return Figures(high, chosen, allowed, masked)

    def _candidate(
        self, token_id: int, log_prob: float, allowed: bool, is_bound: bool = False
    ) -> Candidate:
        _, text, name, is_end = self._vocabulary.token(token_id)
        return Candidate(token_id, text, log_prob, allowed, name, is_end, is_bound)

    def _side(self, listing: Listing, allowed: bool) -> tuple[tuple[Candidate, ...], float]:
        """The likeliest on one side of the mask, and the ceiling over its others."""
        tokens = self.mask == allowed
        here = tokens[listing.token_ids]
        token_ids, log_probs = (
            a[here][:_KEPT_A_SIDE].tolist() for a in (listing.token_ids, listing.log_probs)
        )
        pairs = zip(token_ids, log_probs, strict=True)
        kept = tuple(self._candidate(*pair, allowed) for pair in pairs)
        cut = listing.log_probs[here][_KEPT_A_SIDE : _KEPT_A_SIDE + 1].tolist()
        return kept, max([listing.log_ceiling_of(tokens), *cut])
