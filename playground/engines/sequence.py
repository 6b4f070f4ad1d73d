"""The matcher of a sequence or a union, which runs the matchers of its parts as an NFA runs states.

A *thread* is a part that the text may be in, with that part's matcher. The mask is the union of the
threads' masks, and of the tokens across a seam. Where a part may end, a thread begins for each part
that may follow. So no choice is made early, and the mask is exact even if the parts overlap:

>>> import playground as pg
>>> vocabulary = pg.Vocabulary([b"", b"a", b"b", b"ab", b"ba"], eos_ids=[0])
>>> matcher = pg.compile(pg.Sequence(pg.Regex("a+"), "ab"), vocabulary)
>>> matcher.advance(1)
>>> matcher.mask().tolist()  # This "a" belongs to the regex, so "b" cannot come yet.
[False, True, False, True, False]
>>> matcher.advance(1)
>>> matcher.mask().tolist()  # This one may belong to either part.
[False, True, True, True, False]
"""

from __future__ import annotations

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.constraints.base import Composite
from playground.constraints.grammar import Grammar
from playground.constraints.sequences.composite import next_parts, with_optional
from playground.constraints.sequences.text import Literal
from playground.core.errors import OverLimit
from playground.core.timeouts.deadline import Deadline, check_deadline
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines import seams
from playground.engines.matcher import Matcher
from playground.engines.special_tokens import spelling_out
from playground.engines.wrappers import OneTokenMatcher

_MAX_THREADS = 200
_MAX_KEPT_MASKS = 32
_TAG = re.compile(rb"<\S+>|\[\S+\]")


def vocabulary_for_parts(form: Composite, vocabulary: Vocabulary) -> Vocabulary:
    """A plain union has no seams, so its parts never take the piece of a token."""
    is_union = all(rest is tree.EMPTY for _, rest in next_parts(form.order))
    has_budget = any(part.closing for part in form.parts.values())
    return vocabulary if is_union and not has_budget else seams.with_byte_tokens(vocabulary)


class _Thread(NamedTuple):
    name: str
    rest: Node  # What must follow the part.
    matcher: Matcher
    token_ids: tuple[int, ...] = ()  # What the part has read, with pieces as byte tokens.
    token_count: int = 0  # How many of the run's tokens those were.


