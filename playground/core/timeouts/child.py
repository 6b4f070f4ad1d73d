"""The program of a worker process: unpickle a call from stdin, pickle its result to stdout.

It imports only the modules that a call names, so that it starts in a few hundredths of a second.
"""

import faulthandler
import io
import os
import pickle
import signal
import sys
from contextlib import suppress
from time import process_time

OUT_OF_MEMORY = 2  # An exit code.


def _limit_memory(growth: int | None) -> None:
    """Let the process grow by so many bytes, or freely if None. This works only on Linux."""
    if sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as sizes:
            size = int(sizes.read().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        soft = hard if growth is None else size + growth
        with suppress(ValueError, OverflowError):  # The inherited hard limit is lower still.
            resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    calls = io.BufferedReader(io.FileIO(0))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not end up among the answers.
    while calls.peek(1):
        function, arguments, seconds, memory = pickle.load(calls)
        # This timer runs outside the interpreter, so it ends a stuck worker whose parent has died.
        faulthandler.dump_traceback_later(seconds, exit=True)
        _limit_memory(memory)
        began = process_time()
        try:
            answer = pickle.dumps((function(*arguments), None, process_time() - began))
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except Exception as error:
            answer = pickle.dumps((None, error, process_time() - began))
        _limit_memory(None)
        faulthandler.cancel_dump_traceback_later()
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    serve()
