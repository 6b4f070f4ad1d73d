"""From a file's bytes to its text."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from playground.core.errors import InputError
from playground.core.limits import limits

_BINARY = re.compile(r"\A(?:PK\x03\x04|%PDF-)|\x00")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Also reads a pipe, and stops at the limit on one that never ends."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file's name must be a str or a path, not {type(path).__name__}.")
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(limits.upload_bytes + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"The file {os.fspath(path)[:200]!r} cannot be read: {cause}.") from None


def read_text(path: str | os.PathLike[str], notes: list[str] | None = None) -> str:
    return decoded(read_bytes(path), notes)


def decoded(data: bytes, notes: list[str] | None = None) -> str:
    """Takes UTF-8, UTF-16, UTF-32 and Windows-1252, and gives plain line ends."""
    notes = [] if notes is None else notes
    limits.check("upload_bytes", len(data), "The file is too large")
    encoding: str = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise _no_text(f"byte {error.start} is not {encoding.upper()}") from None
        encoding, text = "windows-1252", data.decode("cp1252", errors="replace")
    if _BINARY.search(text) or (encoding == "windows-1252" and "\ufffd" in text):
        raise _no_text("it is binary, or in an encoding that is not known here")
    if encoding == "utf-8-sig":
        notes.append("The byte-order mark was dropped.")
    elif encoding != "utf-8":
        notes.append(f"The file was read as {encoding.upper().replace('INDOWS', 'indows')}.")
    return plain_lines(text, notes)


def plain_lines(text: str, notes: list[str]) -> str:
    """Without what an editor adds unseen: a byte-order mark, and carriage returns."""
    if text.startswith("\ufeff"):
        notes.append("The byte-order mark was dropped.")
    if "\r" in text:
        notes.append("Carriage returns were read as plain line ends.")
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff"))


def extension(name: str) -> str:
    return Path(name).suffix.removeprefix(".").lower()


def _no_text(cause: str) -> InputError:
    return InputError(f"The file is not text: {cause}.", hint="Save it as UTF-8 text or CSV.")
