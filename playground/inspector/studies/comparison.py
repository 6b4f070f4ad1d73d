"""The studies of one page: its files of inputs, and the setups that were measured on each.

All of it can be made again: the renderer keeps the file, and sends it again if need be.
"""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from playground.analysis.importance import Job
from playground.analysis.studies.answer_key import answer_columns
from playground.analysis.studies.rows import Rows, as_text, read_rows
from playground.analysis.studies.setup import StudySetup
from playground.analysis.studies.storage import FORMAT
from playground.analysis.studies.study import Study
from playground.analysis.studies.tuning import Trial
from playground.constraints.load.tables import TooManyRows
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.core.trace import ConstraintSource, Sampling
from playground.examples.completion_engines import constraint_for
from playground.inspector.protocol import Setup
from playground.inspector.setups import (
    NO_CONSTRAINT,
    chat_options,
    differences,
    editable,
    prompt_arguments,
    sampling_of,
)

if TYPE_CHECKING:
    from playground.decoding.session import Session

_OTHER_ROWS = 1_000  # Room for titles, comments and faulty rows, beside `study_rows`.
GIVEN = "given"  # The id of the rows of a study that was made in Python.
_OWN_CODE = "compare", "sampler", "logits_processor"
_FILES_KEPT = 4
_BYTES_A_STEP, _RESULTS_A_STEP = 5_000, 10  # About as much memory as one step of a run takes.


@dataclass(frozen=True)
class Scoring:
    """The arguments of `Study` that a single run cannot hold."""

    read_as: ConstraintSource | None = None
    whole_labels: bool = False
    lean: dict[str, dict[str, float]] | None = None


@dataclass(frozen=True)
class EditorSetup:
    """A study's setup as the editor holds it."""

    setup: Setup
    max_tokens: int
    scoring: Scoring

    @property
    def is_unconstrained(self) -> bool:
        return self.setup.constraint == NO_CONSTRAINT

    def edited_parts(self, old: EditorSetup) -> list[str]:
        parts = differences(old.setup, self.setup)
        parts += ["token limit"] if old.max_tokens != self.max_tokens else []
        return parts or ["scoring"]


@dataclass(eq=False)
class Variant:
    """One line of the table of setups. A `trial` has its figures from tuning, without a run."""

    id: int
    editor: EditorSetup
    study: Study
    trial: Trial | None = None
    trials: list[Variant] = field(default_factory=list)
    paused_tuning: dict[tuple[bool, bool], Job[Study]] = field(default_factory=dict)


@dataclass
class Comparison:
    """The variants that share rows and right answers. The others are compared with `yours`."""

    rows: Rows
    expected: tuple[str, ...]
    own_code: Mapping[str, Any] = field(default_factory=dict)  # Keywords of a notebook's study.
    variants: list[Variant] = field(default_factory=list)
    yours: Variant | None = None
    latest: Variant | None = None  # The one that was last asked for, or that tuning chose.
    _last_id: int = 0

    @property
    def everything(self) -> list[Variant]:
        return [*self.variants, *(trial for own in self.variants for trial in own.trials)]

    def variant(self, id: int) -> Variant:
        found = next((variant for variant in self.everything if variant.id == id), None)
        if found is None:
            raise InputError("The server no longer holds that setup.", hint="Press Run all.")
        return found

    def add(self, editor: EditorSetup, new_session: Callable[[Setup], Session]) -> Variant:
        """The variant with that setup. What has been measured under it is not run again."""
        if known := next((v for v in self.variants if v.editor == editor), None):
            return known
        limits.check("branches", len(self.variants) + 1, "There are too many setups")
        study = next((v.study for v in self.everything if v.editor == editor), None)
        if study is None:
            study = _new_study(editor, new_session(editor.setup), self)
        study.tuning = None  # A tuned study holds the tuning of the setup that it came from.
        self.variants.append(self._new_variant(editor, study))
        return self.variants[-1]

    def adopt(self, editor: EditorSetup, study: Study) -> None:
        """A copy that shares its results stands as "Yours", since tuning here would change it."""
        self.yours = self._new_variant(editor, copy.copy(study))
        self.yours.study.tuning = None
        self.variants.append(self.yours)

    def tune(self, own: Variant, loosen: bool, lean: bool) -> Job[None]:
        """If this job is dropped, the next one with the same choices goes on where it stopped."""
        choices = loosen, lean
        job = own.paused_tuning.get(choices) or own.study.tune_job(loosen=loosen, lean=lean)
        while True:
            own.paused_tuning = {}  # A job that fails is not kept.
            try:
                progress = next(job)
            except StopIteration as done:
                own.trials = self._trials(own, better=done.value)
                self.latest = next((v for v in own.trials if v.study is done.value), own)
                return
            own.paused_tuning = {choices: job}
            yield progress

    def _trials(self, own: Variant, better: Study) -> list[Variant]:
        assert own.study.tuning is not None
        variants = []
        for trial in own.study.tuning.trials[1:]:
            study = better if trial.is_chosen else own.study.variant(**trial.setup.keywords())
            editor = editor_setup(trial.setup, own.editor.setup)
            variants.append(self._new_variant(editor, study, trial))
        return variants

    def _new_variant(
        self, editor: EditorSetup, study: Study, trial: Trial | None = None
    ) -> Variant:
        self._last_id += 1
        return Variant(self._last_id, editor, study, trial)


@dataclass
class _File:
    rows: Rows
    byte_count: int
    comparisons: dict[tuple[str, ...], Comparison] = field(default_factory=dict)


