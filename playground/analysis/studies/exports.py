"""A study's results as data frames and CSV, and its setup as Python."""

from __future__ import annotations

import csv
import io
import pprint
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from playground.analysis.code import Code
from playground.analysis.code.exporters import constraint_code
from playground.analysis.studies.answer_key import RowResult
from playground.analysis.studies.report import Confusion, FieldSummary, RowProblem, blame
from playground.analysis.studies.rows import Cells, Rows, as_text
from playground.analysis.studies.setup import StudySetup
from playground.analysis.studies.storage import StoredSetup
from playground.core.errors import InputError
from playground.core.trace import ModelInfo

if TYPE_CHECKING:
    import pandas

    from playground.analysis.diagnosis import Diagnosis

Records = Mapping[int, Mapping[str, Any]]
_FORMULA_STARTS = ("=", "+", "-", "@")


def records(
    setup: StudySetup,
    rows: Rows,
    results: Mapping[int, RowResult],
    diagnoses: Mapping[int, Diagnosis],
    problems: Iterable[RowProblem],
) -> dict[int, dict[str, Any]]:
    """Each row's cells and results. A column that has a result's name gets `input_` before it."""
    messages = defaultdict(list)
    for problem in problems:
        messages[problem.row].append(problem.message)
    found = {}
    for row, result in results.items():
        output = result.output
        wrong = [field for field in result.fields if not field.is_right]
        own = {
            "answer": result.answer,
            "expected": result.expected,
            "right": result.right,
            "valid": output.valid,
            "wrong_fields": {f.path: blame(setup, output, f, diagnoses.get(row)) for f in wrong},
            "pruned_bits": output.pruned_bits,
            "exact": output.is_exact,
            "tokens": output.tokens,
            "stop_reason": output.stop_reason,
            "completion": output.text,
            "problem": " ".join(messages[row]) or None,
        }
        cells = rows.cells[row]
        found[row] = {f"input_{c}" if c in own else c: cells.get(c) for c in rows.columns} | own
    return found


def frame(lines: Records) -> pandas.DataFrame:
    import pandas

    # Left to itself, pandas would turn the answers 1 and None into 1.0 and NaN.
    table = pandas.DataFrame(
        list(lines.values()), pandas.Index(list(lines), name="row"), dtype=object
    )
    types = {"pruned_bits": float, "tokens": int, "exact": bool}
    return table.astype(types | dict.fromkeys(["right", "valid"], "boolean"))


def fields_frame(summaries: Sequence[FieldSummary]) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(map(asdict, summaries), columns=[f.name for f in fields(FieldSummary)])


def confusion_frame(confusion: Confusion) -> pandas.DataFrame:
    import pandas

    axes = (pandas.Index(confusion.labels, name=name) for name in ("expected", "answer"))
    return pandas.DataFrame(confusion.counts, *axes)


def as_csv(lines: Records) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_inert, ["row", *next(iter(lines.values()))]))
    writer.writerows([row, *map(_inert, line.values())] for row, line in lines.items())
    return output.getvalue()


def _inert(cell: Any) -> str:
    """A spreadsheet takes a text that begins with an apostrophe as it stands."""
    text = as_text(cell)
    return (
        f"'{text}" if isinstance(cell, str) and text.lstrip().startswith(_FORMULA_STARTS) else text
    )


def code(model: ModelInfo, setup: StudySetup, example: Cells) -> Code:
    stored = StoredSetup.of(model, setup)
    if stored.code:
        message = f"The study's {min(stored.code)} is already code, and cannot be exported."
        raise InputError(message, hint="Save the study, and pass that to Study.load again.")
    values: dict[str, Any] = {"messages" if setup.is_chat else "prompt": stored.template}
    values |= {"max_tokens": setup.max_tokens, **stored.options}
    if setup.whole_labels:
        values |= {"whole_labels": True, "lean": stored.lean}
    keywords = {name: pprint.pformat(value, sort_dicts=False) for name, value in values.items()}
    if setup.read_as:
        keywords["read_as"] = constraint_code(setup.read_as)
    server = ""
    if model.is_remote:  # A study does not hold the server's address.
        server = f', base_url="http://localhost:8000/v1", tokenizer={model.tokenizer!r}'
    lines = [
        "import playground as pg\n",
        f"model = pg.load_model({model.name!r}{server})",
        f"constraint = {setup.constraint and constraint_code(setup.constraint)}",
        f"rows = [{dict(example)!r}]  # Or a data frame, or a file.",
        "study = pg.Study(\n    model,\n    constraint,\n    rows,",
        *(f"    {name}={value},".replace("\n", "\n    ") for name, value in keywords.items()),
        ")\nprint(study.run().answers)\n",
    ]
    return Code("\n".join(lines), ())
