"""The experiment on a list of choices: which answer does the model give with no list at all?

If it names the choice that the run took, the list changed nothing, whatever words stand around it.
If it names another, the list spells that one in a way that the model does not. If it names none,
the list lacks its answer.
"""

import json
import re
from collections.abc import Iterator, Sequence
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
from playground.analysis.diagnosis.free_text import write_freely
from playground.analysis.diagnosis.harm import Harm, bits_pruned, severity_of
from playground.analysis.diagnosis.naming import most_words, named_label
from playground.analysis.diagnosis.regions import Region
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import TRUTH
from playground.analysis.diagnosis.schema_edits import CASES
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.wording import visible
from playground.analysis.importance import Job
from playground.constraints.choice import Choice
from playground.constraints.explain.reason import Span
from playground.core.trace import ConstraintSource

_SENTENCE_FIRST = [{"text": {"until": ".", "max_tokens": 48}}, "\nAnswer:"]


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    """One for each list, at its first conflict. The later ones only follow from that."""
    seen = set()
    for conflict in conflicts:
        region = conflict.region
        if (
            isinstance(region.constraint, Choice)
            and conflict.is_first_choice
            and region not in seen
        ):
            seen.add(region)
            spans = region.placed((Span(0, len(region.source.source)),))
            suspect = Suspect("$", "choice", "the list of choices", conflict.step.index, spans)
            test = partial(_test, suspect, conflict, region.constraint.choices)
            yield Experiment(suspect, region, test, is_fallback=True)


def _test(
    suspect: Suspect, conflict: Conflict, choices: Sequence[str], lab: Laboratory
) -> Job[Effect | str]:
    region = conflict.region
    got = region.text(lab.run.output, lab.run.constraint)
    if got not in choices:
        raise NoVerdict("The run stopped before the choice was whole.")
    free = yield from write_freely(lab, conflict, most_words(choices), partial(_names_one, choices))
    if free is None:
        return wording.SAME_TOKENS
    if not free.text.strip():
        return "With no list, the model writes nothing."

    if named := named_label(choices, free.text):
        choice, match = named
        if choice == got:
            return "With no list, the model names the same choice."
        lead, without = free.text[: match.start()], free.text[: match.end()]
        if lead.strip():
            title = "The list of choices leaves no room for the model’s sentence."
            wanted, fixes = choice, _sentence_first(region, choices)
        else:
            title = "The spelling of the choices changed the answer."
            wanted, fixes = match[0], [_listing(region, *_respelt(choices, choice, lead, match[0]))]
    elif free.answer is None or all(_plain(choice) in TRUTH for choice in choices):
        raise free.no_verdict()  # Beside yes and no there is no third answer.
    else:
        title = "The list of choices lacks the model’s answer."
        begun = lab.run.text_before(suspect.step)[region.start :].decode(errors="ignore")
        is_direct = free.text.startswith(begun + free.answer)
        without = wanted = begun + free.answer if is_direct else free.answer
        # The new choice is spelt as the model wrote it, or else as the others are.
        spellings = [wanted] * is_direct + [" " * got.startswith(" ") + wanted.strip()]
        label = f"Add {visible(wanted.strip())} to the choices"
        fixes = [_listing(region, label, [*choices, each]) for each in dict.fromkeys(spellings)]

    def is_mended(trial: TrialRun) -> bool:
        whole = trial.session.constraint
        return region.text(trial.answer, whole).endswith(wanted.strip())

    text = f"With no list the model {free.verb} {wording.shown(without)}; "
    text += f"with it, {wording.shown(got)}."
    cause = proved(suspect, suspect.step, got, without, title, text, wording.RAN_FREELY)
    harm = Harm(severity_of(got, without, lab.prompt), bits_pruned([conflict.step]))
    return Effect(cause, harm, fixes, is_mended)


def _names_one(choices: Sequence[str], text: str) -> bool:
    """Something must follow it, which shows that it is not the start of a longer choice."""
    named = named_label(choices, text)
    if named is None or named[1].end() == len(text):
        return False
    begun = _plain(text[named[1].start() :])
    return not any(_plain(other).startswith(begun) for other in choices if other != named[0])


def _listing(region: Region, label: str, choices: Sequence[str]) -> Fix:
    return Fix(label, region.edited(json.dumps(choices, ensure_ascii=False)))


def _sentence_first(region: Region, choices: Sequence[str]) -> list[Fix]:
    """A sequence, in which the choice follows a free sentence."""
    if region.constraint is not region.whole:
        return []
    parts = [*_SENTENCE_FIRST, {"choice": [" " + choice.strip() for choice in choices]}]
    source = ConstraintSource("sequence", json.dumps(parts, ensure_ascii=False))
    return [Fix("Let the model write a sentence first", source)]


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text).strip().casefold()


def _respelt(choices: Sequence[str], choice: str, lead: str, wanted: str) -> tuple[str, list[str]]:
    """Every choice as the model wrote this one, after the same white space. It has a label too."""
    bare = {each: each.strip() for each in choices}
    changes = []
    if "_" in choice and "_" not in wanted:
        bare = {each: text.replace("_", " ") for each, text in bare.items()}
        changes.append("with spaces")
    for name, change in CASES.items():
        if bare[choice] != wanted == change(bare[choice]):
            bare = {each: change(text) for each, text in bare.items()}
            changes.append(f"in {name}")
    bare[choice] = wanted
    label = f"Write the choices {' and '.join(changes) or 'as the model does'}"
    if not choice.startswith(lead):
        before = "a space" if lead == " " else visible(lead)
        label = f"{label}, after {before}" if changes else f"Put {before} before each choice"
    return label, list(dict.fromkeys(lead + text for text in bare.values()))
