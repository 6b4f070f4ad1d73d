"""Matchers for tool calls: special tokens that a call names, and a call or else an answer."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from playground.constraints.base import Lowered
from playground.constraints.relaxation import relaxation_of
from playground.constraints.tools import ToolCalls, in_the_answer
from playground.core.timeouts.deadline import paused
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.inexact import InexactMatcher
from playground.engines.matcher import Matcher
from playground.engines.refusals import regular_syntax

Compile = Callable[[object, Vocabulary, str], Matcher]
# An engine reads a named special token as one of these characters. JSON never holds them raw, and
# free text cannot tell them from the last, which takes their place in the ordinary tokens.
_STAND_INS, _ORDINARY = "\x01\x02", "\x03"
_Views = tuple[Vocabulary, Vocabulary, dict[str, str]]
_views: WeakKeyDictionary[Vocabulary, dict[tuple[str, ...], _Views | None]] = WeakKeyDictionary()


def build(calls: ToolCalls, vocabulary: Vocabulary, engine: str, compile: Compile) -> Matcher:
    """In the matcher's own `vocabulary`, a special token of the call syntax spells its name."""
    if calls.branches:
        matchers = [compile(branch, vocabulary, engine) for branch in calls.branches[:-1]]
        with in_the_answer():
            return Either([*matchers, compile(calls.answer, vocabulary, engine)])
    relaxation = relaxation_of(calls)
    syntax = calls.syntax if engine == "auto" else regular_syntax(engine, calls)
    known, markers = _views.setdefault(vocabulary, {}), calls.style.markers
    if markers not in known:
        with paused():
            known[markers] = _views_of(vocabulary, markers)
    if views := known[markers]:
        from playground.constraints.tools.lowering import lowered  # It imports jsonschema.

        named, masked, stand_ins = views
        inner = compile(_Calls(lowered(calls, stand_ins)[0]), masked, engine)
        matcher: Matcher = Either([inner], named)
    else:
        matcher = compile(_Calls(syntax), vocabulary, engine)
    if relaxation:
        matcher = InexactMatcher(calls, relaxation, matcher)
        matcher.notes = (f"auto chose {matcher.engine}: no engine is exact here.", *matcher.notes)
    return matcher


class _Calls(Lowered):
    noun = ToolCalls.noun


class Either(Matcher):
    """Allows what any of its matchers does. Each is dropped at the first token that it refuses."""

    def __init__(self, matchers: Sequence[Matcher], vocabulary: Vocabulary | None = None) -> None:
        super().__init__(vocabulary or matchers[0].vocabulary)
        self.engine = " and ".join(dict.fromkeys(matcher.engine for matcher in matchers))
        self.exact = all(matcher.exact for matcher in matchers)
        self.narrows = any(matcher.narrows for matcher in matchers)
        self.notes = tuple(dict.fromkeys(note for m in matchers for note in m.notes))
        self.memory_bytes = sum(matcher.memory_bytes for matcher in matchers)
        self._open = list(matchers)

    def fork(self) -> Self:
        twin = super().fork()
        twin._open = [matcher.fork() for matcher in self._open]
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        twin._open = [matcher.cold_copy() for matcher in self._open]
        return twin

    def warm_up(self) -> None:
        for matcher in self._open:
            matcher.warm_up()

    def exact_mask(self) -> Mask:
        masks = [self.mask()] if self.exact else [m.exact_mask() for m in self._open]
        return np.logical_and(np.any(masks, axis=0), self.mask())

    def compute_mask(self) -> Mask:
        mask = self._open[0].compute_mask()
        for matcher in self._open[1:]:
            mask |= matcher.compute_mask()
        return mask

    def is_accepting(self) -> bool:
        return any(matcher.is_accepting() for matcher in self._open)

    def validate_end(self) -> bool:
        return any(matcher.validate_end() for matcher in self._open)

    def consume_token(self, token_id: int) -> bool:
        left = [matcher for matcher in self._open if matcher.try_advance(token_id)]
        self._open = left or self._open
        return bool(left)


def _views_of(vocabulary: Vocabulary, markers: tuple[str, ...]) -> _Views | None:
    """The vocabulary as a run shows it and as an engine reads it. None if no marker is special."""
    textless = set(np.flatnonzero(~vocabulary.has_text).tolist()) - vocabulary.eos_ids
    special = {vocabulary.special_name(token_id) or "": token_id for token_id in textless}
    ids = {marker: special[marker] for marker in markers if marker in special}
    if not ids:
        return None
    stand_ins = dict(zip(ids, _STAND_INS, strict=False))
    table = bytes.maketrans(_STAND_INS.encode(), _ORDINARY.encode() * len(_STAND_INS))
    named, masked = list(vocabulary.tokens), [t.translate(table) for t in vocabulary.tokens]
    for marker, token_id in ids.items():
        named[token_id], masked[token_id] = marker.encode(), stand_ins[marker].encode()
    names = {i: vocabulary.special_name(i) or "" for i in textless | vocabulary.eos_ids}
    # It must not hold the vocabulary, which is the weak key that it is kept under.
    plain = Vocabulary(vocabulary.tokens, vocabulary.eos_ids, usual_tokens=vocabulary._usual_tokens)

    def usual_tokens(text: str) -> list[int]:
        pieces = re.split(f"({'|'.join(map(re.escape, ids))})", text)
        return [i for p in pieces for i in ([ids[p]] if p in ids else plain.encode(p))]

    ends, name = vocabulary.eos_ids, vocabulary.name
    shown = Vocabulary(named, ends, name=name, special_names=names, usual_tokens=usual_tokens)
    return shown, Vocabulary(masked, ends), stand_ins
