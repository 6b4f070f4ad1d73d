"""The grammar rules for the arrays that meet a conjunction."""

from functools import cache

from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, optional, repeat, seq
from playground.constraints.schema.builder import RuleBuilder
from playground.constraints.schema.conjunction import Conjunction, all_of
from playground.constraints.schema.dnf import to_dnf
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.synthetic import synthesize
from playground.constraints.schema.validation import equality_key

MAX_UNIQUE_VALUES = 8  # Each subset of them needs a rule.


def lower_array(to: RuleBuilder, term: Conjunction) -> Node:
    """`uniqueItems` and `contains` are followed in one simple case each, and else deferred."""
    least, most = term.size_range("Items")
    contains = [k for k in term.keywords("contains") if _min_contains(k) or _has_max_contains(k)]
    least = max([least, *map(_min_contains, contains)])

    unique = [k for k in term.keywords("uniqueItems") if k.value and most not in (0, 1)]
    if unique and not term.prefix_length:
        enums = [item.enum for item in to_dnf(term.member(0))]
        if None not in enums:
            listed = [value for enum in enums for value in enum or ()]
            values = list({equality_key(value): value for value in listed}.values())
            scalars = not any(isinstance(value, dict | list) for value in values)
            if (
                scalars
                and len(values) <= MAX_UNIQUE_VALUES
                and not contains
                and to.can_afford_subsets()
            ):
                constants = (synthesize(unique[0], {"const": value}) for value in values)
                items = [to.value(all_of(term.member(0), [constant])) for constant in constants]
                return _unique_items(to, items, least, most)
            most = min(len(listed), most or len(listed))  # A longer array must repeat a value.
    to.defer(unique)

    if len(contains) == 1 and most is None and not term.prefix_length:
        (keyword,) = contains
        if least == _min_contains(keyword) and not _has_max_contains(keyword):
            return _containing(to, term, keyword)
    to.defer(contains)
    return _positional_items(to, term, least, most)


def _positional_items(to: RuleBuilder, term: Conjunction, least: int, most: int | None) -> Node:
    """A rule for each of the first items, built from the last one back, and then a repeat."""
    if most is not None and most < least:
        return NOTHING
    count = max(term.prefix_length, 1)
    count = count if most is None else min(count, most)
    rest = EMPTY
    if most != count:
        another = seq(to.comma, to.value(term.member(count)))
        rest = repeat(another, max(least - count, 0), None if most is None else most - count)
    for index in reversed(range(count)):
        item = to.value(term.member(index))
        rest = seq(to.comma, item, rest) if index else seq(item, rest, to.gap)
        rest = to.rule(rest if index < least else optional(rest))
    return to.enclosed("[]", rest)


def _unique_items(to: RuleBuilder, items: list[Node], least: int, most: int | None) -> Node:
    """Each item at most once. There is a rule for each set of items that is already written."""

    @cache
    def after(written: frozenset[int]) -> Node:
        left = [] if len(written) == most else [i for i in range(len(items)) if i not in written]
        comma, gap = (to.comma, to.gap) if written else (EMPTY, EMPTY)
        more = (seq(comma, items[i], after(written | {i})) for i in left)
        return to.rule(alt(*more, gap if len(written) >= least else NOTHING))

    return to.enclosed("[]", after(frozenset()))


def _containing(to: RuleBuilder, term: Conjunction, contains: Keyword) -> Node:
    """`minContains` runs of items that each end with a match, and then any more items."""
    item = to.value(term.member(0))
    match = to.value(all_of(term.member(0), [contains.subschema.child("contains")]))
    run = seq(repeat(seq(item, to.comma)), match)
    more_runs = _min_contains(contains) - 1
    runs = seq(run, repeat(seq(to.comma, run), more_runs, more_runs))
    return to.enclosed("[]", seq(runs, repeat(seq(to.comma, item)), to.gap))


def _min_contains(contains: Keyword) -> int:
    return int(contains.subschema.keywords.get("minContains", 1))


def _has_max_contains(contains: Keyword) -> bool:
    return "maxContains" in contains.subschema.keywords
