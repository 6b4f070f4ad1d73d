"""The grammar rules of a schema's arrays and objects."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from playground.automata.regex import tree
from playground.automata.regex.automaton import is_empty
from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, optional, repeat, seq
from playground.constraints.schema import strings
from playground.constraints.schema.alternatives import shapes
from playground.constraints.schema.derived import Cause, cause_of, derived
from playground.constraints.schema.document import Part
from playground.constraints.schema.shapes import Parts, Shape, joined
from playground.constraints.schema.validation import identity

if TYPE_CHECKING:
    from playground.constraints.schema.lowering import Lowering

MOST_NAME_CLASSES = 256
MOST_TRACKED = 8
MOST_UNPLACED = 4
_NameClass = tuple[list[Node], list[Node], set[str]]


class Containers:
    def __init__(self, lowering: Lowering) -> None:
        self._to = lowering

    def array(self, shape: Shape) -> Node:
        least, most = shape.counts("Items")
        contains = [(p, int(p.keywords.get("minContains", 1))) for p, _ in shape.having("contains")]
        counted = [p for p, needed in contains if needed or "maxContains" in p.keywords]
        least = max([least, *(needed for _, needed in contains)])
        unique = [
            part for part, wanted in shape.having("uniqueItems") if wanted and most not in (0, 1)
        ]
        listed = (
            [item.listed for item in shapes(shape.item(0))]
            if unique and not shape.prefix_length
            else [None]
        )
        if None not in listed and not counted:
            values = list({identity(v): v for group in listed for v in group or ()}.values())
            if len(values) <= MOST_TRACKED and not any(isinstance(v, dict | list) for v in values):
                cause = Cause(unique[0], "uniqueItems")
                parts = (joined(shape.item(0), [derived(cause, {"const": v})]) for v in values)
                return self._distinct(list(map(self._to.value, parts)), least, most)
        self._to.late += (Cause(part, "uniqueItems") for part in unique)
        if None not in listed:
            distinct = sum(len(values or ()) for values in listed)
            most = min(distinct, most or distinct)
        free = most is None and not shape.prefix_length
        if (
            len(counted) == 1
            and free
            and least == int(counted[0].keywords.get("minContains", 1))
            and "maxContains" not in counted[0].keywords
        ):
            return self._containing(shape.item(0), counted[0].child("contains"), least)
        self._to.late += (cause_of(part, "contains") for part in counted)
        if most is not None and most < least:
            return NOTHING
        count = (
            max(shape.prefix_length, 1) if most is None else min(max(shape.prefix_length, 1), most)
        )
        rest = EMPTY
        if most != count:
            more = seq(self._to.comma, self._to.value(shape.item(count)))
            rest = repeat(more, max(least - count, 0), None if most is None else most - count)
        for index in reversed(range(count)):
            item = self._to.value(shape.item(index))
            rest = seq(self._to.comma, item, rest) if index else seq(item, rest, self._to.gap)
            rest = self._to.rule(rest if index < least else optional(rest))
        return seq(self._to.mark("["), self._to.gap, rest, self._to.mark("]"))

    def _distinct(self, items: list[Node], least: int, most: int | None) -> Node:
        """A rule for each set of the listed values that is already written."""
        to = self._to

        @cache
        def after(written: frozenset[int]) -> Node:
            left = [i for i in range(len(items)) if i not in written and len(written) != most]
            comma, gap = (to.comma, to.gap) if written else (EMPTY, EMPTY)
            more = (seq(comma, items[i], after(written | {i})) for i in left)
            return to.rule(alt(*more, gap if len(written) >= least else NOTHING))

        return seq(to.mark("["), to.gap, after(frozenset()), to.mark("]"))

    def _containing(self, items: Parts, wanted: Part, count: int) -> Node:
        to = self._to
        item, hit = to.value(items), to.value(joined(items, [wanted]))
        run = seq(repeat(seq(item, to.comma)), hit)
        inside = seq(
            run, repeat(seq(to.comma, run), count - 1, count - 1), repeat(seq(to.comma, item))
        )
        return seq(to.mark("["), to.gap, inside, to.gap, to.mark("]"))

    def object(self, shape: Shape) -> Node:
        least, most = shape.counts("Properties")
        other = alt(*self._other_members(shape))
        if other is not NOTHING and least > len(shape.required) and least > 1:
            # An undeclared name could be written twice, and count once.
            self._to.late += (
                cause_of(p, "minProperties") for p, _ in shape.having("minProperties")
            )
        if least <= len(shape.required):
            least = 0
        if other is NOTHING and most is not None and most >= len(shape.names):
            most = None
        members = {name: self._member(shape, name) for name in shape.names}
        counted = bool(least) or most is not None
        if self._to.any_order:
            inside = self._in_any_order(shape, members, other, counted)
            return seq(self._to.mark("{"), self._to.gap, inside, self._to.mark("}"))
        # rests[n] is what may follow n members. Past the last entry, the count makes no difference.
        counts = range(min(max(least, 1, most or 0), len(shape.names) + 1) + 1)
        unplaced = [name for name in members if name not in shape.placed]
        if unplaced and len(unplaced) <= MOST_UNPLACED and not counted:
            rests = self._unordered(shape, {name: members.pop(name) for name in unplaced}, other)
        else:
            rests = [self._closing(other, count, least, most) for count in counts]
        for name, member in reversed(members.items()):
            skippable = name not in shape.required
            rests = [self._onward(member, skippable, rests, count, most) for count in counts]
        return seq(self._to.mark("{"), self._to.gap, rests[0], self._to.mark("}"))

    def _member(self, shape: Shape, name: str) -> Node:
        if not all(part.accepts(name) for part in shape.name_parts):
            return NOTHING
        return seq(self._to.constant(name), self._to.colon, self._to.value(shape.property(name)))

    def _in_any_order(
        self, shape: Shape, members: dict[str, Node], other: Node, counted: bool
    ) -> Node:
        """Each set of names already written needs a rule, so many names are checked late."""
        to = self._to
        for keyword in ("minProperties", "maxProperties") if counted else ():
            to.late += (cause_of(part, keyword) for part, _ in shape.having(keyword))
        if len(members) > MOST_TRACKED:
            to.late += (
                cause_of(part, k) for k in ("properties", "required") for part, _ in shape.having(k)
            )
            member = to.rule(alt(*members.values(), other))
            inside = seq(member, repeat(seq(to.comma, member)), to.gap)
            return inside if shape.required else optional(inside)
        return self._unordered(shape, members, other)[0]

    def _unordered(self, shape: Shape, members: dict[str, Node], other: Node) -> list[Node]:
        """The members in any order, among undeclared ones: as the first ones, and after others."""
        to, required = self._to, shape.required & members.keys()
        others = repeat(seq(to.comma, other))

        @cache
        def after(written: frozenset[str]) -> Node:
            left = (name for name in members if name not in written)
            more = (seq(to.comma, members[name], after(written | {name})) for name in left)
            return to.rule(seq(others, alt(*more, to.gap if required <= written else NOTHING)))

        firsts = (seq(member, after(frozenset([name]))) for name, member in members.items())
        first = alt(*firsts, seq(other, after(frozenset())), NOTHING if required else EMPTY)
        return [to.rule(first), after(frozenset())]

    def _onward(
        self, member: Node, skippable: bool, rests: list[Node], count: int, most: int | None
    ) -> Node:
        written = seq(self._to.comma, member) if count else member
        if most is not None and count >= most:
            written = NOTHING
        if count + 1 == len(rests):
            return self._to.rule(seq(optional(written) if skippable else written, rests[count]))
        return self._to.rule(
            alt(seq(written, rests[count + 1]), rests[count] if skippable else NOTHING)
        )

    def _closing(self, other: Node, count: int, least: int, most: int | None) -> Node:
        """The undeclared members that may follow `count` others, up to the brace."""
        if count == 0:
            some = seq(other, self._closing(other, 1, least, most))
            return self._to.rule(alt(some, NOTHING if least else EMPTY))
        room = None if most is None else most - count
        return seq(repeat(seq(self._to.comma, other), max(least - count, 0), room), self._to.gap)

    def _other_members(self, shape: Shape) -> Iterator[Node]:
        """One for each set of `patternProperties` that an undeclared name can match."""
        if not shape.name_patterns and self._value_of_other(shape, set()) is NOTHING:
            return
        declared = alt(*map(strings.exactly, shape.names))
        classes = _name_classes(shape, self._to.late)
        if classes is None:
            self._to.late += (
                cause_of(p, "patternProperties") for p, _ in shape.having("patternProperties")
            )
            name = self._to.terminal(
                tree.meet([strings.usual(tree.ANYTHING)], [declared]), "a property name"
            )
            yield seq(name, self._to.colon, self._to.value(()))
        for required, excluded, matched in classes or ():
            value = self._value_of_other(shape, matched)
            if value is not NOTHING:
                name = self._to.terminal(
                    tree.meet(required, [declared, *excluded]), "a property name"
                )
                yield seq(name, self._to.colon, value)

    def _value_of_other(self, shape: Shape, matched: set[str]) -> Node:
        mentioned = matched or shape.values("additionalProperties") or shape.name_parts
        if not mentioned and not self._to.silent_properties:
            self._to.left_out_properties = True
            return NOTHING
        return self._to.value(shape.member(None, matched))


def _name_classes(shape: Shape, late: list[Cause]) -> list[_NameClass] | None:
    """What names must match and must not, and the `patternProperties` that they then match.

    None if the patterns are too hard, or overlap in too many ways.
    """
    classes: list[_NameClass] = []
    for names in shapes(shape.name_parts):
        if names.listed is not None:
            listed = (strings.exactly(name) for name in names.listed if isinstance(name, str))
            classes.append(([alt(*listed)], [], set()))
        elif "string" in names.types:
            late += names.late
            required, excluded = strings.conditions(names, late) if names.parts else ([], [])
            classes.append(([strings.usual(tree.ANYTHING), *required], excluded, set()))
    for source in shape.name_patterns:
        if (pattern := strings.searched(source)) is None:
            return None
        split = [([*yes, pattern], no, matched | {source}) for yes, no, matched in classes]
        split += [(yes, [*no, pattern], matched) for yes, no, matched in classes]
        classes = [
            (yes, no, matched) for yes, no, matched in split if not is_empty(tree.meet(yes, no))
        ]
        if len(classes) > MOST_NAME_CLASSES:
            return None
    return classes
