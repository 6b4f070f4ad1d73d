"""Sort a step's allowed tokens by the transition that they take, and add up their probabilities."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np

from playground.analysis.automaton.dfa import DfaClassifier
from playground.analysis.automaton.result import (
    ConstraintState,
    Frame,
    TokenClassifier,
    Transition,
    TransitionLabel,
)
from playground.analysis.automaton.terminals import CompletionClassifier, GrammarClassifier
from playground.analysis.findings.wording import visible
from playground.analysis.logprobs import logprobs_at, step_at
from playground.constraints.base import Constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.explain.part_judge import PartJudge
from playground.constraints.explain.reason import shortened
from playground.constraints.json_prefix import read_prefix
from playground.constraints.kinds import kind_of
from playground.constraints.quotes import MARK
from playground.constraints.tools import ToolCalls
from playground.core.arguments import check_types
from playground.core.errors import InputError
from playground.core.trace import bytes_of

if TYPE_CHECKING:
    from playground.decoding.session import Session

_TOKENS_SHOWN = 3
_KEYS_SHOWN = 4
_CLOSES_STRING = re.compile(rb'(?:[^"\\]|\\.)*"', re.DOTALL)
_JSON_BY_FIRST_BYTE = {
    b"": "white space",
    b"{": "an object",
    b"[": "an array",
    b"}": "the object’s end",
    b"]": "the array’s end",
    b",": "a comma",
    b":": "a colon",
    b"t": "true",
    b"f": "false",
    b"n": "null",
}


@check_types()
def automaton(session: Session, step: int | None = None) -> ConstraintState:
    """The constraint's state before a step's token, by default the last step's.

    Each allowed token takes one transition, so their probabilities add up to the allowed mass.
    The model runs only if that step's logits are no longer cached.
    """
    steps = session.steps
    if session.whole_constraint is None:
        raise InputError("A run with no constraint has no automaton.")
    index = max(0, len(steps) - 1) if step is None else step
    current = step_at(session, index)
    prefix = bytes_of(steps[:index])
    logprobs = logprobs_at(session, index)
    # Of a sequence or a union, we show the part that took the step's token.
    whole = judge_for(session.whole_constraint)
    judge, start = whole.part_at(prefix, current.chosen.token_bytes)
    prefix, has_alternative = prefix[start:], judge is not whole
    kind = kind_of(judge.constraint).name

    with judge.deadline(), judge.locked():
        classifier = CLASSIFIERS[kind](judge, prefix)
        groups: dict[TransitionLabel, list[int]] = defaultdict(list)
        tokens = session.vocabulary.tokens
        for token_id in np.flatnonzero(current.mask).tolist():
            if not tokens[token_id]:
                label = TransitionLabel("the end")
            elif has_alternative and not judge.tracker.position(prefix + tokens[token_id]):
                label = TransitionLabel(
                    _other_part(session.whole_constraint, kind, judge.is_free_text)
                )
            else:
                label = classifier.classify(tokens[token_id])
            groups[label].append(token_id)
        masses = {label: logprobs.probability(token_ids) for label, token_ids in groups.items()}
        labels = sorted(groups, key=lambda label: -masses[label].low)
        graph = classifier.graph(labels)

    def transition(label: TransitionLabel) -> Transition:
        token_ids = groups[label]
        shown = logprobs.ranked(np.array(token_ids))[:_TOKENS_SHOWN].tolist()
        likeliest = tuple(logprobs.candidate(session.vocabulary.token(i), True) for i in shown)
        taken = current.token_id in token_ids
        mass = masses[label]
        return Transition(
            label.text, label.rule, mass.low, taken, likeliest, tuple(token_ids), mass.width
        )

    transitions = tuple(map(transition, labels))
    return ConstraintState(kind, index, current.exact, classifier.frames, transitions, graph)


def _other_part(constraint: Constraint, shown_kind: str, is_free_text: bool) -> str:
    if isinstance(constraint, ToolCalls):
        if constraint.free_text:
            return "a call" if is_free_text else "free text"
        return "an answer" if shown_kind == "tools" else "a call"
    return "another part"


class _JsonClassifier(TokenClassifier):
    """A token's transition is the first piece of JSON that it writes."""

    def __init__(self, prefix: bytes) -> None:
        state = read_prefix(prefix)
        self._partial = state.partial
        self._noun = "property name" if state.expecting == "key" else "string"
        # After an odd number of backslashes, the token's first character is escaped.
        backslashes = len(state.partial) - len(state.partial.rstrip(b"\\"))
        self._escape = b"\\" * (backslashes % 2)
        self.frames = tuple(
            Frame(state.path(depth), _container_note(container.members))
            for depth, container in enumerate(state.containers)
        )
        begun = shortened(state.partial.decode(errors="ignore"))
        if state.expecting in ("value", "colon"):
            self.frames += (Frame(state.path(), f"so far {begun}" if begun else "not begun"),)
        elif begun:
            self.frames += (Frame(begun, "a property name, begun"),)

    def classify(self, token: bytes) -> TransitionLabel:
        first = token.lstrip()[:1]
        if self._partial.startswith(b'"'):
            closes = b'"' in token and _CLOSES_STRING.match(self._escape + token)
            text = f"the {self._noun}’s end" if closes else f"more of the {self._noun}"
        elif self._partial[:1].isalpha():
            text = f"the rest of {_JSON_BY_FIRST_BYTE[self._partial[:1]]}"
        elif first == b'"':
            text = f"a {self._noun}"
        else:
            number = "more of the number" if self._partial else "a number"
            text = _JSON_BY_FIRST_BYTE.get(first, number)
        return TransitionLabel(text)


