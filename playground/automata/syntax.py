"""The one form that engines are fed: grammar rules over regular terminals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from playground.automata.regex import tree
from playground.automata.regex.search import reachable
from playground.automata.regex.tree import Node
from playground.core.timeouts.deadline import tick


@dataclass(frozen=True)
class Terminal:
    """`label` is what a message calls it. `rank` and `text` say how Lark's LALR lexer treats it."""

    pattern: Node
    label: str
    line: int | None = None
    priority: int = 0
    rank: int = 0
    text: str | None = None

    @property
    def irregular_construct(self) -> str | None:
        return tree.irregular_construct(self.pattern)


@dataclass(frozen=True, eq=False)
class Syntax:
    """Rule bodies are patterns over `Symbol`s. Terminals named in `ignore` may stand anywhere.

    With `first_match`, a terminal takes the text that `re.match` takes, as in Lark. Without it, a
    terminal takes any text that it matches whole.
    """

    start: str
    rules: Mapping[str, Node]
    terminals: Mapping[str, Terminal]
    ignore: tuple[str, ...] = ()
    first_match: bool = False
    rule_lines: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of_pattern(pattern: Node, label: str) -> Syntax:
        return Syntax("start", {"start": tree.symbol("TEXT")}, {"TEXT": Terminal(pattern, label)})

    @property
    def is_empty(self) -> bool:
        """For a pruned syntax: whether its rules derive nothing."""
        return self.start not in self.rules

    def pruned(self) -> Syntax:
        """Without the rules that can never finish, or that the start rule never uses."""
        productive = self._productive()

        def keep(leaf: Node) -> Node:
            return leaf if _name(leaf) in productive else tree.NOTHING

        rules = {n: tree.map_leaves(b, keep) for n, b in self.rules.items() if n in productive}
        everything = len(rules) + len(self.terminals) + 1
        used = set(reachable([self.start], lambda n: symbols(rules.get(n, tree.EMPTY)), everything))
        used.update(self.ignore)
        return replace(
            self,
            rules={name: body for name, body in rules.items() if name in used},
            terminals={n: t for n, t in self.terminals.items() if n in used and n in productive},
            ignore=tuple(name for name in self.ignore if name in productive),
        )

    def _productive(self) -> set[str]:
        productive = {n for n, t in self.terminals.items() if t.pattern is not tree.NOTHING}
        users: dict[str, list[str]] = {}
        for name, body in self.rules.items():
            for used in symbols(body):
                users.setdefault(used, []).append(name)

        def finishes(node: Node) -> bool:
            tick()
            if isinstance(node, tree.Symbol):
                return node.name in productive
            quantifier = any if isinstance(node, tree.Alt) else all
            inner = node is not tree.NOTHING and quantifier(map(finishes, tree.children(node)))
            return node.nullable or inner

        pending = dict.fromkeys(self.rules)
        while pending:
            name, _ = pending.popitem()
            if name not in productive and finishes(self.rules[name]):
                productive.add(name)
                pending |= dict.fromkeys(users.get(name, ()))
        return productive


def symbols(body: Node) -> list[str]:
    """The names that a rule's body uses."""
    return [node.name for node in tree.descendants(body) if isinstance(node, tree.Symbol)]


def _name(leaf: Node) -> str:
    assert isinstance(leaf, tree.Symbol)
    return leaf.name
