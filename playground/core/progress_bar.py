"""A progress bar that is plain text, in a notebook too.

There, tqdm's usual bar is a widget, for which a saved notebook shows "model not found".
"""

import sys
from typing import Any

import tqdm.auto
import tqdm.std


def in_notebook() -> bool:
    return any(base.__module__ == "tqdm.notebook" for base in tqdm.auto.tqdm.__mro__)


def text_bar(disable: bool | None, **options: Any) -> Any:
    """A bar that is erased when it closes. If `disable` is None, it stays out of a file or pipe."""
    if in_notebook():  # A notebook shows the error stream in red, and is no terminal.
        return tqdm.std.tqdm(file=sys.stdout, disable=bool(disable), leave=False, **options)
    return tqdm.std.tqdm(disable=disable, leave=False, **options)