class Studies:
    def __init__(self) -> None:
        self._files: LRUCache[str, _File] = LRUCache(_FILES_KEPT)
        self.given: Comparison | None = None

    @property
    def size(self) -> int:
        """In steps, by which a server limits what its tabs hold."""
        files = list(self._files.values())
        variants = [v for file in files for c in file.comparisons.values() for v in c.everything]
        results = sum(len(variant.study.results) for variant in variants)
        return sum(file.byte_count for file in files) // _BYTES_A_STEP + results // _RESULTS_A_STEP

    def open(self, data: bytes, wanted: list[str], is_limited: bool) -> tuple[str, Rows]:
        """Read a file, unless it is open already. Returns its id too."""
        limits.check("upload_bytes", len(data), f"The file has {len(data):,} bytes")
        if data.startswith(f'{{"format": "{FORMAT}"'.encode()):
            hint = "pg.Study.load reads it. Open the file of its inputs here."
            raise InputError("That is a saved study.", hint=hint)
        id = hashlib.sha256(data).hexdigest()[:16]
        if id not in self._files:
            rows = _within_limit(data, wanted) if is_limited else read_rows(data, wanted)
            self._files[id] = _File(rows, len(data))
        return id, self._files[id].rows

    def adopt(self, study: Study, first_run: Setup) -> Setup:
        """Take a study that was made in Python. Returns its setup, filled in with its first row."""
        template = study.setup.template
        prompt = {"messages": tuple(template)} if first_run.messages else {}
        if study.setup.is_chat and not prompt:
            prompt = {"prompt": template[0]["content"]}
        editor = editor_setup(study.setup, first_run.model_copy(update=prompt))
        options = {**study.setup.options, "compare": study.compare}
        own_code = {name: options[name] for name in _OWN_CODE if options.get(name)}
        expected = tuple(map(str, map(study.rows.column, answer_columns(study.expected, None))))
        self.given = Comparison(study.rows, expected, own_code)
        self.given.adopt(editor, study)
        self._files[GIVEN] = _File(study.rows, 0, {expected: self.given})
        return with_row(editor.setup, study, 0)

    def comparison(self, file_id: str, expected: tuple[str, ...]) -> Comparison | None:
        file = self._files.get(file_id)
        if file is None:
            return None
        for column in expected:
            file.rows.required(column, "holds the right answers")
        return file.comparisons.setdefault(expected, Comparison(file.rows, expected))


def with_row(setup: Setup, study: Study, row: int) -> Setup:
    cells = {**study.rows.cells[row], **study.inputs(row)}
    return setup.model_copy(update={"row": {name: as_text(cell) for name, cell in cells.items()}})


def _new_study(editor: EditorSetup, session: Session, comparison: Comparison) -> Study:
    """`session` has the editor's setup. Making it has shown any error in its proper place."""
    setup, scoring, expected = editor.setup, editor.scoring, comparison.expected
    if setup.documents and setup.top_documents is not None:
        hint = "Give the model all of them, or put each row's document in a column."
        raise InputError("A study cannot pick the top documents for each row.", hint=hint)
    options = prompt_arguments(setup) | asdict(sampling_of(setup.sampling))
    options |= vars(chat_options(setup, session.model.thinks))
    options |= {"engine": setup.engine, "callbacks": dict(session.callbacks)}
    # Defaults are left out, so that exported code is short.
    defaults = asdict(Sampling()) | {"engine": "auto", "show_schema": False, "thinking": None}
    defaults |= {"template_kwargs": {}, "callbacks": {}}
    return Study(
        session.model,
        session.constraint,
        comparison.rows,
        expected=expected[0] if len(expected) == 1 else expected or None,
        max_tokens=editor.max_tokens,
        read_as=scoring.read_as and constraint_for(scoring.read_as),
        whole_labels=scoring.whole_labels,
        lean=scoring.lean,
        **comparison.own_code,
        **{k: value for k, value in options.items() if k not in defaults or value != defaults[k]},
    )


def editor_setup(changed: StudySetup, base: Setup) -> EditorSetup:
    """What to put in the editor for a setup that the library has made out of `base`."""
    options: Mapping[str, Any] = changed.options
    update: dict[str, Any] = {
        "constraint": editable(changed.constraint.describe())
        if changed.constraint
        else NO_CONSTRAINT,
        "engine": base.engine if changed.constraint else "auto",
        "show_schema": options.get("show_schema", False),
    }
    if not changed.is_chat:
        update["prompt"] = changed.template
    elif base.show_schema and not update["show_schema"]:  # The messages now hold what was shown.
        update["messages"] = tuple(changed.template)
    if type(budget := options.get("thinking")) is int:
        update |= {"thinking": True, "thinking_budget": str(budget)}
    scoring = Scoring(whole_labels=changed.whole_labels)
    if changed.read_as:
        scoring = replace(scoring, read_as=editable(changed.read_as.describe()))
    if changed.lean:
        scoring = replace(scoring, lean={path: dict(p) for path, p in changed.lean.items()})
    if changed.constraint is None:
        update["callbacks"] = ()
    return EditorSetup(base.model_copy(update=update), changed.max_tokens, scoring)


def _within_limit(data: bytes, wanted: Collection[str]) -> Rows:
    """A file that is far too long is refused without being read to its end."""
    max_rows = limits.study_rows + _OTHER_ROWS
    try:
        rows = read_rows(data, wanted, max_rows)
    except TooManyRows:
        what = f"The file has over {limits.study_rows:,} rows"
        raise limits.refusal("study_rows", what, InputError) from None
    limits.check("study_rows", len(rows), f"The file has {len(rows):,} rows")
    return rows