def _container_note(members: dict[str, object] | list[object]) -> str:
    if isinstance(members, list):
        return f"array of {len(members):,} so far"
    keys = [shortened(json.dumps(key, ensure_ascii=False), 24) for key in members]
    shown = ["…", *keys[-_KEYS_SHOWN:]] if len(keys) > _KEYS_SHOWN else keys
    return f"object with {', '.join(shown)}" if keys else "object"


def _tool_call_classifier(judge: PartJudge, prefix: bytes) -> TokenClassifier:
    """Inside a call's arguments it is that of JSON, and elsewhere that of the call syntax."""
    calls = cast(ToolCalls, judge.constraint)
    text = prefix.decode(errors="surrogateescape")
    found = calls.scan(text)
    call = found.calls[-1] if found and found.within == "arguments" else None
    in_json = _JsonClassifier(call.so_far) if call and call.so_far else None
    classifier: TokenClassifier
    if in_json and not calls.style.parameters:
        classifier = in_json
    else:  # This grammar is generated, so the names of its rules would tell the user nothing.
        classifier = GrammarClassifier(judge, prefix, show_rules=False)
    if call and in_json:
        classifier.frames = (Frame(call.name, "its arguments"), *in_json.frames)
    else:
        classifier.frames = (Frame("calls", calls.style.name) if found else Frame("free text"),)
    return classifier


class _QuoteClassifier(TokenClassifier):
    """A token's transition is whether it opens, continues or closes a quotation."""

    def __init__(self, judge: PartJudge, prefix: bytes) -> None:
        passage = judge.tracker.position(prefix).passage
        self._in_passage = passage is not None
        self._allows_prose = judge.tracker.recogniser.prose
        note = f"so far {shortened(visible(passage))}" if passage else "not begun"
        self.frames = (Frame("a passage", note) if self._in_passage else Frame("prose"),)

    def classify(self, token: bytes) -> TransitionLabel:
        if self._allows_prose and MARK in token:
            return TransitionLabel("the quotation’s end" if self._in_passage else "a quotation")
        if self._in_passage:
            return TransitionLabel("more of the passage")
        return TransitionLabel("a title" if b"[" in token else "more prose")


CLASSIFIERS: dict[str, Callable[[PartJudge, bytes], TokenClassifier]] = {
    "regex": DfaClassifier,
    "choice": DfaClassifier,
    "lark": GrammarClassifier,
    "python": CompletionClassifier,
    "json_schema": lambda _, prefix: _JsonClassifier(prefix),
    "tools": _tool_call_classifier,
    "quotes": _QuoteClassifier,
    "sequence": DfaClassifier,
}
