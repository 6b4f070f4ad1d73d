"""The grammar rules for the objects that meet a conjunction.

Declared properties come in the schema's order, and undeclared ones after them. That takes two
rules for each property. Any order takes a rule for each set of properties, so it suits only a few.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from playground.automata.regex import tree
from playground.automata.regex.dfa import is_empty
from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, optional, repeat, seq
from playground.constraints.schema.builder import RuleBuilder
from playground.constraints.schema.conjunction import MAX_UNORDERED_NAMES, Conjunction
from playground.constraints.schema.dnf import to_dnf
from playground.constraints.schema.strings import Quoting, required_and_excluded

MAX_NAME_CLASSES = 256
MAX_PATTERNS_PER_NAME = 3  # The automaton for a name that matches n of them has 2ⁿ states or more.
MAX_ANY_ORDER_NAMES = 8
_WORK_PER_OVERLAP = 100  # Of patterns for names. Each needs automata of its own.


class _NameClass(NamedTuple):
    """The undeclared names that match the same `patternProperties`, and so share a subschema."""

    required: list[Node]
    excluded: list[Node]
    matched_patterns: tuple[str, ...] = ()


def lower_object(to: RuleBuilder, term: Conjunction) -> Node:
    least, most = term.size_range("Properties")
    undeclared = alt(*(m for each in to.key_quotings for m in _undeclared_members(to, term, each)))
    # Drop the counts that the required and the declared names already ensure.
    if least <= len(term.required):
        least = 0
    if undeclared is NOTHING and most is not None and most >= len(term.names):
        most = None
    if undeclared is not NOTHING and least > 1:  # A name could be written twice, and count once.
        to.defer(term.keywords("minProperties"))
    members = {name: _declared_member(to, term, name) for name in term.names}
    if not to.any_order:
        if not to.budget.spend(len(members) * (_highest_count(members, least, most) - 1)):
            to.defer(term.keywords("minProperties", "maxProperties"))
            least, most = min(least, 1), None
        return to.enclosed("{}", _in_schema_order(to, term, members, undeclared, least, most))
    if least or most is not None:
        to.defer(term.keywords("minProperties", "maxProperties"))
    if len(members) <= MAX_ANY_ORDER_NAMES and to.can_afford_subsets():
        return to.enclosed("{}", _in_any_order(to, term, members, undeclared)[0])
    # There are too many names to track which are written, so any may come, and come again.
    to.defer(term.keywords("properties", "required"))
    member = to.rule(alt(*members.values(), undeclared))
    inside = seq(member, repeat(seq(to.comma, member)), to.gap)
    return to.enclosed("{}", inside if term.required else optional(inside))


def _in_schema_order(
    to: RuleBuilder,
    term: Conjunction,
    members: dict[str, Node],
    undeclared: Node,
    least: int,
    most: int | None,
) -> Node:
    """The declared members, and then `rests[n]`, which is what may follow once n are written.

    The count decides whether a comma comes first, and whether `least` and `most` are met.
    """
    highest = _highest_count(members, least, most)

    def undeclared_tail(count: int) -> Node:
        if count == 0:
            return to.rule(alt(seq(undeclared, undeclared_tail(1)), NOTHING if least else EMPTY))
        room = None if most is None else most - count
        return seq(repeat(seq(to.comma, undeclared), max(least - count, 0), room), to.gap)

    def some_of(names: tuple[str, ...]) -> dict[int, Node]:
        """For each count, the ways to write so many of these members.

        The names are split in halves. In a chain of rules, each member would lie a level deeper
        than the last, and a parser would have to close all those levels after each value.
        """
        if len(names) < 2:
            skipped = {} if term.required.intersection(names) else {0: EMPTY}
            return skipped | ({1: members[names[0]]} if names and most != 0 else {})
        firsts, seconds = some_of(names[: len(names) // 2]), some_of(names[len(names) // 2 :])
        options: dict[int, list[Node]] = defaultdict(list)
        for written, first in firsts.items():
            endings: dict[int, list[Node]] = defaultdict(list)
            for more, second in seconds.items():
                if most is None or written + more <= most:
                    ending = seq(to.comma, second) if written and more else second
                    endings[min(written + more, highest)].append(ending)
            for count, ending_options in endings.items():
                options[count].append(seq(first, alt(*ending_options)))
        return {n: to.rule(alt(*options[n])) if n else EMPTY for n in options}

    unordered = {name: members[name] for name in members if name not in term.ordered_names}
    if 0 < len(unordered) <= MAX_UNORDERED_NAMES and not least and most is None:
        names = list(term.ordered_names)
        rests = _in_any_order(to, term, unordered, undeclared)
    else:
        names = list(members)
        rests = [undeclared_tail(count) for count in range(highest + 1)]
    starts = (start for order in to.orders(names) for start in some_of(order).items())
    return alt(*(seq(declared, rests[count]) for count, declared in starts))


def _highest_count(members: dict[str, Node], least: int, most: int | None) -> int:
    """Beyond so many written members, their number makes no difference."""
    return min(max(least, 1, most or 0), len(members) + 1)


def _in_any_order(
    to: RuleBuilder, term: Conjunction, members: dict[str, Node], undeclared: Node
) -> list[Node]:
    """Each member at most once, among undeclared ones: at an object's start, and further on."""
    required = term.required & members.keys()
    any_undeclared = repeat(seq(to.comma, undeclared))

    @cache
    def after(written: frozenset[str]) -> Node:
        left = (name for name in members if name not in written)
        more = (seq(to.comma, members[name], after(written | {name})) for name in left)
        return to.rule(seq(any_undeclared, alt(*more, to.gap if required <= written else NOTHING)))

    firsts = (seq(member, after(frozenset([name]))) for name, member in members.items())
    start = alt(*firsts, seq(undeclared, after(frozenset())), NOTHING if required else EMPTY)
    return [to.rule(start), after(frozenset())]


