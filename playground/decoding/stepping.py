"""One step: forward pass, mask, draw, measure, advance."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from playground.decoding.logit_store import Completion, LogitStore
from playground.decoding.sampling import draw
from playground.decoding.statistics import Masked, figures, reduce
from playground.decoding.stopwatch import Stopwatch
from playground.engines.matcher import Matcher
from playground.errors import EngineError
from playground.trace import Sampling, Step

_DRAWS_BEFORE_SWEEP = 16


class Detour(NamedTuple):
    """The tokens that led from a step into dead ends, and how many dead ends lay behind them."""

    struck: tuple[int, ...] = ()
    backtracks: int = 0


class Plan(NamedTuple):
    """The tokens expected next, which share one pass. A `jump` is taken, a draft only tried."""

    tokens: tuple[int, ...] = ()
    jump: bool = False


class Place(NamedTuple):
    """Where a step is taken: after the tokens `completion`."""

    store: LogitStore
    sampling: Sampling
    completion: Completion
    detour: Detour
    plan: Plan


class DeadEnd(Exception):
    """No token can be taken."""


def take_step(place: Place, matcher: Matcher, forced: int | None, watch: Stopwatch) -> Step:
    """Advances the matcher. A `forced` token must be one that it takes."""
    store, sampling, completion, detour, plan = place
    vocabulary, index = matcher.vocabulary, len(completion)
    jump, draft = (plan.tokens, ()) if plan.jump else ((), plan.tokens)
    logits, cost = store.after(completion, plan.tokens)  # A GPU goes on with it meanwhile.
    struck, replaced = list(detour.struck), list[int]()
    masked = None
    while True:
        if masked is None:
            with watch.masking(cost):
                mask = matcher.mask()
            with watch.device("apply"):
                masked = Masked.of(logits, mask)
            left = _without(masked.logits, _hopeless(place))
        given = (forced,) if forced is not None else matcher.queue or jump
        with watch.device("sample"):
            if given:
                token = torch.full((1,), given[0], device=logits.device)
            else:
                token = draw(left, sampling, index, attempt=len(struck) + len(replaced))
        with watch.device("statistics"):
            reduced = reduce(masked, token, torch.zeros_like(left) if given else left).tolist()
            measured = figures(reduced, vocabulary)
        if measured is None:
            raise DeadEnd
        token_id = measured.chosen.token_id
        if matcher.commit(token_id):  # A callback has answered, and the mask is now another.
            replaced.append(token_id)
            masked = None
            store.after(completion, matcher.queue)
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
    count = int(np.count_nonzero(mask))
    return Step(
        index=index,
        chosen=measured.chosen,
        forced=forced is not None,
        allowed_count=count,
        log_allowed_mass=measured.log_allowed_mass,
        only_end=count == sum(bool(mask[i]) for i in vocabulary.eos_ids),
        exact=matcher.exact,
        timing=watch.timing(cost, index == 0, 0 if draft[:1] == (token_id,) else len(draft)),
        top_allowed=measured.top_allowed,
        top_masked=measured.top_masked,
        struck=tuple(struck),
        vocabulary_size=len(mask),
        packed_mask=masked.packed,
        backtracks=detour.backtracks,
        callback=path,
        inserted=inserted,
        replaced=tuple(replaced),
        jumped=bool(jump),
        draft=draft[0] if draft else None,
    )


def try_ahead(trial: Matcher, token_id: int) -> bool:
    """As `try_advance`, for a plan: it stops short of a callback, which only a step may ask."""
    return not (trial.queue or trial.callback_at(token_id)) and trial.try_advance(token_id)


def _hopeless(place: Place) -> list[int]:
    """The tokens that led into dead ends and, if one was white space, all other white space."""
    tokens, struck = place.store.model.vocabulary.tokens, place.detour.struck
    if not any(tokens[i].isspace() for i in struck):
        return list(struck)
    return [*struck, *(i for i, token in enumerate(tokens) if token.isspace())]


def _without(logits: torch.Tensor, token_ids: list[int]) -> torch.Tensor:
    if not token_ids:
        return logits
    return logits.index_fill(0, torch.tensor(token_ids, device=logits.device), -math.inf)
