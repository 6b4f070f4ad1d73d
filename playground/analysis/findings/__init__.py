"""Findings: what probably went wrong in a run, each in a sentence, and with a fix if one is known.

A detector is a function that reads the recorded steps and yields `Finding`s. It runs no model.
`report` calls the detectors, which are in `tokenization`, `overruled` and `degeneration`. They
write their sentences with `wording`, and change a constraint's source with `edits`.
"""

from playground.analysis.findings.finding import Finding
from playground.analysis.findings.report import apply_fix, findings, next_big_prune

__all__ = ["Finding", "apply_fix", "findings", "next_big_prune"]
