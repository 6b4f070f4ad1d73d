"""Turn an error into a problem at its place on the page."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from playground.core.errors import ConstraintError, InputError, PlaygroundError
from playground.inspector.messages import Problem


class Refused(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


@contextmanager
def placed(place: str) -> Iterator[None]:
    """Say beside which part of the page an error belongs."""
    try:
        yield
    except PlaygroundError as error:
        theirs = isinstance(error, ConstraintError) and place != "callbacks"
        where = "constraint" if theirs else place
        raise Refused(Problem.of(error, where)) from error


def lost_run() -> InputError:
    return InputError("The server no longer holds this run.", hint="Reset starts it again.")
