"""Experiments on an object's rules: the order of its properties, and which it must or may have.

Engines write properties in the schema's order. If all are optional and the model begins with the
last, the others can no longer come. `required.py` tests a property that is made up.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from playground.analysis.diagnosis import wording
from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    NoVerdict,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.json_values import ABSENT, steps_to
from playground.analysis.diagnosis.keyword_fixes import without_keywords
from playground.analysis.diagnosis.keywords import ValueAt, harm_of, keyword_experiment
from playground.analysis.diagnosis.required import required_experiment
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import is_quoted_from, same_value
from playground.analysis.diagnosis.schema_edits import reordered
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.explain.schema_keywords import keyword_span
from playground.constraints.json_prefix import JsonPrefix, path_of, read_prefix
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.partial import terms_at
from playground.core.trace import ConstraintSource


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    seen = set()
    for conflict in conflicts:
        for experiment in _experiments_at(run, conflict):
            if (key := (experiment.value, experiment.suspect.keyword)) not in seen:
                seen.add(key)
                yield experiment


def _experiments_at(run: Evidence, conflict: Conflict) -> Iterator[Experiment]:
    region, schema, step = conflict.region, conflict.region.constraint, conflict.step.index
    if not isinstance(schema, JsonSchema):
        return
    mark = conflict.refused[:1]
    state = read_prefix(region.json_text(conflict.fitting))
    if not state.containers or not isinstance(members := state.containers[-1].members, dict):
        return
    if mark in (b",", b"}") and re.fullmatch(rb"-?[0-9][^\"]*(?<=[0-9])", state.partial):
        state.finish(json.loads(state.partial))  # The mark would end the number.
    if state.expecting not in ("key", "separator") or mark.isspace():
        return
    place = ValueAt(region, steps_to(state)[:-1])
    # In a union, the branch that counts is one that declares what the run went on to write.
    written = set(place.in_run(run).value)
    terms = terms_at(schema.document, state, len(place.path))
    term = max(terms, key=lambda term: (len(written & set(term.names)), term.required <= written))
    missing = [name for name in term.names if name not in members]
    named = [name for name in missing if _begins_name(state, conflict, name)]
    last = max((term.names.index(name) for name in members if name in term.names), default=0)
    passed = [name for name in missing if term.names.index(name) < last and not schema.any_order]

    # The model wanted to close the object, or to go on to another property than the next one due.
    due = [name for name in missing if name in term.required]
    if mark == b"}":
        yield from (required_experiment(place, term, name, step) for name in due)
    elif due and state.expecting == "key" and (named or conflict.is_first_choice):
        yield required_experiment(place, term, due[0], step)

    # It wanted a property that the order does not allow here.
    is_out_of_order = (named and conflict.is_first_choice) or (passed and mark != b"}")
    if is_out_of_order and not schema.any_order and term.keywords("properties"):
        first = [name for name in [*members, *named[:1]] if name in term.names]
        yield _order(place, term.keywords("properties")[0], first, step)

    # One token, such as `",`, would end a value and go on. It is masked, so the value may not end.
    elif state.expecting == "separator" and mark in (b",", b"}"):
        member = ValueAt(region, steps_to(state))
        closing = [k for k in term.keywords("additionalProperties") if k.value is False]
        uses = closing if mark == b"," else term.keywords("required")
        uses = [keyword for keyword in uses if not keyword.subschema.origin]
        if uses and not same_value(member.in_run(run).value, members[str(member.path[-1])]):
            yield keyword_experiment(member, uses, without_keywords(schema.source, uses), step)


def _begins_name(state: JsonPrefix, conflict: Conflict, name: str) -> bool:
    wanted = state.partial + conflict.refused
    quoted = json.dumps(name, ensure_ascii=False).encode()
    return state.expecting == "key" and len(wanted) > 1 and quoted.startswith(wanted[: len(quoted)])


def _order(place: ValueAt, properties: Keyword, first: list[str], step: int) -> Experiment:
    spans = place.region.placed((keyword_span(properties),))
    suspect = Suspect(path_of(place.path), "properties", "the order of properties", step, spans)
    return Experiment(
        suspect, place.region, partial(_test_order, suspect, place, properties, first)
    )


def _test_order(
    suspect: Suspect, place: ValueAt, properties: Keyword, first: list[str], lab: Laboratory
) -> Job[Effect | str]:
    """`first` holds the names that the model has written, and the one that it wanted next."""
    region = place.region

    def beginning_with(names: Sequence[str]) -> ConstraintSource:
        order = [name for name in dict.fromkeys([*names, *properties.value]) if name in declared]
        path = (*properties.subschema.path, "properties")
        return region.edited(reordered(region.source.source, path, order))

    declared = properties.value
    # Only a schema by itself has the option. Within a sequence or a tool, one order is tried.
    has_option = region.constraint is region.whole
    relaxed = replace(region.source, any_order=True) if has_option else beginning_with(first)
    members = place.in_run(lab.run).value
    if all(is_quoted_from(members.get(name, ABSENT), lab.prompt) for name in declared):
        return "The run has every property, and the prompt holds each value."
    trial = yield from place.rerun(lab, relaxed, suspect.step)
    if trial.diverges_at is None:
        return wording.SAME_TOKENS
    got, without = place.in_run(lab.run), place.in_trial(trial)

    def is_changed(name: str) -> bool:
        """A value that has a cause of its own, or that the prompt holds, is not the order's."""
        member = ValueAt(region, (*place.path, name))
        ours, theirs = member.in_run(lab.run), member.in_trial(trial)
        own = None if ours.value is ABSENT else ours.value  # Null loses nothing.
        if not (ours.is_whole and theirs.is_whole) or same_value(own, theirs.value):
            return False
        is_explained = (region, path_of(member.path)) in lab.explained
        return not is_explained and not is_quoted_from(ours.value, lab.prompt)

    changed = [name for name in without.value if name in declared and is_changed(name)]
    if not changed and not without.is_whole:
        raise NoVerdict("In another order, the object does not close.")
    if not changed:
        return "The run has each value that another order gives, or one that the prompt holds."

    is_lost = all(name not in got.value for name in changed)
    title = f"The order of properties {'lost' if is_lost else 'changed'} "
    title += ", ".join(map(code, changed[:-1])) + " and " * (len(changed) > 1)
    title += code(changed[-1]) + "."
    own, ours = wording.shown_apart(without, got)
    text = f"In its own order the model writes {own}; in the schema’s, {ours}."
    values = got.value, without.value
    proof = "Checked by running the rest again in another order."
    cause = proved(suspect, trial.diverges_at, *values, title, text, proof)
    fixes = [Fix("Put the properties in the model’s order", beginning_with(list(without.value)))]
    fixes += [Fix("Allow any order", relaxed)] if has_option else []

    def is_mended(fixed: TrialRun) -> bool:
        members = place.in_trial(fixed).value or {}
        return all(same_value(members.get(name), without.value[name]) for name in changed)

    only_changed = ({name: value.get(name, ABSENT) for name in changed} for value in values)
    return Effect(cause, harm_of(lab, place, trial, *only_changed), fixes, is_mended)
