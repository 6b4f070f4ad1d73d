"""One step: mask, forward pass, draw, advance, measure."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from playground.decoding.logit_store import LogitStore
from playground.decoding.sampling import draw
from playground.decoding.statistics import Masked, measure
from playground.decoding.stopwatch import Stopwatch
from playground.engines.matcher import Matcher
from playground.errors import EngineError
from playground.models.local import Model
from playground.trace import Sampling, Step
from playground.vocabulary import pack

_DRAWS_BEFORE_SWEEP = 16


class Place(NamedTuple):
    """Where a step is taken: after the tokens `completion`."""

    model: Model
    store: LogitStore
    sampling: Sampling
    completion: list[int]


class Detour(NamedTuple):
    """The tokens that led from a step into dead ends, and how many dead ends lay behind them."""

    struck: tuple[int, ...] = ()
    backtracks: int = 0


class DeadEnd(Exception):
    """No token can be taken."""


def take_step(place: Place, matcher: Matcher, forced: int | None, detour: Detour) -> Step:
    """Advances the matcher. A `forced` token must be one that it takes."""
    vocabulary, watch = place.model.vocabulary, Stopwatch(place.model.device)
    logits, seconds = place.store.after(place.completion)
    watch.add("forward", seconds)
    struck, replaced = list(detour.struck), list[int]()
    masked = None
    while True:
        if masked is None:
            with watch.host("mask"):
                mask = matcher.mask()
            with watch.device("apply"):
                masked = Masked.of(logits, mask)
            left = _without(masked.logits, _hopeless(place, detour))
        with watch.device("sample"):
            given = matcher.queue if forced is None else (forced,)
            token_id = given[0] if given else _draw(place, left, len(struck) + len(replaced))
        if matcher.commit(token_id):  # A callback has answered, and the mask is now another.
            replaced.append(token_id)
            masked = None
            if matcher.queue:
                place.store.after([*place.completion, *matcher.queue], last=len(matcher.queue))
            continue
        path, inserted = matcher.path, forced is None and bool(matcher.queue)
        with watch.host("advance"):
            if matcher.try_advance(token_id):
                break
            if matcher.exact or given:
                raise EngineError(f"{matcher.engine} refused token {token_id} of its own mask.")
            struck.append(token_id)
            left = _without(left, [token_id])
            if len(struck) == len(detour.struck) + _DRAWS_BEFORE_SWEEP:  # Quicker than drawing all.
                left = Masked.of(left, matcher.takeable()).logits
    with watch.device("statistics"):
        figures = measure(masked, token_id, vocabulary)
    count = int(np.count_nonzero(mask))
    return Step(
        index=len(place.completion),
        chosen=figures.chosen,
        forced=forced is not None,
        allowed_count=count,
        log_allowed_mass=figures.log_allowed_mass,
        only_end=count == sum(bool(mask[i]) for i in vocabulary.eos_ids),
        exact=matcher.exact,
        timing=watch.timing(),
        top_allowed=figures.top_allowed,
        top_masked=figures.top_masked,
        struck=tuple(struck),
        vocabulary_size=len(mask),
        packed_mask=pack(mask),
        backtracks=detour.backtracks,
        callback=path,
        inserted=inserted,
        replaced=tuple(replaced),
    )


def retrace(matcher: Matcher, step: Step) -> bool:
    """Move the matcher as the step did. Returns whether it could."""
    for token_id in step.replaced:
        matcher.commit(token_id)
    return matcher.try_advance(step.token_id)


def _draw(place: Place, logits: torch.Tensor, attempt: int) -> int:
    if float(logits.max()) == -math.inf:
        raise DeadEnd
    return draw(logits, place.sampling, len(place.completion), attempt)


def _hopeless(place: Place, detour: Detour) -> list[int]:
    """The tokens that led into dead ends and, if one was white space, all other white space."""
    tokens = place.model.vocabulary.tokens
    if not any(tokens[i].isspace() for i in detour.struck):
        return list(detour.struck)
    return [*detour.struck, *(i for i, token in enumerate(tokens) if token.isspace())]


def _without(logits: torch.Tensor, token_ids: list[int]) -> torch.Tensor:
    if not token_ids:
        return logits
    return logits.index_fill(0, torch.tensor(token_ids, device=logits.device), -math.inf)
