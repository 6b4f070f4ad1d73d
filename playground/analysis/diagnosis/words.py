"""Experiments on a regex, a grammar or a completion engine. There a value is a word or a number.

The model has written " 19" and wants "4", but `[0-9]{2}` is used up. With no constraint it writes
" 1945", so the word has changed. Then edits of the source are tried, until one lets a run write it.
Text that the constraint fixes is no value, just as the keys of JSON are none.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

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
from playground.analysis.diagnosis.free_text import FreeText, write_freely
from playground.analysis.diagnosis.harm import Harm, Severity, bits_pruned
from playground.analysis.diagnosis.regions import Region, shared_length
from playground.analysis.diagnosis.result import Suspect
from playground.analysis.diagnosis.sameness import WORD, is_quoted_from, plain
from playground.analysis.findings import tokenization
from playground.analysis.findings.finding import Evidence, Fix
from playground.analysis.findings.loops import loop_start
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job
from playground.constraints.explain.judge import judge_for
from playground.constraints.kinds import kind_of

_WHOLE = {
    "regex": "the regex",
    "lark": "the grammar",
    "python": "the completion engine",
    "quotes": "quoting the documents",
}
_Word = re.Match[str]


def experiments(run: Evidence, conflicts: Sequence[Conflict]) -> Iterator[Experiment]:
    """One for each word, at the first conflict that touches it or comes just before it."""
    forks = _forks(run)
    seen: set[tuple[Region, int]] = set()
    for conflict in conflicts:
        region = conflict.region
        if kind_of(region.constraint).name in _WHOLE and conflict.is_first_choice:
            got = region.text(run.output, run.constraint)
            here = len(run.text_before(conflict.step.index)[region.start :].decode(errors="ignore"))
            values = [word for word in WORD.finditer(got) if _is_value(word, region, forks)]
            begun = [word for word in values if word.start() < here][-1:]
            near = begun + [word for word in values if word.start() >= here][:1]
            if not {(region, word.start()) for word in near} <= seen:
                seen.add((region, near[-1].start()))
                suspect = _suspect(region, near[-1], near[-1].start(), conflict.step.index)
                yield Experiment(
                    suspect, region, partial(_test, suspect, conflict, values), is_fallback=True
                )


def _suspect(region: Region, word: _Word, position: int, step: int) -> Suspect:
    """The part of the constraint that took the word's character at this position of the text."""
    reason = judge_for(region.constraint).active(word.string[:position].encode())
    kind = region.source.kind
    # A list of all that could have come next is no name for a rule.
    is_one_rule = kind == "regex" or (kind == "lark" and " or " not in (reason.rule or ""))
    rule = (is_one_rule and reason.rule) or _WHOLE[kind]
    return Suspect("$", kind, rule, step, region.placed(reason.spans))


def _forks(run: Evidence) -> set[int]:
    """The offsets in the answer at which the constraint allowed other text than the run wrote."""
    offsets = set()
    for step in run.answer_steps:
        written = run.text_from(step.index)
        for other in step.top_allowed:
            shared = shared_length(written, other.token_bytes)
            if other.token_bytes[shared:].strip() or (other.is_end and written):
                offsets.add(run.offsets[step.index] + shared)
    return offsets


