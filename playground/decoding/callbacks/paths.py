"""The paths at which a callback can stand."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum

from playground.automata.regex.search import reachable
from playground.constraints.schema.alternatives import is_impossible, shapes
from playground.constraints.schema.document import Document
from playground.constraints.schema.shapes import Parts, Shape, joined
from playground.core.errors import ConstraintError

_SELECTOR = re.compile(
    r"""(?P<deep>\.(?=\.))
    | \.?\[\s*(?: (?P<index>[0-9]+) | (?P<item>\\d[+*]?) | (?P<star>\*)
                | (?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") )\s*\]
    | \.(?: (?P<member>\*) | (?P<name>[^][.*\s'"]+) )""",
    re.VERBOSE,
)
_SYNTAX = (
    "Write it as $.books[*].isbn, $.books[0]['the title'] or $..isbn, with no filter or slice."
)


class Wildcard(Enum):
    ANY = "*"
    ITEM = r"\d"
    DEEP = ".."


Selector = str | int | Wildcard


@dataclass(frozen=True)
class JsonPath:
    text: str
    selectors: tuple[Selector, ...]

    def matches(self, steps: Sequence[str | int]) -> bool:
        return _matches(self.selectors, tuple(steps))


def read_path(text: str, document: Document) -> JsonPath:
    """Takes JSONPath, or the root's name first. Refuses a path that the schema cannot reach."""
    if not isinstance(text, str):
        raise ConstraintError(f"A callback's path must be a str, not {text!r}.", hint=_SYNTAX)
    root = re.match(r"[^.[]*", text.strip())
    assert root
    selectors = _selectors(text, text.strip()[root.end() :])
    if root[0] not in ("$", "") and _is_property(root[0], selectors, document):
        selectors = (root[0], *selectors)
    if _reaches(document, selectors):
        return JsonPath(text, selectors)
    known = next(n for n in range(len(selectors), -1, -1) if _reaches(document, selectors[:n]))
    names = dict.fromkeys(
        name for shape in _shapes_at(document, selectors[:known]) for name in shape.names
    )
    raise ConstraintError(
        f"The schema has no value at the callback's path {text}.",
        hint=f"Where the path leaves the schema, its properties are {', '.join(names)}."
        if names
        else _SYNTAX,
    )


def _is_property(word: str, rest: tuple[Selector, ...], document: Document) -> bool:
    """Whether a path's first word is meant as a property of the root, not as its name."""
    names = [name for shape in _shapes_at(document, ()) for name in shape.names]
    if word in names:
        return _reaches(document, (word, *rest)) or not _reaches(document, rest)
    schema = document.root.schema
    titled = isinstance(schema, dict) and str(schema.get("title")).lower() == word.lower()
    return not titled and (not rest or bool(get_close_matches(word, names, cutoff=0.75)))


def _selectors(text: str, rest: str) -> tuple[Selector, ...]:
    found: list[Selector] = []
    while rest:
        match = _SELECTOR.match(rest)
        if match is None:
            raise ConstraintError(
                f"The callback's path {text} is malformed at {rest!r}.", hint=_SYNTAX
            )
        if match["index"]:
            found.append(int(match["index"]))
        elif match["quoted"] or match["name"]:
            found.append(match["name"] or _unquoted(match["quoted"]))
        else:
            found.append(
                Wildcard.DEEP if match["deep"] else Wildcard.ITEM if match["item"] else Wildcard.ANY
            )
        rest = rest[match.end() :]
    return tuple(found)


def _unquoted(quoted: str) -> str:
    try:
        return str(ast.literal_eval(quoted))
    except (SyntaxError, ValueError):
        raise ConstraintError(f"The name {quoted} in a callback's path is malformed.") from None


def _matches(selectors: tuple[Selector, ...], steps: tuple[str | int, ...]) -> bool:
    if not selectors or not steps:
        return not selectors and not steps
    first = selectors[0]
    if first is Wildcard.DEEP:
        return any(_matches(selectors[1:], steps[skip:]) for skip in range(len(steps)))
    fits = first in (steps[0], Wildcard.ANY) or (
        first is Wildcard.ITEM and isinstance(steps[0], int)
    )
    return fits and _matches(selectors[1:], steps[1:])


def _reaches(document: Document, selectors: tuple[Selector, ...]) -> bool:
    return not selectors or bool(_shapes_at(document, selectors))


def _shapes_at(document: Document, selectors: tuple[Selector, ...]) -> list[Shape]:
    def below(parts: Parts, selector: Selector = Wildcard.ANY) -> Iterator[Parts]:
        return (inner for shape in _possible(parts) for inner in _members(shape, selector))

    places = [joined([document.root])]
    for selector in selectors:
        if selector is Wildcard.DEEP:
            places = reachable(places, below, 100_000)
        else:
            places = list(
                dict.fromkeys(inner for parts in places for inner in below(parts, selector))
            )
    return [shape for parts in places for shape in _possible(parts)]


def _possible(parts: Parts) -> list[Shape]:
    return [shape for shape in shapes(parts) if not is_impossible(shape)]


def _members(shape: Shape, selector: Selector) -> Iterator[Parts]:
    if "array" in shape.types and not isinstance(selector, str):
        most = shape.counts("Items")[1]
        indices = [selector] if isinstance(selector, int) else range(shape.prefix_length + 1)
        yield from (shape.item(index) for index in indices if most is None or index < most)
    if "object" in shape.types and selector is Wildcard.ANY:
        yield from map(shape.property, shape.names)
        yield from (shape.member(None, {pattern}) for pattern in shape.name_patterns)
        if shape.member(None, set()) or not shape.names:
            yield shape.member(None, set())
    # Beside declared properties, a name that only silence permits is taken for a slip of the pen.
    elif "object" in shape.types and isinstance(selector, str):
        parts = shape.property(selector)
        if selector in shape.names or parts or not shape.names:
            yield parts
