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

from playground.bounds.deadline import current
from playground.errors import EngineError, OverLimit
from playground.limits import limits

T = TypeVar("T")
_Worker = subprocess.Popen[bytes]
_KEPT_WARM = 2
_TIRED = 2.0  # After a call of so many seconds, a worker's memory is worth more than its warmth.
_TIMED_OUT = 1  # The exit code that `faulthandler` gives.


def isolated(function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Call a module-level function in a worker, within the thread's deadline.

    With `seconds`, the call may take no more than that either, or it raises `TimeoutError`.
    """
    deadline = current()
    worker = _pool.take(deadline.left)
    began, left, fit = perf_counter(), max(deadline.left, 1e-3), False
    allowed = left if seconds is None else max(min(seconds, left), 1e-3)
    try:
        assert worker.stdin
        assert worker.stdout
        pickle.dump((function, arguments, allowed, limits.working_bytes), worker.stdin)
        worker.stdin.flush()
        value, error = pickle.load(worker.stdout)
        fit = perf_counter() - began < _TIRED
    except (EOFError, OSError, pickle.UnpicklingError):
        if worker.wait() != _TIMED_OUT:
            raise deadline.too_large() from None
        if perf_counter() - began < allowed:
            raise EngineError(f"A worker process of {sys.executable} failed.") from None
        raise (TimeoutError() if allowed < left else deadline.too_slow()) from None
    finally:
        _pool.give_back(worker, fit)
    if error is not None:
        raise error
    result: T = value
    return result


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
    path = os.pathsep.join([*filter(None, map(str, sys.path)), str(Path(__file__).parents[2])])
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "playground.bounds.child"],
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
