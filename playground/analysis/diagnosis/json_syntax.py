r"""Experiments on values that JSON's own syntax cut short, whatever the schema says.

The model copies `She said "hello"` into a string, and forgets to escape the mark. To the mask the
string has ended, so "hello" cannot follow. The experiment takes `\"` in place of that mark, and so
too `\n` in place of a line break. A number such as `1,200` or `0831` ends after its first digit.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial

from playground.analysis.diagnosis import wording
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
from playground.analysis.diagnosis.harm import Harm, severity_of
from playground.analysis.diagnosis.json_values import steps_to
from playground.analysis.diagnosis.keyword_fixes import strings_for_numbers
from playground.analysis.diagnosis.keywords import ValueAt, harm_of, keyword_experiment
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import is_quoted_from, same_value
from playground.analysis.findings.finding import Evidence, Fix, Force
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.json_prefix import JsonPrefix, path_of, read_prefix
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.partial import terms_at

_LONGEST_REST = 64
_LONGEST_NUMBER = 24
_CUT_NUMBER = re.compile(rb"(?<![0-9.])(?:-?0(?=[0-9])|-?[0-9]{1,3},(?=[0-9]))")
_WRITTEN_NUMBER = re.compile(r"-?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?")


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    for conflict in conflicts:
        if not (conflict.is_first_choice and isinstance(conflict.region.constraint, JsonSchema)):
            continue
        region, fitting, byte = conflict.region, conflict.fitting, conflict.refused[:1]
        state = read_prefix(region.json_text(fitting))
        in_string = state.partial.startswith(b'"')
        closed = fitting.removesuffix(b" ")
        has_closed = closed.endswith(b'"') and state.expecting in ("separator", "end")
        numbers = _CUT_NUMBER.finditer(fitting + byte, max(0, len(fitting) - 5))
        number = next((each for each in numbers if each.end() == len(fitting)), None)

        if has_closed and byte.strip() not in (b"", b",", b"]", b"}", b"`"):
            yield _escape(run, conflict, _last_value(conflict, state), len(closed) - 1, '"')
        elif in_string and state.expecting == "value" and byte == b"\n":
            yield _escape(run, conflict, ValueAt(region, steps_to(state)), len(fitting), "\n")
        elif number and not in_string:
            begun = read_prefix(region.json_text(fitting[: number.start() + 1]))
            place = ValueAt(region, steps_to(begun))
            rule = "JSON’s way of writing numbers"
            suspect = Suspect(path_of(place.path), "number", rule, conflict.step.index)
            yield Experiment(suspect, region, partial(_test_number, suspect, place, number))
            if number[0] == b"0":
                yield from _as_string(run, place, begun, number.start())


def _as_string(run: Evidence, place: ValueAt, begun: JsonPrefix, at: int) -> Iterator[Experiment]:
    """A code with a zero in front, which begins `at` an offset, may need another `type`."""
    schema = place.region.constraint
    assert isinstance(schema, JsonSchema)
    terms = terms_at(schema.document, begun, len(begun.containers))
    typed = (sub for term in terms for sub in term.subschemas if "type" in sub.keywords)
    if uses := list(dict.fromkeys(Keyword(sub, "type").origin for sub in typed)):
        source = strings_for_numbers(place.region.source.source, uses)
        step = max(0, bisect_right(run.offsets, at - 1) - 1)  # A quote may join the space before.
        yield keyword_experiment(place, uses, source, step)


def _last_value(conflict: Conflict, state: JsonPrefix) -> ValueAt:
    """The value that has just closed. In an array, the state already counts the next one."""
    *outer, last = steps_to(state) or [None]
    own = [] if last is None else [last - 1 if isinstance(last, int) else last]
    return ValueAt(conflict.region, (*outer, *own))


def _escape(run: Evidence, conflict: Conflict, place: ValueAt, at: int, mark: str) -> Experiment:
    """The `mark` stands, or would stand, `at` an offset of the answer."""
    step = min(bisect_right(run.offsets, at) - 1, conflict.step.index)
    keyword, rule = ("quote", "quotation mark") if mark == '"' else ("newline", "line break")
    suspect = Suspect(path_of(place.path), keyword, f"an unescaped {rule}", step)
    before = conflict.fitting[run.offsets[step] : at]
    string = place.region.json(conflict.fitting[:at]).at(place.path).value
    return Experiment(suspect, place.region, partial(_test, suspect, place, before, string, mark))


def _test(
    suspect: Suspect, place: ValueAt, before: bytes, string: str, mark: str, lab: Laboratory
) -> Job[Effect | str]:
    """`before` is what the token holds in front of the mark, and `string` what the value does."""
    tokens = lab.session.vocabulary.ids_by_bytes
    escaped = json.dumps(mark)[1:-1].encode()
    escapes = tokens.get(before + escaped) or tokens.get(before + b"\\")
    if not escapes:
        raise NoVerdict("No token of this model escapes the mark there.")

    def is_settled(trial: TrialRun) -> bool:
        return place.in_trial(trial).is_whole

    step, token_id = suspect.step, escapes[0]
    trial = yield from lab.rerun(lab.run.source, step, is_settled, _LONGEST_REST, token_id)
    got, without = place.in_run(lab.run), place.in_trial(trial)
    rest = str(without.value).removeprefix(f"{string}{mark}")
    # The string must go on with what the prompt holds, or up to the quotation's other mark.
    goes_on = is_quoted_from(rest, lab.prompt) or (
        mark == '"' and mark in rest and without.is_whole
    )
    if rest == without.value or not goes_on or same_value(got.value, without.value):
        return "With the mark escaped, the string has no more to say."
    title = f"{suspect.rule.capitalize()} cut {wording.subject(place.path)} short."
    whole, cut = wording.shown_apart(without, got)
    text = f"With it escaped the model writes {whole}; as it is, {cut}."
    proof = "Checked by running the rest again with the mark escaped."
    values = got.value, without.value
    cause = proved(suspect, step, *values, title, text, proof)
    fix = Fix("Escape it", force=Force(step, token_id))
    return Effect(cause, harm_of(lab, place, trial, *values), [fix], is_settled)


def _test_number(
    suspect: Suspect, place: ValueAt, begun: re.Match[bytes], lab: Laboratory
) -> Job[Effect | str]:
    def written(trial: TrialRun) -> str:
        return trial.answer[begun.start() :].decode(errors="ignore")

    def is_settled(trial: TrialRun) -> bool:
        return bool(trial.new_steps) and not re.fullmatch(r"[-0-9,.]*", written(trial))

    trial = yield from lab.rerun(None, suspect.step, is_settled, _LONGEST_NUMBER)
    got, found = place.in_run(lab.run).value, _WRITTEN_NUMBER.match(written(trial))
    if found is None or same_value(got, found[0]):
        return wording.SAME_VALUE
    title = f"JSON cannot hold {wording.subject(place.path)} as the model writes it."
    text = f"By itself the model writes {code(found[0])}; as JSON, {wording.shown(got)}."
    cause = proved(suspect, suspect.step, got, found[0], title, text, wording.RAN_FREELY)

    # The digit after a comma can be taken in its place. A zero in front needs a string.
    fixes = []
    step = bisect_right(lab.run.offsets, begun.end() - 1) - 1
    digit = begun.string[begun.end() :]
    if begun[0].endswith(b",") and lab.run.offsets[step] == begun.end() - 1:
        tokens = lab.session.vocabulary.ids_by_bytes.get(digit, [])
        fixes = [Fix("Leave out the comma", force=Force(step, token_id)) for token_id in tokens[:1]]

    def is_mended(fixed: TrialRun) -> bool:
        return same_value(place.in_trial(fixed).value, found[0])

    harm = Harm(severity_of(got, found[0], lab.prompt))
    precedence = Precedence.SAME_TYPE if fixes else Precedence.NO_FIX
    return Effect(cause, harm, fixes, is_mended, precedence)
