"""What the model read, token by token, and how much its documents changed the answer."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.analysis.prompt import prompt_report
from playground.core.interval import Interval
from playground.inspector.views.numbers import mass, probability_percent
from playground.inspector.views.tokens import TokenView, token_of, token_view

if TYPE_CHECKING:
    from playground.analysis.documents import DocumentEffect, TokenEffect
    from playground.decoding.session import Session

_MAX_LISTED = 5
_MIN_BITS_LISTED = 0.5


@dataclass(frozen=True)
class PromptTokens:
    tokens: tuple[TokenView, ...]
    warnings: tuple[str, ...]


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


def prompt_tokens(session: Session) -> PromptTokens:
    report = prompt_report(session)
    # In a prompt, an end token ends nothing, so it is shown by its own name.
    shown = tuple(token_view(*token._replace(is_end=False)) for token in report.tokens)
    return PromptTokens(shown, report.warnings)


def effect_view(effect: DocumentEffect) -> EffectView:
    tokens = tuple(_token_effect(step, token) for step, token in enumerate(effect.tokens))
    moved = [token for token in tokens if abs(token.bits) >= _MIN_BITS_LISTED]
    largest = sorted(moved, key=lambda token: -abs(token.bits))[:_MAX_LISTED]
    with_documents = mass(Interval.exactly(effect.log_prob))
    without = mass(Interval.exactly(effect.log_prob_without))
    sentence = (
        f"The raw model gives these tokens p {with_documents} with the documents, "
        f"and p {without} without: {_signed_bits(effect.bits)}."
    )
    return EffectView(sentence, tokens, tuple(sorted(token.step for token in largest)))


def _token_effect(step: int, effect: TokenEffect) -> TokenEffectView:
    prefers_another = effect.favourite.token_id != effect.chosen.token_id
    return TokenEffectView(
        step=step,
        token=token_of(effect.chosen),
        bits=effect.bits if math.isfinite(effect.bits) else 0.0,  # JSON has no infinity.
        change=_signed_bits(effect.bits),
        with_documents=probability_percent(effect.chosen.probability),
        without=probability_percent(effect.without.probability),
        instead=token_of(effect.favourite) if prefers_another else None,
        instead_share=probability_percent(effect.favourite.probability),
    )


def _signed_bits(bits: float) -> str:
    return f"{bits:+z,.1f} bits".replace("-", "−")
