"""A finding, and the change that it suggests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.constraints.convert import from_source
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class Force:
    """Keep the steps before `step`, and take this token there."""

    step: int
    token_id: int


@dataclass(frozen=True)
class Fix:
    """A field is None where nothing changes. `prompt` is a raw prompt."""

    label: str
    constraint: ConstraintSource | None = None
    prompt: str | None = None
    max_tokens: int | None = None
    force: Force | None = None


@dataclass(frozen=True)
class Finding:
    """`title` and `text` are whole sentences. Backticks in `text` mark code."""

    kind: str
    step: int
    title: str
    text: str
    fix: Fix | None = None

    def __str__(self) -> str:
        fix = f" Fix: {self.fix.label}." if self.fix else ""
        return f"Step {self.step}: {self.title} {self.text}{fix}"


def apply_fix(session: Session, fix: Fix, max_tokens: int = 256) -> Session:
    """A new run with the fix, taken to its end or its limit. `session` is left as it is.

    The limit is the fix's own if it has one, else `max_tokens`. A new constraint or prompt is
    compiled by the engine `auto`.
    """
    if fix.constraint is None and fix.prompt is None:
        fixed = session.branch(fix.force.step if fix.force else len(session.steps))
    else:
        messages = session.prompt.messages if fix.prompt is None else None
        prompt = session.prompt.text if fix.prompt is None else fix.prompt
        fixed = type(session)(
            session.model,
            from_source(fix.constraint) if fix.constraint else session.constraint,
            prompt=None if messages else prompt,
            messages=messages,
            documents=session.prompt.documents,
            **vars(session.sampling),
        )
        for step in session.steps[: fix.force.step if fix.force else 0]:
            fixed.force(step.token_id)
    if fix.force:
        fixed.force(fix.force.token_id)
    fixed.run(max(0, (fix.max_tokens or max_tokens) - len(fixed.steps)))
    return fixed
