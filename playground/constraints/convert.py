"""Make a `Constraint` from the other things that stand for one."""

import re
from typing import Any

from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.completion import DuckTypedEngine
from playground.constraints.grammar import Grammar
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.core.errors import ConstraintError


def as_constraint(value: object) -> Constraint:
    """Takes a constraint, a compiled regex, a term of `outlines.types` or a completion engine."""
    if isinstance(value, Constraint):
        return value
    if isinstance(value, re.Pattern):
        return Regex(value)
    if not isinstance(value, type) and hasattr(value, "complete") and hasattr(value, "is_complete"):
        return DuckTypedEngine(value)
    if any(kind.__module__ == "outlines.types.dsl" for kind in type(value).__mro__):
        return _from_outlines(value)
    raise ConstraintError(
        f"A value of type {type(value).__name__} is not a constraint.",
        hint="Wrap it in Regex(…), JsonSchema(…), Grammar(…) or Choice(…).",
    )


def _from_outlines(term: Any) -> Constraint:
    from outlines.types import dsl

    if isinstance(term, dsl.CFG):
        return Grammar(term.definition)
    if isinstance(term, dsl.Regex):
        return Regex(term.pattern)
    if isinstance(term, dsl.Choice) and all(isinstance(item, str) for item in term.items):
        return Choice(term.items)
    if isinstance(term, dsl.JsonSchema):
        if term.whitespace_pattern not in (None, ""):
            raise ConstraintError(
                "outlines' whitespace_pattern is not supported.",
                hint='Use JsonSchema(schema, whitespace="flexible", "spaced" or "compact").',
            )
        whitespace = "flexible" if term.whitespace_pattern is None else "compact"
        return JsonSchema(term.schema, whitespace=whitespace)
    pending = [term]  # Any other term becomes a regex, unless a schema or a grammar is inside it.
    while pending:
        part = pending.pop()
        if isinstance(part, dsl.JsonSchema | dsl.CFG):
            raise ConstraintError(
                f"An outlines {type(part).__name__} inside another term is not supported: "
                "outlines cannot turn every one into a regex without dropping parts of it.",
                hint="Use it on its own, or write the whole as one schema or grammar.",
            )
        pending += [*getattr(part, "terms", ()), *getattr(part, "items", ())]
        pending += [part.term] if hasattr(part, "term") else []
    try:
        return Regex(dsl.to_regex(term))
    except TypeError as error:
        raise ConstraintError(f"outlines cannot read this term: {error}") from None
