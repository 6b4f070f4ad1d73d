"""A study as tables of text, for a notebook and for the command line."""

from collections.abc import Sequence
from dataclasses import dataclass

from playground.analysis.studies.paired import Difference, points
from playground.analysis.studies.report import FieldSummary
from playground.analysis.studies.rows import as_text
from playground.analysis.studies.study import Study
from playground.analysis.studies.tuning import Trial, Tuning

_LINES_SHOWN, _CHARACTERS_SHOWN = 10, 60


@dataclass(frozen=True)
class StudyTable:
    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        rows = [self.columns, *self.rows] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.title, *lines, *self.notes])


def study_tables(study: Study) -> list[StudyTable]:
    """It shows what has been measured, and runs nothing."""
    if not study.results:
        return []
    tables = [tuning_table(study.tuning)] if study.tuning else []
    columns = "path", "valid", "right", "pruned", "wrong: mask / model / not diagnosed"
    tables.append(StudyTable("Fields", columns, list(map(_field, study.field_summaries))))
    if study.diagnoses:
        none = f"None was proved in {len(study.diagnoses):,} rows."
        tables.append(StudyTable("Causes", notes=_some(study.causes) or [none]))
    if study.problems:
        tables.append(StudyTable("Problems", notes=_some(study.problems)))
    return [*tables, _rows_table(study)]


def tuning_table(tuning: Tuning) -> StudyTable:
    columns = "setup", "right", "against yours (95% interval)", "pruned", "works on"
    return StudyTable(
        "Setups", columns, list(map(_trial, tuning.trials)), [str(tuning), *tuning.notes]
    )


def against(difference: Difference) -> str:
    interval = (
        f"{points(difference.difference)} ({points(difference.low)} to {points(difference.high)})"
    )
    return interval if difference.is_clear else f"{interval}: no clear change"


def _trial(trial: Trial) -> list[str]:
    difference = trial.difference
    return [
        "✓ " * trial.is_chosen + trial.name,
        f"{difference.count / difference.rows:.0%}",
        against(difference) if trial.changes else "",
        mean_bits(trial.pruned_bits),
        trial.works_on,
    ]


def _field(field: FieldSummary) -> list[str]:
    wrong = f"{field.wrong_by_mask:,} / {field.wrong_by_model:,} / {field.wrong_unknown:,}"
    return [
        field.path,
        f"{field.valid:,} of {field.written:,}",
        f"{field.right:,} of {field.expected:,}" if field.expected else "",
        mean_bits(field.pruned_bits),
        wrong if field.expected else "",
    ]


def _rows_table(study: Study) -> StudyTable:
    """The first wrong rows, or if there are none, the first rows."""
    wrong = [row for row, result in study.results.items() if result.right is False]
    rows = sorted(wrong or study.results)
    lines = []
    for row in rows[:_LINES_SHOWN]:
        result, inputs = study.results[row], " · ".join(map(as_text, study.inputs(row).values()))
        lines.append([_short(value) for value in (row, inputs, result.expected, result.answer)])
    columns = "row", "input", "right answer", "answer"
    return StudyTable("Wrong rows" if wrong else "Rows", columns, lines, _more(rows))


def mean_bits(bits: float | None, is_exact: bool = True) -> str:
    return "" if bits is None else f"{'' if is_exact else '≥ '}{bits:z.1f} bits"


def _short(value: object) -> str:
    text = " ".join(as_text(value).split())
    return text if len(text) <= _CHARACTERS_SHOWN else text[: _CHARACTERS_SHOWN - 1] + "…"


def _some(items: Sequence[object]) -> list[str]:
    return [*map(str, items[:_LINES_SHOWN]), *_more(items)]


def _more(items: Sequence[object]) -> list[str]:
    return [f"… and {len(items) - _LINES_SHOWN:,} more."] if len(items) > _LINES_SHOWN else []
