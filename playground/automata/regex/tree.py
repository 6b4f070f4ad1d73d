"""The pattern tree.

Build nodes with the functions here, never with the classes. The functions intern them, so equal
patterns are one object and compare in constant time, and they remove whatever matches nothing,
so a plain node other than `NOTHING` always matches some text.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from playground.core.timeouts.deadline import tick

LAST_CHARACTER = 0x10FFFF
Ranges = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """`plain`: only characters, sequence, choice and repetition, which every engine can say.

    `nullable`: surely matches the empty text. `size`: how many nodes it has when written out.
    """

    plain: bool
    nullable: bool
    size: int


@dataclass(frozen=True, eq=False, repr=False)
class Chars(Node):
    """One character out of sorted, inclusive ranges. Surrogates are never among them."""

    ranges: Ranges

    def __contains__(self, code: int) -> bool:
        index = bisect_right(self.ranges, (code, LAST_CHARACTER))
        return index > 0 and code <= self.ranges[index - 1][1]


@dataclass(frozen=True, eq=False, repr=False)
class Marked(Chars):
    """Characters that remember which atom of a regex's source they came from."""

    mark: int


@dataclass(frozen=True, eq=False, repr=False)
class Seq(Node):
    """A linked list, so that what is left of a long literal costs nothing to name."""

    head: Node
    tail: Node


@dataclass(frozen=True, eq=False, repr=False)
class Alt(Node):
    """Options, in the order in which Python would try them."""

    options: tuple[Node, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Node):
    body: Node
    least: int
    most: int | None
    lazy: bool


@dataclass(frozen=True, eq=False, repr=False)
class Look(Node):
    """Lookaround. Anchors and word boundaries are written with it."""

    body: Node
    behind: bool
    negated: bool


