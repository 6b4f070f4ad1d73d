"""`Syntax`: a context-free grammar whose terminals are regular expressions.

Regexes, JSON Schemas and Lark grammars are all lowered to this one form, and every engine compiles
it. So an engine needs to know nothing of schemas, nor a schema of engines. As in Lark's EBNF, the
body of a rule is itself a regex tree, whose leaves name rules and terminals.

This is `start: "(" start ")" | NUMBER | stuck`, with a rule `stuck: "(" stuck` that never ends:

>>> from playground.automata.regex.tree import DIGIT, alt, literal, repeat, seq, symbol
>>> start, stuck, left, right, number = map(symbol, ["start", "stuck", "L", "R", "NUMBER"])
>>> rules = {"start": alt(seq(left, start, right), number, stuck), "stuck": seq(left, stuck)}
>>> terminals = {
...     "L": Terminal(literal("("), '"("'),
...     "R": Terminal(literal(")"), '")"'),
...     "NUMBER": Terminal(repeat(DIGIT, 1), "a number"),
... }
>>> list(Syntax("start", rules, terminals).pruned().rules)
['start']

Pruning is the removal of useless symbols (Hopcroft, Motwani and Ullman, "Introduction to Automata
Theory, Languages, and Computation"). Without it, a mask could lead into a rule with no way out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from playground.automata.graph import reachable
from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.core.timeouts.deadline import check_deadline


@dataclass(frozen=True)
class Terminal:
    pattern: Node
    label: str  # What a message calls it.
    line: int | None = None  # Where the grammar's source defines it.
    priority: int = 0  # The 2 of Lark's `NAME.2`.
    rank: int = 0  # Its place in the order in which Lark's LALR lexer tries the terminals.
    text: str | None = None  # Set if the terminal is one fixed string.

    @property
    def irregular_construct(self) -> str | None:
        return tree.irregular_construct(self.pattern)


@dataclass(frozen=True, eq=False)
class Syntax:
    start: str
    rules: Mapping[str, Node]
    terminals: Mapping[str, Terminal]
    ignore: tuple[str, ...] = ()  # Terminals that may stand anywhere, as with Lark's `%ignore`.
    # If True, as in Lark, a terminal takes what `re.match` takes: `[0-9]+` takes all of "12".
    # If False, it may take any text that it matches in full: "1" or "12".
    first_match: bool = False
    rule_lines: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of_pattern(pattern: Node, label: str) -> Syntax:
        """The grammar of a regex: one rule, with one terminal."""
        return Syntax("start", {"start": tree.symbol("TEXT")}, {"TEXT": Terminal(pattern, label)})

    @property
    def is_empty(self) -> bool:
        """Whether the rules derive no text at all. Ask this only of a pruned syntax."""
        return self.start not in self.rules

    def last_characters(self) -> tree.Chars:
        """Every character that can end an accepted text, and perhaps some more."""

        def at_the_end(node: Node) -> Iterator[Node]:
            if isinstance(node, tree.Symbol):
                name = node.name
                yield self.rules[name] if name in self.rules else self.terminals[name].pattern
            elif isinstance(node, tree.Seq):
                for item in reversed(tree.children(node)):
                    yield item
                    if self._surely_has_text(item):
                        break
            elif isinstance(node, tree.MultipleOf):
                yield tree.DIGIT
            elif isinstance(node, tree.Intersection):
                yield node.required[0] if node.required else tree.ANY
            elif not isinstance(node, tree.Lookaround):
                yield from tree.children(node)

        found = reachable(map(tree.symbol, [self.start, *self.ignore]), at_the_end)
        return tree.union(node for node in found if isinstance(node, tree.Chars))

    def _surely_has_text(self, node: Node) -> bool:
        if isinstance(node, tree.Symbol) and node.name in self.terminals:
            node = self.terminals[node.name].pattern
        return node.plain and not node.nullable and not symbols(node)

    def pruned(self) -> Syntax:
        """The same language, without the symbols that derive no text or cannot be reached."""
        uses = {name: symbols(body) for name, body in self.rules.items()}
        productive = self._productive_symbols(uses)

        def if_productive(leaf: Node) -> Node:
            assert isinstance(leaf, tree.Symbol)
            return leaf if leaf.name in productive else tree.NOTHING

        rules = {name: body for name, body in self.rules.items() if name in productive}
        for name, body in rules.items():
            if not productive.issuperset(uses[name]):
                rules[name] = tree.map_leaves(body, if_productive)
                uses[name] = symbols(rules[name])
        reached = reachable([self.start], lambda name: uses[name] if name in rules else ())
        useful = productive.intersection([*reached, *self.ignore])
        return replace(
            self,
            rules={name: body for name, body in rules.items() if name in useful},
            terminals={name: value for name, value in self.terminals.items() if name in useful},
            ignore=tuple(name for name in self.ignore if name in useful),
        )

    def _productive_symbols(self, uses: Mapping[str, list[str]]) -> set[str]:
        """The rules and terminals that derive some text: a fixed point, found with a worklist."""
        productive = {name for name, t in self.terminals.items() if t.pattern is not tree.NOTHING}
        used_by: dict[str, list[str]] = {}
        for name in self.rules:
            for used in uses[name]:
                used_by.setdefault(used, []).append(name)

        def derives_text(node: Node) -> bool:
            check_deadline()
            if node.nullable or node is tree.NOTHING:
                return node.nullable
            if isinstance(node, tree.Symbol):
                return node.name in productive
            quantifier = any if isinstance(node, tree.Alt) else all
            return quantifier(map(derives_text, tree.children(node)))

        worklist = dict.fromkeys(self.rules)  # An ordered set.
        while worklist:
            name, _ = worklist.popitem()
            if name not in productive and derives_text(self.rules[name]):
                productive.add(name)
                worklist |= dict.fromkeys(used_by.get(name, ()))
        return productive


def symbols(body: Node) -> list[str]:
    """The names that a rule's body uses."""
    return [node.name for node in tree.descendants(body) if isinstance(node, tree.Symbol)]
