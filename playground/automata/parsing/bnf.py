"""The rules of a `Syntax` as plain BNF productions, with their nullable, FIRST and FOLLOW sets.

Groups and repeats become helper rules, whose names begin with `$`. The sets are those of Aho, Lam,
Sethi and Ullman, "Compilers: Principles, Techniques, and Tools".

>>> from playground import Grammar
>>> bnf = BNF(Grammar('start: "a" "b"? "c"').syntax)
>>> sorted(bnf.follow["A"]), bnf.follow["C"]
(['B', 'C'], {'$end'})
"""

from collections.abc import Callable, Iterable

from playground.automata.regex import tree
from playground.automata.regex.dfa import LazyDFA
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import cached_property, check_deadline

ROOT = "$root"  # The augmented grammar's rule above the start rule.
BEGIN, END = "$begin", "$end"  # Markers for the two ends of the text.
Body = tuple[str, ...]


class BNF:
    def __init__(self, syntax: Syntax) -> None:
        self.terminals = frozenset(syntax.terminals)
        self.productions: list[tuple[str, Body]] = [(ROOT, (syntax.start,))]
        self._helpers: dict[tree.Node, str] = {}
        for name, body in syntax.rules.items():
            self._define(name, body.options if isinstance(body, tree.Alt) else [body])
        self.nullable: set[str] = set()
        if not syntax.first_match:  # A Lark terminal is never empty.
            self.nullable = {n for n, t in syntax.terminals.items() if _matches_empty(t.pattern)}
        self._until_fixed(self._update_nullable)

    @cached_property
    def follow(self) -> dict[str, set[str]]:
        """The terminals, and `END`, that can come right after each symbol or after `BEGIN`."""
        names = {*self.terminals, *(name for name, _ in self.productions)}
        first = {name: {name} & self.terminals for name in names}
        follow: dict[str, set[str]] = {name: set() for name in names} | {ROOT: {END}}

        def first_of(body: Body, if_nullable: Iterable[str] = ()) -> set[str]:
            found: set[str] = set()
            for name in body:
                found |= first[name]
                if name not in self.nullable:
                    return found
            return found.union(if_nullable)

        def update_follow(name: str, body: Body) -> bool:
            changed = False
            for index, symbol in enumerate(body):
                changed |= _add(follow[symbol], first_of(body[index + 1 :], follow[name]))
            return changed

        self._until_fixed(lambda name, body: _add(first[name], first_of(body)))
        self._until_fixed(update_follow)
        return follow | {BEGIN: first_of((ROOT,), [END])}

    def _update_nullable(self, name: str, body: Body) -> bool:
        return _add(self.nullable, [name] if self.nullable.issuperset(body) else [])

    def _until_fixed(self, update: Callable[[str, Body], bool]) -> None:
        """Apply `update` to every production, again and again until none reports a change."""
        order = list(self.productions)
        while sum(update(name, body) for name, body in order):
            order.reverse()  # Facts flow both up and down a long chain of rules.

    def _define(self, name: str, options: Iterable[tree.Node]) -> None:
        for option in options:
            check_deadline()
            self.productions.append((name, tuple(map(self._symbol, tree.items(option)))))

    def _symbol(self, node: tree.Node) -> str:
        if isinstance(node, tree.Symbol):
            return node.name
        if node not in self._helpers:
            name = self._helpers[node] = f"${len(self._helpers)}"
            if isinstance(node, tree.Repeat):
                self._define(name, _repeat_options(node, tree.symbol(name)))
            else:
                self._define(name, tree.children(node))
        return self._helpers[node]


def _repeat_options(node: tree.Repeat, itself: tree.Node) -> list[tree.Node]:
    """A counted repeat is split in halves, so that `x{n}` needs about log n rules."""
    least, most = node.least, node.most

    def times(low: int, high: int | None) -> tree.Node:
        return tree.repeat(node.body, low, high)

    if most is None and not least:  # Left recursion is the cheap kind for an Earley parser.
        return [tree.EMPTY, tree.seq(itself, node.body)]
    if least == most:
        half = least // 2
        return [tree.seq(times(half, half), times(least - half, least - half))]
    if least or most is None:
        return [tree.seq(times(least, least), times(0, None if most is None else most - least))]
    half = 1 << (most.bit_length() - 1)
    return [times(0, half - 1), tree.seq(times(half, half), times(0, most - half))]


def _matches_empty(pattern: tree.Node) -> bool:
    return pattern.nullable if pattern.plain else LazyDFA().fullmatch(pattern).exit is not None


def _add(members: set[str], more: Iterable[str]) -> bool:
    """Returns whether the set grew."""
    check_deadline()
    before = len(members)
    members.update(more)
    return len(members) > before
