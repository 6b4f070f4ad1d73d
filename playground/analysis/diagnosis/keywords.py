"""Experiments on the keywords of a JSON value: each is taken out of the schema in turn.

The text says that a ticket costs 12.75, and the schema has `"type": "integer"`. The model writes
"12", wants ".", and gets "7". With `"type": "number"`, the run taken again from there writes 12.75
and not 1275. So that keyword is a cause, and the edit is its fix.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from playground.analysis.diagnosis import keyword_fixes, wording
from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    NoVerdict,
    Precedence,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.harm import Harm, bits_pruned, severity_of
from playground.analysis.diagnosis.json_values import JsonPath, ValueSoFar, is_number, steps_to
from playground.analysis.diagnosis.naming import is_label, most_words, named_label
from playground.analysis.diagnosis.regions import Region
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import (
    differs_only_in_case,
    is_nesting,
    is_quoted_from,
    same_value,
)
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.explain.schema_keywords import keyword_span, quote_keyword
from playground.constraints.json_prefix import JsonPrefix, path_of, read_prefix
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.conjunction import type_of
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.partial import terms_at
from playground.core.trace import ConstraintSource, Step

# These give a value its members or its branches. What is inside them is tested, and they are not.
_STRUCTURE = {"properties", "required", "additionalProperties", "patternProperties"}
_STRUCTURE |= {"propertyNames", "unevaluatedProperties", "prefixItems", "if", "then", "else"}
_STRUCTURE |= {"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf"}
_ITEMS = {"items", "additionalItems", "unevaluatedItems"}
_LISTS = ("enum", "const")
_LONGER_BY = 64  # How many tokens longer than the run's own a value may grow.


@dataclass(frozen=True)
class ValueAt:
    """One value of the answer."""

    region: Region
    path: JsonPath

    def in_run(self, run: Evidence) -> ValueSoFar:
        return self.region.json(run.output, run.finished).at(self.path)

    def in_trial(self, trial: TrialRun) -> ValueSoFar:
        return self.region.json(trial.answer, trial.has_ended).at(self.path)

    def steps_from(self, run: Evidence, first: int) -> list[Step]:
        """The run's steps from `first` on, up to the one that closes the value."""
        steps = []
        for step in run.steps[first:]:
            steps.append(step)
            if self.region.json(run.text_before(step.index + 1)).at(self.path).is_whole:
                break
        return steps

    def rerun(self, lab: Laboratory, source: ConstraintSource, keep: int) -> Job[TrialRun]:
        """The run under another source, from a step on, until this value closes."""

        own = self.in_run(lab.run).value

        def is_settled(trial: TrialRun) -> bool:
            value = self.in_trial(trial)
            return value.is_whole or is_nesting(own, value.value)

        more = len(self.steps_from(lab.run, keep)) + _LONGER_BY
        return (yield from lab.rerun(source, keep, is_settled, more))


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    # For each value, its keywords by name, and the first step at which each name may have mattered.
    keywords: dict[ValueAt, dict[str, dict[Keyword, None]]] = defaultdict(lambda: defaultdict(dict))
    first_steps: dict[tuple[ValueAt, str], int] = {}
    # The white space before a callback's value is the model's, and may be a conflict. The value is
    # not, though a lookup spells its cell by the schema's type.
    supplied = {step.callback for step in run.steps if step.callback}
    for conflict in conflicts:
        for place, keyword in _keywords_in(conflict):
            if path_of(place.path) in supplied:
                continue
            keywords[place][keyword.name][keyword] = None
            first_steps.setdefault((place, keyword.name), conflict.step.index)

    for place, named in keywords.items():
        source = place.region.source.source
        for name in named:
            uses, step = list(named[name]), first_steps[place, name]
            for relaxed in keyword_fixes.relaxations(source, uses):
                yield keyword_experiment(place, uses, relaxed, step)
        if len(named) > 1:  # Each of two keywords may refuse the model's value by itself.
            uses = [keyword for each in named.values() for keyword in each]
            step = min(first_steps[place, name] for name in named)
            relaxed = keyword_fixes.without_keywords(source, uses)
            yield keyword_experiment(place, uses, relaxed, step, is_fallback=True)


def _keywords_in(conflict: Conflict) -> Iterator[tuple[ValueAt, Keyword]]:
    """Those of the value that is being written, and of the containers around it."""
    schema = conflict.region.constraint
    if not isinstance(schema, JsonSchema):
        return
    state = read_prefix(conflict.region.json_text(conflict.fitting))
    innermost = len(state.containers)
    for depth in range(innermost + (state.expecting == "value")):
        place = ValueAt(conflict.region, steps_to(state)[:depth])
        subschemas = (
            s for term in terms_at(schema.document, state, depth) for s in term.subschemas
        )
        for keyword in (Keyword(s, name).origin for s in subschemas for name in s.keywords):
            # A token breaks a rule of its own value, or of the container that holds that. Further
            # out there is only an enum of whole containers, or a keyword that is checked late.
            is_near = depth >= innermost - 1 or conflict.step.struck
            applies = is_near or keyword.name in _LISTS
            if keyword.name == "type":
                applies = depth == innermost and _type_matters(keyword, state)
            if applies and _is_rule(keyword):
                yield place, keyword