class _Parts(dict[str, seams.PartReader]):
    """What all forks of a matcher share. As a dict it gives each part's reader, on first use."""

    def __init__(self, form: Composite, starts: Mapping[str, Matcher], plain: Vocabulary) -> None:
        self.form = form
        self.starts = starts
        self.plain = plain  # The vocabulary with no byte tokens, and no special token spelt out.
        self.masks: dict[Hashable, Mask] = {}  # By the states of the threads.
        self._closings = {part.closing for part in form.parts.values()}
        # The reader of a grammar in llguidance's dialect allows more than its matcher.
        parts = (part.constraint for part in form.parts.values())
        self.readers_are_wider = any(isinstance(each, Grammar) and each.dialect for each in parts)
        self._lock = threading.RLock()
        self._candidates: dict[Hashable, NDArray[np.intp]] = {}

    def __missing__(self, name: str) -> seams.PartReader:
        constraint = self.form.parts[name].constraint
        self[name] = seams.PartReader(constraint, vocabulary_for_parts(self.form, self.plain))
        return self[name]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold the lock while the readers are used."""
        with self._lock:
            try:
                yield
            except BaseException:  # Their caches may hold half of an answer.
                self.clear()
                raise

    def begin(self, rest: Node) -> list[_Thread]:
        return [_Thread(name, later, self._start(name)) for name, later in next_parts(rest)]

    def _start(self, name: str) -> Matcher:
        """A tag such as `</think>` may be an ordinary token. A budget then writes just that."""
        matcher = self.starts[name].fork()
        if name in self._closings:
            text = cast(Literal, self.form.parts[name].constraint).text.encode()
            if _TAG.fullmatch(text) and (token_ids := self.plain.ids_by_bytes.get(text)):
                return OneTokenMatcher(matcher, token_ids[-1])
        return matcher

    def seam_candidates(self, thread: _Thread) -> NDArray[np.intp]:
        """The ids, in order, of the tokens that may end the thread's part and begin the next."""
        if isinstance(thread.matcher, OneTokenMatcher):
            return np.empty(0, np.intp)
        key = thread.name, *(name for name, _ in next_parts(thread.rest))
        if key not in self._candidates:
            with _following(), self.reading():
                masks = [fresh.matcher.compute_mask() for fresh in self.begin(thread.rest)]
                first = np.any([mask[self.plain.size :] for mask in masks], axis=0)
                found = seams.candidates(self.plain, self[thread.name].last_bytes, first)
            self._candidates[key] = np.flatnonzero(found)
        return self._candidates[key]

    def closed_at_budget(self, thread: _Thread) -> _Thread:
        """A free text that has used its tokens gives way to what is missing of its marker."""
        part = self.form.parts[thread.name]
        if part.closing is None or thread.token_count < (part.max_tokens or 0):
            return thread
        marker = self._pieces_of_literal(part.closing)
        for written in range(len(marker), -1, -1):
            trial = thread.matcher.fork()
            if all(map(trial.try_advance, marker[written:])) and trial.validate_end():
                closing = self.starts[part.closing].fork() if written else self._start(part.closing)
                for piece in marker[:written]:
                    closing.advance(piece)
                return _Thread(part.closing, thread.rest, closing, tuple(marker[:written]))
        return thread  # The text stands inside a character, which it may finish first.

    def is_closing(self, thread: _Thread) -> bool:
        """Whether the thread stands in for a free text, and has not yet written its marker."""
        return thread.name in self._closings and not (thread.token_ids and _may_end(thread))

    def _pieces_of_literal(self, name: str) -> list[int]:
        """Its text in byte tokens. A special token stays whole."""
        literal = cast(Literal, self.form.parts[name].constraint)
        spelling, size = self.starts[name].vocabulary, self.plain.size
        pieces = []
        for token_id in spelling.encode(literal.text):
            if token_id < size and not self.plain.has_text[token_id]:
                pieces.append(token_id)
            else:
                pieces += [size + byte for byte in spelling.tokens[token_id]]
        return pieces

    def merged(self, threads: list[_Thread]) -> list[_Thread]:
        """Of threads in the same state, keep the one with the most of its budget left."""
        counts = Counter((thread.name, thread.rest) for thread in threads)
        if len(counts) == len(threads):
            return threads
        merged: dict[Hashable, _Thread] = {}
        with _following(), self.reading():
            for thread in sorted(threads, key=lambda thread: thread.token_count):
                state: Hashable = thread.token_ids  # An inexact matcher remembers its whole text.
                is_exact = thread.matcher.exact and not self.readers_are_wider
                if is_exact and counts[thread.name, thread.rest] > 1:
                    state = self[thread.name].position(thread.token_ids)
                merged.setdefault((thread.name, thread.rest, state), thread)
        if len(merged) > _MAX_THREADS:
            raise OverLimit(
                f"The parts cannot be told apart: the text so far splits in {len(merged):,} ways.",
                hint="Put a literal text between the parts that overlap.",
            )
        return list(merged.values())


