"""Check a callback's path against the schema, so that a typing error is caught before the run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from playground.automata.graph import reachable
from playground.constraints.schema.conjunction import AllOf, Conjunction, all_of
from playground.constraints.schema.dnf import is_unsatisfiable, to_dnf
from playground.constraints.schema.document import SchemaDocument
from playground.core.errors import ConstraintError
from playground.decoding.callbacks.selectors import (
    PATH_HINT,
    Selector,
    Wildcard,
    parse_path,
    selects,
)

_MAX_DESCENDANTS = 100_000


@dataclass(frozen=True)
class JsonPath:
    text: str
    selectors: tuple[Selector, ...]

    def matches(self, steps: Sequence[str | int]) -> bool:
        return selects(self.selectors, tuple(steps))


def read_path(text: str, document: SchemaDocument) -> JsonPath:
    """Raises `ConstraintError` if the path is malformed, or the schema has no value there."""
    if not isinstance(text, str):
        raise ConstraintError(f"A callback's path must be a str, not {text!r}.", hint=PATH_HINT)
    root, selectors = parse_path(text)
    if root not in ("$", "") and _means_a_property(root, selectors, document):
        selectors = (root, *selectors)
    if _reaches(document, selectors):
        return JsonPath(text, selectors)
    while not _reaches(document, selectors):
        selectors = selectors[:-1]
    names = ", ".join(_names_at(document, selectors))
    hint = f"Where the path leaves the schema, its properties are {names}." if names else PATH_HINT
    raise ConstraintError(f"The schema has no value at the callback's path {text}.", hint=hint)


def _means_a_property(word: str, rest: tuple[Selector, ...], document: SchemaDocument) -> bool:
    """Whether the `author` of `author.name` is a property of the root, or a name for the root."""
    names = _names_at(document, ())
    if word in names:
        return _reaches(document, (word, *rest)) or not _reaches(document, rest)
    schema = document.root.schema
    if isinstance(schema, dict) and str(schema.get("title")).lower() == word.lower():
        return False
    # A word that is nearly a property is taken for a misspelt one, so that it is refused.
    return not rest or bool(get_close_matches(word, names, cutoff=0.75))


def _reaches(document: SchemaDocument, selectors: tuple[Selector, ...]) -> bool:
    return not selectors or bool(_terms_at(document, selectors))


def _names_at(document: SchemaDocument, selectors: tuple[Selector, ...]) -> list[str]:
    terms = _terms_at(document, selectors)
    return list(dict.fromkeys(name for term in terms for name in term.names))


def _terms_at(document: SchemaDocument, selectors: tuple[Selector, ...]) -> list[Conjunction]:
    """Follow the selectors through the schema, as JSONPath would through an instance."""

    def satisfiable(subschemas: AllOf) -> list[Conjunction]:
        return [term for term in to_dnf(subschemas) if not is_unsatisfiable(term)]

    def children(parent: AllOf, selector: Selector = Wildcard.ANY_MEMBER) -> Iterator[AllOf]:
        return (child for term in satisfiable(parent) for child in _selected(term, selector))

    found = [all_of([document.root])]
    for selector in selectors:
        if selector is Wildcard.DESCENDANTS:
            found = reachable(found, children, _MAX_DESCENDANTS)
        else:
            found = list(dict.fromkeys(c for parent in found for c in children(parent, selector)))
    return [term for subschemas in found for term in satisfiable(subschemas)]


def _selected(term: Conjunction, selector: Selector) -> Iterator[AllOf]:
    """The subschemas for each member of the term's instances that the selector can pick."""
    if "array" in term.types and not isinstance(selector, str):
        _, most = term.size_range("Items")
        indices = [selector] if isinstance(selector, int) else range(term.prefix_length + 1)
        yield from (term.member(index) for index in indices if most is None or index < most)
    # Beside declared properties, a name that is only implicitly allowed is taken for a mistake.
    if "object" in term.types and selector is Wildcard.ANY_MEMBER:
        yield from map(term.member, term.names)
        yield from (term.undeclared_member([pattern]) for pattern in term.name_patterns)
        if term.undeclared_member() or not term.names:
            yield term.undeclared_member()
    elif "object" in term.types and isinstance(selector, str):
        subschemas = term.member(selector)
        if selector in term.names or subschemas or not term.names:
            yield subschemas
