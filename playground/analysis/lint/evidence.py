"""The examples that a search has found so far: the best one for each fault."""

from collections.abc import Callable, Hashable, Iterator

from playground.analysis.lint.result import Problem
from playground.analysis.lint.subject import Subject
from playground.core.limits import limits
from playground.core.timeouts.deadline import cpu_clock, yield_to_other_threads

_MAX_TEXTS = 6_000
_BATCH = 50
_MAX_SHRINKS = 25
_MAX_PIECES = 150
_TURN_SECONDS = 0.02
_OUT_OF_TIME = "The search ran out of time. The limit `compile_seconds` gives it more."


class Evidence:
    """It outlives a search that an engine's crash cuts short. `label` names the subject."""

    def __init__(self, subject: Subject, label: str) -> None:
        self.subject, self.label = subject, label
        self.texts_tried = 0
        self.gaps: list[str] = []
        """A sentence on each thing that kept the search from being finished."""
        self._best: dict[Hashable, tuple[tuple[int, ...], Problem]] = {}
        self.start_clock()

    def start_clock(self) -> None:
        self._began = self._turn_began = cpu_clock()

    @property
    def problems(self) -> tuple[Problem, ...]:
        found = (problem for _, problem in self._best.values())
        return tuple(sorted(found, key=lambda problem: problem.kind))

    def note_gap(self, sentence: str) -> None:
        if sentence not in self.gaps:
            self.gaps.append(sentence)

    def has_budget(self) -> bool:
        """A search asks this between texts, so here it also lets the server's other threads run."""
        now = cpu_clock()
        if now - self._turn_began > _TURN_SECONDS:
            yield_to_other_threads()
            self._turn_began = now
        is_late = now - self._began > limits.compile_seconds
        if is_late:
            self.note_gap(_OUT_OF_TIME)
        return not is_late and self.texts_tried < _MAX_TEXTS

    def verdicts(self, texts: list[str]) -> Iterator[tuple[str, bool]]:
        """Each text, and whether the subject accepts it, for as long as the budget lasts."""
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            for verdict in zip(batch, self.subject.accepts(batch), strict=True):
                if not self.has_budget():
                    return
                self.texts_tried += 1
                yield verdict

    def has(self, fault: Hashable) -> bool:
        return fault in self._best

    def add(self, fault: Hashable, problem: Problem, other_faults: int = 0) -> None:
        """Keep it if it shows the fault more plainly than any before, and if it is confirmed."""
        assert problem.example is not None
        rank = problem.is_minor, other_faults, not problem.example.isascii(), len(problem.example)
        if fault in self._best and self._best[fault][0] <= rank:
            return
        if self.subject.confirms(problem.example) == (problem.kind == "admits"):
            self._best[fault] = rank, problem

    def shrink(self, pieces: list[str], shows_fault: Callable[[str, bool], bool]) -> str:
        """Delete runs of pieces while `shows_fault(text, is_accepted)` holds (delta debugging)."""
        for _ in range(_MAX_SHRINKS if len(pieces) <= _MAX_PIECES else 0):
            if not self.has_budget() or (shorter := self._shorter(pieces, shows_fault)) is None:
                break
            pieces = shorter
        return "".join(pieces)

    def _shorter(
        self, pieces: list[str], shows_fault: Callable[[str, bool], bool]
    ) -> list[str] | None:
        for size in (16, 8, 6, 4, 3, 2, 1):
            options = [pieces[:i] + pieces[i + size :] for i in range(len(pieces) - size + 1)]
            texts = ["".join(option) for option in options]
            accepted = self.subject.accepts(texts)
            for option, text, is_accepted in zip(options, texts, accepted, strict=True):
                if shows_fault(text, is_accepted):
                    return option
        return None
