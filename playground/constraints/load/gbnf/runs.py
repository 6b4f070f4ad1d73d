"""Which repeats of a grammar with no lexer can be read as one greedy terminal.

A Lark terminal takes all that it can, so `[a-z]+ "s"` as two terminals would match nothing. One
character a terminal is always right, but makes slow masks. A greedy terminal is right where the
next character settles each choice inside the repeat, and whether it ends.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from playground.automata.regex import tree
from playground.automata.regex.tree import Chars, Node
from playground.automata.syntax import symbols
from playground.core.timeouts.deadline import tick

_LARGEST_RUN = 40  # Nodes. A larger one reads better as rules, and means the same.


class Runs:
    def __init__(self, rules: Mapping[str, Node]) -> None:
        self._rules = rules
        self._openings = dict.fromkeys(rules, (tree.NOTHING, False))
        self.follow = dict.fromkeys(rules, tree.NOTHING)
        self._flat: dict[str, Node] = {}
        self._find_openings()
        self._find_follows()
        self._flatten_rules()

    def parts(self, node: Node, follow: Chars) -> list[tuple[Node, Chars]]:
        """Each child, with the characters that may come after it."""
        tick()
        if isinstance(node, tree.Repeat):
            again = tree.NOTHING if node.most == 1 else self._opening(node.body)[0]
            return [(node.body, _either(follow, again))]
        found = []
        for child in reversed(tree.children(node)):
            found.append((child, follow))
            if isinstance(node, tree.Seq):
                first, nullable = self._opening(child)
                follow = _either(first, follow) if nullable else first
        return found[::-1]

    def terminal(self, node: tree.Repeat, follow: Chars) -> Node | None:
        """A pattern that reads the repeat's texts but the empty one, if a greedy one can."""
        flat = self._flattened(node)
        if not isinstance(flat, tree.Repeat) or not self._settled(flat, follow):
            return None
        return tree.repeat(flat.body, max(flat.least, 1), flat.most)

    def _settled(self, node: Node, follow: Chars) -> bool:
        rivals = []
        if isinstance(node, tree.Alt | tree.Repeat):
            if any(child.nullable for child in tree.children(node)):
                return False
            rivals = [self._opening(child)[0] for child in tree.children(node)]
        if isinstance(node, tree.Repeat) and node.least != node.most:
            rivals.append(follow)
        seen = tree.NOTHING
        for rival in rivals:
            if tree.shared(seen, rival) is not tree.NOTHING:
                return False
            seen = _either(seen, rival)
        return all(self._settled(*part) for part in self.parts(node, follow))

    def _opening(self, node: Node) -> tuple[Chars, bool]:
        """The characters with which it may begin, and whether it may be empty."""
        tick()
        if isinstance(node, Chars):
            return node, False
        if isinstance(node, tree.Symbol):
            return self._openings[node.name]
        found = []
        for child in tree.items(node) if isinstance(node, tree.Seq) else tree.children(node):
            found.append(self._opening(child))
            if isinstance(node, tree.Seq) and not found[-1][1]:
                break
        quantifier = any if isinstance(node, tree.Alt) else all
        nullable = node.nullable or quantifier(empty for _, empty in found)
        return _either(*(first for first, _ in found)), nullable

    def _find_openings(self) -> None:
        users: dict[str, dict[str, None]] = {name: {} for name in self._rules}
        for name, body in self._rules.items():
            for used in symbols(body):
                users[used][name] = None
        pending = dict.fromkeys(self._rules)
        while pending:
            name, _ = pending.popitem()
            if (opening := self._opening(self._rules[name])) != self._openings[name]:
                self._openings[name] = opening
                pending |= users[name]

    def _find_follows(self) -> None:
        pending = dict.fromkeys(reversed(list(self._rules)))
        while pending:
            name, _ = pending.popitem()
            for used, follow in self._uses(self._rules[name], self.follow[name]):
                if (wider := _either(self.follow[used], follow)) is not self.follow[used]:
                    self.follow[used], pending[used] = wider, None

    def _uses(self, node: Node, follow: Chars) -> Iterator[tuple[str, Chars]]:
        if isinstance(node, tree.Symbol):
            yield node.name, follow
        for part in self.parts(node, follow):
            yield from self._uses(*part)

    def _flatten_rules(self) -> None:
        order = TopologicalSorter({name: symbols(body) for name, body in self._rules.items()})
        with suppress(CycleError):  # The rules outside the cycles still come, in order.
            order.prepare()
        while ready := order.get_ready():
            self._flat |= {n: flat for n in ready if (flat := self._flattened(self._rules[n]))}
            order.done(*ready)

    def _flattened(self, node: Node) -> Node | None:
        """With its rules written out, if it is small and none of them is recursive."""
        if node.size > _LARGEST_RUN or not all(name in self._flat for name in symbols(node)):
            return None
        flat = tree.map_leaves(
            node, lambda leaf: self._flat[leaf.name] if isinstance(leaf, tree.Symbol) else leaf
        )
        return flat if flat.size <= _LARGEST_RUN else None


def _either(*sets: Chars) -> Chars:
    return tree.chars(span for members in sets for span in members.ranges)
