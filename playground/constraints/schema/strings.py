"""The spellings of JSON strings. Patterns here include the quotes."""

from __future__ import annotations

import json
from functools import lru_cache

from playground.automata.regex import anchors, tree
from playground.automata.regex.flatten import flatten
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import Node, alt, literal, seq
from playground.constraints.schema import formats
from playground.constraints.schema.derived import Cause, cause_of
from playground.constraints.schema.document import FORMATS
from playground.constraints.schema.shapes import Shape

_QUOTE = literal('"')
_MUST_ESCAPE = '"\\' + "".join(map(chr, range(0x20)))
_HEX = "[0-9A-Fa-f]"
# One character in any spelling. Half of a surrogate pair is not a character.
_CHARACTER = parse(
    rf'[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|u(?:[0-9A-CEFa-cef]{_HEX}{{3}}|[Dd][0-7]{_HEX}{{2}}'
    rf"|[Dd][89ABab]{_HEX}{{2}}\\u[Dd][C-Fc-f]{_HEX}{{2}}))"
)


def exactly(text: str) -> Node:
    return literal(json.dumps(text, ensure_ascii=False))


def usual(pattern: Node) -> Node:
    """The strings whose content matches a plain pattern, each as `json.dumps` spells it."""
    return seq(_QUOTE, tree.map_leaves(pattern, _spellings), _QUOTE)


@lru_cache(maxsize=4096)
def _spellings(members: Node) -> Node:
    assert isinstance(members, tree.Chars)
    endings: dict[str, str] = {}
    for escape in (json.dumps(c)[1:-1] for c in _MUST_ESCAPE if ord(c) in members):
        endings[escape[:-1]] = endings.get(escape[:-1], "") + escape[-1]
    escapes = (seq(literal(start), tree.one_of(last)) for start, last in endings.items())
    return alt(tree.without(members, tree.one_of(_MUST_ESCAPE)), *escapes)


def searched(pattern: str) -> Node | None:
    """The strings in which a schema's pattern finds a match. None if no plain pattern says that."""
    node = anchors.search(parse(pattern))
    plain = None if tree.irregular_construct(node) else flatten(node)
    return None if plain is None else usual(plain)


def spellings(shape: Shape, late: list[Cause] | None = None, with_formats: bool = True) -> Node:
    """The strings of this shape. A keyword that is left out is added to `late`."""
    return tree.meet(*conditions(shape, [] if late is None else late, with_formats))


def conditions(
    shape: Shape, late: list[Cause], with_formats: bool = True
) -> tuple[list[Node], list[Node]]:
    """Patterns that a string must all match (at least one), and those that it must not."""
    required: list[Node] = []
    excluded = [exactly(value) for value in shape.excepted if isinstance(value, str)]
    for keyword, found in (("pattern", required), ("$notPattern", excluded)):
        for part, source in shape.having(keyword):
            if (pattern := searched(source)) is None:
                late.append(cause_of(part, keyword))
            else:
                found.append(pattern)
    for part, name in shape.having("format") if with_formats else ():
        required += (usual(parse(pattern)) for pattern in formats.PATTERNS.get(name, ()))
        if name in FORMATS.checkers and name not in formats.PATTERNS:
            late.append(Cause(part, "format"))
    if excluded and not required:  # Another escape must not slip past what is excluded.
        required.append(usual(tree.ANYTHING))
    least, most = shape.counts("Length")
    if least or most is not None or not required:
        required.append(seq(_QUOTE, tree.repeat(_CHARACTER, least, most), _QUOTE))
    return required, excluded
