"""The spellings of JSON strings. Patterns here include the quotes."""

from __future__ import annotations

import json
from functools import lru_cache

from playground.constraints.schema import formats
from playground.constraints.schema.document import FORMATS, Part
from playground.constraints.schema.shapes import Shape
from playground.constraints.syntax import Terminal
from playground.errors import UnsupportedConstraint
from playground.patterns import anchors, tree
from playground.patterns.flatten import flatten
from playground.patterns.parse import parse
from playground.patterns.tree import Node, alt, literal, seq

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


def searched(pattern: str, part: Part, keyword: str) -> Node:
    """The strings in which a schema's pattern finds a match."""
    node = anchors.search(parse(pattern))
    construct = Terminal(node, "").irregular_construct
    plain = None if construct else flatten(node)
    if plain is None:
        why = f"has {construct}" if construct else "has lookaround that makes it too large"
        message = f"The {keyword} {pattern!r} at {part.pointer()} {why}, so no mask is exact."
        raise part.error(keyword, message, "Rewrite the pattern without it.", UnsupportedConstraint)
    return usual(plain)


def conditions(shape: Shape, with_formats: bool = True) -> list[Node]:
    """Patterns that a string of this shape must all match. There is at least one."""
    found = [searched(pattern, part, "pattern") for part, pattern in shape.having("pattern")]
    for part, name in shape.having("format") if with_formats else ():
        if name in formats.PATTERNS:
            found += (usual(parse(pattern)) for pattern in formats.PATTERNS[name])
        elif name in FORMATS.checkers:
            raise part.error(
                "format",
                f"The format {name!r} at {part.pointer()} is not supported: no mask is exact.",
                "Replace it with a pattern.",
                UnsupportedConstraint,
            )
    least, most = shape.counts("Length")
    if least or most is not None or not found:
        found.append(seq(_QUOTE, tree.repeat(_CHARACTER, least, most), _QUOTE))
    return found
