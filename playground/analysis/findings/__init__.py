"""Findings: notes on what is worth a look in a run, each with a fix if one is known.

A detector is a function that reads the recorded steps and yields `Finding`s. It runs no model,
so it says what was measured, and leaves it to `diagnosis` to prove that a value was changed.
The detectors are in `tokenization`, `overruled`, `degeneration` (on `loops`), `unseen` and
`lookups`. They write their sentences with `wording`, and change a constraint with `edits`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from playground.analysis.findings import degeneration, lookups, overruled, tokenization, unseen
from playground.analysis.findings.finding import Evidence, Finding, Findings, Fix
from playground.analysis.findings.fixes import apply_fix
from playground.core.arguments import check_types
from playground.core.trace import Step, Trace

if TYPE_CHECKING:
    from playground.decoding.session import Session

__all__ = ["Finding", "Fix", "apply_fix", "findings", "next_big_prune"]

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
    unseen.schema_not_shown,
    lookups.lookup_missed,
)


def findings(session: Session | Trace) -> Findings:
    """Notes on a session or a saved run so far, in order of step. The model does not run."""
    run = Evidence(session)
    if not run.steps:
        return Findings()
    if run.source and not run.constraint:
        run.untested.append("A completion engine is code, so its reasons need a session with it.")
    explained: dict[int, Finding] = {}
    for detector in _PRUNE_DETECTORS if run.source and run.answer_steps else ():
        limit = len(explained) + _MAX_PER_DETECTOR
        for finding in detector(run):
            step = run.steps[finding.step]
            if not (step.callback or step.at_budget):  # These prune on purpose.
                explained.setdefault(finding.step, finding)
            if len(explained) == limit:
                break
    others = [finding for detector in _OTHER_DETECTORS for finding in detector(run)]
    result = Findings(sorted([*explained.values(), *others], key=lambda finding: finding.step))
    result.untested = (*run.untested, *run.gaps)
    return result


@check_types()
def next_big_prune(steps: Sequence[Step], after: int = -1) -> int | None:
    """The first step past `after` that prunes half or more, unless it allows only the end."""
    later = (steps[index] for index in range(max(0, after + 1), len(steps)))
    return next((step.index for step in later if is_big_prune(step)), None)


def is_big_prune(step: Step) -> bool:
    return step.pruned_mass >= _BIG_PRUNE and not step.only_end
