"""A mixin that makes an object draw itself in a notebook."""

from collections.abc import Callable
from typing import ClassVar


class NotebookDisplay:
    """`playground/__init__.py` sets `draw`, because the lower layers may not import the views."""

    draw: ClassVar[Callable[[object], str]]

    def _repr_html_(self) -> str:
        return NotebookDisplay.draw(self)
