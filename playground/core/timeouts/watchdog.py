"""Hold another process to this thread's deadline, and say what is known when it dies."""

import signal
import subprocess
import threading
from contextlib import suppress
from time import perf_counter

from playground.core.errors import Busy, EngineError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import busy, current_deadline

_POLL_SECONDS = 0.05
_MOST_WAITS = 5  # A process that gets some CPU time may wait this many `wait_seconds` in all.
# A process gets these for its own faults. Any other signal was sent to it.
_CRASHES = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP")
_SIGNAL_NAMES = {-each.value: each.name for each in signal.Signals}


class Watchdog(threading.Thread):
    """Polls a process's CPU time and memory until `stop`, and kills it if it passes a limit.

    `seconds` is a further limit on its CPU time, for which the error is a `TimeoutError`.
    """

    def __init__(self, process: subprocess.Popen[bytes], seconds: float | None = None) -> None:
        super().__init__(daemon=True)
        self.error: Exception | None = None  # Why it killed the process.
        self.cpu = 0.0  # The CPU time that the process had used at the last poll.
        self._process = process
        self._deadline = current_deadline()
        self._seconds = seconds
        self._spent_before = self._deadline.spent
        self._began = self._last_ran = perf_counter()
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
            process = psutil.Process(self._process.pid)
            first_cpu = sum(process.cpu_times()[:2])  # User and system time, of all its threads.
            first_rss = process.memory_info().rss
            while not (self.error or self._done.wait(_POLL_SECONDS)):
                cpu = sum(process.cpu_times()[:2]) - first_cpu
                if cpu > self.cpu:
                    self.cpu, self._last_ran = cpu, perf_counter()
                self.error = self._violation(process.memory_info().rss - first_rss)
            if self.error:
                self._process.kill()

    def _violation(self, memory_growth: int) -> Exception | None:
        if self._spent_before + self.cpu >= self._deadline.allowed:
            return self._deadline.too_slow()
        if self._seconds is not None and self.cpu >= self._seconds:
            return TimeoutError()
        if memory_growth > limits.working_bytes:
            return self._deadline.too_large()
        now = perf_counter()
        is_stuck = now - self._last_ran > limits.wait_seconds
        if is_stuck or now - self._began - self.cpu > _MOST_WAITS * limits.wait_seconds:
            return busy("wait_seconds", "The machine is busy, or a worker process is stuck")
        return None


def cause_of_death(exit_code: int) -> EngineError:
    """The error for a process that died, though no watchdog killed it."""
    name = _SIGNAL_NAMES.get(exit_code, f"exit code {exit_code}")
    if exit_code > 0 or name in _CRASHES:
        what = f"{current_deadline().what} crashed ({name}), by a fault or for lack of memory"
        return limits.refusal("working_bytes", what, OverLimit)
    return Busy(f"A worker process was killed from outside ({name}), by a person or the system.")
