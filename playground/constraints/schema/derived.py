"""Parts that no one wrote: what `not`, `if` and their kin come down to."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.automata.regex.write import write
from playground.constraints.schema.document import Part
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick


class Cause(NamedTuple):
    """A keyword that the user wrote, and the part that holds it."""

    part: Part
    keyword: str


@dataclass(frozen=True, eq=False)
class Derived(Part):
    """Its subschemas are `Part`s already. Beside the usual keywords it may have these:

    `$not` (a part that must fail), `$except` (values that it must not be), `$notPattern`,
    `$notMultiple`, `$spelt` (a pattern for a number's text), and the type "fraction".
    """

    cause: Cause

    @cached_property
    def keywords(self) -> dict[str, Any]:
        return dict(self.schema)

    def child(self, *steps: str | int) -> Part:
        member = self.schema
        for step in steps:
            member = member[step]
        if isinstance(member, Part):
            return member
        return self.document.part(
            member, self.draft, (*self.path, self.cause.keyword, member), self.resolver
        )

    def accepts(self, value: Any) -> bool:
        """The other keywords only spell out the part that caused them, which is asked too."""
        if "const" in self.schema:
            return bool(self.draft({"enum": [self.schema["const"]]}).is_valid(value))
        if "$spelt" in self.schema:
            return bool(re.fullmatch(write(self.schema["$spelt"]), json.dumps(value)))
        return "$not" not in self.schema or not self.schema["$not"].accepts(value)

    def objection(self, value: Any) -> str:
        return self.cause.keyword


def derived(cause: Cause, keywords: dict[str, Any]) -> Part:
    """Equal keywords give the same part, so that recursion meets the same parts again."""
    tick()
    holder = cause.part
    key = cause, _frozen(keywords)
    known = holder.document.derived
    if key not in known:
        known[key] = Derived(
            keywords, holder.draft, holder.path, holder.resolver, holder.document, cause
        )
    return known[key]


def negated(cause: Cause, part: Part) -> Part:
    return derived(cause, {"$not": part})


def cause_of(part: Part, keyword: str) -> Cause:
    return part.cause if isinstance(part, Derived) else Cause(part, keyword)


def _frozen(value: Any) -> object:
    if isinstance(value, dict):
        return tuple((key, _frozen(member)) for key, member in value.items())
    return (list, *map(_frozen, value)) if isinstance(value, list) else (type(value), value)
