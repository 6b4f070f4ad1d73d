"""jsonschema's validators, made to keep a deadline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import jsonschema

from playground.automata.regex.matching import matches
from playground.core.timeouts.deadline import has_deadline, tick


@cache
def bounded(draft: Any) -> Any:
    """The validator class of a draft. Use it inside a `Deadline`."""
    kind = jsonschema.validators.extend(draft, {"uniqueItems": _unique_items})

    def evolve(self: Any, schema: Any, _resolver: Any = None) -> Any:
        """Called for every subschema. jsonschema's own would go back to its class at a $schema."""
        tick()
        inner = bounded(jsonschema.validators.validator_for(schema, default=draft))
        resolver = _resolver or self._resolver
        return inner(schema, format_checker=self.format_checker, _resolver=resolver)

    kind.evolve = evolve
    return kind


def identity(value: Any) -> object:
    """Equal for values that a schema takes as equal: 1 and 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((name, identity(member)) for name, member in value.items())
    if isinstance(value, list):
        return (list, *map(identity, value))
    return isinstance(value, bool), value


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Exception]:
    """jsonschema's own compares each pair of objects."""
    if wanted and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield jsonschema.ValidationError(f"{value!r} has non-unique elements")


class _BoundedRe:
    """Stands for `re` inside jsonschema, which has no other way to be told how to match.

    Outside our deadlines it is `re` itself, so the user's own use of jsonschema is as before.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(re, name)

    @staticmethod
    def search(pattern: str, text: str) -> object:
        return matches("search", pattern, text) if has_deadline() else re.search(pattern, text)


for _module in ("_keywords", "_legacy_keywords", "_utils"):
    vars(import_module(f"jsonschema.{_module}"))["re"] = _BoundedRe()
