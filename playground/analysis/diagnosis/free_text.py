"""Let the model go on with no constraint, to learn what it had to say.

A regex, a grammar or a list of choices has no keyword to take out. So the experiments on those
first let the model write freely, and then look for the edit that lets those words through.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from playground.analysis.diagnosis.conflicts import Conflict
from playground.analysis.diagnosis.experiments import Laboratory, NoVerdict, TrialRun
from playground.analysis.diagnosis.naming import is_label
from playground.analysis.diagnosis.sameness import WORD, plain
from playground.analysis.findings.wording import code
from playground.analysis.importance import Job

_UP_TO_FENCE = re.compile(r"\A[^`]*```\w*\n?")
_PHRASE_END = re.compile(r"(?<=\S)[,;.](?:\s|$)| \(")
_OPENER = re.compile(
    r"\s*(?:sure|certainly|of course|okay|well|however|sorry|i'm|here|based on|according to)\b",
    re.IGNORECASE,
)
_LONGEST, _SHORTEST = 24, 6  # Tokens after the first choice, and after each of the others.
_OTHERS = 4
# A line that ends in a colon or an exclamation only announces the answer.
_SENTENCE = re.compile(r"\s*(?:.*[:!][ \t]*\n\s*)*.*?[^\s:!](?=[.?]\s|[ \t]*\n)")


@dataclass(frozen=True)
class FreeText:
    """What the model wrote in one region. It is whole if the model ended it, or its sentence.

    `answer` is the part after the conflict that is a short answer, or None if it is all prose.
    """

    text: str
    is_whole: bool
    answer: str | None
    is_first_choice: bool

    @property
    def verb(self) -> str:
        """It completes "The model …"."""
        return "writes" if self.is_first_choice else "writes, if it answers at once,"

    def no_verdict(self) -> NoVerdict:
        return NoVerdict(f"With no constraint the model writes no value, only {code(self.text)}.")


def write_freely(
    lab: Laboratory, conflict: Conflict, words: int, is_enough: Callable[[str], bool]
) -> Job[FreeText | None]:
    """An answer has about so many `words`. Writing stops early at a text that `is_enough`.

    If the model's first choice leads into prose, the other tokens that beat the run's are tried.
    Returns None if it takes the run's own token with no mask, as it may when sampling.
    """
    step, start = conflict.step, conflict.region.start
    here = len(lab.run.text_before(step.index)[start:].decode(errors="ignore"))

    def read(trial: TrialRun, is_first_choice: bool = True) -> FreeText:
        text, is_whole = _first_sentence(trial.answer[start:].decode(errors="ignore"), here, trial)
        answer = _short_answer(text[here:], is_whole, words, lab.prompt)
        return FreeText(text, is_whole, answer, is_first_choice)

    def is_settled(trial: TrialRun) -> bool:
        if trial.diverges_at is None:
            return len(trial.session.token_ids) > step.index
        return read(trial).is_whole or is_enough(read(trial).text)

    trial = yield from lab.rerun(None, step.index, is_settled, _LONGEST)
    if trial.diverges_at is None:
        return None
    first = free = read(trial)
    others = [c for c in step.top_masked if c.log_prob > step.chosen.log_prob and c.token_bytes]
    for other in [c for c in others if c.token_id != trial.session.token_ids[step.index]][:_OTHERS]:
        if free.answer is not None or is_enough(free.text):
            return free
        short = yield from lab.rerun(None, step.index, is_settled, _SHORTEST, other.token_id)
        free = read(short, is_first_choice=False)
        if not (free.answer or "").strip()[:1].isalnum():  # A mark or a line break is no answer.
            free = replace(free, answer=None)
    return free if free.answer is not None or is_enough(free.text) else first


def _first_sentence(text: str, here: int, trial: TrialRun) -> tuple[str, bool]:
    """The text up to the end of the sentence or line that goes on `here`, and whether it ends."""
    # A fence, and what announces it, is blanked out, so that the offsets still hold.
    text = text[:here] + _UP_TO_FENCE.sub(lambda fence: " " * len(fence[0]), text[here:])
    if here and text[here:].lstrip(" ").startswith("\n"):
        return text[:here], True
    if sentence := _SENTENCE.match(text, max(0, here - 1)):
        return text[: sentence.end()], True
    return (text.removesuffix("."), True) if trial.has_ended else (text, False)


def _short_answer(text: str, is_whole: bool, words: int, prompt: str) -> str | None:
    """The text's first phrase, or else what a sentence ends with that is not the prompt's."""
    candidates = []
    phrase = _PHRASE_END.split(text, maxsplit=1)[0]
    if (is_whole or phrase != text) and not _OPENER.match(text):
        candidates.append(phrase.rstrip())
    known = {plain(word) for word in WORD.findall(prompt)}
    new = [w for w in WORD.finditer(text) if w[0][-1].isalnum() and plain(w[0]) not in known]
    if is_whole and new and not text[new[-1].end() :].strip(' "*'):
        candidates.append(text[new[0].start() : new[-1].end()])
    return next((each for each in candidates if is_label(each, words)), None)
