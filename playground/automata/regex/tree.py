"""The abstract syntax tree of a regex, and of the body of a grammar rule.

Build nodes with the functions here, never with the classes. They are *smart constructors*, which
simplify as they build (Owens, Reppy and Turon, "Regular-expression derivatives re-examined", 2009).
They also intern nodes (hash-consing), so equal trees are one object and compare in constant time:

>>> alt(literal("a"), NOTHING, literal("b")) is one_of("ab")
True
>>> seq(literal("a"), EMPTY, literal("b")) is literal("ab")
True

A tree is *plain* if it has only the textbook's operators: sequence, choice and repetition. Every
engine can compile those. And every plain tree except `NOTHING` matches some text.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from playground.core.timeouts.deadline import check_deadline

LAST_CHARACTER = 0x10FFFF
Ranges = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    plain: bool
    nullable: bool  # It matches the empty text, whatever surrounds it.
    size: int  # About how many nodes it has, with shared subtrees counted each time.


@dataclass(frozen=True, eq=False, repr=False)
class Chars(Node):
    """A character class: sorted, inclusive ranges of code points. It never holds a surrogate."""

    ranges: Ranges

    def __contains__(self, code: int) -> bool:
        index = bisect_right(self.ranges, (code, LAST_CHARACTER))
        return index > 0 and code <= self.ranges[index - 1][1]


@dataclass(frozen=True, eq=False, repr=False)
class Marked(Chars):
    """A class that knows which part of a regex's source it came from, so a reason can quote it."""

    mark: int


@dataclass(frozen=True, eq=False, repr=False)
class Seq(Node):
    """Concatenation. It is a linked list, so that a derivative shares its tail and copies none."""

    head: Node
    tail: Node


@dataclass(frozen=True, eq=False, repr=False)
class Alt(Node):
    """Alternation. The options are in the order in which `re` tries them."""

    options: tuple[Node, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Node):
    body: Node
    least: int
    most: int | None  # None for no upper bound.
    lazy: bool


@dataclass(frozen=True, eq=False, repr=False)
class Lookaround(Node):
    """A lookahead or a lookbehind. Anchors and word boundaries are written with these."""

    body: Node
    behind: bool
    negated: bool


@dataclass(frozen=True, eq=False, repr=False)
class Intersection(Node):
    """The texts that match all of `required` and none of `excluded`. It is only ever a root."""

    required: tuple[Node, ...]
    excluded: tuple[Node, ...]


@dataclass(frozen=True, eq=False, repr=False)
class MultipleOf(Node):
    """The digits that, written after those of `remainder`, give `target` modulo `divisor`."""

    divisor: int
    remainder: int
    target: int


@dataclass(frozen=True, eq=False, repr=False)
class Irregular(Node):
    """A construct that our automata cannot follow, such as a backreference."""

    construct: str  # Its name in a message.
    template: str  # Its Python syntax, with `{}` for each of `parts`.
    parts: tuple[Node, ...]
    cover: Node  # An over-approximation: it matches all that the construct does, and maybe more.


@dataclass(frozen=True, eq=False, repr=False)
class Symbol(Node):
    """In the body of a grammar rule: a rule or a terminal, by name."""

    name: str


_N = TypeVar("_N", bound=Node)
_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _intern(kind: type[_N], plain: bool, nullable: bool, size: int, *fields: Any) -> _N:
    check_deadline()
    key = (kind, *fields)
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = kind(plain, nullable, size, *fields)
    return cast(_N, node)


