"""Run code that cannot be interrupted, such as `re` and lark, in a process that can be killed.

Workers are plain subprocesses, and are reused. Unlike those of `multiprocessing`, they neither
rerun the user's script nor inherit its threads.
"""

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
from typing import Any, TypeVar, cast

from playground.core.errors import EngineError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline, TimeSpent, current_deadline

T = TypeVar("T")
_Worker = subprocess.Popen[bytes]
_MAX_IDLE_WORKERS = 2
_RETIRE_AFTER_SECONDS = 2.0  # A call this long may have left the worker holding much memory.
_POLL_SECONDS = 0.05
_PYTHON_FAILED = 1  # The exit code of an uncaught exception. Any other means a failed allocation.
_ORPHAN_FACTOR = 10  # At this multiple of its time, a worker assumes its parent is dead and exits.


def run_in_worker(function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Call a module-level function in a worker, within this thread's deadline.

    With `seconds`, the call also raises `TimeoutError` if it alone takes longer than that.
    """
    deadline = current_deadline()
    worker = _pool.acquire(deadline.allowed - deadline.spent.seconds)
    assert worker.stdin
    assert worker.stdout
    watchdog = _Watchdog(worker, deadline, seconds)
    answered = False
    try:
        orphan_seconds = _ORPHAN_FACTOR * min(deadline.allowed + 1, 1e6)
        pickle.dump((function, arguments, orphan_seconds, limits.working_bytes), worker.stdin)
        worker.stdin.flush()
        value, error = pickle.load(worker.stdout)
        answered = True
    except (EOFError, OSError, pickle.UnpicklingError):  # The worker died.
        if watchdog.error is None and worker.wait() == _PYTHON_FAILED:
            raise EngineError(f"A worker process of {sys.executable} failed.") from None
        raise watchdog.error or deadline.too_large() from None
    finally:
        watchdog.stop()
        deadline.add_cpu_time(watchdog.cpu)
        reusable = answered and not watchdog.error and watchdog.cpu < _RETIRE_AFTER_SECONDS
        _pool.release(worker, reusable)
    if error is not None:
        raise error
    return cast(T, value)


class _Watchdog(threading.Thread):
    """Polls a worker's time and memory during one call, and kills it if it passes a limit."""

    def __init__(self, worker: _Worker, deadline: Deadline, seconds: float | None) -> None:
        super().__init__(daemon=True)
        self.error: Exception | None = None  # Why it killed the worker.
        self.cpu = 0.0  # The call's CPU time at the last poll.
        self._worker = worker
        self._deadline = deadline
        self._seconds = seconds
        self._before = deadline.spent
        self._began = perf_counter()
        self._done = threading.Event()
        self.start()

    def stop(self) -> None:
        self._done.set()
        self.join()

    def run(self) -> None:
        if self._done.wait(_POLL_SECONDS):
            return
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self._worker.pid)
            first_cpu = sum(process.cpu_times()[:2])  # User and system time.
            first_rss = process.memory_info().rss
            while not (self.error or self._done.wait(_POLL_SECONDS)):
                self.cpu = sum(process.cpu_times()[:2]) - first_cpu
                self.error = self._violation(process.memory_info().rss - first_rss)
            if self.error:
                self._worker.kill()

    def _violation(self, memory_growth: int) -> Exception | None:
        call = TimeSpent(perf_counter() - self._began, self.cpu)
        job = TimeSpent(self._before.seconds + call.seconds, self._before.cpu + call.cpu)
        if job.exceeds(self._deadline.allowed):
            return self._deadline.too_slow()
        if self._seconds is not None and call.exceeds(self._seconds):
            return TimeoutError()
        return self._deadline.too_large() if memory_growth > limits.working_bytes else None


class _WorkerPool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked process must not talk to its parent's workers."""
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._changed = threading.Condition()

    def acquire(self, seconds: float) -> _Worker:
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._busy) < limits.workers, seconds):
                raise limits.refusal("workers", "Every worker process is busy", OverLimit)
            while self._idle and self._idle[-1].poll() is not None:
                _kill(self._idle.pop())
            worker = self._idle.pop() if self._idle else _spawn()
            self._busy.add(worker)
            return worker

    def release(self, worker: _Worker, reusable: bool) -> None:
        with self._changed:
            self._busy.discard(worker)
            self._changed.notify()
            if reusable and len(self._idle) < _MAX_IDLE_WORKERS:
                self._idle.append(worker)
                return
        _kill(worker)

    def close(self) -> None:
        with self._changed:
            while self._idle:
                _kill(self._idle.pop())
            for worker in self._busy:
                worker.kill()


def _spawn() -> _Worker:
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


def _kill(worker: _Worker) -> None:
    worker.kill()
    with suppress(OSError), worker:  # This closes its pipes, and waits for it.
        pass


_pool = _WorkerPool()
atexit.register(_pool.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
