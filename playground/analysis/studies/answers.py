"""Read a run's answer as a value, in the terms of the user's own constraint."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from playground.analysis.studies.paths import ROOT, map_leaves
from playground.analysis.studies.setup import ByLabel, StudySetup, split_reasoning
from playground.constraints.choice import Choice
from playground.constraints.json_text import loads
from playground.constraints.schema import JsonSchema
from playground.core.errors import EngineError

if TYPE_CHECKING:
    from playground.decoding.session import Session

_OPENING_MARKS = r"[\s\"'`*_#“‘«(\[]*(?:- )?"


@dataclass(frozen=True, slots=True)
class Output:
    """What is kept of one row's run. `error` says why there was no run, or why it did not end.

    `pruned_bits` is −log₂ of the product of the allowed masses, and `field_bits` the same by path.
    They are lower bounds unless `is_exact`. `labels` holds the probabilities of whole labels.
    """

    text: str = ""
    answer: Any = None
    valid: bool | None = False
    stop_reason: str = "error"
    error: str | None = None
    tokens: int = 0
    pruned_bits: float | None = None
    is_exact: bool = True
    field_bits: tuple[tuple[str, float], ...] = ()
    labels: ByLabel | None = None


def read_answer(setup: StudySetup, session: Session) -> tuple[Any, bool | None]:
    """The answer in the user's own terms, and whether it satisfies the user's own constraint."""
    text, part = session.answer, setup.answer_part
    if calls := [{"name": call.name, "arguments": call.arguments} for call in session.tool_calls]:
        return calls[0] if len(calls) == 1 else calls, session.valid
    if part is None:
        return text, session.valid
    if marker := split_reasoning(setup.users_constraint)[0]:
        text = text.partition(marker)[2]
    if session.constraint is None:
        answer = in_free_text(setup, text)
        return answer, answer is not None and _is_valid(setup, answer)
    if not isinstance(part, Choice | JsonSchema):
        # Tuning may have put a space in front, which is no part of the user's text.
        is_added = setup.read_as is not None and not _is_valid(setup, text)
        return text.removeprefix(" ") if is_added else text, session.valid
    if session.stop_reason != "eos":
        return None, False
    written = text if isinstance(part, Choice) else loads(text)
    answer = map_leaves(written, lambda path, leaf: setup.own_labels.get(path, {}).get(leaf, leaf))
    return answer, session.valid and (setup.read_as is None or _is_valid(setup, answer))


def in_free_text(setup: StudySetup, text: str) -> Any:
    """With no constraint, a model talks around its answer. This finds what a program would."""
    if isinstance(setup.answer_part, JsonSchema):
        return first_json(text)
    line = _first_line(text)
    for label in sorted(setup.labels.get(ROOT, ()), key=len, reverse=True):
        if _begins_with(line, label.strip()):
            return label
    return line


def _begins_with(line: str, label: str) -> bool:
    """Quotes and Markdown may come first. "1.5" is not the label 1, nor "a guess" the label A."""
    flags = re.IGNORECASE if len(label) > 1 else re.NOFLAG
    return bool(re.match(rf"{_OPENING_MARKS}{re.escape(label)}(?!\w|[.,]\d)", line, flags))


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def first_json(text: str) -> Any:
    opening = re.search(r"[{\[]", text)
    rest = text[opening.start() :] if opening else text.strip()
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(rest)[0]
    return None


def _is_valid(setup: StudySetup, answer: Any) -> bool | None:
    assert setup.answer_part is not None
    text = json.dumps(answer) if isinstance(setup.answer_part, JsonSchema) else answer
    with suppress(EngineError):
        return setup.answer_part.validation_error(text) is None
    return None


def final_answer(setup: StudySetup, output: Output) -> Any:
    """The answer that was written, or the same with the likeliest whole labels in it."""
    if not (setup.whole_labels and output.labels):
        return output.answer
    best = {}
    for path, probabilities in output.labels.items():
        lean = (setup.lean or {}).get(path, {})
        scores = {label: p / (lean.get(label) or 1.0) for label, p in probabilities.items()}
        if scores:  # A saved study may have been edited.
            best[path] = max(scores, key=scores.__getitem__)
    answer = map_leaves(output.answer, best.get)
    # The rest of a JSON value may depend on the label that was written.
    return answer if answer == output.answer or _is_valid(setup, answer) else output.answer
