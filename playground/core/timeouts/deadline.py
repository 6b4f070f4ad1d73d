"""Cooperative timeouts: every loop that a constraint can make long calls `check_deadline`.

>>> with Deadline("compile_seconds", "Compiling the regex"):
...     for _ in range(1000):
...         check_deadline()  # Raises `OverLimit` once the block has used `limits.compile_seconds`.

The seconds are the job's own CPU time, so other work on the machine cannot have it refused. A
deadline belongs to its thread and uses no signal, so it works wherever the library is called.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, process_time, sleep, thread_time
from typing import TYPE_CHECKING, Self

from playground.core.errors import Busy, OverLimit
from playground.core.limits import limits

_FIRST_CHECK_SECONDS = 0.25  # A shorter job never has its memory measured, and never sleeps.
_CHECK_INTERVAL_SECONDS = 0.02
_SLEEP_SECONDS = 0.001
_MIN_CPU_FOR_MEMORY = 1.0  # With fewer CPU seconds, it was another thread that used the memory.
_SOLE_SHARE = 0.8  # A thread that has this share of its process's CPU time works alone.


class _ThreadState(threading.local):
    deadline: Deadline | None = None
    child_seconds = 0.0  # The CPU time that other processes have spent for this thread.


_thread = _ThreadState()


def cpu_clock() -> float:
    """A clock that runs only while this thread computes, or another process does so for it."""
    return thread_time() + _thread.child_seconds


def add_child_time(seconds: float) -> None:
    _thread.child_seconds += seconds


class Deadline:
    """Gives a `with` block the CPU seconds of the limit called `limit`, less those already `spent`.

    `what` begins the error's message. A nested deadline does nothing, so that all the parts of one
    job share the outermost one. After the block, `seconds` is how long it took by the wall clock.
    """

    def __init__(self, limit: str, what: str, spent: float = 0.0) -> None:
        self._limit = limit
        self.what = what
        self._spent_before = spent

    def __enter__(self) -> Self:
        self._began = perf_counter()
        outer = _thread.deadline
        if outer is None or not outer._is_open():
            self.allowed: float = getattr(limits, self._limit)
            remaining = self.allowed - self._spent_before
            self._next_check = self._began + min(_FIRST_CHECK_SECONDS, remaining)
            self._cpu_began: float | None = None
            self._first_usage: tuple[int, float, float] | None = None
            _thread.deadline = self
        return self

    @property
    def __exit__(self) -> Callable[[object, BaseException | None, object], None]:
        """Ctrl-C can strike before the first line of `_leave`, and so leave the deadline set.

        Only the `with` statement holds this bound method, and it lets go however the block ends.
        So a weak reference to it tells a deadline that is in force from one that was left behind.
        """
        leave = self._leave
        self._is_open = weakref.ref(leave)
        return leave

    def _leave(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.seconds = perf_counter() - self._began
        if _thread.deadline is self:
            _thread.deadline = None
            if isinstance(error, RecursionError):
                what = f"{self.what} failed, as it nests too deeply"
                hint = "Python's own stack is full, so a higher limit does not help."
                refusal = limits.refusal("nesting", what, OverLimit)
                raise OverLimit(refusal.message, hint=hint) from None
            if isinstance(error, MemoryError):
                raise self.too_large() from None

    @property
    def spent(self) -> float:
        """The CPU seconds used so far. Only the outermost deadline knows them.

        The CPU clock is slow to read, and most steps end before they need it. So it starts at the
        first call, and what a job does before its first check is free.
        """
        now = cpu_clock()
        if self._cpu_began is None:
            self._cpu_began = now
        return self._spent_before + now - self._cpu_began

    def too_slow(self) -> OverLimit:
        return limits.refusal(self._limit, f"{self.what} takes too long", OverLimit)

    def too_large(self) -> OverLimit:
        return limits.refusal("working_bytes", f"{self.what} needs too much memory", OverLimit)

    def _check(self) -> None:
        spent = self.spent
        if spent >= self.allowed:
            raise self.too_slow()
        self._check_memory(spent)
        yield_to_other_threads()
        self._next_check = perf_counter() + _CHECK_INTERVAL_SECONDS

    def _check_memory(self, spent: float) -> None:
        """Threads share their memory, so a job is blamed for its growth only if it works alone."""
        import psutil

        usage = psutil.Process().memory_info().rss, thread_time(), process_time()
        first = self._first_usage = self._first_usage or usage
        growth, own_cpu, all_cpu = (now - then for now, then in zip(usage, first, strict=True))
        if growth <= limits.working_bytes or spent <= _MIN_CPU_FOR_MEMORY:
            return
        if own_cpu >= _SOLE_SHARE * all_cpu:
            raise self.too_large()
        if growth * own_cpu > limits.working_bytes * all_cpu:  # Even its share of it is too much.
            raise busy("working_bytes", "The jobs that run at this time need too much memory")


def busy(limit: str, what: str) -> Busy:
    """The error for a job that other work has crowded out."""
    return Busy(f"{what}: the limit `{limit}` is {getattr(limits, limit):,}.")


def check_deadline() -> None:
    """Raise `OverLimit` if this thread's deadline has passed. Cheap enough for inner loops."""
    deadline = _thread.deadline
    if deadline is not None and perf_counter() >= deadline._next_check and deadline._is_open():
        deadline._check()


def check_step_since(began: float, what: str) -> None:
    """For a library's step, which cannot be interrupted. `began` is from `cpu_clock`.

    Such steps tend to grow with the text, so ending the run here spares a still longer one.
    """
    limits.check("step_seconds", cpu_clock() - began, f"{what} takes too long", OverLimit)


def has_deadline() -> bool:
    return _thread.deadline is not None and _thread.deadline._is_open() is not None


def current_deadline() -> Deadline:
    """This thread's deadline. The caller must be inside one."""
    assert _thread.deadline is not None
    return _thread.deadline


@contextmanager
def deadline_paused() -> Iterator[None]:
    """Stop the clock for work that is not the constraint's doing, such as an import."""
    if not has_deadline():
        yield
        return
    deadline = current_deadline()
    spent, began = deadline.spent, perf_counter()
    _thread.deadline = None
    try:
        yield
    finally:
        if deadline._is_open():  # After Ctrl-C this may run late, and in the midst of another job.
            deadline._spent_before, deadline._cpu_began = spent, cpu_clock()
            deadline._began += perf_counter() - began
            deadline._first_usage = None
            _thread.deadline = deadline


def yield_to_other_threads() -> None:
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
