"""Two distributions over a constraint's texts, and how well they are known."""

from dataclasses import dataclass

from playground.analysis.importance import end_convention
from playground.core.display import NotebookDisplay


@dataclass(frozen=True)
class Distortion(NotebookDisplay):
    """`masked` is the distribution of locally constrained decoding, and `conditional` is the
    model's, given that the text is accepted. Both are at temperature 1, the likeliest text first.

    A search sets `unexplored`, the most by which any of its figures can be off. An estimate sets
    `samples` and `effective_samples`. `unfinished` is the share of masked runs that end in no text.
    """

    masked: dict[str, float]
    conditional: dict[str, float]
    count_end: bool
    unfinished: float = 0.0
    unexplored: float | None = None
    samples: int | None = None
    effective_samples: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def distance(self) -> float:
        """The total variation distance: 0 if they agree, 1 if they share no text."""
        # `masked` lacks the unfinished runs. Summing where `conditional` is larger counts them too.
        gaps = (share - self.masked.get(text, 0.0) for text, share in self.conditional.items())
        return min(1.0, float(sum(gap for gap in gaps if gap > 0)))

    @property
    def method(self) -> str:
        """How the figures were found, and what the end token counts for."""
        if self.unexplored is None:
            how = (
                f"Estimated from {self.samples:,} weighted samples, whose effective number is "
                f"{self.effective_samples:,.1f}. A text that no sample wrote is missed."
            )
        elif self.unexplored:
            how = f"Searched over all spellings, with probability {self.unexplored:.2g} unexplored."
        else:
            how = "Searched over all spellings, with nothing unexplored."
        return f"{how} {end_convention(self.count_end)}"

    def __repr__(self) -> str:
        texts = self.ranked()
        rows = [f"{self.masked[t]:>9.3g} {self.conditional[t]:>12.3g}  {t!r}" for t in texts[:20]]
        more = [f"and {len(texts) - 20:,} more"] if len(texts) > 20 else []
        head = [f"Distance {self.distance:.3g}. {self.method}", "   masked  conditional"]
        return "\n".join([*head, *rows, *more, *self.notes])

    def ranked(self) -> list[str]:
        """Every text, by the larger of its two probabilities."""
        return sorted(self.conditional, key=lambda t: -max(self.masked[t], self.conditional[t]))
