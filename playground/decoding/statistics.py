"""OLD: models.local.full_logits.MaskedLogits.of(logits, mask).allowed."""

from typing import Any

from playground.models.local.full_logits import MaskedLogits


class Masked:
    def __init__(self, logits: Any) -> None:
        self.logits = logits

    @staticmethod
    def of(raw: Any, mask: Any) -> "Masked":
        return Masked(MaskedLogits.of(raw, mask).allowed)
