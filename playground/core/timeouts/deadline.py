"""Deadlines for our own Python: any loop that a constraint can make long calls `tick`.

A deadline belongs to its thread, and uses no signal, so it works wherever the library is called. It
runs by the clock on the wall, but a job that a crowded machine has starved still gets a quarter of
its seconds as CPU time, so that what is refused does not depend much on who else is at work.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter, process_time, sleep, thread_time
from types import TracebackType
from typing import NamedTuple

from playground.core.errors import OverLimit
from playground.core.limits import limits

_LONG = 0.25  # From so many seconds on, a job has its memory watched and gives way to others.
_TURN = 0.02
_GLANCE = 0.001
LEAST_SHARE = 0.25
_BLAMED_AFTER = 1.0  # CPU seconds. Before that, memory has grown by another thread's doing.


class Spent(NamedTuple):
    seconds: float = 0.0
    cpu: float = 0.0

    def exceeds(self, allowed: float) -> bool:
        return self.seconds >= allowed and self.cpu >= allowed * LEAST_SHARE


NOTHING_SPENT = Spent()


class _Current(threading.local):
    deadline: Deadline | None = None


_current = _Current()


class Deadline:
    """Gives a block the seconds of the limit called `limit`, less those already `spent`.

    `what` begins the refusal, as in "Compiling the regex". Inside another deadline this one does
    nothing, so that the steps of one job share its time. Afterwards, `seconds` is what it took.
    """

    def __init__(self, limit: str, what: str, spent: Spent = NOTHING_SPENT) -> None:
        self._limit, self._what, self._spent = limit, what, spent

    def __enter__(self) -> Deadline:
        self._began, self._resident = perf_counter(), 0
        if _current.deadline is None:
            _current.deadline = self
            self.allowed: float = getattr(limits, self._limit)
            self._look_at = self._began + min(_LONG, self.allowed - self._spent.seconds)
            self._cpu_began: float | None = None
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.seconds = perf_counter() - self._began
        if _current.deadline is self:
            _current.deadline = None
            if isinstance(error, RecursionError):
                what = f"{self._what} failed, as it nests too deeply"
                raise limits.refusal("nesting", what, OverLimit) from None
            if isinstance(error, MemoryError):
                raise self.too_large() from None

    @property
    def spent(self) -> Spent:
        """So far, for the outermost deadline only."""
        seconds, cpu = perf_counter() - self._began, -self._cpu_start() + thread_time()
        return Spent(self._spent.seconds + seconds, self._spent.cpu + cpu)

    def charge(self, cpu: float) -> None:
        """Add the CPU time of a worker process."""
        self._cpu_began = self._cpu_start() - cpu

    def _cpu_start(self) -> float:
        """Read when first needed: this clock is slow beside a step, and most steps never ask."""
        if self._cpu_began is None:
            self._cpu_began = thread_time()
        return self._cpu_began

    def too_slow(self) -> OverLimit:
        return limits.refusal(self._limit, f"{self._what} takes too long", OverLimit)

    def too_large(self) -> OverLimit:
        return limits.refusal("working_bytes", f"{self._what} needs too much memory", OverLimit)

    def _look(self) -> None:
        spent = self.spent
        if spent.exceeds(self.allowed):
            raise self.too_slow()
        import psutil

        resident = psutil.Process().memory_info().rss
        self._resident = self._resident or resident
        if resident - self._resident > limits.working_bytes and spent.cpu > _BLAMED_AFTER:
            raise self.too_large()
        _give_way()
        self._look_at = perf_counter() + _TURN


def tick() -> None:
    """Raise `OverLimit` if this thread's deadline has passed. Call it only where that is safe."""
    deadline = _current.deadline
    if deadline is not None and perf_counter() >= deadline._look_at:
        deadline._look()


def has_deadline() -> bool:
    return _current.deadline is not None


def current() -> Deadline:
    """This thread's deadline. The caller must be inside one."""
    assert _current.deadline is not None
    return _current.deadline


@contextmanager
def paused() -> Iterator[None]:
    """For work that is not the constraint's doing, such as an import or a vocabulary's tables."""
    deadline, _current.deadline = _current.deadline, None
    before = deadline.spent if deadline else NOTHING_SPENT
    try:
        yield
    finally:
        _current.deadline = deadline
        if deadline is not None:
            after = deadline.spent
            deadline._began += after.seconds - before.seconds
            deadline._resident = 0
            deadline.charge(before.cpu - after.cpu)


def _give_way() -> None:
    """Sleep for up to a turn while other threads have work.

    A forward pass takes the interpreter's lock a thousand times, and beside a busy loop it waits
    5 ms for each.
    """
    for _ in range(round(_TURN / _GLANCE)):
        before = process_time()
        sleep(_GLANCE)
        if process_time() - before < _GLANCE / 5:
            return
