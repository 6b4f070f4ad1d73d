"""Judge a whole text. It needs no model."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from playground.constraints.base import Constraint
from playground.constraints.convert import as_constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.reason import Reason, Span
from playground.constraints.schema import JsonSchema
from playground.core.display import Displayed
from playground.core.errors import UnsupportedConstraint
from playground.core.vocabulary import utf8


@dataclass(frozen=True)
class Verdict(Displayed):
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
        return replace(_judge(checked, text), text=text)


def _judge(checked: Constraint, text: str) -> Verdict:
    data = utf8(text)
    try:
        judge = judge_for(checked)
        if refusal := judge.refusal(b"", data):
            position = len(data[: refusal[0]].decode(errors="ignore"))
            reason = _with_spelling(checked, text, refusal[1], position)
            return Verdict("rejected", position, reason, refusal[1].spans)
        if missing := judge.refusal_to_end(data):
            return Verdict(
                "incomplete",
                len(text),
                _with_spelling(checked, text, missing, len(text)),
                missing.spans,
            )
    except (UnsupportedConstraint, RecursionError):
        pass  # No mask can follow it, but its validator can still judge a whole text.
    if fault := checked.fault(text):
        return Verdict("rejected", None, fault)
    return Verdict("accepted", None, f"{checked.validator} accepts it")


def _with_spelling(constraint: Constraint, text: str, reason: Reason, position: int) -> str:
    if isinstance(constraint, JsonSchema) and constraint.fault(text) is None:
        exponent = re.match(r"[0-9.]+[eE]", text[position:])
        how = (
            "a number is written without an exponent here"
            if exponent and not text[:position].endswith('"')
            else reason.text
        )
        return f"the value is valid, but spelt otherwise than it would be generated: {how}"
    return reason.text
