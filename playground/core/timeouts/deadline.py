"""Cooperative timeouts: every loop that a constraint can make long calls `check_deadline`.

>>> with Deadline("compile_seconds", "Compiling the regex"):
...     for _ in range(1000):
...         check_deadline()  # Raises `OverLimit` once `limits.compile_seconds` have passed.

A deadline belongs to its thread and uses no signal, so it works wherever the library is called.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter, process_time, sleep, thread_time
from typing import TYPE_CHECKING, NamedTuple

from playground.core.errors import OverLimit
from playground.core.limits import limits

_FIRST_CHECK_SECONDS = 0.25  # A shorter job never has its memory measured, and never sleeps.
_CHECK_INTERVAL_SECONDS = 0.02
_SLEEP_SECONDS = 0.001
_MIN_CPU_SHARE = 0.25
_MIN_CPU_FOR_MEMORY = 1.0  # With fewer CPU seconds, it was another thread that used the memory.


class TimeSpent(NamedTuple):
    seconds: float = 0.0  # Wall-clock time.
    cpu: float = 0.0

    def exceeds(self, allowed: float) -> bool:
        """A job on a busy machine does not time out until it has had some share of a CPU."""
        return self.seconds >= allowed and self.cpu >= allowed * _MIN_CPU_SHARE


NOTHING_SPENT = TimeSpent()


class _ThreadState(threading.local):
    deadline: Deadline | None = None


_thread = _ThreadState()


class Deadline:
    """Gives a `with` block the seconds of the limit called `limit`, less those already `spent`.

    `what` begins the error's message. A nested deadline does nothing, so that all the parts of one
    job share the outermost one. After the block, `seconds` is how long it took.
    """

    def __init__(self, limit: str, what: str, spent: TimeSpent = NOTHING_SPENT) -> None:
        self._limit = limit
        self._what = what
        self._spent = spent

    def __enter__(self) -> Deadline:
        self._began = perf_counter()
        if _thread.deadline is None:
            _thread.deadline = self
            self.allowed: float = getattr(limits, self._limit)
            remaining = self.allowed - self._spent.seconds
            self._next_check = self._began + min(_FIRST_CHECK_SECONDS, remaining)
            self._cpu_began: float | None = None
            self._first_rss = 0
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.seconds = perf_counter() - self._began
        if _thread.deadline is self:
            _thread.deadline = None
            if isinstance(error, RecursionError):
                what = f"{self._what} failed, as it nests too deeply"
                raise limits.refusal("nesting", what, OverLimit) from None
            if isinstance(error, MemoryError):
                raise self.too_large() from None

    @property
    def spent(self) -> TimeSpent:
        """The time used so far. Only the outermost deadline knows it."""
        seconds = perf_counter() - self._began
        cpu_began = self._cpu_start()
        return TimeSpent(self._spent.seconds + seconds, self._spent.cpu + thread_time() - cpu_began)

    def add_cpu_time(self, seconds: float) -> None:
        self._cpu_began = self._cpu_start() - seconds

    def too_slow(self) -> OverLimit:
        return limits.refusal(self._limit, f"{self._what} takes too long", OverLimit)

    def too_large(self) -> OverLimit:
        return limits.refusal("working_bytes", f"{self._what} needs too much memory", OverLimit)

    def _cpu_start(self) -> float:
        """The CPU clock is slow to read, and most steps end before they need it, so it is lazy."""
        if self._cpu_began is None:
            self._cpu_began = thread_time()
        return self._cpu_began

    def _check(self) -> None:
        spent = self.spent
        if spent.exceeds(self.allowed):
            raise self.too_slow()
        import psutil

        rss = psutil.Process().memory_info().rss
        self._first_rss = self._first_rss or rss
        if rss - self._first_rss > limits.working_bytes and spent.cpu > _MIN_CPU_FOR_MEMORY:
            raise self.too_large()
        _yield_to_other_threads()
        self._next_check = perf_counter() + _CHECK_INTERVAL_SECONDS


def check_deadline() -> None:
    """Raise `OverLimit` if this thread's deadline has passed. Cheap enough for inner loops."""
    deadline = _thread.deadline
    if deadline is not None and perf_counter() >= deadline._next_check:
        deadline._check()


def has_deadline() -> bool:
    return _thread.deadline is not None


def current_deadline() -> Deadline:
    """This thread's deadline. The caller must be inside one."""
    assert _thread.deadline is not None
    return _thread.deadline


@contextmanager
def deadline_paused() -> Iterator[None]:
    """Stop the clock for work that is not the constraint's doing, such as an import."""
    deadline, _thread.deadline = _thread.deadline, None
    before = deadline.spent if deadline else NOTHING_SPENT
    try:
        yield
    finally:
        _thread.deadline = deadline
        if deadline is not None:
            after = deadline.spent
            deadline._began += after.seconds - before.seconds
            deadline._first_rss = 0
            deadline.add_cpu_time(before.cpu - after.cpu)


def _yield_to_other_threads() -> None:
    """Sleep while other threads use the CPU, for one interval at most.

    A forward pass takes the GIL a thousand times, and beside a busy loop it waits 5 ms for each.
    """
    for _ in range(round(_CHECK_INTERVAL_SECONDS / _SLEEP_SECONDS)):
        before = process_time()
        sleep(_SLEEP_SECONDS)
        if process_time() - before < _SLEEP_SECONDS / 5:
            return


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Has no lock. Python 3.11 has one per class, so one slow job would hold up all others."""

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
