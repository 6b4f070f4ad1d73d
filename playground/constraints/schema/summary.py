"""Tell at a glance that two terms exclude each other: by their types, listed values or tags.

A `oneOf` has n² pairs of branches, so the full test of `dnf.is_unsatisfiable` is kept for the few
that this leaves open. A *tag* is a property whose values are listed, such as `"kind": "circle"`.
A property that is forbidden counts as a tag with no values.
"""

from collections.abc import Callable
from typing import Self

from playground.constraints.schema.conjunction import AllOf, Conjunction, type_of
from playground.constraints.schema.validation import equality_key

Keys = frozenset[object] | None
"""The `equality_key` of each value that is possible, or None if they are not listed."""


class Summary:
    def __init__(self, term: Conjunction, expand: Callable[[AllOf], list[Conjunction]]) -> None:
        self._term = term
        self._expand = expand
        self._types = term.types if term.listed is None else frozenset(map(type_of, term.listed))
        self._values = listed_keys([term])
        self._tags: dict[str, Keys] = {}

    def excludes(self, other: Self) -> bool:
        """True only if surely no instance meets both."""
        shared_types = self._types & other._types
        if not shared_types or _are_disjoint(self._values, other._values):
            return True
        if shared_types != {"object"}:
            return False
        required = self._term.required | other._term.required
        return any(_are_disjoint(self._tag(name), other._tag(name)) for name in required)

    def _tag(self, name: str) -> Keys:
        if name not in self._tags:
            self._tags[name] = listed_keys(self._expand(self._term.member(name)))
        return self._tags[name]


def listed_keys(terms: list[Conjunction]) -> Keys:
    if any(term.listed is None for term in terms):
        return None
    return frozenset(equality_key(value) for term in terms for value in term.listed or ())


def _are_disjoint(left: Keys, right: Keys) -> bool:
    if left is None or right is None:
        return frozenset() in (left, right)
    return left.isdisjoint(right)