class SequenceMatcher(Matcher):
    def __init__(self, form: Composite, starts: Mapping[str, Matcher], plain: Vocabulary) -> None:
        matchers = starts.values()
        has_text = np.any([m.vocabulary.has_text[: plain.size] for m in matchers], axis=0)
        spelt_out = frozenset(np.flatnonzero(has_text & ~plain.has_text).tolist())
        super().__init__(spelling_out(plain, spelt_out) if spelt_out else plain)
        self.engine = " and ".join(dict.fromkeys(matcher.engine for matcher in matchers))
        self.exact = all(matcher.exact for matcher in matchers)
        self.narrows = any(matcher.narrows for matcher in matchers)
        self.notes = tuple(dict.fromkeys(note for matcher in matchers for note in matcher.notes))
        self.memory_bytes = sum(matcher.memory_bytes for matcher in matchers)
        self._parts = _Parts(form, starts, plain)
        self._order = with_optional(form.order, [n for n in starts if starts[n].validate_end()])
        self._threads = self._parts.begin(self._order)
        self._is_empty = True
        self.at_budget = any(map(self._parts.is_closing, self._threads))

    def mask(self) -> Mask:
        """Free text stays in one state for long, so its mask is kept and not joined each time."""
        # A part that has read nothing is at its start, even if its engine cannot name its states.
        key = tuple(
            [(t.name, t.rest, t.token_ids and t.matcher.state_key()) for t in self._threads]
        )
        kept = self._parts.masks
        if (mask := kept.get(key)) is not None and not self._ended:
            return mask.copy()
        mask = super().mask()
        if not self._ended and all(state is not None for _, _, state in key):
            if len(kept) >= _MAX_KEPT_MASKS:
                kept.clear()
            kept[key] = mask.copy()
        return mask

    def compute_mask(self) -> Mask:
        size = self.vocabulary.size
        masks = [thread.matcher.compute_mask() for thread in self._threads]
        mask = masks[0][:size] if masks else np.zeros(size, np.bool_)
        for other in masks[1:]:
            mask |= other[:size]
        for thread in self._threads:
            if thread.rest is not tree.EMPTY:
                self._allow_across_seam(thread, mask)
        return mask

    def _allow_across_seam(self, thread: _Thread, mask: Mask) -> None:
        candidates = self._parts.seam_candidates(thread)
        undecided = candidates[~mask[candidates]]
        if not len(undecided):
            return
        tokens = (self.vocabulary.tokens[token_id] for token_id in undecided.tolist())
        with _following(), self._parts.reading():
            at = self._parts[thread.name].position(thread.token_ids)
            mask[undecided] = seams.viable_tokens(self._parts, thread.name, thread.rest, at, tokens)
        if self._parts.readers_are_wider:
            for token_id in undecided[mask[undecided]].tolist():
                mask[token_id] = bool(self._across_seams(token_id))

    def consume_token(self, token_id: int) -> bool:
        across = self._across_seams(token_id)  # It forks the threads, so it comes before they move.
        within = [
            thread._replace(token_ids=(*thread.token_ids, token_id))
            for thread in self._threads
            if thread.matcher.try_advance(token_id)
        ]
        if not (within or across):
            return False
        threads = [t._replace(token_count=t.token_count + 1) for t in within + across]
        threads = [self._parts.closed_at_budget(thread) for thread in threads]
        rests = {t.rest: None for t in threads if t.rest is not tree.EMPTY and _may_end(t)}
        fresh = [thread for rest in rests for thread in self._parts.begin(rest)]
        self._threads = self._parts.merged(threads + fresh)
        self._is_empty = False
        self.at_budget = any(map(self._parts.is_closing, self._threads))
        return True

    def _across_seams(self, token_id: int) -> list[_Thread]:
        """The threads of the parts that begin inside this token, and take all the rest of it."""
        data = self._parts.plain.tokens[token_id]
        rests_at: dict[int, dict[Node, None]] = defaultdict(dict)  # By the offset in the token.

        def read(thread: _Thread, start: int) -> _Thread | None:
            """Feed it the bytes from `start` on, and note each offset at which its part may end."""
            byte_ids = [self._parts.plain.size + byte for byte in data[start:]]
            for end, byte_id in enumerate(byte_ids, start + 1):
                check_deadline()
                if not thread.matcher.try_advance(byte_id):
                    return None
                if thread.rest is not tree.EMPTY and _may_end(thread):
                    rests_at[end][thread.rest] = None
            return thread._replace(token_ids=tuple(byte_ids))

        for thread in self._threads:
            if thread.rest is not tree.EMPTY and token_id in self._parts.seam_candidates(thread):
                read(thread._replace(matcher=thread.matcher.fork()), 0)
        found: list[_Thread] = []
        for start in range(1, len(data) if rests_at else 0):
            for rest in rests_at[start]:
                found += filter(None, (read(fresh, start) for fresh in self._parts.begin(rest)))
        return found

    def is_accepting(self) -> bool:
        if self._is_empty and self._order.nullable:
            return True
        return any(t.rest.nullable and t.matcher.is_accepting() for t in self._threads)

    def validate_end(self) -> bool:
        if self._is_empty and self._order.nullable:
            return True
        return any(thread.rest.nullable and _may_end(thread) for thread in self._threads)

    def validate_token(self, token_id: int) -> bool:
        is_within = any(thread.matcher.allows(token_id) for thread in self._threads)
        return is_within or bool(self._across_seams(token_id))

    def exact_mask(self) -> Mask:
        mask = self.mask()
        if not self.exact:
            size = self.vocabulary.size
            undecided = set(self.vocabulary.eos_ids)
            for thread in self._threads:
                if thread.rest is not tree.EMPTY:
                    undecided.update(self._parts.seam_candidates(thread).tolist())
            within = np.any([t.matcher.exact_mask()[:size] for t in self._threads], axis=0)
            for token_id in np.flatnonzero(mask & ~(within & self.vocabulary.has_text)).tolist():
                mask[token_id] = token_id in undecided and self.allows(token_id)
        return mask

    def fork(self) -> Self:
        twin = super().fork()
        twin._threads = [t._replace(matcher=t.matcher.fork()) for t in self._threads]
        return twin

    def cold_copy(self) -> Self:
        twin = super().fork()
        starts = {name: start.cold_copy() for name, start in self._parts.starts.items()}
        twin._parts = _Parts(self._parts.form, starts, self._parts.plain)
        twin._threads = []  # `warm_up` begins them.
        return twin

    def warm_up(self) -> None:
        for start in self._parts.starts.values():
            start.warm_up()
        self._threads = self._parts.begin(self._order)


def _may_end(thread: _Thread) -> bool:
    return thread.matcher.validate_end()


def _following() -> Deadline:
    return Deadline("step_seconds", "Following the text across the parts")
