"""Quote a schema's keywords in a reason, and find those that refuse a string or a number.

The mask for a scalar comes from one regex for all its keywords, which cannot say which of them is
to blame. So the regex is built again from fewer keywords, until none can be left out.
"""

import json
from dataclasses import replace
from functools import lru_cache, reduce

from playground.automata.parsing.bookmark import Bookmark
from playground.automata.parsing.byte_table import DEAD, ByteTable
from playground.automata.regex.dfa import LazyDFA
from playground.constraints.explain.reason import Reason, Span, listing, shortened
from playground.constraints.json_text import span_of
from playground.constraints.schema.conjunction import Conjunction
from playground.constraints.schema.document import Keyword, Subschema
from playground.constraints.schema.numbers import number_pattern
from playground.constraints.schema.strings import string_pattern

# Where several keywords would each refuse a scalar, the last of them is blamed.
_STRING_KEYWORDS = ("$notEnum", "$notPattern", "format", "pattern", "minLength", "maxLength")
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_NUMBER_KEYWORDS = ("$notEnum", "$notMultiple", "multipleOf", *_BOUNDS, "type")
_BREACHES = {
    "maximum": "is over",
    "exclusiveMaximum": "is not under",
    "minimum": "is under",
    "exclusiveMinimum": "is not over",
    "maxLength": "the string would be longer than",
    "minLength": "the string is shorter than",
}


def cite_all(opening: str, keywords: list[Keyword], path: str, closing: str = "") -> Reason:
    """A reason that quotes keywords which hold together: "… minimum: 3 with maximum: 5 at $.a"."""
    rule = " with ".join(dict.fromkeys(map(quote_keyword, keywords)))
    text = " ".join(filter(None, [opening, rule, f"at {path}"])) + closing
    return Reason(text, rule or None, tuple(map(keyword_span, keywords)))


def cite_any(opening: str, keywords: list[Keyword], path: str) -> Reason:
    """A reason that quotes keywords of different branches: "… const: 1 or const: 2 at $.a"."""
    rule = listing(map(quote_keyword, keywords), 3)
    spans = dict.fromkeys(map(keyword_span, keywords[:20]))
    return Reason(f"{opening} {rule} at {path}", rule, tuple(spans))


def keyword_span(keyword: Keyword) -> Span:
    subschema, name = keyword.origin
    return Span(*span_of(subschema.document.source, (*subschema.path, name)))


def quote_keyword(keyword: Keyword) -> str:
    written = keyword.origin
    if written.subschema.schema is False:
        return "false"
    return f"{written.name}: {shortened(json.dumps(written.value, ensure_ascii=False))}"


def refusing_keywords(term: Conjunction, text: bytes, whole: bool) -> list[Keyword] | None:
    """The fewest keywords under which `text` cannot begin a scalar, or cannot be a `whole` one.

    The list is empty if JSON itself refuses the text. The result is None if nothing does.
    """
    is_string = text.startswith(b'"')

    def refuses(keywords: list[Keyword]) -> bool:
        table, bookmark = _automaton(tuple(keywords), is_string)
        state = bookmark.read(text)
        return state == DEAD or (whole and table.exits[state] is None)

    names = _STRING_KEYWORDS if is_string else _NUMBER_KEYWORDS
    suspects = [k for k in term.keywords(*names) if not isinstance(k.value, bool)]
    if refuses([]):
        return []
    if not refuses(suspects):
        return None
    for suspect in reversed(suspects):
        if refuses([suspect]):
            return [suspect]
    for suspect in list(suspects):
        if refuses(others := [other for other in suspects if other != suspect]):
            suspects = others
    return suspects


def string_reason(blamed: list[Keyword], byte: bytes, shown: str, path: str) -> Reason:
    first = blamed[0]
    if len(blamed) == 1 and first.name in _BREACHES and not first.subschema.origin:
        return cite_all(_BREACHES[first.name], blamed, path)
    action = "end here" if byte == b'"' else f"go on with {shown}"
    return cite_all(f"the string cannot {action} under", blamed, path)


def number_reason(blamed: list[Keyword], text: str, path: str, whole: bool) -> Reason:
    first = blamed[0]
    if text[-1] in "eE":
        opening = "the number is written without an exponent under"
    elif text[-1] == "." and first.name in ("type", "multipleOf"):
        opening = "the number is written without a point under"
    elif len(blamed) == 1 and text[-1].isdigit() and not _alone(first).accepts(json.loads(text)):
        opening = f"{shortened(text)} {_BREACHES.get(first.name, 'breaks')}"
    elif whole:
        opening = f"{shortened(text)} does not meet"
    else:
        opening = f"no number that begins {shortened(text)} meets"
    return cite_all(opening, blamed, path)


def _alone(keyword: Keyword) -> Subschema:
    """A subschema with only this keyword, and the flags that make a bound exclusive in draft 4."""
    siblings = keyword.subschema.keywords
    flags = {k: True for k in siblings if k.startswith("exclusive") and siblings[k] is True}
    return replace(keyword.subschema, schema={keyword.name: keyword.value, **flags})


@lru_cache(maxsize=64)
def _automaton(keywords: tuple[Keyword, ...], is_string: bool) -> tuple[ByteTable, Bookmark[int]]:
    """The automaton for the scalars that meet these keywords, and a reader of its states."""
    term = Conjunction(tuple(map(_alone, keywords)))
    pattern = string_pattern(term) if is_string else number_pattern(term)
    table = ByteTable()
    start = table.state_id(LazyDFA().fullmatch(pattern))
    return table, Bookmark(start, lambda state, data: reduce(table.step, data, state))
