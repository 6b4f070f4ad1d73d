r"""Parse a callback's path into selectors, with python-jsonpath.

A path is JSONPath (RFC 9535) with names, indices, `*` and `..`. It may also begin with any word in
place of `$`, and say `[\d]` for any index. A name after a dot needs no quotes for a hyphen or a
digit, and a quoted name has Python's escapes.

>>> root, selectors = parse_path(r"author.books[\d]['the title']")
>>> root, selectors
('author', ('books', <Wildcard.ANY_INDEX: '\\d'>, 'the title'))
>>> selects(selectors, ("books", 3, "the title"))
True
"""

import ast
import json
import re
from enum import Enum

import jsonpath
from jsonpath.segments import JSONPathRecursiveDescentSegment, JSONPathSegment
from jsonpath.selectors import IndexSelector, KeysSelector, NameSelector, WildcardSelector

from playground.core.errors import ConstraintError

PATH_HINT = (
    "Write it as $.books[*].isbn, $.books[0]['the title'] or $..isbn, with no filter or slice."
)
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)""")
# Outside quotes, these loose spellings are rewritten in order, to those that the library reads.
_REWRITES = (
    (r"\.([^][.*\s]+)", lambda name: f".[{_json(name[1])}]"),  # .first-name
    (r"\.{3,}", ".."),
    (r"(?<!\.)\.\[", "["),  # .[0]
    (r"\[\s*(?:0+(?=[0-9]))?", "["),  # [ 007]
    (r"(?<!\s)\s+\]", "]"),
    (r"\[\\d[+*]\]", r"[\\d]"),  # [\d+]
)


class Wildcard(Enum):
    ANY_MEMBER = "*"
    ANY_INDEX = r"\d"
    DESCENDANTS = ".."


Selector = str | int | Wildcard


class _Dialect(jsonpath.JSONPathEnvironment):
    keys_selector_token = r"\d"  # The library lets this one be spelt freely. It means any index.


_DIALECT = _Dialect()


def parse_path(text: str) -> tuple[str, tuple[Selector, ...]]:
    """The word that stands for the root, and the selectors after it."""
    root, segments = _parse(text)
    selectors: list[Selector] = []
    for segment in segments:
        if isinstance(segment, JSONPathRecursiveDescentSegment):
            selectors.append(Wildcard.DESCENDANTS)
        match segment.selectors:
            case (NameSelector(name=name),):
                selectors.append(name)
            case (IndexSelector(index=index),) if index >= 0:
                selectors.append(index)
            case (WildcardSelector(),):
                selectors.append(Wildcard.ANY_MEMBER)
            case (KeysSelector(),):
                selectors.append(Wildcard.ANY_INDEX)
            case _:
                raise _malformed(text, "brackets hold one quoted name, one index from 0, or *")
    return root, tuple(selectors)


def last_name(text: str) -> str:
    """What the value at a path is called: "tags" for `$.tags[0]`, and "*" for `$.prices.*`."""
    root, segments = _parse(text)
    for segment in reversed(segments):
        selector = segment.selectors[0]
        if isinstance(selector, NameSelector):
            return selector.name.strip()
        if isinstance(selector, WildcardSelector) and segment.token.value != "[":
            return "*"
    return root.strip()


def selects(selectors: tuple[Selector, ...], steps: tuple[str | int, ...]) -> bool:
    """Whether the selectors pick the value that these names and indices lead to."""
    if not selectors or not steps:
        return not selectors and not steps
    first, rest = selectors[0], selectors[1:]
    if first is Wildcard.DESCENDANTS:
        return any(selects(rest, steps[skipped:]) for skipped in range(len(steps)))
    any_index = first is Wildcard.ANY_INDEX and isinstance(steps[0], int)
    return (any_index or first in (steps[0], Wildcard.ANY_MEMBER)) and selects(rest, steps[1:])


def _parse(text: str) -> tuple[str, tuple[JSONPathSegment, ...]]:
    root = re.split(r"[.[]", text.strip(), maxsplit=1)[0]
    pieces = _QUOTED.split(text.strip().removeprefix(root))
    try:
        pieces[1::2] = [_json(ast.literal_eval(quoted)) for quoted in pieces[1::2]]
        pieces[0::2] = map(_rewritten, pieces[0::2])
        path = _DIALECT.compile("$" + "".join(pieces))
    except jsonpath.JSONPathError as error:
        raise _malformed(text, error.message) from None
    except (SyntaxError, ValueError):
        raise _malformed(text, "a quoted name or an index cannot be read") from None
    if not isinstance(path, jsonpath.JSONPath) or re.search(r"\s", "".join(pieces[0::2])):
        raise _malformed(text, "it has white space or an operator outside quotes")
    return root, tuple(path.segments)


def _rewritten(unquoted: str) -> str:
    for pattern, replacement in _REWRITES:
        unquoted = re.sub(pattern, replacement, unquoted)
    return unquoted


def _json(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _malformed(text: str, why: object) -> ConstraintError:
    return ConstraintError(f"The callback's path {text} is malformed: {why}.", hint=PATH_HINT)
