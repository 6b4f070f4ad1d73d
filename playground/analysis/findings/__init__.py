"""Findings: what probably went wrong in a run, each in a sentence, and with a fix if one is known.

A detector is a function that reads the recorded steps and yields `Finding`s. It runs no model.
The detectors are in `tokenization`, `overruled` and `degeneration`. They write their sentences
with `wording`, and change a constraint's source with `edits`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from playground.analysis.findings import degeneration, overruled, tokenization
from playground.analysis.findings.finding import Evidence, Finding, Fix
from playground.constraints.kinds import from_source
from playground.core.trace import Step

if TYPE_CHECKING:
    from playground.decoding.session import Session

_BIG_PRUNE = 0.5
_MAX_PER_DETECTOR = 5
# These explain a big prune. A step gets the first explanation that fits, so specific ones go first.
_PRUNE_DETECTORS = (
    tokenization.first_token,
    overruled.by_schema_keyword,
    overruled.greedy_traps,
    overruled.forced_end,
    overruled.by_rule,
    tokenization.unusual_splits,
)
_OTHER_DETECTORS = (
    degeneration.runaway_white_space,
    degeneration.other_digits,
    degeneration.cut_off,
)


def findings(session: Session) -> list[Finding]:
    """What went wrong in the run so far, in order of step. The model does not run."""
    run = Evidence(session)
    if not run.steps:
        return []
    explained: dict[int, Finding] = {}
    for detector in _PRUNE_DETECTORS if session.constraint and run.answer_steps else ():
        limit = len(explained) + _MAX_PER_DETECTOR
        for finding in detector(run):
            if not run.steps[finding.step].callback:  # A callback prunes on purpose.
                explained.setdefault(finding.step, finding)
            if len(explained) == limit:
                break
    others = [finding for detector in _OTHER_DETECTORS for finding in detector(run)]
    return sorted([*explained.values(), *others], key=lambda finding: finding.step)


def next_big_prune(steps: Sequence[Step], after: int = -1) -> int | None:
    """The first step past `after` that prunes half or more, unless it allows only the end."""
    later = steps[max(0, after + 1) :]
    return next((s.index for s in later if s.pruned_mass >= _BIG_PRUNE and not s.only_end), None)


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
            thinking=session.prompt.thinking,
            template_kwargs=session.prompt.template_kwargs,
            **asdict(session.sampling),
        )
        for step in session.steps[: fix.force.step if fix.force else 0]:
            fixed.force(step.token_id)
    if fix.force:
        fixed.force(fix.force.token_id)
    fixed.run(max(0, (fix.max_tokens or max_tokens) - len(fixed.steps)))
    return fixed
