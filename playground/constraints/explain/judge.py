"""Find the first byte at which a text stops being the beginning of an accepted one.

A judge follows the constraint's lowered form byte by byte, so it needs no vocabulary and no engine.
It decides where the text fails, and the narrator of the constraint's kind says why.

>>> import playground as pg
>>> index, reason = judge_for(pg.Regex("[0-9]+px")).refusal(prefix=b"12", data=b"pt")
>>> index, reason.text
(1, "the regex expects x, not 't'")
"""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple, Protocol

from playground.automata.regex import tree
from playground.constraints.base import Composite, Constraint, Part, errors_in
from playground.constraints.explain.part_judge import PartJudge
from playground.constraints.explain.reason import Reason, Span
from playground.constraints.sequences.composite import next_parts, with_optional

_MAX_REASONS = 3


class Judge(Hashable, Protocol):
    def active(self, prefix: bytes, data: bytes = b"") -> Reason:
        """The rule that governs what follows the prefix: of several, one that takes `data`."""

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        """The index of the first byte of `data` that cannot follow the prefix, and why."""

    def refusal_to_end(self, text: bytes) -> Reason | None:
        """Why the text cannot end here, or None if it can."""

    def part_at(self, prefix: bytes, data: bytes = b"") -> tuple[PartJudge, int]:
        """The judge of the part in which `data` begins, and where that part began in the prefix."""

    def cut(self, text: bytes, has_ended: bool) -> list[tuple[Part, int, int]]:
        """The parts that a text goes through, each with the offsets of its start and its end."""


class _Thread(NamedTuple):
    """A part that the text may be in. It began at the offset `start`, and `rest` must follow it."""

    name: str
    rest: tree.Node
    start: int