def chars(ranges: Iterable[tuple[int, int]]) -> Chars:
    """The union of the ranges, less the surrogates D800 to DFFF, which UTF-8 cannot encode."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        elif low <= high:
            merged.append((low, high))
    below = [(low, min(high, 0xD7FF)) for low, high in merged if low <= 0xD7FF]
    above = [(max(low, 0xE000), high) for low, high in merged if high >= 0xE000]
    valid = (*below, *above)
    return _intern(Chars, True, False, 1 + len(valid) // 8, valid)


def marked(members: Chars, mark: int) -> Chars:
    return _intern(Marked, True, False, 1, members.ranges, mark) if members.ranges else members


def one_of(characters: str) -> Chars:
    return chars((ord(c), ord(c)) for c in characters)


def complement(members: Chars) -> Chars:
    """The gaps between the ranges."""
    edges = [-1, *(edge for pair in members.ranges for edge in pair), LAST_CHARACTER + 1]
    return chars((edges[i] + 1, edges[i + 1] - 1) for i in range(0, len(edges), 2))


def union(classes: Iterable[Chars]) -> Chars:
    return chars(pair for members in classes for pair in members.ranges)


def difference(members: Chars, removed: Chars) -> Chars:
    return complement(union([complement(members), removed]))


def overlap(left: Chars, right: Chars) -> Chars:
    return difference(left, complement(right))


NOTHING = chars([])  # ∅, which matches no text.
ANY = complement(NOTHING)  # Any one character.
DIGIT = one_of("0123456789")
EMPTY = _intern(Node, True, True, 0)  # ε, which matches the empty text.


def items(node: Node) -> Iterator[Node]:
    """The members of a sequence, or the node alone."""
    while isinstance(node, Seq):
        yield node.head
        node = node.tail
    if node is not EMPTY:
        yield node


def seq(*nodes: Node) -> Node:
    if NOTHING in nodes:
        return NOTHING
    tail = nodes[-1] if nodes else EMPTY
    for head in reversed([item for node in nodes[:-1] for item in items(node)]):
        if tail is EMPTY:
            tail = head
        else:
            plain = head.plain and tail.plain
            nullable = head.nullable and tail.nullable
            tail = _intern(Seq, plain, nullable, head.size + tail.size, head, tail)
    return tail


def literal(text: str) -> Node:
    return seq(*map(_single, text))


@lru_cache(maxsize=1024)
def _single(character: str) -> Chars:
    return one_of(character)


def alt(*nodes: Node) -> Node:
    flat = (o for node in nodes for o in (node.options if isinstance(node, Alt) else [node]))
    options = tuple(dict.fromkeys(option for option in flat if option is not NOTHING))
    if len(options) < 2:
        return options[0] if options else NOTHING
    if all(type(option) is Chars for option in options):  # `Marked` classes must stay apart.
        return union(cast(tuple[Chars, ...], options))
    plain = all(option.plain for option in options)
    nullable = any(option.nullable for option in options)
    return _intern(Alt, plain, nullable, 1 + sum(o.size for o in options), options)


def repeat(body: Node, least: int = 0, most: int | None = None, lazy: bool = False) -> Node:
    if most is not None and most < least:
        return NOTHING
    if most == 0 or body is EMPTY:
        return EMPTY
    if body is NOTHING:
        return NOTHING if least else EMPTY
    if least == most == 1:
        return body
    nullable = least == 0 or body.nullable
    return _intern(Repeat, body.plain, nullable, body.size + 1, body, least, most, lazy)


def optional(body: Node) -> Node:
    return repeat(body, 0, 1)


def lookaround(body: Node, *, behind: bool = False, negated: bool = False) -> Node:
    return _intern(Lookaround, False, False, body.size + 1, body, behind, negated)


def intersection(required: Iterable[Node], excluded: Iterable[Node] = ()) -> Node:
    wanted = tuple(dict.fromkeys(required))
    unwanted = tuple(node for node in dict.fromkeys(excluded) if node is not NOTHING)
    if NOTHING in wanted:
        return NOTHING
    if len(wanted) == 1 and not unwanted:
        return wanted[0]
    size = sum(node.size for node in wanted + unwanted)
    return _intern(Intersection, False, False, size, wanted, unwanted)


def multiple_of(divisor: int, remainder: int = 0, target: int = 0) -> Node:
    return _intern(MultipleOf, False, remainder == target, 1, divisor, remainder, target)


def irregular(construct: str, template: str, parts: tuple[Node, ...], cover: Node) -> Node:
    return _intern(Irregular, False, False, cover.size + 1, construct, template, parts, cover)


def symbol(name: str) -> Node:
    return _intern(Symbol, True, False, 1, name)


ANYTHING = repeat(ANY)  # Any text.
START = lookaround(ANY, behind=True, negated=True)  # \A
END = lookaround(ANY, negated=True)  # \Z
DOLLAR = lookaround(seq(optional(literal("\n")), END))  # $ also matches before a final newline.


def children(node: Node) -> tuple[Node, ...]:
    if type(node) in (Chars, Symbol):  # Most nodes are these.
        return ()
    if isinstance(node, Seq):
        return tuple(items(node))
    if isinstance(node, Alt):
        return node.options
    if isinstance(node, Repeat | Lookaround):
        return (node.body,)
    if isinstance(node, Intersection):
        return node.required + node.excluded
    return node.parts if isinstance(node, Irregular) else ()


def descendants(*roots: Node) -> Iterator[Node]:
    """Each distinct node under the roots, the roots included, once."""
    seen = set(roots)
    pending = list(roots)
    while pending:
        check_deadline()
        node = pending.pop()
        yield node
        for child in children(node):
            if child not in seen:
                seen.add(child)
                pending.append(child)


def unrolled_length(root: Node) -> int:
    """How many leaves it has with each counted repeat written out."""
    known: dict[Node, int] = {}

    def length(node: Node) -> int:
        if node not in known:
            copies = (node.most or node.least + 1) if isinstance(node, Repeat) else 1
            known[node] = max(1, sum(map(length, children(node)))) * copies
        return known[node]

    return length(root)


@lru_cache(maxsize=4096)
def shortest_length(node: Node) -> int:
    """No text that it matches is shorter."""
    if isinstance(node, Seq):
        return sum(map(shortest_length, items(node)))
    if isinstance(node, Alt):
        return min(map(shortest_length, node.options))
    if isinstance(node, Repeat):
        return node.least * shortest_length(node.body)
    return int(isinstance(node, Chars))


def irregular_construct(pattern: Node) -> str | None:
    """The name of an `Irregular` construct in the pattern, if it has one."""
    inside = () if pattern.plain else descendants(pattern)
    return next((node.construct for node in inside if isinstance(node, Irregular)), None)


def map_leaves(root: Node, replace: Callable[[Node], Node]) -> Node:
    """Rebuild a tree, with `replace` applied to each node that is no `Seq`, `Alt` or `Repeat`."""
    done: dict[Node, Node] = {EMPTY: EMPTY, NOTHING: NOTHING}

    def rebuild(node: Node) -> Node:
        if node not in done:
            if isinstance(node, Seq):
                done[node] = seq(*map(rebuild, items(node)))
            elif isinstance(node, Alt):
                done[node] = alt(*map(rebuild, node.options))
            elif isinstance(node, Repeat):
                done[node] = repeat(rebuild(node.body), node.least, node.most, node.lazy)
            else:
                done[node] = replace(node)
        return done[node]

    return rebuild(root)
