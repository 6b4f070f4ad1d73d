"""Refuse by name what an engine would get wrong."""

from __future__ import annotations

from playground.automata.regex import tree
from playground.automata.regex.flatten import flatten
from playground.automata.syntax import Syntax
from playground.constraints.base import Constraint, Declared
from playground.constraints.quotes import Quotes
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import UnsupportedConstraint


def refusal(engine: str, what: str, why: str, line: int | None = None) -> UnsupportedConstraint:
    return UnsupportedConstraint(
        f"{engine} cannot take {what}: {why.rstrip('.')}.",
        line=line,
        hint="The engine auto picks one that can, if there is one.",
    )


def regular_syntax(engine: str, constraint: Constraint) -> Syntax:
    """The constraint's syntax, if an automaton can follow each of its terminals."""
    if isinstance(constraint, Quotes):
        raise refusal(engine, "quotes from documents", "only csd searches them while it masks")
    if not isinstance(constraint, Declared):
        raise refusal(engine, "a completion engine", "only csd calls Python while it masks")
    late = constraint.late_keywords if isinstance(constraint, JsonSchema | ToolCalls) else ()
    for part, keyword in late:
        message = f"{engine} cannot take {keyword} at {part.pointer()}: no mask is exact for it."
        hint = "The engine auto takes it, and checks it as each value closes."
        raise part.error(keyword, message, hint, UnsupportedConstraint)
    for terminal in constraint.syntax.terminals.values():
        if construct := terminal.irregular_construct:
            what = f"{construct} in {terminal.label}"
            raise refusal(engine, what, "its automata cannot follow that", terminal.line)
    return constraint.syntax


def plain_pattern(engine: str, pattern: tree.Node, label: str) -> tree.Node:
    plain = flatten(pattern)
    if plain is None:
        inside = list(tree.descendants(pattern))
        what = "the conditions on "
        if any(isinstance(node, tree.Look) for node in inside):
            what = "the lookaround or inner anchor in "
        elif any(isinstance(node, tree.Multiple) for node in inside):
            what = "multipleOf for "
        raise refusal(engine, what + label, "as a plain regex it is too large")
    return plain
