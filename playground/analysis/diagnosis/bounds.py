"""Experiments on loops. Here the cause is a rule that is missing, so the experiment adds it.

A run that repeats itself would also use up a higher token limit. It needs a bound.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from playground.analysis.diagnosis import text_edits, wording
from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    NoVerdict,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.harm import Harm, Severity
from playground.analysis.diagnosis.json_values import JsonPath, is_number, leaves, steps_to
from playground.analysis.diagnosis.keywords import ValueAt
from playground.analysis.diagnosis.regions import Region, region_at, shared_length
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.schema_edits import with_member
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.loops import find_loop, repetition
from playground.analysis.importance import Job
from playground.constraints.explain.reason import Span
from playground.constraints.json_prefix import path_of, read_prefix
from playground.constraints.json_text import span_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.conjunction import type_of
from playground.constraints.schema.partial import terms_at

_RUN_ON = 32  # A run that ends within so many more tokens only had too low a limit.
_DIGITS_KEPT = 6
_CURLY_BRACE = re.compile(r"”\s*}")
_Bound = dict[str, Any]  # The keywords that are added.


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    assert run.constraint is not None
    if not run.output:
        return
    region = region_at(run.constraint, run.output[:-1], run.output[-1:])
    first_step, loop = find_loop(run.steps) or (0, None)
    if not isinstance(region.constraint, JsonSchema):
        if loop:
            yield _unbounded_text(run, region, first_step, loop.symptom)
        return

    written = region.json(run.output, run.finished)
    if loop and written.open_path is not None:
        # The value that loops is the innermost one that has been open all the while.
        then = region.json(run.text_before(first_step + 1)).open_path or ()
        place = ValueAt(region, then[: shared_length(then, written.open_path)])
        yield _unbounded_value(run, place, loop.symptom, written.partial)
    # A model that took ” for the closing quote may come upon a real one later.
    for path, value in leaves(written.root):
        is_closed_late = written.at(path).is_whole and _CURLY_BRACE.search(str(value))
        if is_closed_late and value not in run.trace.prompt.text:
            yield _unbounded_value(run, ValueAt(region, path), "took ” for the closing quote", "")


def _bounds_for(value: Any, digits: str) -> list[_Bound]:
    """The bounds to try on a value that loops. `digits` is the text of a number."""
    if isinstance(value, dict):
        return [{"additionalProperties": False}]
    if isinstance(value, list):
        repeats = (index for index, item in enumerate(value) if item in value[:index])
        return [{"maxItems": next(repeats, max(1, len(value) - 1))}]
    if is_number(value) and re.fullmatch(r"[^eE]*\.[0-9]*", digits):
        return [{"multipleOf": 0.001}]
    if not isinstance(value, str):
        largest = 10**_DIGITS_KEPT - 1
        return [{"minimum": -largest} if digits.startswith("-") else {"maximum": largest}]
    if meant := _before_curly_quote(value):
        return [
            {"maxLength": max(2 * len(meant), 20), "pattern": "^[^”]*$"},
            {"maxLength": len(meant)},
        ]
    return [{"maxLength": len(_before_loop(value))}]


def _before_curly_quote(value: Any) -> str | None:
    found = re.match(r"(.+?)”\s*[]},]", value, re.DOTALL) if isinstance(value, str) else None
    return found[1] if found else None


def _before_loop(text: str) -> str:
    """The text up to the end of the first copy of what it repeats, or with a few of its digits."""
    if found := repetition(text):
        return text[: sum(found)]
    return text[: len(text.rstrip("0123456789")) + _DIGITS_KEPT]


def _unbounded_value(run: Evidence, place: ValueAt, symptom: str, digits: str) -> Experiment:
    region, got = place.region, place.in_run(run)
    step, subschema = _where_it_begins(run, place, type_of(got.value))
    bounds = _bounds_for(got.value, digits)
    keyword = next(iter(bounds[0]))
    spans = region.placed((Span(*span_of(region.source.source, subschema)),) if subschema else ())
    suspect = Suspect(path_of(place.path), keyword, f"no {keyword}", step, spans)

    def fixes() -> Iterator[Fix]:
        if subschema is None:  # Nothing in the schema describes this value.
            return
        for bound in bounds:
            source = region.source.source
            for name, value in bound.items():
                source = with_member(source, (*subschema, name), value)
            added = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in bound.items())
            yield Fix(f"Add {' and '.join(added)}", region.edited(source))

    def value_in(trial: TrialRun) -> Any:
        """Where a curly quote shows what the model meant, a bound must give just that."""
        value, is_whole = place.in_trial(trial)
        meant = _before_curly_quote(got.value)
        is_meant = meant is None or str(value).rstrip(".") == meant.rstrip(".")
        is_as_it_was = trial.session.constraint is run.constraint
        return value if is_whole and (is_meant or is_as_it_was) else None

    title = f"Nothing bounds {wording.subject(place.path)}, and the run {symptom}."
    test = partial(_test, suspect, title, got.value, got.is_whole, fixes(), value_in)
    return Experiment(suspect, region, test, is_fallback=True)


def _where_it_begins(run: Evidence, place: ValueAt, kind: str) -> tuple[int, JsonPath | None]:
    """The first step that ends inside the value, and the subschema that would take its bound."""
    schema = place.region.constraint
    assert isinstance(schema, JsonSchema)
    depth = len(place.path)
    for step in run.answer_steps:
        if run.offsets[step.index + 1] > place.region.start:
            state = read_prefix(place.region.json_text(run.text_before(step.index + 1)))
            is_inside = len(state.containers) > depth or (
                state.partial and state.expecting == "value"
            )
            if steps_to(state)[:depth] == place.path and is_inside:
                terms = [t for t in terms_at(schema.document, state, depth) if kind in t.types]
                own = [s for term in terms[:1] for s in term.subschemas if not s.origin]
                return step.index, own[-1].path if own else None
    return run.answer_steps[0].index, None


def _unbounded_text(run: Evidence, region: Region, step: int, symptom: str) -> Experiment:
    text = run.output[region.start :].decode(errors="ignore")
    kept = _before_loop(text)
    end = region.start + len(kept.encode())
    tokens = sum(region.start <= run.offsets[each.index] < end for each in run.answer_steps)
    suspect = Suspect("$", region.source.kind, "a repeat with no bound", step)
    edits = text_edits.bounds(region.source, kept, text, tokens)
    fixes = (Fix(label, region.edited(source)) for label, source in edits)

    def value_in(trial: TrialRun) -> str | None:
        return region.text(trial.answer, trial.session.constraint) if trial.has_ended else None

    title = f"Nothing bounds the text, and the run {symptom}."
    test = partial(_test, suspect, title, text, False, fixes, value_in)
    return Experiment(suspect, region, test, is_fallback=True)


def _test(
    suspect: Suspect,
    title: str,
    got: Any,
    is_whole: bool,
    fixes: Iterable[Fix],
    value_in: Callable[[TrialRun], Any],
    lab: Laboratory,
) -> Job[Effect | str]:
    """`value_in` gives the value in a run, or None if it has not closed there."""
    if not is_whole:
        longer = yield from lab.rerun(lab.run.source, len(lab.run.steps), lambda _: False, _RUN_ON)
        if value_in(longer) is not None and not _CURLY_BRACE.search(str(got)):
            return "With a few more tokens, the value ends by itself."

    def is_mended(trial: TrialRun) -> bool:
        return value_in(trial) not in (None, got)

    found = yield from lab.first_that_mends(fixes, is_mended)
    if found is None:
        raise NoVerdict("The run loops, and no bound that was tried ended it.")
    fix, trial = found
    bounded = value_in(trial)
    with_bound, with_none = wording.shown_apart((bounded, True), (got, is_whole))
    text = f"With a bound it writes {with_bound}; with none, {with_none}."
    cause = proved(suspect, suspect.step, got, bounded, title, text, wording.RAN_WITH_BOUND)
    return Effect(cause, Harm(Severity.LOOP), [fix], is_mended)
