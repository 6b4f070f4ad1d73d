"""All that the renderer needs to show one step, so that looking back asks nothing of Python."""

from __future__ import annotations

import base64
import math
from dataclasses import dataclass, replace

from playground.core.trace import Step
from playground.core.vocabulary import Vocabulary
from playground.inspector.views import candidates, intervals, numbers, server, timeline
from playground.inspector.views.candidates import CandidateView, Row, token_of
from playground.inspector.views.tokens import TokenView, token_view

_MOST_STRUCK = 8


@dataclass(frozen=True)
class Figure:
    value: str
    caption: str
    detail: str


@dataclass(frozen=True)
class Summary:
    """What happened at a step, in a sentence. `overruled` if the model's favourite was refused."""

    overruled: bool
    headline: str
    sentence: tuple[str | TokenView, ...]


@dataclass(frozen=True)
class StepView:
    """`mask` is the packed mask in base64, or the index of an earlier step with the same one.

    `draft` is "accepted" or "rejected" where a draft proposed a token. On a server, up to
    `unsure_mass` more may have been pruned.
    """

    index: int
    token: TokenView
    pruned_mass: float
    unsure_mass: float
    approximate: bool
    only_end: bool
    exact: bool
    forced: bool
    jumped: bool
    draft: str | None
    inserted: bool
    redrawn: bool
    surprisal: str
    summary: Summary
    figures: dict[str, Figure]
    candidates: tuple[CandidateView, ...]
    rows: dict[str, tuple[Row, ...]]
    points: dict[str, timeline.Point]
    mask: str | int


def step_view(step: Step, vocabulary: Vocabulary, same_mask_as: int | None = None) -> StepView:
    told, notes = summary(step), _struck(step, vocabulary) + _drafted(step, vocabulary)
    return StepView(
        index=step.index,
        token=token_of(step.chosen),
        pruned_mass=step.pruned_mass,
        unsure_mass=intervals.unsure(step),
        approximate=bool(step.partial and step.partial.approximate),
        only_end=step.only_end,
        exact=step.exact,
        forced=step.forced,
        jumped=step.jumped,
        draft={None: None, step.token_id: "accepted"}.get(step.draft, "rejected"),
        inserted=step.inserted,
        redrawn=bool(step.struck),
        surprisal=_surprisal(step),
        summary=replace(told, sentence=(*told.sentence, *notes)),
        figures=figures(step),
        candidates=tuple(candidates.candidate_view(step, c) for c in candidates.ranked(step)),
        rows={"before": candidates.rows_before(step), "after": candidates.rows_after(step)},
        points=timeline.points(step),
        mask=base64.b64encode(step.packed_mask).decode() if same_mask_as is None else same_mask_as,
    )


def figures(step: Step) -> dict[str, Figure]:
    return {"allowed": _allowed(step), "pruned": _pruned(step), "overhead": _overhead(step)}


def _allowed(step: Step) -> Figure:
    masked = step.vocabulary_size - step.allowed_count
    caption = f"of {step.vocabulary_size:,}"
    if not step.exact:
        return Figure(f"≤ {step.allowed_count:,}", caption, "a bound: this mask is inexact")
    detail = "only the end" if step.only_end else f"{masked:,} masked"
    return Figure(f"{step.allowed_count:,}", caption, detail)


def _pruned(step: Step) -> Figure:
    caption = "not in the totals" if step.only_end else intervals.bits([step])
    detail = f"allowed mass Z {intervals.allowed_mass([step])}"
    if step.partial and step.partial.listed:
        detail = f"Z {intervals.allowed_mass([step])} · by the top {step.partial.listed:,}"
    elif step.partial:
        caption, detail = "not measured", "the server gave no list here"
    return Figure(intervals.pruned(step), caption, detail)


def _surprisal(step: Step) -> str:
    if step.chosen.is_bound:
        return f"≥ {math.floor(step.surprisal * 10) / 10:.1f}"
    return f"{step.surprisal:.1f}"


