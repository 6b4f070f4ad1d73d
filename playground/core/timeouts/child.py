"""The program that a worker process runs: read a call, make it, write the answer.

It imports only what a call names, so that it starts in a few hundredths of a second.
"""

from __future__ import annotations

import faulthandler
import io
import os
import pickle
import signal
import sys
from contextlib import suppress


def _cap_memory(room: int | None) -> None:
    """Let the process grow by `room` bytes from here. Only Linux has the means."""
    if sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as sizes:
            size = int(sizes.read().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        with suppress(ValueError, OverflowError):  # Above a cap that was inherited.
            resource.setrlimit(resource.RLIMIT_AS, (hard if room is None else size + room, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    calls, answers = io.BufferedReader(io.FileIO(0)), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while calls.peek(1):
        function, arguments, seconds, room = pickle.load(calls)
        # This timer needs no help from the interpreter, and ends the process even if orphaned.
        faulthandler.dump_traceback_later(seconds, exit=True)
        _cap_memory(room)
        try:
            answer = pickle.dumps((function(*arguments), None))
        except MemoryError:
            os._exit(2)
        except Exception as error:
            answer = pickle.dumps((None, error))
        _cap_memory(None)
        faulthandler.cancel_dump_traceback_later()
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    serve()
