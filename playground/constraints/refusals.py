"""Compile it correctly or refuse it by name: the errors for what an engine would get wrong."""

from playground.automata.regex import tree
from playground.automata.regex.flatten import flatten
from playground.automata.syntax import Syntax
from playground.core.errors import ConstraintError, UnsupportedConstraint


class EmptyLanguage(ConstraintError):
    """An engine found that a syntax accepts no text. `compile` then names the constraint."""


def refusal(engine: str, what: str, why: str, line: int | None = None) -> UnsupportedConstraint:
    return UnsupportedConstraint(
        f"{engine} cannot take {what}: {why.rstrip('.')}.",
        line=line,
        hint="The engine auto picks one that can, if there is one.",
    )


def irregular_refusal(syntax: Syntax, engine: str) -> UnsupportedConstraint:
    """The refusal of the first terminal that is no regular language. There must be one."""
    terminal = next(t for t in syntax.terminals.values() if t.irregular_construct)
    what = f"{terminal.irregular_construct} in {terminal.label}"
    return refusal(engine, what, "its automata cannot follow that", terminal.line)


def plain_pattern(engine: str, pattern: tree.Node, label: str) -> tree.Node:
    """The pattern rewritten with no lookaround or intersection, or a refusal if that is huge."""
    plain = flatten(pattern)
    if plain is None:
        inside = list(tree.descendants(pattern))
        what = "the conditions on "
        if any(isinstance(node, tree.Lookaround) for node in inside):
            what = "the lookaround or inner anchor in "
        elif any(isinstance(node, tree.MultipleOf) for node in inside):
            what = "multipleOf for "
        raise refusal(engine, what + label, "as a plain regex it is too large")
    return plain
