"""The experiment on a greedy trap: a likely token that commits the run to an unlikely text.

The choices are " New Zealand" and " Manhattan". The model takes " New" on its way to New York, and
then " Zealand" is all that is left. The experiment takes another allowed token at the fork. It is a
trap only if the whole text that follows is far likelier than any text that goes the run's way.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from playground.analysis.diagnosis import wording
from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import (
    Effect,
    Experiment,
    Laboratory,
    TrialRun,
    proved,
)
from playground.analysis.diagnosis.harm import Harm, Severity
from playground.analysis.diagnosis.json_values import steps_to
from playground.analysis.diagnosis.keywords import ValueAt
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import is_quoted_from, same_value
from playground.analysis.findings.finding import Evidence, Fix, Force
from playground.analysis.findings.wording import code, percent, probability, visible
from playground.analysis.importance import Job
from playground.constraints.choice import Choice
from playground.constraints.json_prefix import path_of, read_prefix
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.partial import terms_at
from playground.core import interval
from playground.core.trace import Candidate, Step

_LOOK_BACK = 4
_TOKENS_TRIED = 3
_LONGEST_REST = 64
# The run's text has other tokenizations, which are not counted. This leaves room for them.
_LOG_MARGIN = math.log(3)
_LEAST_LOG_PROB = math.log(1e-4)  # Of two texts that the model would never write, neither wins.


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    for conflict in conflicts:
        step = conflict.step
        written = run.text_from(step.index)
        # Only a word that the model did not want is a trap. Marks, digits and the end are not.
        is_word = written.lstrip(b" _-")[:1].isalpha() and conflict.refused.strip()[:1].isalpha()
        start, place = _start_of_label(conflict, written)
        if not (conflict.is_first_choice and is_word) or start is None:
            continue
        # This bounds the logprob, from each fork on, of any text that comes this way.
        bound = interval.log_allowed_mass(step).high
        for fork in reversed(run.steps[max(0, step.index - _LOOK_BACK) : step.index]):
            if fork.forced or run.offsets[fork.index + 1] <= start:
                break
            bound += interval.log_prob(fork.chosen).high
            if others := _alternatives(run, fork, _to_beat(bound)):
                path = path_of(place.path) if place else "$"
                suspect = Suspect(path, "greedy", "a greedy trap", fork.index)
                test = partial(_test, suspect, conflict, place, others, bound)
                yield Experiment(suspect, conflict.region, test)


def _to_beat(bound: float) -> float:
    return max(bound + _LOG_MARGIN, _LEAST_LOG_PROB)


def _start_of_label(conflict: Conflict, written: bytes) -> tuple[int | None, ValueAt | None]:
    """A label is a choice, a string of an enum, or a text whose next word the constraint fixes."""
    region, constraint = conflict.region, conflict.region.constraint
    if isinstance(constraint, JsonSchema):
        state = read_prefix(region.json_text(conflict.fitting))
        in_string = state.expecting == "value" and state.partial.startswith(b'"')
        terms = terms_at(constraint.document, state, len(state.containers)) if in_string else ()
        start = len(conflict.fitting) - len(state.partial)
        return start if any(term.enum for term in terms) else None, ValueAt(region, steps_to(state))
    first_bytes = {candidate.token_bytes.strip()[:1] for candidate in conflict.step.top_allowed}
    is_fixed = first_bytes <= {b"", written.strip()[:1]}
    return region.start if is_fixed or isinstance(constraint, Choice) else None, None


def _alternatives(run: Evidence, fork: Step, least_log_prob: float) -> list[Candidate]:
    """The allowed tokens that are likely enough, and lead to another text."""
    taken = b"".join(run.text_from(fork.index).split())
    others = [
        other
        for other in fork.top_allowed
        if not other.is_bound and other.log_prob > least_log_prob
        if not taken.startswith(b"".join(other.token_bytes.split()))
    ]
    return others[:_TOKENS_TRIED]


def _test(
    suspect: Suspect,
    conflict: Conflict,
    place: ValueAt | None,
    others: list[Candidate],
    bound: float,
    lab: Laboratory,
) -> Job[Effect | str]:
    run, region = lab.run, conflict.region

    def value_in(trial: TrialRun) -> Any:
        return place.in_trial(trial).value if place else region.text(trial.answer, run.constraint)

    def is_whole(trial: TrialRun) -> bool:
        return place.in_trial(trial).is_whole if place else trial.has_ended

    def log_prob(trial: TrialRun) -> float:
        # After a raw prompt models rarely stop, so the end token counts only in a chat.
        is_chat = run.trace.prompt.messages is not None
        steps = (step for step in trial.new_steps if is_chat or not step.chosen.is_end)
        return sum(interval.log_prob(step.chosen).low for step in steps)

    def is_settled(trial: TrialRun) -> bool:
        return is_whole(trial) or log_prob(trial) < _to_beat(bound)

    trials = []
    for other in others:
        token_id = other.token_id
        trials.append(
            (yield from lab.rerun(run.source, suspect.step, is_settled, _LONGEST_REST, token_id))
        )
    best = max(filter(is_whole, trials), key=log_prob, default=None)
    got = value_in(TrialRun(lab.session))
    if best is None or log_prob(best) < _to_beat(bound) or same_value(got, value_in(best)):
        return "No other text that was tried is far likelier as a whole."

    fork, other = run.steps[suspect.step].chosen, best.new_steps[0].chosen
    without = value_in(best)
    title = f"Taking {code(fork.token_bytes)} led {wording.subject(place.path if place else ())} "
    title += "into a greedy trap."
    text = (
        f"As a whole the model gives {wording.shown(without)} {percent(math.exp(log_prob(best)))}, "
    )
    text += f"and {wording.shown(got)} {probability(interval.Interval(-math.inf, bound))}."
    proof = "Checked by running the other text, and comparing the whole texts’ probabilities."
    cause = proved(suspect, suspect.step, got, without, title, text, proof)
    label = f"Take {visible(other.token_bytes)} at step {suspect.step}"
    fix = Fix(label, force=Force(suspect.step, other.token_id))
    is_in_prompt = is_quoted_from(without, lab.prompt)
    harm = Harm(Severity.LOST_IN_A_TRAP if is_in_prompt else Severity.GREEDY_TRAP)
    return Effect(cause, harm, [fix], lambda trial: bool(value_in(trial) == without))
