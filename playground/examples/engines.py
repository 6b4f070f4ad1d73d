"""The completion engines that are offered by name. A client names one, and never sends code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from playground.constraints.base import Constraint
from playground.constraints.convert import from_source
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource
from playground.examples.sql import SqlEngine
from playground.examples.variables import DeclaredVariables

NAMED_ENGINES = {"SqlEngine": SqlEngine, "DeclaredVariables": DeclaredVariables}
_lent: ContextVar[Mapping[ConstraintSource, Constraint]] = ContextVar("lent")


@contextmanager
def lending(constraints: Mapping[ConstraintSource, Constraint]) -> Iterator[None]:
    """Within this, each of these sources stands for a constraint that was made in Python."""
    token = _lent.set(constraints)
    try:
        yield
    finally:
        _lent.reset(token)


def lent(source: ConstraintSource) -> Constraint | None:
    return _lent.get({}).get(source)


def constraint_for(source: ConstraintSource) -> Constraint:
    """As `from_source`, and for the kind "python" the engine of that name."""
    if own := lent(source):
        return own
    if source.kind == "python":
        return _named(source.source)
    return from_source(source, constraint_for)


@cache
def _named(name: str) -> Constraint:
    if name not in NAMED_ENGINES:
        raise ConstraintError(
            f"There is no completion engine called {name!r} here.",
            hint=f"Choose {' or '.join(NAMED_ENGINES)}. Your own runs in Python or a notebook.",
        )
    engine: Constraint = NAMED_ENGINES[name]()
    return engine