def _declared_member(to: RuleBuilder, term: Conjunction, name: str) -> Node:
    if not all(subschema.accepts(name) for subschema in term.name_subschemas):
        return NOTHING
    return to.rule(seq(to.key(name), to.colon, to.value(term.member(name))))


def _undeclared_members(to: RuleBuilder, term: Conjunction, quoting: Quoting) -> Iterator[Node]:
    """A `"name": value` for each class of undeclared names."""

    def value_for(matched_patterns: tuple[str, ...]) -> Node:
        explicit = matched_patterns or term.values("additionalProperties") or term.name_subschemas
        if not explicit and not to.implicit_properties:
            to.omitted_implicit_properties = True
            return NOTHING
        return to.value(term.undeclared_member(matched_patterns))

    def name_for(required: list[Node], excluded: list[Node]) -> Node:
        pattern = tree.intersection(required, [declared, *excluded, *quoting.excluded])
        return to.key_matching(pattern, "a property name")

    if not term.name_patterns and value_for(()) is NOTHING:
        return
    declared = alt(*(to.exactly(quoting, name) for name in term.names))
    classes = _name_classes(to, term, quoting)
    if classes is None:
        to.defer(term.keywords("patternProperties"))
        yield seq(name_for([quoting.around(tree.ANYTHING)], []), to.colon, to.value(()))
    for required, excluded, matched_patterns in classes or ():
        if (value := value_for(matched_patterns)) is not NOTHING:
            yield seq(name_for(required, excluded), to.colon, value)


def _name_classes(to: RuleBuilder, term: Conjunction, quoting: Quoting) -> list[_NameClass] | None:
    """Take the names that `propertyNames` allows, and split them by each pattern in turn.

    None if a pattern is not regular, or if the patterns overlap in too many ways.
    """
    classes = []
    for names in to_dnf(term.name_subschemas):
        if names.enum is not None:
            listed = (quoting.exactly(name) for name in names.enum if isinstance(name, str))
            classes.append(_NameClass([alt(*listed)], []))
        elif "string" in names.types:
            to.defer(names.deferred)
            yes, no = (
                required_and_excluded(names, to.deferred, quoting) if names.subschemas else ([], [])
            )
            classes.append(_NameClass([quoting.around(tree.ANYTHING), *yes], no))
    for source in term.name_patterns:
        if (pattern := quoting.containing_match(source)) is None:
            return None
        crowded = (c for c in classes if len(c.matched_patterns) == MAX_PATTERNS_PER_NAME)
        overflows = any(all(_overlap(pattern, other) for other in c.required) for c in crowded)
        if overflows and not to.budget.pays_for_anything():
            return None
        split = [_split_class(each, source, pattern) for each in classes]
        classes = [part for parts in split for part in parts]
        matching = (matched for _, _, matched in classes if source in matched)
        overlaps = sum(len(matched) - 1 for matched in matching)
        if len(classes) > MAX_NAME_CLASSES or not to.budget.spend(overlaps * _WORK_PER_OVERLAP):
            return None
    return classes


def _split_class(names: _NameClass, source: str, pattern: Node) -> list[_NameClass]:
    """Those of the names that match the pattern, and the others, where there are any."""
    required, excluded, matched = names
    if not all(_overlap(pattern, other) for other in required):
        return [names]
    relevant = [other for other in excluded if _overlap(pattern, other)]
    inside = _NameClass([*required, pattern], relevant, (*matched, source))
    if is_empty(tree.intersection(inside.required, inside.excluded)):
        return [names]
    outside = _NameClass(required, [*excluded, pattern], matched)
    return (
        [inside] if is_empty(tree.intersection(required, outside.excluded)) else [inside, outside]
    )


def _overlap(pattern: Node, other: Node) -> bool:
    return not is_empty(tree.intersection([other, pattern]))
