"""`Study`: one setup over many inputs.

    study = Study(model, Choice(labels), "intents.csv", prompt="{text} Intent:", expected="intent")
    study.run().accuracy                          # 0.33
    study.versus(study.variant(constraint=None).run())
    better = study.tune()                         # The same study, unless another is proved better.
    better.on("tomorrow.csv").run().answers

A study keeps a summary of each row's run, and makes the run again when it is opened. Each method
that takes long has a twin that is a `Job`, for a host that serves others in between.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from statistics import fmean
from typing import TYPE_CHECKING, Any

from playground.analysis.code import Code
from playground.analysis.diagnosis import Diagnosis, diagnosis_job
from playground.analysis.importance import Job, positive_int
from playground.analysis.studies import exports, report, storage
from playground.analysis.studies.answer_key import AnswerKey, Compare, RowResult, answer_columns
from playground.analysis.studies.answers import Output, final_answer
from playground.analysis.studies.batches import RowRunner, empty_cells
from playground.analysis.studies.changes import likeliest_spellings, propose
from playground.analysis.studies.paired import Difference
from playground.analysis.studies.progress import Progress, finish, reporting
from playground.analysis.studies.rows import Cells, as_rows, input_key, placeholders
from playground.analysis.studies.setup import ByLabel, checked_setup
from playground.analysis.studies.storage import FilePath
from playground.analysis.studies.tuning import FOLDS, Tuner, Tuning, shuffled
from playground.analysis.studies.whole_labels import with_whole_labels
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import InputError, PlaygroundError

if TYPE_CHECKING:
    import pandas

    from playground.decoding.session import Session
    from playground.models.base import Model
    from playground.models.chat.prompts import Messages

_DIAGNOSED_ROWS, _DIAGNOSED_IN_TUNING = 100, 12
_ROWS_CHECKED = 8


class Study(NotebookDisplay):
    """A model writing under a constraint, once for each of the `rows`.

    The rows are dicts, a data frame, or a CSV, JSON lines or xlsx file. `{name}` in the `prompt` or
    the `messages` is a column. `expected` is the column of right answers, or a list with a column
    for each field. `compare(answer, expected)` may judge in place of equality. `options` go to each
    row's `Session`. `StudySetup` explains the other three, which `tune` sets.
    """

    @check_types("model", "whole_labels")
    def __init__(
        self,
        model: Model,
        constraint: object,
        rows: object,
        *,
        prompt: str | None = None,
        messages: Messages | None = None,
        expected: str | Sequence[str] | None = None,
        compare: Compare | None = None,
        max_tokens: int = 256,
        read_as: object = None,
        whole_labels: bool = False,
        lean: ByLabel | None = None,
        **options: Any,
    ) -> None:
        self.model, self.expected, self.compare = model, expected, compare
        self.setup = checked_setup(
            model, constraint, prompt, messages, options, max_tokens, read_as, whole_labels, lean
        )
        self.constraint = self.setup.constraint
        columns = answer_columns(expected, compare)
        self.rows = as_rows(rows, [*placeholders(self.setup.template), *columns])
        self._runner = RowRunner(model, self.setup, self.rows)
        self._key = AnswerKey(self.setup, self.rows, expected or (), compare)
        self.results: dict[int, RowResult] = {}
        self.diagnoses: dict[int, Diagnosis] = {}
        self.tuning: Tuning | None = None
        self._was_chosen_here = False

    def __repr__(self) -> str:
        return f"<Study: {self.summary}>"

    # Running.

    @check_types()
    def run(self, path: FilePath | None = None, *, progress: Progress = None) -> Study:
        """Run the rows that have not run, or that failed. Returns this study.

        With a `path`, results are written to that file as they come, and those in it are not run
        again. `progress` is a function of a message and a share, or whether to show a bar.
        """
        return finish(self.run_job(path), progress)

    def run_job(self, path: FilePath | None = None) -> Job[Study]:
        if path is not None:
            yield from self._resume(path)
        failed = {row for row, r in self.results.items() if r.output.stop_reason == "error"}
        waiting = [row for row in range(len(self.rows)) if row in failed or row not in self.results]
        done = len(self.rows) - len(waiting)
        for finished in self._runner.run(waiting):
            if path is not None and finished:
                storage.append_rows(path, self._stored(finished))
            self._record(finished)
            done += len(finished)
            yield f"{done:,} of {len(self.rows):,} rows", done / len(self.rows)
        return self

    def _record(self, outputs: Mapping[int, Output]) -> None:
        for row, output in outputs.items():
            answer = final_answer(self.setup, output)
            self.results[row] = self._key.judge(self.rows.cells[row], output, answer)

    def session(self, row: int) -> Session:
        """A row's run, made again. The first row is 0."""
        return finish(self.session_job(row), progress=False)

    def session_job(self, row: int) -> Job[Session]:
        self._check_row(row)
        session = yield from self._written(row)
        return with_whole_labels(self.setup, session) if self.setup.whole_labels else session

    def inputs(self, row: int) -> Cells:
        """The cells of a row that the prompt uses, by their placeholders."""
        self._check_row(row)
        return self._runner.inputs(row)

    def _check_row(self, row: int) -> None:
        if not isinstance(row, Integral) or not -len(self.rows) <= row < len(self.rows):
            raise InputError(f"There is no row {row!r} in a study of {len(self.rows):,}.")

    def _written(self, row: int) -> Job[Session]:
        session = self._runner.start(row)
        if self.model.info.is_remote:  # A whole run takes fewer requests than its steps would.
            session.run(self.setup.max_tokens)
        while session.stop_reason is None:
            yield f"Running row {row:,} again", 0.0
            self._runner.step(session)
        return session

    @check_types()
    def diagnose(self, max_rows: int = _DIAGNOSED_ROWS, *, progress: Progress = None) -> Study:
        """Find the causes in so many rows, drawn at random. Each takes up to three lone runs."""
        return finish(self.diagnose_job(max_rows), progress)

    def diagnose_job(self, max_rows: int = _DIAGNOSED_ROWS) -> Job[Study]:
        ran = [row for row, result in self._finished.items() if result.output.tokens]
        rows = shuffled(ran)[: positive_int("max_rows", max_rows)] if self.constraint else []
        for count, row in enumerate(rows):
            progress = f"Diagnosing row {count + 1:,} of {len(rows):,}", count / len(rows)
            if row not in self.diagnoses:
                with suppress(PlaygroundError):  # Its wrong fields are then of unknown cause.
                    yield progress
                    session = yield from reporting(progress, self._written(row))
                    diagnosis = yield from reporting(progress, diagnosis_job(session))
                    if diagnosis.was_interrupted:  # Ctrl-C is meant for all the rows.
                        raise KeyboardInterrupt
                    self.diagnoses[row] = diagnosis
        return self

    # Reading the results.

    @property
    def _finished(self) -> dict[int, RowResult]:
        if not self.results:
            raise InputError("The study has not run.", hint="Call run() first.")
        return dict(sorted(self.results.items()))

    @property
    def answers(self) -> list[Any]:
        """One for each row, as the user's own label, JSON value or text. None if it has none."""
        results = self._finished
        return [results[row].answer if row in results else None for row in range(len(self.rows))]

    @property
    def accuracy(self) -> float | None:
        """The share that is right, of the rows that have a right answer. None if none has."""
        return _share(result.right for result in self._finished.values())

    @property
    def validity(self) -> float | None:
        """The share of the answers that satisfy the constraint. None if there is no constraint."""
        results = self._finished.values()
        return (
            _share(bool(r.output.valid) for r in results) if self.setup.users_constraint else None
        )

    @property
    def summary(self) -> str:
        return report.summary(
            self.results.values(), len(self.rows), self.setup.users_constraint is not None
        )

    @property
    def problems(self) -> list[report.RowProblem]:
        """Lines that could not be read, empty cells, unknown labels, and rows that failed."""
        problems = [report.RowProblem(None, message) for message in self.rows.skipped]
        for column in set(self._key.columns.values()) & set(self._runner.columns.values()):
            problems.append(
                report.RowProblem(None, f"The prompt holds the right answer, {column!r}.")
            )
        for row, result in sorted(self.results.items()):
            empty = empty_cells(self.inputs(row)) if result.output.tokens else ""
            messages = empty, result.output.error, self._key.problem(result)
            problems += (report.RowProblem(row, message) for message in messages if message)
        return problems

    @property
    def field_summaries(self) -> list[report.FieldSummary]:
        return report.field_summaries(self.setup, self._finished, self.diagnoses)

    @property
    def causes(self) -> list[report.CauseCount]:
        """The rules that changed answers. It calls `diagnose`, if that has not been called."""
        return report.cause_counts((self if self.diagnoses else self.diagnose()).diagnoses)

    @property
    def frame(self) -> pandas.DataFrame:
        """A line for each row that has run, with its cells, its answer and its figures."""
        return exports.frame(self._records())

    @property
    def fields(self) -> pandas.DataFrame:
        """A line for each JSON path. `diagnose` sorts its wrong values by what is to blame."""
        return exports.fields_frame(self.field_summaries)

    @check_types()
    def confusion(self, path: str | None = None) -> pandas.DataFrame:
        """A line for each right label, and a column for each answer. By default the first path."""
        labels = self.setup.labels
        path = path or next(iter(labels), "$")
        path = path if path.startswith("$") else f"$.{path}"
        if path not in labels:
            hint = f"There are some at {', '.join(labels)}." if labels else None
            raise InputError(f"The constraint has no labels at {path}.", hint=hint)
        return exports.confusion_frame(
            report.confusion(path, labels[path], self._finished.values())
        )

    def _records(self) -> dict[int, dict[str, Any]]:
        return exports.records(self.setup, self.rows, self._finished, self.diagnoses, self.problems)

    # Other setups and other rows.

    @check_types()
    def versus(self, other: Study) -> Difference:
        """This study's accuracy less the other's. With no right answers, their validity."""
        if not self.rows.agrees_with(other.rows):
            raise InputError("The two studies have other rows.", hint="Use study.variant(…).")
        rows = sorted(self._finished.keys() & other._finished.keys())
        ours, theirs = ([study.results[row] for row in rows] for study in (self, other))
        inputs = [(self._input_key(row), other._input_key(row)) for row in rows]
        difference = report.compare_results(ours, theirs, inputs)
        if self._was_chosen_here or other._was_chosen_here:
            caveat = "One setup was chosen on these rows, which flatters it."
            return replace(difference, caveat=caveat)
        return difference

    def variant(self, **changes: Any) -> Study:
        """A study of the same rows that has not run. It takes any keyword of `Study`."""
        setup = self.setup
        if changes.get("constraint", True) is None:
            reasons = self.model.thinks or bool(setup.options.get("thinking"))
            setup = setup.unconstrained(reasons)
        elif "constraint" in changes:
            setup = replace(setup, read_as=None, whole_labels=False, lean=None)
        elif changes.keys() & {"model", "prompt", "messages"}:  # The lean was learnt under these.
            setup = replace(setup, lean=None)
        given = {"model": self.model, "rows": self.rows, **self._scoring, **setup.keywords()}
        if "prompt" in changes or "messages" in changes:
            given |= {"prompt": None, "messages": None}
        return Study(**given | changes)

    @property
    def _scoring(self) -> dict[str, Any]:
        return {"expected": self.expected, "compare": self.compare}

    def on(self, rows: object) -> Study:
        """The same setup for other rows, which need have no right answers. It learns nothing."""
        study = _on_rows(self.model, rows, self.setup.keywords() | self._scoring)
        study.tuning = self.tuning
        study._was_chosen_here = self._was_chosen_here and study.rows.agrees_with(self.rows)
        return study

    @check_types()
    def tune(self, *, loosen: bool = False, lean: bool = True, progress: Progress = None) -> Study:
        """The best setup that can be proved better, as a study that has run, or else this one.

        Its `tuning` says what was tried. With `loosen`, a change may let the constraint accept
        more. Without `lean`, the model's lean to some labels is left as it is.
        """
        return finish(self.tune_job(loosen=loosen, lean=lean), progress)

    def tune_job(self, *, loosen: bool = False, lean: bool = True) -> Job[Study]:
        labelled = [
            i for i, row in enumerate(self.rows.cells) if self._key.expected(row) is not None
        ]
        if len(labelled) < FOLDS:
            raise InputError(
                f"Tuning needs right answers, and {len(labelled) or 'none'} of the rows have one.",
                hint=f"Give a column of them. {FOLDS} are the least, and 50 prove more.",
            )
        if self.constraint is None:
            raise InputError("Tuning needs a constraint, and this study has none.")
        yield from self.run_job()
        outputs = {row: result.output for row, result in self._finished.items()}
        sample = shuffled([row for row, output in outputs.items() if output.tokens])
        if not sample:
            raise InputError(f"No row has run, so there is nothing to tune. {self.problems[0]}")
        causes = None
        if loosen:
            yield from self.diagnose_job(_DIAGNOSED_IN_TUNING)
            causes = report.cause_counts(self.diagnoses)
        spellings = yield from likeliest_spellings(self.model, self.setup, self.rows, sample)
        session = self._runner.start(sample[0])
        proposals = propose(self.setup, session, list(outputs.values()), spellings, causes, lean)
        tuner = Tuner(self.model, self.setup, self.rows, self._key, labelled, outputs, proposals)
        self.tuning, chosen_outputs = yield from tuner.tune()
        if not self.tuning.changes:
            return self
        better = self.variant(**self.tuning.chosen.setup.keywords())
        better.tuning, better._was_chosen_here = self.tuning, True
        better._record(chosen_outputs)
        return (yield from better.run_job())

    # Keeping it.

    def code(self) -> Code:
        """Python that runs this setup with this library, on the first row as an example."""
        return exports.code(self.model.info, self.setup, self.inputs(0))

    def csv(self) -> str:
        """`frame` as CSV, in which no cell is read as a formula."""
        return exports.as_csv(self._records())

    @check_types()
    def save(self, path: FilePath) -> None:
        """Write the setup, the rows and their results so far, in the format of `run(path)`."""
        outputs: dict[int, Output | None] = dict.fromkeys(range(len(self.rows)))
        outputs |= {row: result.output for row, result in self.results.items()}
        storage.write_study(path, self._header, self._stored(outputs))

    @staticmethod
    @check_types()
    def load(path: FilePath, model: Model, rows: object = None, **code: Any) -> Study:
        """A saved study, or its setup for other `rows`. What is code must be passed again."""
        header = storage.read_header(path)
        keywords = header.keywords(code)
        if rows is not None and "expected" in code:  # A column that is named now must be there.
            return Study(model, rows=rows, **keywords)
        if rows is not None:
            return _on_rows(model, rows, keywords)
        stored = storage.read_stored_rows(path)
        study = Study(model, rows=[row.cells for row in stored], **keywords)
        study._was_chosen_here = header.was_chosen_here
        if study._header.setup == header.setup:  # Another model's results are not this study's.
            study._record({i: row.output for i, row in enumerate(stored) if row.output})
        return study

    @property
    def _header(self) -> storage.Header:
        expected = self.expected if isinstance(self.expected, str | None) else list(self.expected)
        setup = storage.StoredSetup.of(self.model.info, self.setup)
        return storage.Header(setup, expected, self.compare is not None, self._was_chosen_here)

    def _input_key(self, row: int) -> tuple[str, ...]:
        return input_key(self.rows.cells[row], self._runner.columns.values())

    def _stored(self, outputs: Mapping[int, Output | None]) -> list[storage.StoredRow]:
        return [storage.StoredRow(i, dict(self.rows.cells[i]), out) for i, out in outputs.items()]

    def _resume(self, path: FilePath) -> Job[None]:
        """Take the file's results of unchanged inputs, and write this study in its place."""
        stored = storage.rows_to_resume(path, self._header)
        columns = self._runner.columns.values()
        known = {input_key(s.cells, columns): s.output for s in stored if s.output}
        keys = map(self._input_key, range(len(self.rows)))
        kept = {row: known[key] for row, key in enumerate(keys) if key in known}
        if known and (not kept or len(stored) > len(self.rows)):  # Its results would be lost.
            raise storage.other_study(path, "other rows")
        # A file holds only the names of the user's code. So some rows show whether it is the same.
        sample = shuffled([row for row in kept if kept[row].stop_reason != "error"])
        code = self._header.setup.code
        for finished in self._runner.run(sample[:_ROWS_CHECKED] if code else ()):
            if any(output.text != kept[row].text for row, output in finished.items()):
                raise storage.other_study(path, f"another {' or '.join(code)}")
            yield "Checking the saved results", 0.0
        self._record(kept)
        self.save(path)


def _on_rows(model: Model, given: object, keywords: dict[str, Any]) -> Study:
    """A study of rows that may lack the columns of right answers."""
    columns = answer_columns(keywords["expected"], None)
    rows = as_rows(given, [*placeholders([keywords["prompt"], keywords["messages"]]), *columns])
    if not any(map(rows.column, columns)):
        keywords = keywords | {"expected": None, "compare": None}
    return Study(model, rows=rows, **keywords)


def _share(verdicts: Iterable[bool | None]) -> float | None:
    known = [verdict for verdict in verdicts if verdict is not None]
    return fmean(known) if known else None