class _CompositeJudge:
    """Follows every way to cut the text into parts, and asks the judges of the parts."""

    def __init__(self, constraint: Constraint, form: Composite) -> None:
        self._constraint = constraint
        self._parts = form.parts
        self._judges: dict[str, PartJudge] = {}
        for name, part in form.parts.items():
            with errors_in(part.label):
                self._judges[name], _ = judge_for(part.constraint).part_at(b"")
        may_be_empty = [name for name in form.parts if not self._judges[name].refusal_to_end(b"")]
        self._order = with_optional(form.order, may_be_empty)
        self._first = [_Thread(name, rest, 0) for name, rest in next_parts(self._order)]
        self._last_read = b"", self._first

    def part_at(self, prefix: bytes, data: bytes = b"") -> tuple[PartJudge, int]:
        thread = self._thread_taking(prefix, data)
        return self._judges[thread.name], thread.start

    def cut(self, text: bytes, has_ended: bool) -> list[tuple[Part, int, int]]:
        """Of several ways to cut it, this is the one that gets to the latest part the soonest."""
        before: dict[_Thread, _Thread] = {}
        reaches = self._read(self._first, text, 0, before)

        def rank(thread: _Thread) -> tuple[bool, int, int]:
            may_end = has_ended and thread.rest.nullable
            may_end = may_end and not self._judges[thread.name].refusal_to_end(text[thread.start :])
            return may_end, int(thread.name), -thread.start

        furthest = max(reaches.values())
        pieces, stop = [], furthest
        thread: _Thread | None = max((t for t in reaches if reaches[t] == furthest), key=rank)
        while thread:
            pieces.append((self._parts[thread.name], thread.start, stop))
            stop = thread.start
            thread = before.get(thread)
        return pieces[::-1]

    def active(self, prefix: bytes, data: bytes = b"") -> Reason:
        thread = self._thread_taking(prefix, data)
        return self._worded([(thread, self._judges[thread.name].active(prefix[thread.start :]))])

    def refusal(self, prefix: bytes, data: bytes) -> tuple[int, Reason] | None:
        text = prefix + data
        reaches = self._read(self._threads_after(prefix), text, len(prefix))
        furthest = max(reaches.values())
        if furthest == len(text):
            return None
        reasons = []
        for thread in (thread for thread, reach in reaches.items() if reach == furthest):
            judge = self._judges[thread.name]
            if refusal := judge.refusal(text[thread.start : furthest], text[furthest:]):
                reasons.append((thread, refusal[1]))
        return furthest - len(prefix), self._worded(reasons)

    def refusal_to_end(self, text: bytes) -> Reason | None:
        if not text and self._order.nullable:
            return None
        reasons = []
        for thread in self._threads_after(text):
            if reason := self._judges[thread.name].refusal_to_end(text[thread.start :]):
                reasons.append((thread, reason))
            elif thread.rest.nullable:
                return None
        return self._worded(reasons)

    def _thread_taking(self, prefix: bytes, data: bytes) -> _Thread:
        """The last of the threads that take the most of `data`."""

        def bytes_taken(thread: _Thread) -> int:
            return self._judges[thread.name].reach(prefix[thread.start :], data)[0]

        return max(reversed(self._threads_after(prefix)), key=bytes_taken)

    def _threads_after(self, prefix: bytes) -> list[_Thread]:
        """A run's text mostly grows, so reading goes on from where it last stopped."""
        read, threads = self._last_read
        if not prefix.startswith(read):
            read, threads = b"", self._first
        if prefix != read:
            reaches = self._read(threads, prefix, len(read))
            threads = [thread for thread, reach in reaches.items() if reach == len(prefix)]
            self._last_read = prefix, threads
        return threads

    def _read(
        self,
        threads: Iterable[_Thread],
        text: bytes,
        offset: int,
        before: dict[_Thread, _Thread] | None = None,
    ) -> dict[_Thread, int]:
        """How far each thread gets from the offset on. So too for those that begin on the way.

        For each of those, `before` is told the thread that it follows.
        """
        pending = list(threads)
        reaches = dict.fromkeys(pending, offset)
        with self._constraint.deadline("Following the text through"):
            for thread in pending:  # The list grows meanwhile.
                at = max(offset, thread.start)
                count, ends = self._judges[thread.name].reach(text[thread.start : at], text[at:])
                reaches[thread] = at + count
                for name, rest in next_parts(thread.rest):
                    fresh = (_Thread(name, rest, at + end) for end in ends)
                    unseen = [other for other in fresh if other not in reaches]
                    reaches |= dict.fromkeys(unseen, offset)
                    pending += unseen
                    if before is not None:
                        before |= dict.fromkeys(unseen, thread)
        return dict(sorted(reaches.items(), key=lambda item: (item[0].start, int(item[0].name))))

    def _worded(self, reasons: list[tuple[_Thread, Reason]]) -> Reason:
        """One reason out of those of all the threads that fail at the same byte."""
        *others, last = reasons
        ruled_out = [self._parts[thread.name].ruled_out for thread, _ in others]
        # A part that has only come to its end quotes no rule, and is not worth a mention.
        pairs = zip(others, ruled_out, strict=True)
        telling = [other for other, words in pairs if other[1].rule and not words]
        placed = list(dict.fromkeys(self._placed(*pair) for pair in (*telling, last)))
        text = "; ".join(reason.text for reason in placed[:_MAX_REASONS])
        if len(placed) > _MAX_REASONS:
            text += f"; and {len(placed) - _MAX_REASONS:,} more cannot take it"
        text += "".join(f", and {words}" for words in dict.fromkeys(ruled_out) if words)
        return Reason(text, placed[0].rule, tuple(span for each in placed for span in each.spans))

    def _placed(self, thread: _Thread, reason: Reason) -> Reason:
        """The reason with its part's label, and with spans into the source of the whole."""
        part = self._parts[thread.name]
        spans: tuple[Span, ...] = ()
        if (offset := part.offset) is not None:
            spans = tuple(Span(start + offset, end + offset) for start, end in reason.spans)
        text = f"in {part.label}, {reason.text}" if part.label else reason.text
        return Reason(text, reason.rule, spans)


def judge_for(constraint: Constraint) -> Judge:
    """The judge of any constraint. The last few are cached, as each step of a run asks again."""
    with constraint.deadline("Compiling"):
        return _cached_judge(constraint) if constraint.is_cacheable else new_judge(constraint)


def new_judge(constraint: Constraint) -> Judge:
    form = constraint.lowered_form()
    if isinstance(form, Composite):
        return _CompositeJudge(constraint, form)
    return PartJudge(constraint, form)


_cached_judge = lru_cache(maxsize=8)(new_judge)
