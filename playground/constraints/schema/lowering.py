"""Write a schema as grammar rules, one for each set of parts that can apply to a value."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from playground.constraints.schema import numbers, strings
from playground.constraints.schema.document import Document
from playground.constraints.schema.shapes import Parts, Shape, joined, shapes
from playground.constraints.schema.support import require_support, unsupported
from playground.constraints.syntax import Syntax, Terminal
from playground.errors import UnsupportedConstraint
from playground.patterns import tree
from playground.patterns.automaton import is_empty
from playground.patterns.parse import parse
from playground.patterns.tree import EMPTY, NOTHING, Node, alt, literal, optional, repeat, seq

MOST_RULES = 50_000
MOST_NAME_CLASSES = 256
_GAP = parse(r" |\n[ \t]{0,32}")


class Lowering:
    """With `silent_properties` off, an object gets only properties that the schema mentions."""

    def __init__(self, document: Document, whitespace: str, silent_properties: bool = True) -> None:
        self.left_out_properties = False
        self._document = document
        self._silent_properties = silent_properties
        self._rules: dict[str, Node] = {}
        self._terminals: dict[str, Terminal] = {}
        self._symbols: dict[Node | Parts, Node] = {}
        self._pending: list[tuple[str, Parts]] = []
        self._gap = (
            optional(self._terminal(_GAP, "white space")) if whitespace == "flexible" else EMPTY
        )
        after = " " if whitespace == "spaced" else ""
        self._comma = seq(self._gap, self._mark("," + after), self._gap)
        self._colon = seq(self._gap, self._mark(":" + after), self._gap)

    def syntax(self) -> Syntax:
        self._rules["start"] = self._value(joined([self._document.root]))
        while self._pending:
            name, parts = self._pending.pop()
            self._rules[name] = alt(*map(self._shape, shapes(parts)))
        return Syntax("start", self._rules, self._terminals)

    def _value(self, parts: Parts) -> Node:
        if any(part.schema is False for part in parts):
            return NOTHING
        if parts not in self._symbols:
            self._pending.append((f"rule{len(self._rules)}", parts))
            self._symbols[parts] = self._rule(NOTHING)
        return self._symbols[parts]

    def _rule(self, body: Node) -> Node:
        if len(self._rules) > MOST_RULES:
            raise UnsupportedConstraint(
                f"The schema needs more than {MOST_RULES:,} grammar rules.",
                hint="Simplify its nested anyOf and allOf, or its minProperties and maxProperties.",
            )
        name = f"rule{len(self._rules)}"
        self._rules[name] = body
        return tree.symbol(name)

    def _terminal(self, pattern: Node, label: str) -> Node:
        if pattern not in self._symbols:
            name = f"TERMINAL{len(self._terminals)}"
            self._terminals[name] = Terminal(NOTHING if is_empty(pattern) else pattern, label)
            self._symbols[pattern] = tree.symbol(name)
        return self._symbols[pattern]

    def _mark(self, text: str) -> Node:
        return self._terminal(literal(text), text.strip())

    def _shape(self, shape: Shape) -> Node:
        if shape.listed is not None:
            return self._listed(shape)
        require_support(shape)
        place = f" at {shape.parts[-1].pointer()}" if shape.parts else ""
        types, options = shape.types, []
        if "object" in types:
            options.append(self._object(shape))
        if "array" in types:
            options.append(self._array(shape))
        if "string" in types:
            options.append(
                self._terminal(tree.meet(strings.conditions(shape)), "the string" + place)
            )
        if "integer" in types:
            options.append(self._terminal(numbers.spellings(shape), "the number" + place))
        if "boolean" in types:
            options += self._mark("true"), self._mark("false")
        if "null" in types:
            options.append(self._mark("null"))
        return alt(*options)

    def _listed(self, shape: Shape) -> Node:
        scalars, others = [], []
        for value in shape.listed or ():
            if isinstance(value, dict | list):
                others.append(self._constant(value))
                continue
            # A whole number may also be written with ".0" where fractions are allowed.
            whole = type(value) in (int, float) and value % 1 == 0 and abs(value) < 2**53
            forms = (
                [int(value), float(value)]
                if whole and "fraction" in shape.types
                else [_plain(value)]
            )
            scalars += [_scalar(form) for form in forms if len(forms) == 1 or _fits(shape, form)]
        return alt(self._terminal(alt(*scalars), "a listed value"), *others)

    def _constant(self, value: Any) -> Node:
        if isinstance(value, list):
            members, brackets = list(map(self._constant, value)), "[]"
        elif isinstance(value, dict):
            pairs = ((self._constant(k), self._constant(v)) for k, v in value.items())
            members, brackets = [seq(key, self._colon, member) for key, member in pairs], "{}"
        else:
            return self._terminal(_scalar(_plain(value)), json.dumps(value, ensure_ascii=False))
        inside = [node for member in members for node in (self._comma, member)][1:]
        inside += [self._gap] if members else []
        return seq(self._mark(brackets[0]), self._gap, *inside, self._mark(brackets[1]))

    def _array(self, shape: Shape) -> Node:
        least, most = shape.counts("Items")
        if most is not None and most < least:
            return NOTHING
        count = (
            max(shape.prefix_length, 1) if most is None else min(max(shape.prefix_length, 1), most)
        )
        rest = EMPTY
        if most != count:
            more = seq(self._comma, self._value(shape.item(count)))
            rest = repeat(more, max(least - count, 0), None if most is None else most - count)
        for index in reversed(range(count)):
            item = self._value(shape.item(index))
            rest = seq(self._comma, item, rest) if index else seq(item, rest, self._gap)
            rest = self._rule(rest if index < least else optional(rest))
        return seq(self._mark("["), self._gap, rest, self._mark("]"))

    def _object(self, shape: Shape) -> Node:
        least, most = shape.counts("Properties")
        other = alt(*self._other_members(shape))
        if other is not NOTHING and least > len(shape.required) and least > 1:
            part, _ = max(shape.having("minProperties"), key=lambda pair: pair[1])
            raise unsupported(part, "minProperties", "an undeclared name could be written twice")
        if least <= len(shape.required):
            least = 0
        if other is NOTHING and most is not None and most >= len(shape.names):
            most = None
        # rests[n] is what may follow n members. Past the last entry, the count makes no difference.
        counts = range(min(max(least, 1, most or 0), len(shape.names) + 1) + 1)
        rests = [self._closing(other, count, least, most) for count in counts]
        for name in reversed(shape.names):
            member: Node = NOTHING
            if all(part.accepts(name) for part in shape.name_parts):
                member = seq(self._constant(name), self._colon, self._value(shape.property(name)))
            skippable = name not in shape.required
            rests = [self._onward(member, skippable, rests, count, most) for count in counts]
        return seq(self._mark("{"), self._gap, rests[0], self._mark("}"))

    def _onward(
        self, member: Node, skippable: bool, rests: list[Node], count: int, most: int | None
    ) -> Node:
        written = seq(self._comma, member) if count else member
        if most is not None and count >= most:
            written = NOTHING
        if count + 1 == len(rests):
            return self._rule(seq(optional(written) if skippable else written, rests[count]))
        return self._rule(
            alt(seq(written, rests[count + 1]), rests[count] if skippable else NOTHING)
        )

    def _closing(self, other: Node, count: int, least: int, most: int | None) -> Node:
        """The undeclared members that may follow `count` others, up to the brace."""
        if count == 0:
            some = seq(other, self._closing(other, 1, least, most))
            return self._rule(alt(some, NOTHING if least else EMPTY))
        room = None if most is None else most - count
        return seq(repeat(seq(self._comma, other), max(least - count, 0), room), self._gap)

    def _other_members(self, shape: Shape) -> Iterator[Node]:
        """One for each set of `patternProperties` that an undeclared name can match."""
        if not shape.name_patterns and self._value_of_other(shape, set()) is NOTHING:
            return
        declared = alt(*map(strings.exactly, shape.names))
        for required, excluded, matched in _name_classes(shape):
            value = self._value_of_other(shape, matched)
            if value is not NOTHING:
                name = self._terminal(tree.meet(required, [declared, *excluded]), "a property name")
                yield seq(name, self._colon, value)

    def _value_of_other(self, shape: Shape, matched: set[str]) -> Node:
        mentioned = matched or shape.values("additionalProperties") or shape.name_parts
        if not mentioned and not self._silent_properties:
            self.left_out_properties = True
            return NOTHING
        return self._value(shape.member(None, matched))


def _name_classes(shape: Shape) -> list[tuple[list[Node], list[Node], set[str]]]:
    """What names must match and must not, and the `patternProperties` that they then match."""
    classes: list[tuple[list[Node], list[Node], set[str]]] = []
    for names in shapes(shape.name_parts):
        if names.listed is not None:
            listed = (strings.exactly(name) for name in names.listed if isinstance(name, str))
            classes.append(([alt(*listed)], [], set()))
        elif "string" in names.types:
            require_support(names)
            limits = strings.conditions(names) if names.parts else []
            classes.append(([strings.usual(tree.ANYTHING), *limits], [], set()))
    for source in shape.name_patterns:
        part = next(p for p, patterns in shape.having("patternProperties") if source in patterns)
        pattern = strings.searched(source, part, "patternProperties")
        split = [([*yes, pattern], no, matched | {source}) for yes, no, matched in classes]
        split += [(yes, [*no, pattern], matched) for yes, no, matched in classes]
        classes = [
            (yes, no, matched) for yes, no, matched in split if not is_empty(tree.meet(yes, no))
        ]
        if len(classes) > MOST_NAME_CLASSES:
            why = f"its patterns overlap in more than {MOST_NAME_CLASSES} ways"
            raise unsupported(part, "patternProperties", why, "Anchor them with ^ and $.")
    return classes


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
