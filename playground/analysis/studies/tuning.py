"""Find a better setup, and prove that it is better, by nested cross-validation.

The best of ten setups that are all alike still looks good on the rows that it was chosen on. So
what is tested here is the whole way of choosing. The rows are dealt into five folds. For each fold,
`_choose` picks a setup and learns its lean from the other four, and only then is that fold scored.
Those held-out scores are compared with the user's own by one paired test, however many setups were
tried. If they are clearly better, `_choose` on all the rows gives the result.

Each setup runs at most once on a row, so the folds cost no more forward passes.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from statistics import fmean
from typing import TYPE_CHECKING

from cachetools import LRUCache

from playground.analysis.importance import Job
from playground.analysis.studies.answer_key import AnswerKey, RowResult
from playground.analysis.studies.answers import Output, final_answer
from playground.analysis.studies.batches import RowRunner
from playground.analysis.studies.changes import LEAN, WHOLE_LABELS, Change, Proposals
from playground.analysis.studies.paired import Difference
from playground.analysis.studies.report import compare_results, pruned_bits
from playground.analysis.studies.rows import Rows, columns_of, input_key
from playground.analysis.studies.setup import StudySetup
from playground.analysis.studies.whole_labels import learn_lean
from playground.core.display import NotebookDisplay
from playground.core.errors import Busy, PlaygroundError

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

Candidate = tuple[Change, ...]
"""Changes to the user's setup, in the order of their proposal. `()` is that setup itself."""

FOLDS = 5
MAX_ROWS = 500
_PILOT_ROWS = 8
_PROMPTS_KEPT = 128


@dataclass(frozen=True)
class Trial:
    """One setup that was tried. Its interval makes no allowance for the others."""

    changes: tuple[str, ...]
    works_on: str
    difference: Difference
    pruned_bits: float | None
    setup: StudySetup
    is_chosen: bool

    @property
    def name(self) -> str:
        return " + ".join(self.changes) or "Yours"


@dataclass(frozen=True)
class Tuning(NotebookDisplay):
    """`held_out` compares the choices, each on rows that it had not seen, with the user's setup.

    The first of the `trials` is the user's setup. `notes` say what was not tried, and why.
    """

    held_out: Difference
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]

    @property
    def chosen(self) -> Trial:
        return next(trial for trial in self.trials if trial.is_chosen)

    @property
    def changes(self) -> tuple[str, ...]:
        return self.chosen.changes

    def __str__(self) -> str:
        if not self.changes:
            tried = f"None of the {len(self.trials) - 1} other setups was proved better"
            if len(self.trials) == 1:
                return "The measurements suggest no change, so yours stays."
            return f"{tried}, so yours stays. On held-out rows: {self.held_out}"
        chosen = self.chosen
        return f"{chosen.name} ({chosen.works_on}). On held-out rows: {self.held_out}"


