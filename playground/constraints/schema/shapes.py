"""What a value must be when several subschemas apply to it at once.

A `Shape` is a list of parts whose keywords all hold, and says which parts apply to its members.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.automata.regex.matching import matches
from playground.constraints.schema.derived import Cause, Derived
from playground.constraints.schema.document import Part
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

Parts = tuple[Part, ...]
TYPES = ("null", "boolean", "integer", "fraction", "string", "array", "object")


class Condition(NamedTuple):
    """Logic still to be resolved. For "not", `part` must fail; else it holds the keyword."""

    cause: Cause
    kind: str
    part: Part
    name: str = ""


@dataclass(frozen=True)
class Shape:
    """`late` holds the keywords that the parts do not fully express."""

    parts: Parts = ()
    pending: tuple[Condition, ...] = ()
    late: tuple[Cause, ...] = ()

    def __and__(self, other: Shape) -> Shape:
        tick()
        parts = joined(self.parts, other.parts)
        return Shape(parts, self.pending + other.pending, self.late + other.late)

    def having(self, keyword: str) -> Iterator[tuple[Part, Any]]:
        return ((part, part.keywords[keyword]) for part in self.parts if keyword in part.keywords)

    def values(self, keyword: str) -> list[Any]:
        return [value for _, value in self.having(keyword)]

    def counts(self, what: str) -> tuple[int, int | None]:
        """The tightest `min…` and `max…` for "Length", "Items" or "Properties"."""
        most = min(self.values("max" + what), default=None)
        least = int(max(self.values("min" + what), default=0))
        return least, None if most is None or most >= 2**31 - 1 else int(most)

    @cached_property
    def types(self) -> frozenset[str]:
        """Out of `TYPES`, in which a JSON "number" is an "integer" or a "fraction"."""
        types = frozenset(TYPES)
        for named in self.values("type"):
            names = {named} if isinstance(named, str) else set(named)
            types &= names | ({"integer", "fraction"} if "number" in names else set())
        return types

    @cached_property
    def listed(self) -> list[Any] | None:
        """If `const` or `enum` lists the values: those of them that every part accepts."""
        lists = [[value] for value in self.values("const")] + self.values("enum")
        if not lists:
            return None
        # A value needs no check against the list it came from, which would take quadratic time.
        judges = [p for p in self.parts if len(lists) > 1 or p.keywords.keys() - {"enum", "type"}]
        return [
            value
            for value in min(lists, key=len)
            if type_of(value) in self.types and all(part.accepts(value) for part in judges)
        ]

    @cached_property
    def excepted(self) -> list[Any]:
        return [value for values in self.values("$except") for value in values]

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(name for names in self.values("required") for name in names)

    @cached_property
    def names(self) -> list[str]:
        """The properties that the schema names, in its order; those only `required` come last."""
        groups = [self.placed, *self.values("properties"), *self.values("required")]
        return list(dict.fromkeys(name for group in groups for name in group))

    @cached_property
    def placed(self) -> dict[str, None]:
        """The names that have a place in the order, as the user listed them in `properties`."""
        written = (names for p, names in self.having("properties") if not isinstance(p, Derived))
        return {name: None for names in written for name in names}

    @cached_property
    def name_patterns(self) -> list[str]:
        return list(dict.fromkeys(p for group in self.values("patternProperties") for p in group))

    @cached_property
    def name_parts(self) -> Parts:
        return joined(part.child("propertyNames") for part, _ in self.having("propertyNames"))

    def property(self, name: str) -> Parts:
        return self.member(name, {p for p in self.name_patterns if matches("search", p, name)})

    def member(self, name: str | None, matched: set[str]) -> Parts:
        """The parts for the value of a property whose name matches just these patterns."""
        found: list[Part] = []
        for part in self.parts:
            keywords = part.keywords
            patterns = [p for p in keywords.get("patternProperties", ()) if p in matched]
            own = [part.child("patternProperties", pattern) for pattern in patterns]
            if name is not None and name in keywords.get("properties", ()):
                own.insert(0, part.child("properties", name))
            if not own and "additionalProperties" in keywords:
                own = [part.child("additionalProperties")]
            found += own
        return joined(found)

    @cached_property
    def prefix_length(self) -> int:
        lists = self.values("prefixItems") + self.values("items")
        return max((len(value) for value in lists if isinstance(value, list)), default=0)

    def item(self, index: int) -> Parts:
        found = []
        for part in self.parts:
            tuple_form = isinstance(part.keywords.get("items"), list)
            prefix, rest = ("items", "additionalItems") if tuple_form else ("prefixItems", "items")
            if index < len(part.keywords.get(prefix, ())):
                found.append(part.child(prefix, index))
            elif rest in part.keywords:
                found.append(part.child(rest))
        return joined(found)


def joined(*groups: Iterable[Part]) -> Parts:
    """Each part once, and none that asserts nothing. So recursion meets the same tuples again."""
    return tuple(dict.fromkeys(part for group in groups for part in group if part.keywords))


def type_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    names = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")
