"""Read a run, and say in a sentence what went wrong and how it might be mended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from playground.analysis.findings.characters import other_digits, runaway_white_space
from playground.analysis.findings.ending import cut_off, forced_end
from playground.analysis.findings.finding import Finding, Fix, Force, apply_fix
from playground.analysis.findings.opening import opening
from playground.analysis.findings.overruling import overruled_by_keyword, overruled_by_rule
from playground.analysis.findings.paths import greedy_traps, unusual_splits
from playground.analysis.findings.reading import Reading
from playground.core.trace import Step

if TYPE_CHECKING:
    from playground.decoding.session import Session

__all__ = ["Finding", "Fix", "Force", "apply_fix", "findings", "next_big_prune"]

BIG_PRUNE = 0.5
MOST_OF_A_KIND = 5
# These explain a prune. A step gets the first explanation that fits, so the specific ones lead.
_EXPLANATIONS = (
    opening,
    overruled_by_keyword,
    greedy_traps,
    forced_end,
    overruled_by_rule,
    unusual_splits,
)


def findings(session: Session) -> list[Finding]:
    """What went wrong in the run so far, in order of step. The model does not run."""
    run = Reading(session)
    if not run.steps:
        return []
    explained: dict[int, Finding] = {}
    for detector in _EXPLANATIONS if run.source else ():
        room = len(explained) + MOST_OF_A_KIND
        for finding in detector(run):
            if not run.steps[finding.step].callback:  # What a callback prunes, it was asked to.
                explained.setdefault(finding.step, finding)
            if len(explained) == room:
                break
    others = [*runaway_white_space(run), *other_digits(run), *cut_off(run)]
    return sorted([*explained.values(), *others], key=lambda finding: finding.step)


def next_big_prune(steps: Sequence[Step], after: int = -1) -> int | None:
    """The first step past `after` that prunes half or more, unless it allows only the end."""
    later = steps[max(0, after + 1) :]
    return next((s.index for s in later if s.pruned_mass >= BIG_PRUNE and not s.only_end), None)
