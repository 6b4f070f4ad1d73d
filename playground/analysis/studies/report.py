"""Add up the rows of a study: by JSON path, by cause, and by label."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from playground.analysis.diagnosis.json_values import ABSENT, is_within
from playground.analysis.findings.finding import Fix
from playground.analysis.studies.answer_key import (
    FieldResult,
    RowResult,
    compare_fields,
    would_be_right,
)
from playground.analysis.studies.answers import Output
from playground.analysis.studies.paired import Difference, paired_difference
from playground.analysis.studies.paths import ITEMS, ROOT, leaves
from playground.analysis.studies.rows import as_text
from playground.analysis.studies.setup import StudySetup
from playground.core.errors import InputError

if TYPE_CHECKING:
    from playground.analysis.diagnosis import Diagnosis
    from playground.analysis.diagnosis.result import Cause

Blame = Literal["mask", "model", "unknown"]
NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class RowProblem:
    """`row` is None if it is the file's problem."""

    row: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.row is None else f"Row {self.row}: {self.message}"


@dataclass(frozen=True)
class FieldSummary:
    """One JSON path over all rows. The items of an array count as one path, with `[*]`.

    `written` values stood there, `valid` of them in a valid answer. Of the `expected` right values,
    `right` were got. The wrong ones are counted by what is to blame. `pruned_bits` is a mean.
    """

    path: str
    written: int
    valid: int
    expected: int
    right: int
    accuracy: float | None
    pruned_bits: float | None
    wrong_by_mask: int
    wrong_by_model: int
    wrong_unknown: int


@dataclass(frozen=True)
class CauseCount:
    """A rule that changed the answers of `rows`, out of the number that were `diagnosed`."""

    path: str
    keyword: str | None
    rule: str
    rows: tuple[int, ...]
    diagnosed: int
    fix: Fix | None

    def __str__(self) -> str:
        counts = f"{len(self.rows):,} of {self.diagnosed:,}"
        return f"`{self.rule}` at `{self.path}` changed {counts} answers."


def summary(results: Collection[RowResult], rows: int, has_constraint: bool) -> str:
    counted = "1 row" if rows == 1 else f"{rows:,} rows"
    if not results:
        return f"{counted}, not yet run."
    parts = [counted if len(results) == rows else f"{len(results):,} of {counted}"]
    if failed := sum(result.output.stop_reason == "error" for result in results):
        parts.append(f"{failed:,} failed")
    if verdicts := [result.right for result in results if result.right is not None]:
        parts.append(f"{sum(verdicts):,} of {len(verdicts):,} right ({fmean(verdicts):.0%})")
    if has_constraint:
        parts.append(f"{sum(bool(result.output.valid) for result in results):,} valid")
    if bits := pruned_bits(results):
        bound = "" if all(result.output.is_exact for result in results) else "at least "
        parts.append(f"{bound}{bits:z.1f} bits pruned a row")
    return ", ".join(parts) + "."


def pruned_bits(results: Iterable[RowResult]) -> float | None:
    """The mean over the rows that ran."""
    bits = [r.output.pruned_bits for r in results if r.output.pruned_bits is not None]
    return fmean(bits) if bits else None


def compare_results(
    first: Sequence[RowResult], second: Sequence[RowResult], inputs: Sequence[Hashable]
) -> Difference:
    """By the right answers, or by validity if no row has one. Equal `inputs` are copies."""
    rows = list(zip(first, second, inputs, strict=True))
    right = [(a.right, b.right, key) for a, b, key in rows if None not in (a.right, b.right)]
    valid = [(a.output.valid, b.output.valid, key) for a, b, key in rows]
    if not right and all(None in (a, b) for a, b, _ in valid):
        raise InputError("The studies share no row with a right answer, or with a constraint.")
    ours, theirs, groups = zip(*(right or valid), strict=True)
    measure = "right" if right else "valid"
    return paired_difference([*map(bool, ours)], [*map(bool, theirs)], measure, groups)


