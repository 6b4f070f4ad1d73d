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
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from playground.core.errors import EngineError
from playground.core.limits import limits
from playground.core.timeouts.child import OUT_OF_MEMORY
from playground.core.timeouts.deadline import (
    add_child_time,
    busy,
    current_deadline,
    deadline_paused,
)
from playground.core.timeouts.watchdog import Watchdog, cause_of_death

T = TypeVar("T")
_Worker = subprocess.Popen[bytes]
_MAX_IDLE_WORKERS = 2
_RETIRE_AFTER_SECONDS = 2.0  # A call this long may have left the worker holding much memory.
_PYTHON_FAILED = 1  # The exit code of an uncaught exception.
_ORPHAN_FACTOR = 10  # At this multiple of its time, a worker assumes its parent is dead and exits.
_IMPORT_SECONDS = 300.0
_DIED = (EOFError, OSError, pickle.UnpicklingError)


def run_in_worker(function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Call a module-level function in a worker, within this thread's deadline.

    With `seconds`, the call also raises `TimeoutError` if it alone uses more CPU time than that.
    """
    with ReservedWorker() as worker:
        return worker.call(function, *arguments, seconds=seconds)


class ReservedWorker:
    """One worker for all the calls of a `with` block, so that it can keep a result between them.

    A module that is slow to import is named as `preload`. It then has workers of its own, and
    its import counts against no limit. A worker that died is replaced at the next call.
    """

    def __init__(self, preload: str | None = None) -> None:
        self.exit_code: int | None = None  # Of the last worker, if it died by itself.
        self._preload = preload
        self._worker: _Worker | None = None
        self._is_reusable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def call(self, function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
        deadline = current_deadline()
        worker = self.reserve()
        watchdog = Watchdog(worker, seconds)
        self.exit_code = None
        cpu = None  # The worker says how much it used, if it answers.
        try:
            orphan_seconds = _ORPHAN_FACTOR * min(deadline.allowed + limits.wait_seconds + 1, 1e6)
            call = function, arguments, orphan_seconds, limits.working_bytes
            value, error, cpu = _ask(worker, *call)
        except _DIED:
            raise watchdog.error or self._failure(worker) from None
        finally:
            watchdog.stop()
            add_child_time(watchdog.cpu if cpu is None else cpu)
            self._is_reusable &= watchdog.cpu < _RETIRE_AFTER_SECONDS
            if watchdog.error or cpu is None:
                self._is_reusable = False
                self.release()
        if error is not None:
            raise error
        return cast(T, value)

    def reserve(self) -> _Worker:
        """Wait for a worker, unless one is held already. `call` does this too."""
        if self._worker:
            return self._worker
        self._worker = _pool.acquire(self._preload)
        self._is_reusable = False  # It stays so if the import is interrupted.
        if self._preload:
            with deadline_paused(), suppress(*_DIED):  # The call itself then finds what is wrong.
                _ask(self._worker, _import, (self._preload,), _IMPORT_SECONDS, None)
        self._is_reusable = True
        return self._worker

    def release(self) -> None:
        if self._worker:
            _pool.release(self._worker, self._is_reusable, self._preload)
        self._worker = None

    def _failure(self, worker: _Worker) -> EngineError:
        self.exit_code = worker.wait()
        if self.exit_code == _PYTHON_FAILED:
            return EngineError(f"A worker process of {sys.executable} failed.")
        if self.exit_code == OUT_OF_MEMORY:
            return current_deadline().too_large()
        return cause_of_death(self.exit_code)


def _ask(worker: _Worker, *call: Any) -> tuple[Any, Exception | None, float]:
    assert worker.stdin
    assert worker.stdout
    pickle.dump(call, worker.stdin)
    worker.stdin.flush()
    value, error, cpu = pickle.load(worker.stdout)
    return value, error, cpu


def _import(module: str) -> None:
    import_module(module)


class _WorkerPool:
    """Those that preload a module are counted apart. A lint holds one for long, and meanwhile needs
    a plain one for its validator, so with one count many lints would all wait for each other."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked process must not talk to its parent's workers."""
        self._idle: dict[str | None, list[_Worker]] = {}  # By the module that they preload.
        self._busy: dict[_Worker, bool] = {}  # Whether each preloads one.
        self._changed = threading.Condition()

    def acquire(self, preload: str | None) -> _Worker:
        def has_room() -> bool:
            return list(self._busy.values()).count(bool(preload)) < limits.workers

        with self._changed:
            if not self._changed.wait_for(has_room, min(limits.wait_seconds, 1e6)):
                raise busy("workers", "Every worker process is busy")
            idle = self._idle.setdefault(preload, [])
            while idle and idle[-1].poll() is not None:
                _kill(idle.pop())
            worker = idle.pop() if idle else _spawn()
            self._busy[worker] = bool(preload)
            return worker

    def release(self, worker: _Worker, reusable: bool, preload: str | None) -> None:
        with self._changed:
            self._busy.pop(worker, None)
            self._changed.notify_all()
            idle = self._idle.setdefault(preload, [])
            if reusable and len(idle) < (1 if preload else _MAX_IDLE_WORKERS):
                idle.append(worker)
                return
        _kill(worker)

    def close(self) -> None:
        with self._changed:
            for idle in self._idle.values():
                while idle:
                    _kill(idle.pop())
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
