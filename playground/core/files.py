"""The one way in which a file is written for the user."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """A file that is already there is replaced only once the new one is whole, and keeps its mode.

    A symbolic link is followed. A pipe or a device cannot be replaced, so it is written to.
    """
    given = Path(path)
    if given.exists() and not given.is_file():
        given.write_bytes(data)
        return
    with suppress(FileNotFoundError):
        # Renaming would replace a read-only file, or a loop of links. Opening it raises the error.
        os.close(os.open(given, os.O_WRONLY))
    target = Path(os.path.realpath(given))
    temporary = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        temporary.touch()
        if target.exists():  # Before any data, which the mode may keep from other users.
            shutil.copymode(target, temporary)
        temporary.write_bytes(data)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