def _is_rule(keyword: Keyword) -> bool:
    if keyword.subschema.schema is False or keyword.name in _STRUCTURE:
        return False
    if keyword.name in _ITEMS:
        return keyword.value is False
    return not (keyword.name.startswith("exclusive") and isinstance(keyword.value, bool))


def _type_matters(keyword: Keyword, state: JsonPrefix) -> bool:
    """A value's first byte settles its type, but for an integer's. The root's shape is no value."""
    if state.partial:
        return "integer" in keyword.value and not state.partial.startswith(b'"')
    return bool(state.containers) or keyword.value not in ("object", "array")


def keyword_experiment(
    place: ValueAt, uses: list[Keyword], relaxed: str, step: int, is_fallback: bool = False
) -> Experiment:
    names = dict.fromkeys(keyword.name for keyword in uses)
    rule = (" or " if len(names) == 1 else " with ").join(dict.fromkeys(map(quote_keyword, uses)))
    spans = place.region.placed(tuple(map(keyword_span, uses)))
    keyword = min(names, key=lambda name: name == "type")
    suspect = Suspect(path_of(place.path), keyword, rule, step, spans)
    return Experiment(
        suspect, place.region, partial(_test, suspect, place, uses, relaxed), is_fallback
    )


def _test(
    suspect: Suspect, place: ValueAt, uses: list[Keyword], relaxed: str, lab: Laboratory
) -> Job[Effect | str]:
    trial = yield from place.rerun(lab, place.region.edited(relaxed), suspect.step)
    got, without = place.in_run(lab.run), place.in_trial(trial)
    if trial.diverges_at is None:
        return wording.SAME_TOKENS
    if not without.is_whole and trial.loops:
        return verdict_on_loop(got.value, without.value)
    if same_value(got.value, without.value):
        return wording.SAME_VALUE
    if _is_own_layout(got.value, without.value, lab.prompt):
        return "Without it, the model gives its answer another shape."
    if verdict := _verdict_on_prose(uses, got.value, without.value):
        return verdict
    if not got.is_whole and _as_text(without.value).startswith(_as_text(got.value)):
        raise NoVerdict("The run stopped before the value was whole.")

    title = f"{code(suspect.rule)} changed {wording.subject(place.path)}."
    text = wording.both_values(*wording.shown_apart(without, got))
    values = got.value, without.value
    cause = proved(suspect, trial.diverges_at, *values, title, text, wording.RAN_WITHOUT)
    edits = keyword_fixes.fixes(place.region.source.source, uses, without)
    fixes = (Fix(label, place.region.edited(source)) for label, source in edits)

    def is_mended(fixed: TrialRun) -> bool:
        value = place.in_trial(fixed).value
        if without.is_whole:
            return same_value(value, without.value)
        return _as_text(value).startswith(_as_text(without.value))

    is_same_type = _json_type(got.value) == _json_type(without.value)
    precedence = Precedence.SAME_TYPE if is_same_type else Precedence.OTHER_TYPE
    return Effect(cause, harm_of(lab, place, trial, *values), fixes, is_mended, precedence)


def _verdict_on_prose(uses: list[Keyword], got: Any, without: Any) -> str | None:
    """With no enum a model may put words around the label, or a sentence in its place."""
    lists = (use.value if use.name == "enum" else [use.value] for use in uses if use.name in _LISTS)
    labels = [label for listed in lists for label in listed if isinstance(label, str)]
    if not (labels and isinstance(without, str)) or differs_only_in_case(got, without):
        return None
    if (named := named_label(labels, without)) and named[0] == got:
        return "Without it, the model writes the same label among other words."
    if not is_label(without, most_words(labels)):
        raise NoVerdict(f"Without it the model writes no label, but {wording.shown(without)}.")
    return None


def verdict_on_loop(got: Any, looping: Any) -> str:
    """A bound is cleared if all that it cut off was the loop."""
    has_more = isinstance(looping, list) and not same_value(got, looping[:-1])
    if has_more or not _as_text(looping).startswith(_as_text(got)):
        raise NoVerdict("Without it the model writes something else, and then loops.")
    return "Without it, the model loops."


def _is_own_layout(got: Any, without: Any, prompt: str) -> bool:
    """The model would nest an object here. Or it would put a list of its own, or null, in place
    of a text that the prompt holds.
    """
    is_listing = isinstance(without, list) and not isinstance(got, list)
    is_made_up = is_listing and not is_quoted_from(without, prompt)
    is_skipped = without is None and isinstance(got, str)
    return is_nesting(got, without) or ((is_made_up or is_skipped) and is_quoted_from(got, prompt))


def harm_of(lab: Laboratory, place: ValueAt, trial: TrialRun, got: Any, without: Any) -> Harm:
    """Its bits are how many fewer are pruned in the value without the rule."""
    before = bits_pruned(place.steps_from(lab.run, trial.diverges_at or 0))
    return Harm(severity_of(got, without, lab.prompt), before - bits_pruned(trial.new_steps))


def _json_type(value: Any) -> str:
    return "number" if is_number(value) else type_of(value)


def _as_text(value: Any) -> str:
    """Its JSON, open at the end, so that an unfinished value is a prefix of the whole one."""
    return json.dumps(value, default=lambda _: "").rstrip('"]}')
