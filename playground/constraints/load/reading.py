"""What is learnt while one constraint is read."""

from __future__ import annotations

from dataclasses import dataclass, field

from playground.constraints.base import Constraint
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource


@dataclass(frozen=True)
class Offer:
    """Another way to read the text, which is not taken unasked. `label` names the action."""

    doubt: str
    label: str
    source: ConstraintSource

    def __str__(self) -> str:
        text = self.source.source
        shown = self.source.start or (" ".join(text.split()) if "\n" in text else text)
        return f"{self.doubt} {self.label}: {shown}" if len(shown) < 1000 else self.doubt


@dataclass
class Reading:
    """It ends with a `constraint` or an `error`, and with a `source` unless it came to none.

    `language` is the file's extension or the fence's language. `rewritten` says that the lines of
    `source` are no longer those of the text.
    """

    language: str = ""
    start: str | None = None
    kind: str | None = None
    notes: list[str] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    rewritten: bool = False
    source: ConstraintSource | None = None
    constraint: Constraint | None = None
    error: ConstraintError | None = None

    @property
    def doubts(self) -> list[str]:
        """The offers in words, where there is no button to take them with."""
        return [str(offer) for offer in self.offers if offer.doubt]

    def offer(self, doubt: str, label: str, kind: str, text: str, start: str | None = None) -> None:
        self.offers.append(Offer(doubt, label, ConstraintSource(kind, text, start=start)))
