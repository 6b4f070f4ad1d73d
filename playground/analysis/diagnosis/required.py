"""The experiment on a required property that the input does not have, so that it is made up.

The property is first made optional. A model that has written a comma may still have no other way on
than that property. So then the object is opened too, to see whether the model says it by itself.
"""

import json
from functools import partial

from playground.analysis.diagnosis import wording
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.harm import Harm, Severity
from playground.analysis.diagnosis.json_values import ABSENT
from playground.analysis.diagnosis.keyword_fixes import without_keywords
from playground.analysis.diagnosis.keywords import ValueAt
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import is_drawn_from, is_quoted_from
from playground.analysis.diagnosis.schema_edits import with_member, without_member
from playground.analysis.findings.finding import Fix
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.explain.schema_keywords import keyword_span
from playground.constraints.json_prefix import path_of
from playground.constraints.schema.conjunction import Conjunction
from playground.constraints.schema.dnf import to_dnf
from playground.constraints.schema.document import Keyword


def required_experiment(parent: ValueAt, term: Conjunction, name: str, step: int) -> Experiment:
    spans = parent.region.placed(tuple(map(keyword_span, _naming(term, "required", name))))
    rule = f"required: {json.dumps(name, ensure_ascii=False)}"
    suspect = Suspect(path_of((*parent.path, name)), "required", rule, step, spans)
    return Experiment(suspect, parent.region, partial(_test, suspect, parent, term, name))


def _test(
    suspect: Suspect, parent: ValueAt, term: Conjunction, name: str, lab: Laboratory
) -> Job[Effect | str]:
    region, prompt = parent.region, lab.prompt
    place = ValueAt(region, (*parent.path, name))
    got = place.in_run(lab.run)
    if got.value in (ABSENT, None, "", [], {}):
        return "The run has no value there."
    if is_drawn_from(got.value, prompt):
        return "The prompt holds the value that the run wrote."

    # A label is chosen and not copied, so the prompt need not hold it.
    is_label = isinstance(got.value, bool) or any(t.enum for t in to_dnf(term.member(name)))
    if is_label and is_quoted_from(name, prompt):
        return "The prompt asks for it, and its value is a label."
    later = term.names[term.names.index(name) + 1 :]

    def is_left_out(trial: TrialRun) -> bool:
        """The object has closed without it, or has gone past its place in the order."""
        members, is_whole = parent.in_trial(trial)
        members = members or {}
        is_passed = not region.source.any_order and any(other in members for other in later)
        return name not in members and (is_whole or is_passed)

    def is_settled(trial: TrialRun) -> bool:
        return is_left_out(trial) or name in (parent.in_trial(trial).value or {})

    optional = removed = region.source.source
    for keyword in _naming(term, "required", name):
        optional = removed = _without_name(optional, keyword, name)
    for keyword in _naming(term, "properties", name):
        removed = without_member(removed, (*keyword.subschema.path, "properties", name))
    fixes = [Fix(f"Make {name} optional", region.edited(optional))]
    rest = len(parent.steps_from(lab.run, suspect.step))
    trial = yield from lab.rerun(region.edited(optional), suspect.step, is_settled, 2 * rest)

    if not is_left_out(trial):
        # A property that the prompt names is asked for.
        # While another property is due, the model has no room for one of its own.
        has_room = name != term.names[0] and not term.required & set(later)
        if is_label or is_quoted_from(name, prompt) or not has_room:
            return "Without it, the model still writes the property."
        closing = [k for k in term.keywords("additionalProperties") if k.value is False]
        opened = without_keywords(removed, closing)
        trial = yield from parent.rerun(lab, region.edited(opened), suspect.step)
        own = parent.in_trial(trial)
        if not (own.is_whole and is_left_out(trial)) or _says(own.value, got.value):
            return "Without it, the model says the same under another name."
        fixes = [Fix(f"Remove {name}", region.edited(removed))]

    title = f"{code('required')} made the model invent {wording.subject(place.path)}."
    text = "Without that rule the model leaves it out; "
    text += f"with it, it writes {wording.shown(*got)}, which the prompt does not hold."
    step = suspect.step if trial.diverges_at is None else trial.diverges_at
    cause = proved(suspect, step, got.value, ABSENT, title, text, wording.RAN_WITHOUT)
    return Effect(cause, Harm(Severity.INVENTED), fixes, is_left_out)


def _naming(term: Conjunction, keyword: str, name: str) -> list[Keyword]:
    """The uses of a keyword that the user wrote, and that list the name."""
    return [k for k in term.keywords(keyword) if name in k.value and not k.subschema.origin]


def _without_name(source: str, required: Keyword, name: str) -> str:
    """Draft 4 takes no empty list."""
    path = (*required.subschema.path, "required")
    others = [other for other in required.value if other != name]
    return with_member(source, path, others) if others else without_member(source, path)


def _says(members: object, value: object) -> bool:
    return is_quoted_from(value, json.dumps(members, ensure_ascii=False))
