"""A syntax's rules as plain productions, and which terminals can stand next to each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from playground.automata.regex import tree
from playground.automata.regex.automaton import Automaton
from playground.automata.syntax import Syntax
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

ROOT, BEGIN, END = "$root", "$begin", "$end"
Production = tuple[str, tuple[str, ...]]


class Rules:
    """Names that begin with `$` are made here, for groups and repeats."""

    def __init__(self, syntax: Syntax) -> None:
        self.terminals = frozenset(syntax.terminals)
        self.productions: list[Production] = [(ROOT, (syntax.start,))]
        self._made: dict[tree.Node, str] = {}
        for name, body in syntax.rules.items():
            self._define(name, tree.children(body) if isinstance(body, tree.Alt) else [body])
        self.nullable = {
            n
            for n, t in syntax.terminals.items()
            if not syntax.first_match and _may_be_empty(t.pattern)
        }
        self._grow(lambda name, body: _add(self.nullable, [name] * self.nullable.issuperset(body)))

    @cached_property
    def follow(self) -> dict[str, set[str]]:
        """The terminals, and `END`, that can come right after each symbol or after `BEGIN`."""
        names = {*self.terminals, *(name for name, _ in self.productions)}
        first = {name: {name} & self.terminals for name in names}
        follow: dict[str, set[str]] = {name: set() for name in names} | {ROOT: {END}}

        def opening(body: tuple[str, ...], then: Iterable[str]) -> set[str]:
            found: set[str] = set()
            for name in body:
                found |= first[name]
                if name not in self.nullable:
                    return found
            return found.union(then)

        def spread(name: str, body: tuple[str, ...]) -> bool:
            return (
                sum(
                    _add(follow[s], opening(body[i + 1 :], follow[name]))
                    for i, s in enumerate(body)
                )
                > 0
            )

        self._grow(lambda name, body: _add(first[name], opening(body, ())))
        self._grow(spread)
        return follow | {BEGIN: opening((ROOT,), [END])}

    def _grow(self, update: Callable[[str, tuple[str, ...]], bool]) -> None:
        """Apply `update` to every production until none changes anything."""
        order = list(self.productions)
        while sum(update(name, body) for name, body in order):
            order.reverse()  # Facts flow both up and down a long chain of rules.

    def _define(self, name: str, options: Iterable[tree.Node]) -> None:
        for option in options:
            tick()
            self.productions.append((name, tuple(map(self._symbol, tree.items(option)))))

    def _symbol(self, node: tree.Node) -> str:
        if isinstance(node, tree.Symbol):
            return node.name
        if node not in self._made:
            name = self._made[node] = f"${len(self._made)}"
            if isinstance(node, tree.Repeat):
                self._define(name, _unrolled(node, tree.symbol(name)))
            else:
                self._define(name, tree.children(node))
        return self._made[node]


def _unrolled(node: tree.Repeat, itself: tree.Node) -> list[tree.Node]:
    """A counted repeat is split in halves, so that its rules grow with the log of the count."""
    body, least, most = node.body, node.least, node.most

    def times(least: int, most: int | None) -> tree.Node:
        return tree.repeat(body, least, most)

    if most is None and not least:
        return [tree.EMPTY, tree.seq(itself, body)]
    if least == most:
        return [tree.seq(times(least // 2, least // 2), times((least + 1) // 2, (least + 1) // 2))]
    if least or most is None:
        return [tree.seq(times(least, least), times(0, most and most - least))]
    half = 1 << most.bit_length() - 1
    return [times(0, half - 1), tree.seq(times(half, half), times(0, most - half))]


def _may_be_empty(pattern: tree.Node) -> bool:
    return pattern.nullable if pattern.plain else Automaton().whole(pattern).exit is not None


def _add(members: set[str], more: Iterable[str]) -> bool:
    tick()
    before = len(members)
    members.update(more)
    return len(members) > before
