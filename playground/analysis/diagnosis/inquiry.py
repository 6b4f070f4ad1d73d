"""Make the experiments in turn, keep one cause for each value, and find each cause its fix."""

from dataclasses import replace

from playground.analysis.diagnosis.experiments import Effect, Experiment, Laboratory, NoVerdict
from playground.analysis.diagnosis.json_values import is_within
from playground.analysis.diagnosis.regions import Region
from playground.analysis.diagnosis.result import Diagnosis, Suspect
from playground.analysis.diagnosis.sameness import same_value
from playground.analysis.importance import Job
from playground.core.errors import Busy, PlaygroundError

MAX_EXPERIMENTS = 200  # Each may compile the constraint once more.
_TESTING_SHARE = 0.7  # Of the progress. The fixes take the rest.
_Value = tuple[Region, str]


class Inquiry:
    """What has been learnt so far. It can give a diagnosis at any time."""

    def __init__(self, lab: Laboratory, experiments: list[Experiment]) -> None:
        self._lab = lab
        self._experiments = experiments
        self._done = 0
        self._effects: dict[_Value, Effect] = {}  # By the value that was changed.
        self._guilty: set[Suspect] = set()
        self._cleared: dict[Suspect, str] = {}
        self._untested: dict[Suspect, str] = {}

    def test_suspects(self) -> Job[None]:
        for experiment in self._experiments[:MAX_EXPERIMENTS]:
            if self._is_needed(experiment):
                share = _TESTING_SHARE * self._done / len(self._experiments)
                self._lab.progress = f"Testing {experiment.suspect}", share
                yield self._lab.progress
                try:
                    self._record(experiment, (yield from experiment.test(self._lab)))
                except Busy:  # A diagnosis is kept, so it must not depend on the load.
                    raise
                except (NoVerdict, PlaygroundError) as error:  # A failure clears no suspect.
                    self._untested[experiment.suspect] = str(error)
            self._done += 1

    def find_fixes(self) -> Job[None]:
        self._lab.reserved = 0
        for done, (value, effect) in enumerate(self._by_harm()):
            share = _TESTING_SHARE + (1 - _TESTING_SHARE) * done / len(self._effects)
            self._lab.progress = f"{effect.cause.title} Trying a fix", share
            cause = effect.cause
            try:
                found = yield from self._lab.first_that_mends(effect.fixes, effect.is_mended)
                cause = replace(cause, fix=found[0]) if found else cause
            except Busy:
                raise
            except (NoVerdict, PlaygroundError) as error:
                cause = replace(cause, proof=f"{cause.proof} No fix was run to its end. {error}")
            self._effects[value] = replace(effect, cause=cause)

    def diagnosis(self, why_unfinished: str) -> Diagnosis:
        left = filter(self._is_needed, self._experiments[self._done :])
        untested = self._untested | {each.suspect: why_unfinished for each in left}
        # A suspect may have several experiments, and is cleared only by all of them.
        cleared = self._cleared.keys() - untested.keys() - self._guilty
        # Once a value has a cause, its other suspects can wait until that is fixed.
        settled = {each.suspect for each in self._experiments if each.value in self._effects}
        untested = {s: remark for s, remark in untested.items() if s not in settled}
        return Diagnosis(
            (effect.cause for _, effect in self._by_harm()),
            (replace(s, remark=remark) for s, remark in self._cleared.items() if s in cleared),
            (replace(s, remark=remark) for s, remark in untested.items()),
            self._lab.run.finished,
        )

    def _by_harm(self) -> list[tuple[_Value, Effect]]:
        return sorted(self._effects.items(), key=lambda item: item[1].harm, reverse=True)

    def _record(self, experiment: Experiment, result: Effect | str) -> None:
        if isinstance(result, str):
            self._cleared[experiment.suspect] = result
            return
        self._guilty.add(experiment.suspect)
        self._lab.explained.add(experiment.value)
        earlier = self._effects.get(experiment.value)
        if earlier is None or _explains_better(result, earlier):
            self._effects[experiment.value] = result

    def _is_needed(self, experiment: Experiment) -> bool:
        """A rule is reported once, though it may govern many values, as in an array."""
        region, path = experiment.value
        around = (other for at, other in self._effects if at == region)
        if experiment.is_fallback and any(is_within(path, other) for other in around):
            return False
        rule = experiment.suspect.rule, experiment.suspect.spans
        elsewhere = (c.cause for value, c in self._effects.items() if value != experiment.value)
        return not any(cause.spans and (cause.rule, cause.spans) == rule for cause in elsewhere)


def _explains_better(new: Effect, old: Effect) -> bool:
    """Several edits may change one value. Most of them only let another wrong value through.

    The 865 that `maximum: 500` cut to 86 becomes 86.5 if fractions are allowed, and "865 m" if
    strings are. So the edit that does most good wins, or of two with one value the narrower.
    """
    if same_value(new.cause.without, old.cause.without):
        return new.precedence > old.precedence
    return new.harm > old.harm
