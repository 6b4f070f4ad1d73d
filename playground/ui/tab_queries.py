"""The read-only questions that the dock's tabs ask about a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from playground.analysis.findings import findings, next_big_prune
from playground.errors import InputError

if TYPE_CHECKING:
    from playground.decoding.session import Session

Arguments = dict[str, Any]


def _whole(arguments: Arguments, name: str, default: int | None = None) -> int:
    value = arguments.get(name, default)
    if not isinstance(value, int) or isinstance(value, bool):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return value


# An answer is anything that JSON can hold, dataclasses included. A `PlaygroundError` is shown.
TAB_QUERIES: dict[str, Callable[[Session, Arguments], object]] = {
    "findings": lambda session, _: findings(session),
    "next_big_prune": lambda session, asked: next_big_prune(session.steps, _whole(asked, "after")),
}
