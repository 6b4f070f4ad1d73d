"""What a command prints, and how it ends.

Results go to standard output. All else goes to standard error, which keeps a pipe clean.
"""

import atexit
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn, TextIO

from playground.core.errors import ConstraintError, EngineError, ModelError, PlaygroundError


def replace_closed_streams() -> None:
    """After `>&-` or `2>&-` Python has None for the stream. What goes there is then discarded."""
    sys.stdout = sys.stdout or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115


def write(text: str, stream: TextIO | None = None) -> None:
    """Print, escaping what the stream cannot encode, and control codes if it is a terminal."""
    stream = stream or sys.stdout
    if stream.isatty():
        text = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Python flushes the stream again as it exits, and would then fail with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):  # Its reader has seen enough, as `head` does.
            sys.exit(ExitCode.BROKEN_PIPE)
        write(f"The output cannot be written: {error.strerror}.", sys.stderr)
        sys.exit(ExitCode.FAILED)


def write_json(value: object) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def write_notes(notes: Iterable[str]) -> None:
    for note in notes:
        write(f"Note: {note}", sys.stderr)


def exit_with_error(error: PlaygroundError, as_json: bool) -> NoReturn:
    write(str(error), sys.stderr)
    if as_json:
        parts = {name: getattr(error, name) for name in ("message", "hint", "line", "column")}
        write_json({"ok": False, "error": {"type": type(error).__name__, **parts}})
    failed = isinstance(error, ModelError | EngineError) and not isinstance(error, ConstraintError)
    sys.exit(ExitCode.FAILED if failed else ExitCode.BAD_INPUT)


class ExitCode(IntEnum):
    OK = 0
    INVALID = 1
    BAD_INPUT = 2  # This is argparse's code too.
    FAILED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141  # As for a program that SIGPIPE ends.


@contextmanager
def on_ctrl_c(handler: Callable[..., Any]) -> Iterator[None]:
    """uvicorn takes the signal first, and passes it on to `handler` once it is done."""
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def exit_at_once(code: ExitCode) -> NoReturn:
    """`sys.exit` would wait for a download to end, and abort if a thread is inside PyTorch."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    atexit._run_exitfuncs()
    with suppress(OSError, RuntimeError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
