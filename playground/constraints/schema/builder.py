"""Collect the rules and terminals of a JSON grammar, and write its punctuation and constants."""

import json
import math
from collections import deque
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cache
from itertools import permutations
from typing import Any

from playground.automata.regex import tree
from playground.automata.regex.dfa import is_empty
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, literal, optional, seq
from playground.automata.syntax import Terminal
from playground.constraints.schema.budget import WORK_PER_SUBSCHEMA, Budget
from playground.constraints.schema.conjunction import AllOf
from playground.constraints.schema.document import Keyword, SchemaDocument
from playground.constraints.schema.sharing import representative
from playground.constraints.schema.strings import JSON, Quoting
from playground.core.errors import UnsupportedConstraint

MAX_RULES = 50_000
_MANY_RULES = 10_000
_MAX_PERMUTED_MEMBERS = 5
_WHITE_SPACE = parse(r" |\n[ \t]{0,32}")


class RuleBuilder:
    """Each method returns a tree of grammar symbols, for use in the body of a rule.

    An *implicit* property is one that an object may have only because its schema says nothing
    about `additionalProperties`. Some engines cannot take those, and turn them off.

    Some models write the arguments of a tool call in another notation than JSON. A subclass gives
    that by changing the punctuation and these attributes.
    """

    quotings: tuple[Quoting, ...] = (JSON,)
    key_quotings: tuple[Quoting, ...] = (JSON,)
    python_words = False  # Whether true, false and null may also be True, False and None.
    sorts_keys = False  # Whether properties may also come in the order of the alphabet.

    def __init__(
        self, whitespace: str, any_order: bool = False, implicit_properties: bool = True
    ) -> None:
        self.any_order = any_order
        self.implicit_properties = implicit_properties
        self.omitted_implicit_properties = False
        self.deferred: list[Keyword] = []  # The keywords that the rules do not fully follow.
        self.rules: dict[str, Node] = {}
        self.terminals: dict[str, Terminal] = {}
        self.worklist: deque[tuple[str, AllOf]] = deque()  # The rules that have no body yet.
        self.budget = Budget()
        self.exactly = cache(lambda quoting, text: quoting.exactly(text))
        self._documents: set[SchemaDocument] = set()
        self._values: dict[AllOf, Node] = {}
        self._rule_symbols: dict[Node, Node] = {}
        self._terminal_symbols: dict[Node, Node] = {}
        self.gap = EMPTY
        if whitespace == "flexible":
            self.gap = optional(self.terminal(_WHITE_SPACE, "white space"))
        space = " " if whitespace == "spaced" else ""
        self.comma = self.rule(seq(self.gap, self.literal("," + space), self.gap))
        self.colon = self.rule(seq(self.gap, self.literal(":" + space), self.gap))

    def can_afford_subsets(self) -> bool:
        """Whether a value may still get a rule for each subset of its members."""
        return len(self.rules) <= _MANY_RULES or self.budget.pays_for_anything()

    def defer(self, keywords: Iterable[Keyword]) -> None:
        self.deferred += (keyword.origin for keyword in keywords)

    def value(self, subschemas: AllOf) -> Node:
        """The rule for a value that meets the subschemas.

        Its body is written later, from the worklist. So a recursive schema finds its own rule.
        """
        if any(subschema.schema is False for subschema in subschemas):
            return NOTHING
        key = tuple(map(representative, subschemas))
        if key not in self._values:
            for document in {subschema.document for subschema in subschemas} - self._documents:
                self._documents.add(document)
                self.budget.left += WORK_PER_SUBSCHEMA * len(document.subschemas)
            name = self._new_rule(NOTHING)
            self.worklist.append((name, subschemas))
            self._values[key] = tree.symbol(name)
        return self._values[key]

    def rule(self, body: Node) -> Node:
        """A symbol for the body. Equal bodies share one."""
        if body is NOTHING or isinstance(body, tree.Symbol):
            return body
        if body not in self._rule_symbols:
            self._rule_symbols[body] = tree.symbol(self._new_rule(body))
        return self._rule_symbols[body]

    def _new_rule(self, body: Node) -> str:
        if len(self.rules) > MAX_RULES:
            raise UnsupportedConstraint(
                f"The schema needs more than {MAX_RULES:,} grammar rules.",
                hint="Leave out the properties and the branches that are not needed.",
            )
        name = f"rule{len(self.rules)}"
        self.rules[name] = body
        return name

    def terminal(self, pattern: Node, label: str) -> Node:
        if pattern not in self._terminal_symbols:
            name = f"TERMINAL{len(self.terminals)}"
            self.terminals[name] = Terminal(NOTHING if is_empty(pattern) else pattern, label)
            self._terminal_symbols[pattern] = tree.symbol(name)
        return self._terminal_symbols[pattern]

    def literal(self, text: str) -> Node:
        return self.terminal(literal(text), text.strip())

    def enclosed(self, brackets: str, inside: Node) -> Node:
        """`inside` between "[]" or "{}". Unless it is empty, it ends with a `gap` of its own."""
        return seq(self.literal(brackets[0]), self.gap, inside, self.literal(brackets[1]))

    def orders(self, names: Collection[str]) -> list[tuple[str, ...]]:
        """The orders in which declared properties may be written."""
        alphabetical = [sorted(names), sorted(names, key=str.lower)] if self.sorts_keys else []
        return list(dict.fromkeys(map(tuple, [names, *alphabetical])))

    def key(self, name: str) -> Node:
        pattern = alt(*(self.exactly(quoting, name) for quoting in self.key_quotings))
        return self.key_matching(pattern, json.dumps(name, ensure_ascii=False))

    def key_matching(self, pattern: Node, label: str) -> Node:
        return self.terminal(pattern, label)

    def scalar_pattern(self, value: Any) -> Node:
        """A float may be written with or without its exponent."""
        if isinstance(value, str):
            return alt(*(self.exactly(quoting, value) for quoting in self.quotings))
        if not isinstance(value, float):
            in_python = literal(repr(value)) if self.python_words else NOTHING
            return alt(literal(json.dumps(value)), in_python)
        if math.isinf(value):  # json.loads reads 1e999 as infinity.
            return NOTHING
        return alt(literal(repr(value)), literal(format(Decimal(repr(value)), "f")))

    def constant(self, value: Any) -> Node:
        """The texts of one JSON value."""
        if isinstance(value, list):
            orders = [list(map(self.constant, value))]
        elif isinstance(value, dict):
            members = {k: seq(self.key(k), self.colon, self.constant(value[k])) for k in value}
            is_permuted = self.any_order and len(value) <= _MAX_PERMUTED_MEMBERS
            names = permutations(value) if is_permuted else self.orders(value)
            orders = [[members[name] for name in order] for order in names]
        else:
            label = json.dumps(value, ensure_ascii=False)
            return self.terminal(self.scalar_pattern(int_if_whole(value)), label)
        inside = EMPTY
        if value:
            lists = (seq(first, *(seq(self.comma, m) for m in rest)) for first, *rest in orders)
            inside = seq(alt(*lists), self.gap)
        return self.enclosed("{}" if isinstance(value, dict) else "[]", inside)


def int_if_whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