class Tuner:
    """It tunes on the `labelled` rows. `outputs` are those of the user's own setup."""

    def __init__(
        self,
        model: Model,
        setup: StudySetup,
        rows: Rows,
        key: AnswerKey,
        labelled: Sequence[int],
        outputs: Mapping[int, Output],
        proposals: Proposals,
    ) -> None:
        self._model, self._setup, self._rows, self._key = model, setup, rows, key
        self._proposals = proposals
        self._outputs: dict[Candidate, dict[int, Output]] = {(): dict(outputs)}
        self._setups: dict[Candidate, StudySetup] = {}
        self._first_runs: LRUCache[object, Session] = LRUCache(_PROMPTS_KEPT)
        self._tried: dict[Candidate, None] = {}
        self._notes: list[str] = []
        if len(labelled) > MAX_ROWS:
            counts = f"{MAX_ROWS} of the {len(labelled):,}"
            self._notes.append(f"Tuning used {counts} rows, drawn at random.")
        sample = shuffled(labelled)[:MAX_ROWS]
        self._groups = self._grouped(sample)
        if len(self._groups) < len(sample):
            counts = f"{len(self._groups):,} of the {len(sample):,}"
            self._notes.append(f"Only {counts} inputs differ. Copies prove nothing more.")
        self._rows_run, self._rows_planned = 0, len(sample) * (len(proposals.changes) + 2)

    def tune(self) -> Job[tuple[Tuning, dict[int, Output]]]:
        """Also returns the chosen setup's outputs."""
        proposals, rows = self._proposals, list(chain.from_iterable(self._groups))
        groups = [group[0] for group in self._groups for _ in group]
        best = yield from self._choose(rows)
        tried = list(self._tried)

        held_out: list[RowResult] = []
        for training, fold in _folds(self._groups):
            choice = yield from self._choose(training)
            held_out += yield from self._results(choice, fold, training)
        own = yield from self._cross_validated(())
        difference = compare_results(held_out, own, groups)
        chosen = best if difference.low > 0 else ()

        trials = []
        for candidate in tried:
            results = yield from self._cross_validated(candidate)
            trial = Trial(
                tuple(change.name for change in candidate),
                self._changed(_without_lean(candidate)).works_on(self._model),
                compare_results(results, own, groups),
                pruned_bits(results),
                self._learnt(candidate, rows),
                candidate == chosen,
            )
            trials.append(trial)
            if errors := [r.output.error for r in results if r.output.stop_reason == "error"]:
                failed = f"{len(errors):,} of {len(rows):,} rows failed, and count as wrong"
                self._notes.append(f"{trial.name}: {failed}. {errors[0]}")
        dropped = [c.name for c in proposals.changes if c.is_costly and (c,) not in tried]
        self._notes += (f"{name}: given up, as it did not help the first rows." for name in dropped)
        tuning = Tuning(difference, tuple(trials), (*proposals.notes, *self._notes))
        return tuning, self._outputs[_without_lean(chosen)]

    def _grouped(self, rows: Sequence[int]) -> list[list[int]]:
        """Rows with the same input stay in one fold, or a choice would have seen what it scores."""
        columns = columns_of(self._setup.template, self._rows).values()
        groups = defaultdict(list)
        for row in rows:
            groups[input_key(self._rows.cells[row], columns)].append(row)
        return list(groups.values())

    def _choose(self, rows: Sequence[int]) -> Job[Candidate]:
        """The best candidate for these rows. It sees the right answer of no other row."""
        results: dict[Candidate, list[RowResult]] = {}

        def measure(*changes: Change) -> Job[Candidate]:
            order = [*self._proposals.changes, WHOLE_LABELS, LEAN]
            candidate = tuple(change for change in order if change in changes)
            results[candidate] = yield from self._results(candidate, rows, rows)
            self._tried[candidate] = None
            return candidate

        # 1. Each change alone. One that takes long must first help on a few rows.
        yield from measure()
        pilot = rows[: max(_PILOT_ROWS, len(rows) // 10)]
        helpful: dict[str, Change] = {}
        for change in self._proposals.changes:
            if change.is_costly:
                on_pilot = yield from self._results((change,), pilot, pilot)
                if sum(map(_credit, on_pilot)) <= sum(map(_credit, results[()][: len(pilot)])):
                    continue
            alone = yield from measure(change)
            rival = (helpful[change.group],) if change.group in helpful else ()
            if _is_ahead(results[alone], results[rival]):
                helpful[change.group] = change

        # 2. Those that help, together.
        together = yield from measure(*helpful.values())

        # 3. Whole labels, which need the spelling that the model expects, and then their lean.
        if self._proposals.has_labels:
            base = self._proposals.label_base(together)
            yield from measure(*base, WHOLE_LABELS)
            if self._proposals.may_lean:
                yield from measure(*base, WHOLE_LABELS, LEAN)

        # The simplest candidate that is within one standard error of the best.
        def score(candidate: Candidate) -> tuple[int, float]:
            rows_right = sum(bool(result.right) for result in results[candidate])
            return rows_right, sum(map(_credit, results[candidate]))

        best = results[max(results, key=score)]
        close = [candidate for candidate in results if not _is_ahead(best, results[candidate])]
        return max(close, key=lambda candidate: (-len(candidate), score(candidate)))

    def _cross_validated(self, candidate: Candidate) -> Job[list[RowResult]]:
        results: list[RowResult] = []
        for training, fold in _folds(self._groups):
            results += yield from self._results(candidate, fold, training)
        return results

    def _results(
        self, candidate: Candidate, rows: Sequence[int], training: Sequence[int]
    ) -> Job[list[RowResult]]:
        """The candidate's results on `rows`, with the lean that it learns from `training`."""
        outputs = yield from self._run(_without_lean(candidate), [*rows, *training])
        setup = self._learnt(candidate, training)
        return [
            self._key.judge(self._rows.cells[row], outputs[row], final_answer(setup, outputs[row]))
            for row in rows
        ]

    def _learnt(self, candidate: Candidate, training: Sequence[int]) -> StudySetup:
        setup = self._changed(_without_lean(candidate))
        if LEAN not in candidate:
            return setup
        outputs = self._outputs[_without_lean(candidate)]
        right_answers = [self._key.expected(self._rows.cells[row]) for row in training]
        lean = learn_lean((outputs[row].labels for row in training), right_answers)
        return replace(setup, lean=lean)

    def _changed(self, candidate: Candidate) -> StudySetup:
        if candidate and candidate not in self._setups:
            self._setups[candidate] = candidate[-1].apply(self._changed(candidate[:-1]))
        return self._setups.get(candidate, self._setup)

    def _run(self, candidate: Candidate, rows: Sequence[int]) -> Job[dict[int, Output]]:
        outputs = self._outputs.setdefault(candidate, {})
        missing = [row for row in dict.fromkeys(rows) if row not in outputs]
        if not missing:
            return outputs
        name = " + ".join(change.name for change in candidate)
        try:
            runner = RowRunner(self._model, self._changed(candidate), self._rows, self._first_runs)
        except Busy:
            raise
        except PlaygroundError as error:  # The user's engine may refuse the changed constraint.
            self._setups[candidate] = self._setup
            outputs |= dict.fromkeys(self._outputs[()], Output(error=error.message))
            return outputs
        for finished in runner.run(missing):
            outputs |= finished
            self._rows_run += len(finished)
            yield f"Trying: {name}", min(0.99, self._rows_run / self._rows_planned)
        return outputs


def shuffled(rows: Sequence[int]) -> list[int]:
    """Files are often sorted by their labels. The order is the same each time."""
    return random.Random(0).sample(rows, len(rows))


def _folds(groups: Sequence[list[int]]) -> Iterator[tuple[list[int], list[int]]]:
    """For each fold, the rows of the others and its own."""
    for start, end in pairwise(len(groups) * fold // FOLDS for fold in range(FOLDS + 1)):
        yield [*chain(*groups[:start], *groups[end:])], [*chain(*groups[start:end])]


def _without_lean(candidate: Candidate) -> Candidate:
    """The lean changes no run, but only how its scores are read."""
    return tuple(change for change in candidate if change is not LEAN)


def _credit(result: RowResult) -> float:
    """The share of the row's fields that are right. Two changes may each mend one of them."""
    return fmean(field.is_right for field in result.fields)


def _is_ahead(first: Sequence[RowResult], second: Sequence[RowResult]) -> bool:
    """Whether the first has more right rows or fields, by over one standard error."""
    pairs = list(zip(first, second, strict=True))
    by_rows = [float(bool(a.right) - bool(b.right)) for a, b in pairs]
    by_fields = [_credit(a) - _credit(b) for a, b in pairs]
    return any(sum(gains) > math.hypot(*gains) + 1e-9 for gains in (by_rows, by_fields))