def blame(
    setup: StudySetup, output: Output, field: FieldResult, diagnosis: Diagnosis | None
) -> Blame:
    """The mask is to blame for a wrong field if the model gets it right without some rule."""
    if diagnosis is None:
        return "unknown"
    if field.expected in setup.labels.get(field.path, ()) and field.path in (output.labels or {}):
        # The right label was scored as a whole. If it was the likeliest, the lean overruled it.
        scores = (output.labels or {})[field.path]
        return "unknown" if max(scores, key=scores.__getitem__) == field.expected else "model"
    if any(_is_right_without(setup, field, cause) for cause in diagnosis):
        return "mask"
    # A cause inside the field leaves the whole value open, and so does a run that was cut off.
    inside = [c.path for c in diagnosis if c.path != field.path and is_within(c.path, field.path)]
    untested = [s.path for s in diagnosis.untested if is_within(field.path, s.path)]
    return "unknown" if inside or untested or output.error else "model"


def _is_right_without(setup: StudySetup, field: FieldResult, cause: Cause) -> bool:
    without = None if cause.without is ABSENT else cause.without
    if cause.path == field.path:
        return would_be_right(setup, field, without)
    if not is_within(field.path, cause.path):
        return False
    members = compare_fields(without, without, cause.path)
    found = [member for member in members if is_within(member.path, field.path)]
    if not found:  # The field is then left out, which is right for an item too many.
        return field.expected is None
    return found[0].path == field.path and would_be_right(setup, field, found[0].got)


def general_path(path: str) -> str:
    """The items of an array count as one path."""
    return re.sub(r"\[\d+\]", ITEMS, path)


def field_summaries(
    setup: StudySetup, results: Mapping[int, RowResult], diagnoses: Mapping[int, Diagnosis]
) -> list[FieldSummary]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    bits: defaultdict[str, list[float]] = defaultdict(list)
    for row, result in results.items():
        output = result.output
        for path, _ in [] if result.answer is None else leaves(result.answer):
            counts[path].update(written=1, valid=int(bool(output.valid)))
        for field in result.fields:
            diagnosis = diagnoses.get(row)
            verdict = "right" if field.is_right else blame(setup, output, field, diagnosis)
            counts[general_path(field.path)].update(["expected", verdict])
        if output.pruned_bits is not None:
            for path, own in output.field_bits or [(ROOT, output.pruned_bits)]:
                bits[general_path(path)].append(own)
    return [
        FieldSummary(
            path,
            written=count["written"],
            valid=count["valid"],
            expected=count["expected"],
            right=count["right"],
            accuracy=count["right"] / count["expected"] if count["expected"] else None,
            pruned_bits=fmean(bits[path]) if bits[path] else None,
            wrong_by_mask=count["mask"],
            wrong_by_model=count["model"],
            wrong_unknown=count["unknown"],
        )
        for path, count in counts.items()
    ]


def cause_counts(diagnoses: Mapping[int, Diagnosis]) -> list[CauseCount]:
    """The most frequent first. Each has the fix that was found for the most of its rows."""
    found: defaultdict[tuple[str, str | None, str], dict[int, Fix | None]] = defaultdict(dict)
    for row, diagnosis in sorted(diagnoses.items()):
        for cause in diagnosis:
            found[general_path(cause.path), cause.keyword, cause.rule][row] = cause.fix
    counts = []
    for cause_key, fixes in found.items():
        # A fix that forces a token or holds a whole prompt is good for its own row alone.
        general = Counter(f for f in fixes.values() if f and not (f.force or f.prompt))
        fix = max(general, key=general.__getitem__, default=None)
        counts.append(CauseCount(*cause_key, tuple(fixes), len(diagnoses), fix))
    return sorted(counts, key=lambda count: -len(count.rows))


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` rows had the right answer `labels[i]`, and got `labels[j]`."""

    path: str
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]


def _label(value: object) -> str:
    return "null" if value is None else as_text(value) or NO_ANSWER


def confusion(path: str, labels: Iterable[str], results: Iterable[RowResult]) -> Confusion:
    """What is no label of the constraint's, on either side, comes after those that are."""
    pairs = Counter(
        (_label(f.expected), NO_ANSWER if result.answer is None else _label(f.got))
        for result in results
        if result.expected is not None
        for f in compare_fields(result.expected, result.answer)
        if f.path == path
    )
    names = tuple(dict.fromkeys([*labels, *(name for pair in pairs for name in pair)]))
    return Confusion(path, names, tuple(tuple(pairs[a, b] for b in names) for a in names))
