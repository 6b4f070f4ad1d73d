"""Distributions over whole texts, as rows with a bar for each."""

from __future__ import annotations

from dataclasses import dataclass

from playground.analysis.distortion import Distortion
from playground.analysis.importance import end_convention
from playground.analysis.smc import Particles
from playground.inspector.views import numbers
from playground.inspector.views.tokens import Piece, pieces_of

_ROWS = 12
_NEGLIGIBLE = 0.0005  # Too little to show in the distance's digits.
_LONGEST_TEXT = 300


@dataclass(frozen=True)
class Bar:
    share: float
    label: str


@dataclass(frozen=True)
class TextRow:
    """A text in `pieces`, or else the `name` of what the row gathers."""

    pieces: tuple[Piece, ...]
    name: str
    bars: tuple[Bar, ...]


@dataclass(frozen=True)
class TextTable:
    headline: str
    sentence: str
    columns: tuple[str, ...]
    rows: tuple[TextRow, ...]
    notes: tuple[str, ...]
    method: str


def distortion_table(found: Distortion) -> TextTable:
    rows = _rows(found.ranked(), found.masked, found.conditional)
    if found.unfinished:
        rows += (TextRow((), "cut off, or a dead end", (_bar(found.unfinished), _bar(0))),)
    about = "about " if found.samples or (found.unexplored or 0) > _NEGLIGIBLE else ""
    moved = numbers.probability_percent(found.distance)
    return TextTable(
        f"Distance {about}{found.distance:.2f}.",
        f"Masking token by token moves {about}{moved} of the probability.",
        ("masked token by token", "the model, given the constraint"),
        rows,
        found.notes,
        found.method,
    )


def particles_table(found: Particles) -> TextTable:
    count, texts = len(found.rounds[0].weights), list(found.distribution)
    steps = [str(index) for index, round in enumerate(found.rounds) if round.parents]
    resampled = f"after step{'s' * (len(steps) > 1)} {', '.join(steps)}" if steps else "at no step"
    return TextTable(
        f"{count:,} particle{'s' * (count > 1)} chose {_short(found.text)!r}.",
        f"They were resampled {resampled}.",
        ("share of the weight",),
        _rows(texts, found.distribution),
        found.notes,
        end_convention(found.count_end),
    )


def _rows(texts: list[str], *sides: dict[str, float]) -> tuple[TextRow, ...]:
    listed = texts if len(texts) <= _ROWS else texts[: _ROWS - 1]
    rows = tuple(
        TextRow(
            pieces_of(_short(text).encode()),
            "" if text else "the empty text",
            tuple(_bar(side[text]) for side in sides),
        )
        for text in listed
    )
    if rest := texts[len(listed) :]:
        bars = tuple(_bar(sum(side[text] for text in rest)) for side in sides)
        rows += (TextRow((), f"{len(rest):,} other texts", bars),)
    return rows


def _bar(share: float) -> Bar:
    """A text with no share may only have been missed, so it gets no figure."""
    return Bar(share, numbers.probability_percent(min(share, 1.0)) if share else "—")


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
