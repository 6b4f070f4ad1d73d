"""One step: forward pass, mask, draw, measure, advance."""

from __future__ import annotations

import numpy as np

from playground.core.errors import EngineError
from playground.core.trace import Step
from playground.decoding.listed_scores import ListedScores
from playground.decoding.place import Place
from playground.decoding.stopwatch import Stopwatch
from playground.decoding.whole_scores import WholeScores
from playground.engines.matcher import Matcher

_DRAWS_BEFORE_SWEEP = 16


class DeadEnd(Exception):
    """No token can be taken."""


def take_step(place: Place, matcher: Matcher, forced: int | None, watch: Stopwatch) -> Step:
    """Advances the matcher. A `forced` token must be one that it takes."""
    detour, jump = place.detour, place.plan.tokens if place.plan.jump else ()
    struck, replaced = list(detour.struck), list[int]()
    scores = (WholeScores if place.store.model.whole_logits else ListedScores)(place, watch)
    scores.apply(matcher)
    scores.strike(_hopeless(place))
    while True:
        given = (forced,) if forced is not None else matcher.queue or jump
        measured = scores.choose(given[0] if given else None, attempt=len(struck) + len(replaced))
        if measured is None:
            raise DeadEnd
        token_id = measured.chosen.token_id
        with watch.host("advance"):
            answered = matcher.commit(token_id, watch.aside)
        if answered:  # A callback has, and the mask is now another.
            replaced.append(token_id)
            scores.expect(matcher.queue)
            scores.apply(matcher)
            scores.strike(_hopeless(place))
            continue
        path, inserted = matcher.path, forced is None and bool(matcher.queue)
        with watch.host("advance"):
            if matcher.try_advance(token_id):
                break
            if matcher.exact or given:
                raise EngineError(f"{matcher.engine} refused token {token_id} of its own mask.")
            struck.append(token_id)
            scores.strike([token_id])
            if len(struck) == len(detour.struck) + _DRAWS_BEFORE_SWEEP:  # Quicker than drawing all.
                scores.narrow(matcher.exact_mask())
    mask = scores.mask
    count = int(np.count_nonzero(mask))
    return Step(
        index=len(place.completion),
        chosen=measured.chosen,
        forced=forced is not None,
        allowed_count=count,
        log_allowed_mass=measured.log_allowed_mass,
        only_end=count == sum(bool(mask[i]) for i in matcher.vocabulary.eos_ids),
        exact=matcher.exact,
        timing=scores.timing(token_id),
        top_allowed=measured.top_allowed,
        top_masked=measured.top_masked,
        struck=tuple(struck),
        vocabulary_size=len(mask),
        packed_mask=scores.packed_mask,
        backtracks=detour.backtracks,
        callback=path,
        inserted=inserted,
        replaced=tuple(replaced),
        jumped=bool(jump),
        draft=scores.draft,
        partial=scores.partial,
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
