"""Two runs side by side: a run and its replay, or two branches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.core.trace import Step
from playground.inspector.views import intervals
from playground.inspector.views.candidates import token_of
from playground.inspector.views.tokens import TokenView

if TYPE_CHECKING:
    from playground.analysis.branches import Ending, Fork
    from playground.analysis.replay import Replay

_AROUND = 60


@dataclass(frozen=True)
class Side:
    token: TokenView
    shade: float
    pruned: str
    detail: str
    refused: bool = False
    unsure: float = 0.0


@dataclass(frozen=True)
class Column:
    index: int
    sides: tuple[Side | None, ...]


@dataclass(frozen=True)
class SideBySide:
    """The steps around `parting`, where the runs part. Backticks in `sentence` mark code."""

    names: tuple[str, str]
    columns: tuple[Column, ...]
    parting: int | None
    sentence: str


def replay_view(old: Sequence[Step], replay: Replay, instead: Step | None) -> SideBySide:
    """`instead` is the step that the new constraint draws where it parts from the old run."""
    after = [side_of(step) for step in replay.session.steps]
    parting, refused = replay.diverges_at, replay.refused_at
    sentence = "The model would write the same tokens."
    if (outcome := replay.session.outcome) and outcome.reason == "error":
        sentence = outcome.message
    if parting is not None:
        sentence = f"No token can take the place of step {parting}."
        if instead:
            sentence = (
                f"At step {parting} the model would now write {code(instead)} "
                f"in place of {code(old[parting])}."
            )
        if parting != refused:
            sentence += " From there, the lower row measures the old tokens all the same."
    if refused is not None and replay.refusal:
        token = token_of(old[refused].chosen)
        after.append(Side(token, 0.0, "refused", replay.refusal.reason, refused=True))
    return _beside(("before", "after"), [side_of(step) for step in old], after, parting, sentence)


def fork_view(
    names: tuple[str, str], first: Sequence[Step], second: Sequence[Step], fork: Fork
) -> SideBySide:
    shared = f"They share {fork.shared:,} token{'' if fork.shared == 1 else 's'}."
    endings = map(_ending, names, (fork.first, fork.second))
    sides = [side_of(step) for step in first], [side_of(step) for step in second]
    return _beside(names, *sides, fork.shared, " ".join([shared, *endings]))


def code(step: Step) -> str:
    """A step's token between backticks. One of its own would end the code, so it is spelt out."""
    return f"`{token_of(step.chosen).label.replace('`', '‹U+0060›')}`"


def _ending(name: str, ending: Ending) -> str:
    if not (counted := intervals.counted(ending.steps)):
        return f"{name} adds no text."
    probability, pruned = intervals.raw_probability(counted), intervals.bits(counted)
    return f"The rest of {name}: raw probability {probability}, {pruned} pruned."


def side_of(step: Step) -> Side:
    pruned = intervals.pruned(step)
    allowed = f"{'' if step.exact else '≤ '}{step.allowed_count:,} allowed"
    shade = 0.0 if step.only_end else step.pruned_mass
    approximate = ", an approximate choice" if step.partial and step.partial.approximate else ""
    detail = f"{allowed}, {pruned} pruned{approximate}"
    return Side(token_of(step.chosen), shade, pruned, detail, unsure=intervals.unsure(step))


def _beside(
    names: tuple[str, str], top: list[Side], bottom: list[Side], parting: int | None, sentence: str
) -> SideBySide:
    length = max(len(top), len(bottom))
    middle = length if parting is None else parting
    columns = tuple(
        Column(index, tuple(row[index] if index < len(row) else None for row in (top, bottom)))
        for index in range(max(0, middle - _AROUND), min(length, middle + _AROUND))
    )
    return SideBySide(names, columns, parting, sentence)
