"""Subschemas that the compiler writes itself, when it rewrites `not`, `if` and the like.

`{"not": {"minimum": 3}}` becomes the synthetic `{"type": "number", "exclusiveMaximum": 3}`. Its
`origin` is the `not`, which is the keyword that a message quotes. JSON Schema has no opposite for
some keywords, so a synthetic subschema may also use these:

    $not          a subschema that the instance must fail
    $notEnum      values that the instance must not equal
    $notPattern   a pattern that a string must not match
    $notMultiple  a number of which the instance must be no multiple
    $numberText   a regex tree that the text of a number must match
    $deferred     true if the other keywords allow too much, so that the origin must be deferred
"""

import json
import re
from typing import Any

from playground.automata.regex.write import write
from playground.constraints.schema.document import Keyword, Subschema
from playground.core.timeouts.deadline import cached_property, check_deadline


class SyntheticSubschema(Subschema):
    """Its applicators hold `Subschema` objects or booleans, never dicts."""

    origin: Keyword

    @cached_property
    def keywords(self) -> dict[str, Any]:
        return dict(self.schema)

    def child(self, *steps: str | int) -> Subschema:
        member = self.schema
        for step in steps:
            member = member[step]
        if isinstance(member, Subschema):
            return member
        path = (*self.path, self.origin.name, member)
        return self.document.subschema(member, self.draft, path, self.resolver)

    def accepts(self, instance: Any) -> bool:
        """Most keywords need no check here: they restate the origin, which is checked too."""
        if "const" in self.schema:  # Draft 4 has no const.
            return bool(self.draft({"enum": [self.schema["const"]]}).is_valid(instance))
        if "$numberText" in self.schema:
            return bool(re.fullmatch(write(self.schema["$numberText"]), json.dumps(instance)))
        return "$not" not in self.schema or not self.schema["$not"].accepts(instance)

    def broken_keyword(self, instance: Any) -> str:
        return self.origin.name


def synthesize(origin: Keyword, keywords: dict[str, Any]) -> Subschema:
    """Equal keywords give the same object. Otherwise a recursive schema would unfold for ever."""
    check_deadline()
    owner = origin.subschema
    cache = owner.document.synthetic_cache
    key = origin, _hashable(keywords)
    if key not in cache:
        cache[key] = SyntheticSubschema(
            keywords, owner.draft, owner.path, owner.resolver, owner.document, origin
        )
    return cache[key]


def _hashable(value: Any) -> object:
    if isinstance(value, dict):
        return tuple((key, _hashable(member)) for key, member in value.items())
    return (list, *map(_hashable, value)) if isinstance(value, list) else (type(value), value)
