"""Write a schema as grammar rules, one for each set of parts that can apply to a value."""

from __future__ import annotations

import json
import math
from decimal import Decimal
from itertools import permutations
from typing import Any

from playground.automata.regex import tree
from playground.automata.regex.automaton import is_empty
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, literal, optional, seq
from playground.automata.syntax import Syntax, Terminal
from playground.constraints.schema import numbers, strings
from playground.constraints.schema.alternatives import shapes
from playground.constraints.schema.containers import Containers
from playground.constraints.schema.derived import Cause, cause_of
from playground.constraints.schema.shapes import Parts, Shape, type_of
from playground.core.errors import UnsupportedConstraint

MOST_RULES = 50_000
_GAP = parse(r" |\n[ \t]{0,32}")


class Lowering:
    """With `silent_properties` off, an object gets only properties that the schema mentions."""

    def __init__(
        self, whitespace: str, any_order: bool = False, silent_properties: bool = True
    ) -> None:
        self.any_order = any_order
        self.silent_properties = silent_properties
        self.left_out_properties = False
        self.late: list[Cause] = []  # The keywords that the rules do not fully follow.
        self._containers = Containers(self)
        self._rules: dict[str, Node] = {}
        self._terminals: dict[str, Terminal] = {}
        self._symbols: dict[Node | Parts, Node] = {}
        self._pending: list[tuple[str, Parts]] = []
        self.gap = (
            optional(self.terminal(_GAP, "white space")) if whitespace == "flexible" else EMPTY
        )
        after = " " if whitespace == "spaced" else ""
        self.comma = seq(self.gap, self.mark("," + after), self.gap)
        self.colon = seq(self.gap, self.mark(":" + after), self.gap)

    def syntax(self, start: Node) -> Syntax:
        self._rules["start"] = start
        while self._pending:
            name, parts = self._pending.pop()
            self._rules[name] = alt(*map(self._shape, shapes(parts)))
        return Syntax("start", self._rules, self._terminals)

    def value(self, parts: Parts) -> Node:
        if any(part.schema is False for part in parts):
            return NOTHING
        if parts not in self._symbols:
            self._pending.append((f"rule{len(self._rules)}", parts))
            self._symbols[parts] = self.rule(NOTHING)
        return self._symbols[parts]

    def rule(self, body: Node) -> Node:
        if len(self._rules) > MOST_RULES:
            raise UnsupportedConstraint(
                f"The schema needs more than {MOST_RULES:,} grammar rules.",
                hint="Simplify its nested anyOf and allOf, or its minProperties and maxProperties.",
            )
        name = f"rule{len(self._rules)}"
        self._rules[name] = body
        return tree.symbol(name)

    def terminal(self, pattern: Node, label: str) -> Node:
        if pattern not in self._symbols:
            name = f"TERMINAL{len(self._terminals)}"
            self._terminals[name] = Terminal(NOTHING if is_empty(pattern) else pattern, label)
            self._symbols[pattern] = tree.symbol(name)
        return self._symbols[pattern]

    def mark(self, text: str) -> Node:
        return self.terminal(literal(text), text.strip())

    def _shape(self, shape: Shape) -> Node:
        if shape.listed is not None:
            return self._listed(shape)
        self.late += shape.late
        for part, values in shape.having("$except"):
            self.late += (
                cause_of(part, "enum")
                for v in values
                if type_of(v) in shape.types & {"array", "object"}
            )
        place = f" at {shape.parts[-1].pointer()}" if shape.parts else ""
        types, options = shape.types, []
        if "object" in types:
            options.append(self._containers.object(shape))
        if "array" in types:
            options.append(self._containers.array(shape))
        if "string" in types:
            options.append(self.terminal(strings.spellings(shape, self.late), "the string" + place))
        if types & {"integer", "fraction"}:
            options.append(self.terminal(numbers.spellings(shape, self.late), "the number" + place))
        for word in (True, False, None):
            if type_of(word) in types and not any(word is value for value in shape.excepted):
                options.append(self.mark(json.dumps(word)))
        return alt(*options)

    def _listed(self, shape: Shape) -> Node:
        scalars, others = [], []
        for value in shape.listed or ():
            if isinstance(value, dict | list):
                others.append(self.constant(value))
                continue
            # A whole number may also be written with ".0" where fractions are allowed.
            whole = type(value) in (int, float) and value % 1 == 0 and abs(value) < 2**53
            forms = (
                [int(value), float(value)]
                if whole and "fraction" in shape.types
                else [_plain(value)]
            )
            scalars += [_scalar(form) for form in forms if len(forms) == 1 or _fits(shape, form)]
        return alt(self.terminal(alt(*scalars), "a listed value"), *others)

    def constant(self, value: Any) -> Node:
        if isinstance(value, list):
            members, brackets = list(map(self.constant, value)), "[]"
        elif isinstance(value, dict):
            pairs = ((self.constant(k), self.constant(v)) for k, v in value.items())
            members, brackets = [seq(key, self.colon, member) for key, member in pairs], "{}"
        else:
            return self.terminal(_scalar(_plain(value)), json.dumps(value, ensure_ascii=False))
        free = self.any_order and brackets == "{}" and len(members) <= 5
        orders = permutations(members) if free else [members]
        inside = alt(*(seq(*[n for m in order for n in (self.comma, m)][1:]) for order in orders))
        inside = seq(inside, self.gap) if members else EMPTY
        return seq(self.mark(brackets[0]), self.gap, inside, self.mark(brackets[1]))


def _fits(shape: Shape, number: int | float) -> bool:
    """Draft 4 tells 1 from 1.0, and `type` alone has been dealt with."""
    judges = (part for part in shape.parts if part.keywords.keys() - {"enum", "const", "type"})
    return all(part.accepts(number) for part in judges)


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scalar(value: Any) -> Node:
    if isinstance(value, float):
        if math.isinf(value):  # Infinity, which is how json.loads reads 1e999.
            return NOTHING
        return alt(literal(repr(value)), literal(format(Decimal(repr(value)), "f")))
    return literal(json.dumps(value, ensure_ascii=False))
