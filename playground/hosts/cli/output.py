"""What a command prints. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import TextIO

from playground.core.errors import PlaygroundError


def write(text: str, stream: TextIO | None = None) -> None:
    """A terminal gets no control code of a user's or a model's, and no stream fails to encode."""
    stream = stream or sys.stdout
    if stream.isatty():
        text = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def write_json(value: object) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def write_notes(notes: Iterable[str]) -> None:
    for note in notes:
        write(f"Note: {note}", sys.stderr)


def report(error: PlaygroundError, as_json: bool) -> None:
    write(str(error), sys.stderr)
    if as_json:
        parts = {name: getattr(error, name) for name in ("message", "hint", "line", "column")}
        write_json({"ok": False, "error": {"type": type(error).__name__, **parts}})
