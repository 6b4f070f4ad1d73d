"""Each subschema of a schema, with the place in the value that it governs.

>>> from playground.constraints.schema import JsonSchema
>>> schema = JsonSchema({"properties": {"tags": {"items": {"type": "string"}}}})
>>> [(place.path, place.subschema.pointer()) for place in places_in(schema)][-1]
('$.tags[0]', '#/properties/tags/items')
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from playground.analysis.lint.result import Problem, ProblemKind
from playground.constraints.json_prefix import path_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.dnf import is_unsatisfiable, to_dnf

if TYPE_CHECKING:
    from playground.constraints.schema.document import Subschema

BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_ANY_ITEM = ("items", "additionalItems", "contains", "unevaluatedItems")
_ANY_PROPERTY = ("additionalProperties", "patternProperties", "unevaluatedProperties")


@dataclass(frozen=True)
class Place:
    subschema: Subschema
    steps: tuple[str | int, ...] = ()

    @property
    def path(self) -> str:
        return path_of(self.steps)

    @property
    def keywords(self) -> dict[str, Any]:
        return self.subschema.keywords

    @property
    def types(self) -> list[str]:
        named = self.keywords.get("type", [])
        return [named] if isinstance(named, str) else list(named)

    @property
    def is_object(self) -> bool:
        return "object" in self.types or "properties" in self.keywords

    @property
    def optional_names(self) -> list[str]:
        required = self.keywords.get("required", ())
        return [name for name in self.keywords.get("properties", ()) if name not in required]

    @property
    def has_exclusive_branches(self) -> bool:
        """Whether no value can fit two branches of its `oneOf`."""
        pairs = combinations(self.subschema.children("oneOf"), 2)
        return all(is_unsatisfiable(term) for pair in pairs for term in to_dnf(pair))

    def integers(self, most: int) -> list[int] | None:
        """The integers that it accepts. None unless it is of that type, between bounds so close."""
        lows, highs = self._bounds("minimum"), self._bounds("maximum")
        if self.types != ["integer"] or not lows or not highs or min(highs) - max(lows) > most:
            return None
        candidates = range(math.floor(max(lows)), math.ceil(min(highs)) + 1)
        return [number for number in candidates if self.subschema.accepts(number)]

    def _bounds(self, side: str) -> list[float]:
        """The inclusive and the exclusive bound. In draft 4, the second is only a boolean."""
        given = self.keywords.get(side), self.keywords.get(f"exclusive{side.title()}")
        numbers = (bound for bound in given if not isinstance(bound, bool | None))
        return [bound for bound in numbers if abs(bound) < 1e300]

    def inner(self) -> Iterator[Place]:
        """The subschemas that it holds, and the one that its `$ref` points to."""
        if "$ref" in self.keywords:
            yield Place(self.subschema.target, self.steps)
        for child in self.subschema.applied():
            if isinstance(child.schema, dict) or child.path[-1] not in _ANY_ITEM + _ANY_PROPERTY:
                keyword, *member = child.path[len(self.subschema.path) :]
                yield Place(child, (*self.steps, *_steps_into(keyword, member)))

    def problem(self, kind: ProblemKind, keyword: str, message: str) -> Problem:
        return Problem(kind, message, self.path, keyword, pointer=self.subschema.pointer())


def _steps_into(keyword: str | int, member: list[str | int]) -> list[str | int]:
    if keyword in ("properties", "prefixItems"):
        return member
    if keyword in _ANY_ITEM:
        return member or [0]
    return ["*"] if keyword in _ANY_PROPERTY else []


def places_in(schema: JsonSchema) -> list[Place]:
    return places_under(Place(schema.document.root))


def places_under(start: Place) -> list[Place]:
    """A subschema that several places share comes once, at the nearest of them."""
    found = {start.subschema: start}
    pending = deque([start])
    while pending:
        for place in pending.popleft().inner():
            if place.subschema not in found:
                found[place.subschema] = place
                pending.append(place)
    return list(found.values())


def leads_back(place: Place, through_optional: bool = True) -> bool:
    """Whether the place is a `$ref` by which a schema contains itself."""
    if "$ref" not in place.keywords:
        return False
    seen = set()
    pending = [Place(place.subschema.target)]
    while pending:
        outer = pending.pop()
        if outer.subschema is place.subschema:
            return True
        if outer.subschema not in seen:
            seen.add(outer.subschema)
            skipped = [] if through_optional else outer.optional_names
            optional = {outer.subschema.child("properties", name) for name in skipped}
            pending += (inner for inner in outer.inner() if inner.subschema not in optional)
    return False
