"""What lets a value show itself in a notebook, without knowing how it is drawn."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar


class Displayed:
    """The package's `__init__` supplies `draw`, since only it may join this layer to the views."""

    draw: ClassVar[Callable[[object], str]]

    def _repr_html_(self) -> str:
        return Displayed.draw(self)