def _overhead(step: Step) -> Figure:
    timing = step.timing
    caption = ""
    if timing.warm_up:
        caption = "warm-up, not in the totals"
    elif timing.forward:
        caption = f"{numbers.ratio(timing.overhead, timing.forward)} of model time"
    if step.partial:
        if not timing.warm_up and (asked := timing.forward + timing.network):
            caption = f"{numbers.ratio(timing.overhead, asked)} of request time"
        return Figure(numbers.duration(timing.overhead), caption, server.request_time(step))
    work = "reading the prompt" if step.index == 0 else "forward pass"
    detail = f"{work} {numbers.duration(timing.forward)}"
    if timing.shared_by > 1:
        detail += f" a token, {timing.shared_by} at once"
    if timing.hidden:
        hidden, exposed = map(numbers.duration, (timing.hidden, timing.exposed))
        detail += f" · {hidden} hidden behind it, {exposed} exposed"
    return Figure(numbers.duration(timing.overhead), caption, detail)


def summary(step: Step) -> Summary:
    if step.partial and not step.partial.listed:
        return _unmeasured(step)
    favourite = candidates.ranked(step)[0]
    wanted, taken = (
        (token_of(c), f" ({candidates.candidate_view(step, c).before_text})")
        for c in (favourite, step.chosen)
    )
    overruled = not favourite.allowed or favourite.token_id in step.struck
    agreed = favourite.token_id == step.token_id
    sentence: list[str | TokenView] = ["It wanted ", *wanted, " and got ", *taken, "."]
    if step.only_end:
        headline, overruled = "Only the end is allowed.", False
        verb = "The model wanted it too: " if agreed else "The model wanted "
        sentence = [verb, *wanted, ". This step is left out of the totals."]
    elif step.inserted:
        headline, overruled = f"The callback at {step.callback} inserted this token.", False
        sentence = [*taken, f" has a surprisal of {_surprisal(step)} bits."]
        sentence += [] if agreed else [" The model wanted ", *wanted, "."]
    elif step.jumped:
        headline = "Jump-forward took this token."
        sentence = ["The text is forced here, and ", *taken, " is its usual spelling."]
        sentence += [] if agreed else [" The model wanted ", *wanted, "."]
    elif step.forced:
        headline = "This token was forced."
        sentence = ["The model’s favourite is ", *wanted, ", and it was given ", *taken, "."]
    elif overruled and step.callback:
        headline = f"The callback at {step.callback} overruled the model."
    elif overruled:
        headline = "The constraint overruled the model."
    elif agreed:
        headline, sentence = "The model had its way.", ["Its favourite is allowed: ", *taken, "."]
    else:
        headline = "Another token was drawn."
        sentence = ["The favourite ", *wanted, " is in the mask; the draw gave ", *taken, "."]
    return Summary(overruled, headline, (*sentence, *filter(None, [server.caveat(step)])))


def _unmeasured(step: Step) -> Summary:
    token = token_of(step.chosen)
    if caveat := server.caveat(step):
        return Summary(
            False, "The server gave no list here.", ("The run took ", token, f".{caveat}")
        )
    if step.inserted:
        headline = f"The callback at {step.callback} inserted this token."
    elif step.forced:
        headline = "This token was forced."
    else:
        headline = "Only the end is allowed." if step.only_end else "The text is forced here."
    return Summary(False, headline, (token, " was taken with no request, so nothing was measured."))


def _struck(step: Step, vocabulary: Vocabulary) -> list[str | TokenView]:
    if not step.struck:
        return []
    parts: list[str | TokenView] = [" Drawn, refused and struck:"]
    if step.backtracks:
        ends = "a dead end" if step.backtracks == 1 else f"{step.backtracks:,} dead ends"
        parts = [f" The run came back to this step from {ends}. Struck:"]
    for i in step.struck[:_MOST_STRUCK]:
        parts += [" ", _token(i, vocabulary)]
    more = len(step.struck) - _MOST_STRUCK
    return [*parts, f" and {more:,} more." if more > 0 else "."]


def _drafted(step: Step, vocabulary: Vocabulary) -> list[str | TokenView]:
    if step.draft is None:
        return []
    if step.partial:
        return [] if step.draft == step.token_id else [" The server’s draft ends here."]
    if step.draft == step.token_id:
        return [" A draft from the prompt had guessed it."]
    return [" A draft from the prompt had guessed ", _token(step.draft, vocabulary), "."]


def _token(token_id: int, vocabulary: Vocabulary) -> TokenView:
    name, is_end = vocabulary.special_name(token_id), token_id in vocabulary.eos_ids
    return token_view(token_id, vocabulary.token_bytes(token_id), name, is_end)
