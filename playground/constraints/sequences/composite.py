"""Build a `Composite`, and ask it which parts may come next.

A composite's `order` is a regex whose symbols name its parts. What must still follow a part is then
the partial derivative of that regex (Antimirov, "Partial derivatives of regular expressions and
finite automaton constructions", 1996). We call it the *rest*. Here the order is `0 (1 | 2)`:

>>> import playground as pg
>>> order = pg.Sequence("x = ", pg.AnyOf(pg.Regex("[0-9]+"), "null")).lowered_form().order
>>> [(name, rest)] = next_parts(order)
>>> name, [(name, rest is tree.EMPTY) for name, rest in next_parts(rest)]
('0', [('1', True), ('2', True)])
"""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.constraints.base import Composite, Part, errors_in


class CompositeBuilder:
    """Collects parts. One that is a composite itself gives its own parts, so none is nested."""

    def __init__(self) -> None:
        self._parts: dict[str, Part] = {}

    def add(self, part: Part) -> Node:
        """The node that stands for the part in an order."""
        with errors_in(part.label):
            form = part.constraint.lowered_form()
        if not isinstance(form, Composite):
            return tree.symbol(self._name(part))
        names: dict[str, str] = {}
        for name, inner in form.parts.items():  # A closing comes before the part that it closes.
            closing = None if inner.closing is None else names[inner.closing]
            names[name] = self._name(replace(_within(part, inner), closing=closing))
        return tree.map_leaves(form.order, lambda leaf: tree.symbol(names[_name_of(leaf)]))

    def build(self, order: Node) -> Composite:
        return Composite(order, self._parts)

    def _name(self, part: Part) -> str:
        name = str(len(self._parts))
        self._parts[name] = part
        return name


def _within(outer: Part, inner: Part) -> Part:
    """The inner part, as seen from the composite that holds the outer one."""
    label = nested_label(outer.label, inner.label)
    is_placed = inner.offset is not None and outer.offset is not None
    offset = (inner.offset or 0) + (outer.offset or 0) if is_placed else None
    return replace(inner, label=label, offset=offset, ruled_out=inner.ruled_out or outer.ruled_out)


def nested_label(outer: str | None, inner: str | None) -> str | None:
    """The first alternative of "part 2" is "part 2.1"."""
    if outer and inner and inner[-1].isdigit():
        return f"{outer}.{inner.split()[-1]}" if outer[-1].isdigit() else f"{inner} of {outer}"
    return inner or outer


def with_optional(order: Node, names: Collection[str]) -> Node:
    """The order, in which these parts may be skipped. Give it those that accept the empty text."""
    return tree.map_leaves(order, lambda s: tree.optional(s) if _name_of(s) in names else s)


@lru_cache(maxsize=4096)
def next_parts(order: Node) -> tuple[tuple[str, Node], ...]:
    """Each part that may come first, with the rest that must then follow it."""
    found: list[tuple[str, Node]] = []
    while isinstance(order, tree.Seq):
        found += [(name, tree.seq(rest, order.tail)) for name, rest in next_parts(order.head)]
        order = order.tail if order.head.nullable else tree.EMPTY
    match order:
        case tree.Symbol():
            found.append((order.name, tree.EMPTY))
        case tree.Alt():
            found += [pair for option in order.options for pair in next_parts(option)]
        case tree.Repeat():
            most = None if order.most is None else order.most - 1
            again = tree.repeat(order.body, max(0, order.least - 1), most)
            found += [(name, tree.seq(rest, again)) for name, rest in next_parts(order.body)]
    return tuple(dict.fromkeys(found))


def _name_of(leaf: Node) -> str:
    assert isinstance(leaf, tree.Symbol)
    return leaf.name
