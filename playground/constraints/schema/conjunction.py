"""Several subschemas that apply to one instance at once, and what they ask of it together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.constraints.schema.document import Keyword, Subschema
from playground.constraints.schema.patterns import pattern_matches
from playground.constraints.schema.validation import equality_key
from playground.core.timeouts.deadline import cached_property, check_deadline

AllOf = tuple[Subschema, ...]
"""Subschemas that an instance must all meet. The empty tuple allows any instance."""

# JSON Schema's "number" is split into "integer" and "fraction", so that no two types overlap.
TYPES = ("null", "boolean", "integer", "fraction", "string", "array", "object")
NUMBER_TYPES = frozenset({"integer", "fraction"})
MAX_UNORDERED_NAMES = 4  # So many that are named outside `properties` may come in any order.
_WORK_PER_OBJECT = 8  # For its brackets and its undeclared names.
_NO_LIMIT = 2**31 - 1  # Generated schemas write this as a maximum size where there is none.


class Condition(NamedTuple):
    """A `not`, `if`, dependency or `unevaluated…` keyword that still has to be split into cases."""

    origin: Keyword
    kind: str  # The keyword's name. The other branches of a `oneOf` are each a "not".
    subschema: Subschema  # For "not", the one that must fail. Else the one that has the keyword.
    property_name: str = ""  # For a dependency, the property that sets it off.


@dataclass(frozen=True)
class Conjunction:
    """One term of a disjunctive normal form: the instance must meet every subschema.

    Only their plain keywords count here. `dnf.py` has taken their in-place applicators apart.
    """

    subschemas: AllOf = ()
    conditions: tuple[Condition, ...] = ()
    deferred: tuple[Keyword, ...] = ()  # What the subschemas do not fully express.

    def __and__(self, other: Conjunction) -> Conjunction:
        check_deadline()
        return Conjunction(
            all_of(self.subschemas, other.subschemas),
            self.conditions + other.conditions,
            self.deferred + other.deferred,
        )

    def keywords(self, *names: str) -> list[Keyword]:
        """Each use of these keywords among the subschemas."""
        return [Keyword(s, name) for name in names for s in self.subschemas if name in s.keywords]

    def values(self, name: str) -> list[Any]:
        return [s.keywords[name] for s in self.subschemas if name in s.keywords]

    def size_range(self, what: str) -> tuple[int, int | None]:
        """The tightest `min…` and `max…` for "Length", "Items" or "Properties"."""
        least = max(self.values("min" + what), default=0)
        most = min(self.values("max" + what), default=_NO_LIMIT)
        return int(least), int(most) if most < _NO_LIMIT else None

    @cached_property
    def types(self) -> frozenset[str]:
        types = frozenset(TYPES)
        for value in self.values("type"):
            names = {value} if isinstance(value, str) else set(value)
            types &= names | NUMBER_TYPES if "number" in names else names
        return types

    @cached_property
    def listed(self) -> list[Any] | None:
        """The values of its types that every `const` and `enum` has. None if it has neither."""
        lists = [[value] for value in self.values("const")] + self.values("enum")
        if not lists:
            return None
        values, *others = sorted(lists, key=len)
        for other in others:
            keys = set(map(equality_key, other))
            values = [value for value in values if equality_key(value) in keys]
        return [value for value in values if type_of(value) in self.types]

    @cached_property
    def enum(self) -> list[Any] | None:
        """If a `const` or an `enum` lists the instances, those that every subschema accepts."""
        if self.listed is None:
            return None
        judges = self.subschemas
        # Once its logic is taken apart, a value need not be tried on every branch again.
        if not (self.conditions or self.deferred or any(s.origin for s in judges)):
            judges = tuple(subschema.without_logic for subschema in judges)
        rest = [s for s in judges if s.keywords.keys() - {"enum", "type"}]
        return [value for value in self.listed if all(s.accepts(value) for s in rest)]

    @cached_property
    def excluded_values(self) -> list[Any]:
        return [value for values in self.values("$notEnum") for value in values]

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(name for names in self.values("required") for name in names)

    @cached_property
    def ordered_names(self) -> dict[str, None]:
        """The names that the user listed under `properties`, which must come in that order."""
        written = (k.value for k in self.keywords("properties") if not k.subschema.origin)
        return {name: None for names in written for name in names}

    @cached_property
    def names(self) -> list[str]:
        """All declared names: the ordered ones, then those of a condition or only `required`."""
        groups = [self.ordered_names, *self.values("properties"), *self.values("required")]
        return list(dict.fromkeys(name for group in groups for name in group))

    @cached_property
    def name_patterns(self) -> list[str]:
        return list(dict.fromkeys(p for group in self.values("patternProperties") for p in group))

    @cached_property
    def name_subschemas(self) -> AllOf:
        return all_of(subschema.child(name) for subschema, name in self.keywords("propertyNames"))

    @cached_property
    def prefix_length(self) -> int:
        """How many items at the start of an array have subschemas of their own."""
        lists = self.values("prefixItems") + self.values("items")
        return max((len(value) for value in lists if isinstance(value, list)), default=0)

    @cached_property
    def size(self) -> int:
        """About how much work its rules take, in the unit of a `Budget`."""
        if "object" not in self.types:
            return 1
        unordered = len(self.names) - len(self.ordered_names)  # Each set of those has a rule.
        return _WORK_PER_OBJECT + len(self.names) + int(2 ** min(unordered, MAX_UNORDERED_NAMES))

    def member(self, step: str | int) -> AllOf:
        """The subschemas for the item at an index, or for the property with a name."""
        if isinstance(step, int):
            return self._item(step)
        return self._property(step, {p for p in self.name_patterns if pattern_matches(p, step)})

    def undeclared_member(self, matched_patterns: Iterable[str] = ()) -> AllOf:
        """The subschemas for an undeclared property whose name matches just these patterns."""
        return self._property(None, set(matched_patterns))

    @cached_property
    def _about_properties(self) -> AllOf:
        names = {"properties", "patternProperties", "additionalProperties"}
        return tuple(s for s in self.subschemas if not names.isdisjoint(s.keywords))

    def _property(self, name: str | None, matched_patterns: set[str]) -> AllOf:
        found: list[Subschema] = []
        for subschema in self._about_properties:
            keywords = subschema.keywords
            patterns = [p for p in keywords.get("patternProperties", ()) if p in matched_patterns]
            own = [subschema.child("patternProperties", pattern) for pattern in patterns]
            if name is not None and name in keywords.get("properties", ()):
                own.insert(0, subschema.child("properties", name))
            if not own and "additionalProperties" in keywords:
                own = [subschema.child("additionalProperties")]
            found += own
        return all_of(found)

    def _item(self, index: int) -> AllOf:
        found = []
        for subschema in self.subschemas:
            old_style = isinstance(subschema.keywords.get("items"), list)  # Before draft 2020-12.
            prefix, rest = ("items", "additionalItems") if old_style else ("prefixItems", "items")
            if index < len(subschema.keywords.get(prefix, ())):
                found.append(subschema.child(prefix, index))
            elif rest in subschema.keywords:
                found.append(subschema.child(rest))
        return all_of(found)


def all_of(*groups: Iterable[Subschema]) -> AllOf:
    """Drops repeats and empty subschemas, so that recursion comes back to an equal tuple."""
    return tuple(dict.fromkeys(s for group in groups for s in group if s.keywords))


def type_of(instance: Any) -> str:
    if isinstance(instance, float):
        return "integer" if instance.is_integer() else "fraction"
    names = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return names.get(type(instance), "null")
