"""What the model read, token by token."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.analysis.prompt import prompt_report
from playground.inspector.views.tokens import TokenView, token_view

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class PromptTokens:
    tokens: tuple[TokenView, ...]
    warnings: tuple[str, ...]


def prompt_tokens(session: Session) -> PromptTokens:
    report = prompt_report(session)
    # In a prompt, an end token goes by its own name.
    shown = tuple(token_view(*token._replace(is_end=False)) for token in report.tokens)
    return PromptTokens(shown, report.warnings)
