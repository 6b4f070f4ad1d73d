"""Findings about characters that a constraint lets in by oversight."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from playground.analysis.findings import edits
from playground.analysis.findings.finding import Finding, Fix, Force
from playground.analysis.findings.reading import Reading, allows
from playground.analysis.findings.wording import code, visible
from playground.core.errors import InputError
from playground.core.trace import ConstraintSource

_RUNAWAY = 8  # Tokens in a row.
_PROBE = "٣"
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")


def blank_stretches(run: Reading) -> list[range]:
    """The steps of each long row of tokens that are all white space."""
    rows = groupby(run.steps, lambda step: step.chosen.token_bytes.isspace())
    stretches = ([step.index for step in steps] for blank, steps in rows if blank)
    return [range(steps[0], steps[-1] + 1) for steps in stretches if len(steps) >= _RUNAWAY]


def runaway_white_space(run: Reading) -> Iterator[Finding]:
    if not (stretches := blank_stretches(run)):
        return
    stretch = max(stretches, key=len)
    text = f"From here, {len(stretch):,} tokens in a row are white space, "
    text += f"of {len(run.steps):,} in the run."
    fix = _bound(run, stretch) or _way_out(run, stretch)
    yield Finding("runaway_white_space", stretch.start, "White space ran away.", text, fix)


def _bound(run: Reading, stretch: range) -> Fix | None:
    if run.source is None:
        return None
    runaway, bounded = run.before(stretch.stop), edits.with_bounded_space(run.source)
    changed = bounded != run.source and edits.begins(bounded, b"")
    if changed and not edits.begins(bounded, runaway):
        return Fix(f"Allow at most {edits.MOST_SPACES} white space characters", bounded)
    if run.source.whitespace == "flexible":
        # Were the run inside a string, the setting would not reach it.
        outside = run.before(stretch.start).replace(b"\\\\", b"").replace(b'\\"', b"")
        if outside.count(b'"') % 2 == 0:
            return Fix("Set white space to spaced", replace(run.source, whitespace="spaced"))
    return None


def _way_out(run: Reading, stretch: range) -> Fix | None:
    for index in stretch[:_RUNAWAY]:
        for other in run.steps[index].top_allowed:
            if other.token_bytes.strip() and (
                not run.source or run.takes(index, other.token_bytes)
            ):
                label = f"Take {visible(other.token_bytes)} at step {index}"
                return Fix(label, force=Force(index, other.token_id))
    return None


def other_digits(run: Reading) -> Iterator[Finding]:
    """Where a digit of another script was written or allowed, and `[0-9]` would have barred it."""
    if run.source is None or r"\d" not in run.source.source:
        return
    narrowed = edits.with_ascii_digits(run.source)
    if narrowed == run.source:
        return
    title, fix = "The digits include other scripts.", Fix(r"Write [0-9] for \d", narrowed)
    meaning = r"`\d` matches every decimal digit in Unicode"
    output = run.output.decode(errors="ignore")
    for digit in _OTHER_DIGIT.finditer(output):
        before = output[: digit.start()].encode()
        if _bars(narrowed, before, digit[0]):
            name = unicodedata.name(digit[0]).lower()
            text = f"{meaning}, and the run wrote {code(digit[0])} ({name})."
            yield Finding(
                "other_digits", bisect_right(run.offsets, len(before)) - 1, title, text, fix
            )
            return
    try:
        opener = run.vocabulary.encode(_PROBE)[0]
    except InputError:
        return
    for step in run.steps:
        admitted = partial(_admits_probe, run, narrowed, step.index)
        if allows(step, opener) and run.remember("other digits", step.index, admitted):
            text = f"{meaning}, so {code(_PROBE)} is allowed here beside 0 to 9."
            yield Finding("other_digits", step.index, title, text, fix)
            return


def _admits_probe(run: Reading, narrowed: ConstraintSource, index: int) -> bool:
    return _bars(narrowed, run.before(index), _PROBE) and run.takes(index, _PROBE.encode())


def _bars(narrowed: ConstraintSource, before: bytes, digit: str) -> bool:
    return edits.begins(narrowed, before) and not edits.begins(narrowed, before + digit.encode())
