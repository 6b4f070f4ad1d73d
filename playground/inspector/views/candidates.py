"""The rows of the table of candidates."""

from __future__ import annotations

import math
from dataclasses import dataclass

from playground.core.trace import Candidate, Step
from playground.inspector.views import intervals
from playground.inspector.views.numbers import probability_percent
from playground.inspector.views.tokens import TokenView, token_view

ROWS = 8
_ALLOWED_ROWS = 3


@dataclass(frozen=True)
class CandidateView:
    """`status` is "chosen", "forced", "jumped", "allowed", "unchecked", "struck" or "masked".

    For a token that is looked up, it can also be "top-k" or "top-p": allowed, and cut by those.
    """

    token: TokenView
    status: str
    before: float
    before_text: str
    after: float
    after_text: str


@dataclass(frozen=True)
class Row:
    """`after_gap` says that likelier tokens may be left out between this row and the one above."""

    token_id: int
    after_gap: bool


def candidate_view(step: Step, candidate: Candidate) -> CandidateView:
    status = _status(step, candidate)
    after = 0.0 if status == "struck" else step.probability_after_mask(candidate)
    impossible = candidate.log_prob == -math.inf
    if status in ("masked", "struck"):
        after_text = "—"
    elif impossible:
        after_text = "0%"
    elif step.allowed_count == 1:
        after_text = "100%"
    elif candidate.is_bound:
        after_text = intervals.UNKNOWN
    elif step.exact:
        most = math.exp(min(0.0, candidate.log_prob - step.least_log_allowed_mass))
        after_text = intervals.share(after, most)
    else:
        after_text = probability_percent(after, at_least=True)
    if status == "unchecked" and not candidate.is_bound:
        after_text = f"0 or {after_text}"
    before = 0.0 if candidate.is_bound else candidate.probability
    before_text = intervals.probability(candidate)
    return CandidateView(token_of(candidate), status, before, before_text, after, after_text)


def token_of(candidate: Candidate) -> TokenView:
    return token_view(
        candidate.token_id, candidate.token_bytes, candidate.special_name, candidate.is_end
    )


def ranked(step: Step) -> list[Candidate]:
    """Every candidate that the step recorded, likeliest first."""
    known = {c.token_id: c for c in (*step.top_allowed, *step.top_masked, step.chosen)}
    return sorted(known.values(), key=lambda c: (c.is_bound, -c.log_prob, c.token_id))


def rows_before(step: Step) -> tuple[Row, ...]:
    """The model's favourites, making room for the chosen token and the best allowed ones."""
    return _rows(ranked(step), step.top, [step.chosen, *step.top_allowed[:_ALLOWED_ROWS]])


def listed(step: Step) -> list[CandidateView]:
    """The candidates of `rows_before`."""
    shown = {row.token_id for row in rows_before(step)}
    return [candidate_view(step, c) for c in ranked(step) if c.token_id in shown]


def rows_after(step: Step) -> tuple[Row, ...]:
    """The likeliest allowed tokens, and the chosen one."""
    return _rows([c for c in ranked(step) if c.allowed], step.top_allowed, [step.chosen])


def _rows(
    order: list[Candidate], unbroken: tuple[Candidate, ...], required: list[Candidate]
) -> tuple[Row, ...]:
    shown = {c.token_id for c in required}
    for candidate in order:
        if len(shown) < ROWS:
            shown.add(candidate.token_id)
    ids = [c.token_id for c in order if c.token_id in shown]
    top = [c.token_id for c in unbroken]
    gap = next((i for i in range(len(ids)) if ids[: i + 1] != top[: i + 1]), None)
    return tuple(Row(token_id, i == gap) for i, token_id in enumerate(ids))


def _status(step: Step, candidate: Candidate) -> str:
    if candidate.token_id == step.token_id:
        return "forced" if step.forced else "jumped" if step.jumped else "chosen"
    if not candidate.allowed:
        return "masked"
    if candidate.token_id in step.struck:
        return "struck"
    return "allowed" if step.exact else "unchecked"
