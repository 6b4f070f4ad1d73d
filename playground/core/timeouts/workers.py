"""Run what cannot be interrupted, such as `re` and lark, in a process that ends at the deadline.

Workers are plain subprocesses, kept warm. Unlike those of `multiprocessing`, they neither rerun
the user's script nor inherit its threads.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from playground.core.errors import EngineError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline, Spent, current

T = TypeVar("T")
_Worker = subprocess.Popen[bytes]
_KEPT_WARM = 2
_TIRED = 2.0  # After a call of so many seconds, a worker's memory is worth more than its warmth.
_GLANCE = 0.05
_PYTHON_FAILED = 1  # The exit code. Any other comes of a failed allocation.
_ORPHANED = 10  # So many times over its time, a worker takes its parent for dead, and ends itself.


def isolated(function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Call a module-level function in a worker, within the thread's deadline.

    With `seconds`, the call may take no more than that either, or it raises `TimeoutError`.
    """
    deadline = current()
    worker = _pool.take(deadline.allowed - deadline.spent.seconds)
    assert worker.stdin
    assert worker.stdout
    watch, fit = _Watch(worker, deadline, seconds), False
    try:
        patience = _ORPHANED * min(deadline.allowed + 1, 1e6)
        pickle.dump((function, arguments, patience, limits.working_bytes), worker.stdin)
        worker.stdin.flush()
        value, error = pickle.load(worker.stdout)
        fit = True
    except (EOFError, OSError, pickle.UnpicklingError):
        if watch.verdict is None and worker.wait() == _PYTHON_FAILED:
            raise EngineError(f"A worker process of {sys.executable} failed.") from None
        raise watch.verdict or deadline.too_large() from None
    finally:
        deadline.charge(watch.end())
        _pool.give_back(worker, fit and not watch.verdict and watch.cpu < _TIRED)
    if error is not None:
        raise error
    result: T = value
    return result


class _Watch(threading.Thread):
    """Ends a worker that passes a limit, and keeps the `verdict`."""

    def __init__(self, worker: _Worker, deadline: Deadline, seconds: float | None) -> None:
        super().__init__(daemon=True)
        self.verdict: Exception | None = None
        self.cpu = 0.0
        self._worker, self._deadline, self._seconds = worker, deadline, seconds
        self._before, self._began = deadline.spent, perf_counter()
        self._done = threading.Event()
        self.start()

    def end(self) -> float:
        """Returns the worker's CPU time, as far as it was seen."""
        self._done.set()
        self.join()
        return self.cpu

    def run(self) -> None:
        if self._done.wait(_GLANCE):
            return
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self._worker.pid)
            cpu, resident = sum(process.cpu_times()[:2]), process.memory_info().rss
            while not (self.verdict or self._done.wait(_GLANCE)):
                self.cpu = sum(process.cpu_times()[:2]) - cpu
                self.verdict = self._judge(process.memory_info().rss - resident)
            if self.verdict:
                self._worker.kill()

    def _judge(self, growth: int) -> Exception | None:
        own, deadline = Spent(perf_counter() - self._began, self.cpu), self._deadline
        in_all = Spent(self._before.seconds + own.seconds, self._before.cpu + own.cpu)
        if in_all.exceeds(deadline.allowed):
            return deadline.too_slow()
        if self._seconds is not None and own.exceeds(self._seconds):
            return TimeoutError()
        return deadline.too_large() if growth > limits.working_bytes else None


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked process must not talk to its parent's workers."""
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._changed = threading.Condition()

    def take(self, seconds: float) -> _Worker:
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._busy) < limits.workers, seconds):
                raise limits.refusal("workers", "Every worker process is busy", OverLimit)
            while self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            worker = self._idle.pop() if self._idle else _start()
            self._busy.add(worker)
            return worker

    def give_back(self, worker: _Worker, fit: bool) -> None:
        with self._changed:
            self._busy.discard(worker)
            self._changed.notify()
            if fit and len(self._idle) < _KEPT_WARM:
                self._idle.append(worker)
                return
        _end(worker)

    def close(self) -> None:
        with self._changed:
            while self._idle:
                _end(self._idle.pop())
            for worker in self._busy:
                worker.kill()


def _start() -> _Worker:
    path = os.pathsep.join([*filter(None, map(str, sys.path)), str(Path(__file__).parents[3])])
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "playground.core.timeouts.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        )
    except OSError as error:
        raise EngineError(f"A worker process cannot be started: {error}.") from None


def _end(worker: _Worker) -> None:
    worker.kill()
    with suppress(OSError), worker:  # This closes its pipes, and waits for it.
        pass


_pool = _Pool()
atexit.register(_pool.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.forget)