def _test(
    suspect: Suspect, conflict: Conflict, values: list[_Word], lab: Laboratory
) -> Job[Effect | str]:
    region, run = conflict.region, lab.run
    got = region.text(run.output, run.constraint)
    here = len(run.text_before(suspect.step)[region.start :].decode(errors="ignore"))
    coming = next((word for word in values if word.start() >= here), None)

    def is_enough(text: str) -> bool:
        """The word under way has ended, and the next one that the run wrote has come too."""
        ended = [word for word in WORD.finditer(text, here) if word.end() < len(text)]
        in_number = re.search(r"[0-9][.,]?\Z", text)
        return bool(ended) and not in_number and (coming is None or _holds(ended, coming))

    free = yield from write_freely(lab, conflict, len(got[here:].split()), is_enough)
    if free is None:
        return wording.SAME_TOKENS
    difference = _difference(values, free, here, lab.prompt)
    if difference is None:
        return wording.SAME_VALUE
    ours, theirs, is_cut_short = difference
    loop = loop_start(run.steps)
    wanted = theirs[0] if theirs else None

    def is_mended(trial: TrialRun) -> bool:
        """The text has the wanted word once more than it had."""
        texts = region.text(trial.answer, trial.session.constraint), got
        now, before = (WORD.findall(text).count(wanted) for text in texts)
        return trial.has_ended and now > before

    edits = text_edits.loosened(region.source, ours, theirs, is_cut_short) if theirs else ()
    fixes = (Fix(label, region.edited(source)) for label, source in edits)
    notes = tokenization.first_token(run) if suspect.step == 0 and theirs else ()
    spaced = (note.fix for note in notes if note.kind == "leading_space" and note.fix)
    if found := (yield from lab.first_that_mends(chain(spaced, fixes), is_mended)):
        without = region.text(found[1].answer, found[1].session.constraint)
        text = wording.both_values(*wording.shown_apart((without, True), (got, run.finished)))
        proof = wording.RAN_WITHOUT
    elif loop is not None:
        return "The run loops, and needs a bound first."
    elif is_cut_short and not _is_one_name(ours, theirs, lab.prompt):
        if ours[0][-1].isdigit() or free.text[ours.end() :][:1] != " ":
            return wording.SAME_VALUE  # A unit or a new phrase follows.
        raise NoVerdict(f"With no constraint the model goes on, with {code(free.text)}.")
    else:
        without = re.sub(r"\A {2,}", "", free.text)
        own, constrained = wording.shown_apart((without, free.is_whole), (got, run.finished))
        text = f"From there the model by itself {free.verb} {own}; with the rule, {constrained}."
        proof = wording.RAN_FREELY
    agreeing = min(shared_length(ours[0], theirs[0] if theirs else ""), len(ours[0]) - 1)
    suspect = _suspect(region, ours, ours.start() + agreeing, suspect.step)
    change = f"changed {code(theirs[0])} to {code(ours[0])}" if theirs else "changed the answer"
    rule = suspect.rule.capitalize() if suspect.rule in _WHOLE.values() else code(suspect.rule)
    title = f"{rule} {'cut the text short' if is_cut_short else change}."
    cause = proved(suspect, suspect.step, got, without, title, text, proof)
    harm = Harm(Severity.CHANGED, bits_pruned([conflict.step]))
    return Effect(cause, harm, [found[0]] if found else [], is_mended)


class _Difference(NamedTuple):
    """The run wrote `ours` and the model by itself `theirs`, if one word of its text is that."""

    ours: _Word
    theirs: _Word | None
    is_cut_short: bool = False


def _difference(values: list[_Word], free: FreeText, here: int, prompt: str) -> _Difference | None:
    """How the run's values differ from the free text, which leaves the run's text `here`."""
    if values[1:] and values[-1][0] == "." and values[-1].end() == len(values[-1].string):
        values = values[:-1]  # A full stop at the end only ends the text.
    resume = here
    # The mask may have struck in the middle of a word.
    for begun in (word for word in values if word.start() < here <= word.end()):
        if begun[0][-1].isalnum() and (theirs := WORD.match(free.text, begun.start())):
            if plain(begun[0]) != plain(theirs[0]):
                return _Difference(begun, theirs)
            resume = theirs.end()
    later = list(WORD.finditer(free.text, resume))

    # The run's text may have ended where the model's goes on.
    ours = next((word for word in values if word.start() >= here), None)
    if ours is None:
        more = next((word for word in later if word[0][0].isalnum()), None)
        return _Difference(values[-1], more, is_cut_short=True) if values and more else None

    # The run's next value may be the model's too, after other words or in other letter case.
    fixed = WORD.findall(ours.string, here, ours.start())
    later = [word for word in later if word[0] not in fixed]
    if later and later[0][0] != ours[0] and later[0][0].lower() == ours[0].lower():
        return _Difference(ours, later[0])
    if _holds(later, ours) or (fixed and is_quoted_from(ours[0], prompt)):
        return None

    # It is not. So the model's own answer stands in its place: its number, if ours is one.
    if (answer := free.answer) is None:
        raise free.no_verdict()
    start = free.text.index(answer, here)
    own = [word for word in later if start <= word.start() < start + len(answer)]
    numbers = [word for word in own if word[0][-1].isdigit() and ours[0][-1].isdigit()]
    alike = [word for word in own if word[0][-1].isalnum() or not ours[0][-1].isalnum()]
    if own and not alike:
        raise free.no_verdict()
    return _Difference(ours, next(iter(numbers + alike), None))


def _is_one_name(ours: _Word, theirs: _Word | None, prompt: str) -> bool:
    """Whether the two words belong together, as "New York" does, or as they do in the prompt."""
    both = theirs.string[ours.start() : theirs.end()] if theirs else ""
    return bool(re.fullmatch(r"[^\W\d]+ \w+", both)) and (both.istitle() or both in prompt)


def _is_value(word: _Word, region: Region, forks: set[int]) -> bool:
    """Whether the constraint allowed something else in its place."""
    start, end = (region.start + len(word.string[:at].encode()) for at in word.span())
    return any(offset in forks for offset in range(start, end))


def _holds(words: Sequence[_Word], wanted: _Word) -> bool:
    return plain(wanted[0]) in (plain(word[0]) for word in words)
