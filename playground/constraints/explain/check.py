"""`check`: whether a constraint accepts a whole text. It needs no model."""

from dataclasses import dataclass, field, replace
from typing import Literal

from playground.constraints.base import Constraint
from playground.constraints.convert import as_constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.narrators import wording_of
from playground.constraints.explain.reason import Reason, Span
from playground.core.display import NotebookDisplay
from playground.core.errors import UnsupportedConstraint
from playground.core.vocabulary import utf8


@dataclass(frozen=True)
class Verdict(NotebookDisplay):
    """An "incomplete" text begins some accepted text; a "rejected" one does not.

    `position` counts characters from 0: the first that cannot be, or the length of an incomplete
    text. It is None for an accepted text, and where only the validator could judge. `spans` are
    the characters of the constraint's source that `reason` speaks of.
    """

    status: Literal["accepted", "incomplete", "rejected"]
    position: int | None
    reason: str
    spans: tuple[Span, ...] = ()
    text: str = field(default="", compare=False, repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "accepted"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        place = "" if self.position is None else f" at position {self.position}"
        return f"{self.status}{place}: {self.reason}"


def check(constraint: object, text: str) -> Verdict:
    """Whether the constraint accepts the text and, if not, where and why."""
    checked = as_constraint(constraint)
    with checked.deadline("Checking the text against"):
        return replace(_verdict(checked, text), text=text)


def _verdict(constraint: Constraint, text: str) -> Verdict:
    data = utf8(text)
    try:
        judge = judge_for(constraint)
        if refusal := judge.refusal(b"", data):
            byte, reason = refusal
            position = len(data[:byte].decode(errors="ignore"))
            words = _words(reason, constraint, text, position)
            return Verdict("rejected", position, words, reason.spans)
        if missing := judge.refusal_to_end(data):
            words = _words(missing, constraint, text, len(text))
            return Verdict("incomplete", len(text), words, missing.spans)
    except (UnsupportedConstraint, RecursionError):
        pass  # No mask can follow it, but its validator can still judge a whole text.
    if error := constraint.validation_error(text):
        return Verdict("rejected", None, error)
    return Verdict("accepted", None, f"{constraint.validator} accepts it")


def _words(reason: Reason, constraint: Constraint, text: str, position: int) -> str:
    """The reason's text, which also says so if only the spelling is wrong, and not the value."""
    misspelling = wording_of(constraint).misspelling
    if misspelling and constraint.validation_error(text) is None:
        how = misspelling(text, position) or reason.text
        return f"the value is valid, but spelt otherwise than it would be generated: {how}"
    return reason.text