@dataclass(frozen=True, eq=False, repr=False)
class Meet(Node):
    """Whole texts that match all of `required` and none of `excluded`. Only ever a root."""

    required: tuple[Node, ...]
    excluded: tuple[Node, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Multiple(Node):
    """Decimal digits that, written after `remainder`, make a multiple of `divisor`."""

    divisor: int
    remainder: int


@dataclass(frozen=True, eq=False, repr=False)
class Irregular(Node):
    """What no automaton can follow, such as a backreference.

    `template` is its Python syntax, with `{}` for each of `parts`. `cover` matches no less.
    """

    construct: str
    template: str
    parts: tuple[Node, ...]
    cover: Node


@dataclass(frozen=True, eq=False, repr=False)
class Symbol(Node):
    """In the body of a grammar rule: a rule or a terminal, by name."""

    name: str


_N = TypeVar("_N", bound=Node)
_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _node(kind: type[_N], plain: bool, nullable: bool, size: int, *fields: Any) -> _N:
    tick()
    key = (kind, *fields)
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = kind(plain, nullable, size, *fields)
    return cast(_N, node)


def chars(ranges: Iterable[tuple[int, int]]) -> Chars:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        elif low <= high:
            merged.append((low, high))
    halves = (
        ((r[0], min(r[1], 0xD7FF)) for r in merged),
        ((max(r[0], 0xE000), r[1]) for r in merged),
    )
    kept = tuple(r for half in halves for r in half if r[0] <= r[1])
    return _node(Chars, True, False, 1 + len(kept) // 8, kept)


def marked(members: Chars, mark: int) -> Chars:
    return _node(Marked, True, False, 1, members.ranges, mark) if members.ranges else members


def one_of(characters: str) -> Chars:
    return chars((ord(c), ord(c)) for c in characters)


def complement(members: Chars) -> Chars:
    edges = [-1, *(edge for pair in members.ranges for edge in pair), LAST_CHARACTER + 1]
    return chars((edges[i] + 1, edges[i + 1] - 1) for i in range(0, len(edges), 2))


def without(members: Chars, removed: Chars) -> Chars:
    return complement(chars(complement(members).ranges + removed.ranges))


def shared(left: Chars, right: Chars) -> Chars:
    return without(left, complement(right))


NOTHING = chars([])
ANY = complement(NOTHING)
DIGIT = one_of("0123456789")
EMPTY = _node(Node, True, True, 0)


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
            plain, nullable = head.plain and tail.plain, head.nullable and tail.nullable
            tail = _node(Seq, plain, nullable, head.size + tail.size, head, tail)
    return tail


def literal(text: str) -> Node:
    singles = {character: one_of(character) for character in set(text)}
    return seq(*(singles[character] for character in text))


def alt(*nodes: Node) -> Node:
    flat = (o for node in nodes for o in (node.options if isinstance(node, Alt) else [node]))
    options = tuple(dict.fromkeys(option for option in flat if option is not NOTHING))
    if len(options) < 2:
        return options[0] if options else NOTHING
    if all(type(option) is Chars for option in options):
        return chars(r for option in options for r in cast(Chars, option).ranges)
    plain, nullable = all(o.plain for o in options), any(o.nullable for o in options)
    return _node(Alt, plain, nullable, 1 + sum(o.size for o in options), options)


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
    return _node(Repeat, body.plain, nullable, body.size + 1, body, least, most, lazy)


def optional(body: Node) -> Node:
    return repeat(body, 0, 1)


def look(body: Node, *, behind: bool = False, negated: bool = False) -> Node:
    return _node(Look, False, False, body.size + 1, body, behind, negated)


def meet(required: Iterable[Node], excluded: Iterable[Node] = ()) -> Node:
    wanted = tuple(dict.fromkeys(required))
    unwanted = tuple(node for node in dict.fromkeys(excluded) if node is not NOTHING)
    if NOTHING in wanted:
        return NOTHING
    if len(wanted) == 1 and not unwanted:
        return wanted[0]
    return _node(Meet, False, False, sum(n.size for n in wanted + unwanted), wanted, unwanted)


def multiple(divisor: int, remainder: int = 0) -> Node:
    return _node(Multiple, False, remainder == 0, 1, divisor, remainder)


def irregular(construct: str, template: str, parts: tuple[Node, ...], cover: Node) -> Node:
    return _node(Irregular, False, False, cover.size + 1, construct, template, parts, cover)


def symbol(name: str) -> Node:
    return _node(Symbol, True, False, 1, name)


ANYTHING = repeat(ANY)
START = look(ANY, behind=True, negated=True)
END = look(ANY, negated=True)
DOLLAR = look(seq(optional(literal("\n")), END))


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Seq):
        return tuple(items(node))
    if isinstance(node, Alt):
        return node.options
    if isinstance(node, Repeat | Look):
        return (node.body,)
    if isinstance(node, Meet):
        return node.required + node.excluded
    return node.parts if isinstance(node, Irregular) else ()


def descendants(*roots: Node) -> Iterator[Node]:
    """Each distinct node under the roots, the roots included, once."""
    seen, pending = set(roots), list(roots)
    while pending:
        tick()
        node = pending.pop()
        yield node
        fresh = [child for child in dict.fromkeys(children(node)) if child not in seen]
        seen.update(fresh)
        pending += fresh


def unrolled_length(root: Node) -> int:
    """How many leaves it has with each counted repeat written out."""
    known: dict[Node, int] = {}

    def length(node: Node) -> int:
        if node not in known:
            copies = node.most or node.least + 1 if isinstance(node, Repeat) else 1
            known[node] = max(1, sum(map(length, children(node)))) * copies
        return known[node]

    return length(root)


def irregular_construct(pattern: Node) -> str | None:
    """The name of something in the pattern that no automaton can follow."""
    inside = () if pattern.plain else descendants(pattern)
    return next((node.construct for node in inside if isinstance(node, Irregular)), None)


def map_leaves(root: Node, replace: Callable[[Node], Node]) -> Node:
    """Rebuild the sequences, choices and repeats of a tree, and `replace` all else."""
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
