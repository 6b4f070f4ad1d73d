"""How a command ends: its exit codes, and Ctrl-C."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import IntEnum
from typing import Any, NoReturn

from playground.core.errors import ConstraintError, EngineError, ModelError, PlaygroundError


class Exit(IntEnum):
    OK = 0
    INVALID = 1
    BAD_INPUT = 2  # As argparse has it.
    FAILED = 3
    INTERRUPTED = 130


def exit_for(error: PlaygroundError) -> Exit:
    failed = isinstance(error, ModelError | EngineError) and not isinstance(error, ConstraintError)
    return Exit.FAILED if failed else Exit.BAD_INPUT


def ended_by_ctrl_c(code: Exit) -> AbstractContextManager[None]:
    """Ctrl-C ends the process. uvicorn takes the signal first, and passes it on once it is done."""
    return _handled(lambda *_: _leave(code))


def interruptible() -> AbstractContextManager[None]:
    """Ctrl-C raises `KeyboardInterrupt`, for a block that has something to keep."""
    return _handled(signal.default_int_handler)


@contextmanager
def _handled(handler: Callable[..., Any]) -> Iterator[None]:
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _leave(code: Exit) -> NoReturn:
    """Python's own way out waits for a download, and aborts if a thread is inside PyTorch."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    atexit._run_exitfuncs()
    with suppress(OSError, RuntimeError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
