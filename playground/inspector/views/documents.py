"""A run's tokens with and without its documents."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.inspector.views import numbers
from playground.inspector.views.candidates import token_of
from playground.inspector.views.tokens import TokenView

if TYPE_CHECKING:
    from playground.analysis.documents import DocumentEffect, TokenEffect

_LISTED = 5
_WORTH_LISTING = 0.5  # Bits.


@dataclass(frozen=True)
class TokenEffectView:
    """`instead` is the model's favourite without the documents, where that is another token."""

    step: int
    token: TokenView
    bits: float
    change: str
    with_documents: str
    without: str
    instead: TokenView | None
    instead_share: str


@dataclass(frozen=True)
class EffectView:
    """`largest` are the steps that the documents moved most, in the order of the run."""

    sentence: str
    tokens: tuple[TokenEffectView, ...]
    largest: tuple[int, ...]


def effect_view(effect: DocumentEffect) -> EffectView:
    tokens = tuple(_token_view(step, token) for step, token in enumerate(effect.tokens))
    moved = sorted((t for t in tokens if abs(t.bits) >= _WORTH_LISTING), key=lambda t: -abs(t.bits))
    sentence = (
        f"The raw model gives these tokens p {numbers.mass(effect.log_prob)} with the documents, "
        f"and p {numbers.mass(effect.log_prob_without)} without: {_change(effect.bits)}."
    )
    return EffectView(sentence, tokens, tuple(sorted(t.step for t in moved[:_LISTED])))


def _token_view(step: int, token: TokenEffect) -> TokenEffectView:
    other = token.favourite.token_id != token.chosen.token_id
    return TokenEffectView(
        step,
        token_of(token.chosen),
        token.bits if math.isfinite(token.bits) else 0.0,
        _change(token.bits),
        numbers.probability_percent(token.chosen.probability),
        numbers.probability_percent(token.without.probability),
        token_of(token.favourite) if other else None,
        numbers.probability_percent(token.favourite.probability),
    )


def _change(bits: float) -> str:
    return f"{bits:+,.1f} bits".replace("-", "−")
