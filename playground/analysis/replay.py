"""Take a run's tokens again under an edited constraint, and find where the edit first matters."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.constraints.convert import as_constraint
from playground.constraints.explain.check import Explanation, explain
from playground.constraints.explain.judge import judge_for
from playground.constraints.regex import Regex
from playground.core.arguments import check_types
from playground.core.errors import RunStopped, TokenRejected
from playground.core.trace import Step, bytes_of
from playground.engines import EngineChoice
from playground.engines.llguidance import surely_allows

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class Replay:
    """`session` holds the old tokens before step `refused_at`, measured under the new constraint.

    `diverges_at` is the first step at which the new constraint would draw another token: the
    refused one at the latest. `session.branch(diverges_at).run()` is then the new run. Both are
    None if nothing changes.
    """

    session: Session
    refused_at: int | None
    refusal: Explanation | None
    diverges_at: int | None


def first_refused_step(constraint: object, steps: Sequence[Step]) -> tuple[int, Explanation] | None:
    """The first step whose token the constraint refuses, and why. It needs no model."""
    checked = as_constraint(constraint)
    judge = judge_for(checked)
    text = bytes_of(steps)
    ended = bool(steps) and steps[-1].chosen.is_end
    # This runs at each keystroke, and llguidance is much faster on a regex such as .{0,9000}.
    if isinstance(checked, Regex) and surely_allows(checked.syntax, text, ended):
        return None
    if refusal := judge.refusal(b"", text):
        offset = 0
        for step in steps:
            if offset + len(step.chosen.token_bytes) > refusal[0]:
                return step.index, explain(checked, text[:offset], step.chosen.token, False)
            offset += len(step.chosen.token_bytes)
    if ended and judge.refusal_to_end(text):
        return steps[-1].index, explain(checked, text, steps[-1].chosen.token, False)
    return None


@check_types("session")
def replay(session: Session, constraint: object, engine: EngineChoice = "auto") -> Replay:
    """It takes no forward pass where the old run's logits are cached. That run stays as it is."""
    old = session.steps
    forced = {step.index for step in old if step.forced}
    jumped = {step.index for step in old if step.jumped}
    new = session.under(constraint, engine)
    with suppress(TokenRejected, RunStopped):
        new.retake(session.token_ids, forced, jumped)
    taken = new.steps
    refused_at = len(taken) if len(taken) < len(old) and new.stop_reason != "error" else None
    refusal = None if refused_at is None else new.explain(old[refused_at].token_id)
    # `retake` marks as forced each token that the new session would not have drawn.
    changed = (step.index for step in taken if step.forced and not old[step.index].forced)
    return Replay(new, refused_at, refusal, next(changed, refused_at))
