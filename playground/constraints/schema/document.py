"""A schema's parts: their draft, their place in the source, and what their `$ref`s point to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import referencing.jsonschema

from playground.automata.regex.compiling import check_regex
from playground.constraints.json_text import place_of
from playground.constraints.schema.spelling import ANNOTATIONS, misspellings
from playground.constraints.schema.validation import bounded
from playground.core.errors import ConstraintError
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import Deadline, tick

Path = tuple[str | int, ...]
FORMATS = jsonschema.Draft202012Validator.FORMAT_CHECKER
_LOCAL = 'A local $ref is a path from the top of the schema, such as "#/$defs/name".'

# Keywords that another keyword reads, and those that never assert anything.
_COMPANIONS = {
    "then": "if",
    "else": "if",
    "minContains": "unevaluatedItems",
    "maxContains": "unevaluatedItems",
    "exclusiveMinimum": "minimum",
    "exclusiveMaximum": "maximum",
}


@dataclass(frozen=True, eq=False)
class Part:
    """One subschema. `keywords` holds only those that assert something in its draft."""

    schema: Any
    draft: Any
    path: Path
    resolver: Any = field(repr=False)
    document: Document = field(repr=False)

    @cached_property
    def keywords(self) -> dict[str, Any]:
        if isinstance(self.schema, bool):
            return {} if self.schema else {"enum": []}
        known = self.draft.VALIDATORS
        if "$ref" in self.schema and "unevaluatedItems" not in known:  # Up to draft 7.
            return {"$ref": self.schema["$ref"]}
        return {k: v for k, v in self.schema.items() if k in known or _COMPANIONS.get(k) in known}

    def child(self, *steps: str | int) -> Part:
        tick()
        schema = self.schema
        for step in steps:
            schema = schema[step]
        resolver = self.resolver
        if isinstance(schema, dict):
            resolver = resolver.in_subresource(_specification(self.draft).create_resource(schema))
        return self.document.part(schema, self.draft, (*self.path, *steps), resolver)

    def children(self, keyword: str) -> list[Part]:
        """The members of a keyword that holds a list of schemas."""
        return [self.child(keyword, index) for index in range(len(self.keywords[keyword]))]

    @cached_property
    def target(self) -> Part:
        """What this part's `$ref` points to."""
        return self.resolved("$ref")

    def resolved(self, keyword: str) -> Part:
        reference = self.keywords[keyword]
        try:
            resolved = self.resolver.lookup(reference)
        except (referencing.exceptions.Unresolvable, AttributeError, TypeError, ValueError):
            if not isinstance(reference, str) or reference.startswith("#"):
                raise self.error(
                    keyword, f"{keyword} {reference!r} points to nothing.", _LOCAL
                ) from None
            raise self.error(
                keyword,
                f"{keyword} {reference!r} is remote, and nothing is ever fetched.",
                'Copy that schema under "$defs", and point to it with "#/$defs/name".',
            ) from None
        if not isinstance(resolved.contents, dict | bool):
            raise self.error(
                keyword, f"{keyword} {reference!r} points to something that is no schema.", _LOCAL
            )
        path = self.document.paths.get(id(resolved.contents), (*self.path, keyword))
        target = self.document.part(resolved.contents, self.draft, path, resolved.resolver)
        self.document.admit(target)
        return target

    def accepts(self, value: Any) -> bool:
        try:
            with _validating():
                tick()
                return bool(self._validator.is_valid(value))
        except OverflowError:  # multipleOf on 1e999.
            return False

    def objection(self, value: Any) -> str:
        """The keyword that a value breaks, with the validator's words."""
        try:
            with _validating():
                error = next(self._validator.iter_errors(value))
        except OverflowError:
            return "multipleOf (the number is too large to divide)"
        return f"{error.validator or 'false'} ({error.message[:120]})"

    @cached_property
    def _validator(self) -> Any:
        return bounded(self.draft)(self.schema, format_checker=FORMATS, _resolver=self.resolver)

    def place(self, *steps: str | int) -> tuple[int, int]:
        return place_of(self.document.source, (*self.path, *steps))

    def pointer(self) -> str:
        return "/".join(["#", *(str(s).replace("~", "~0").replace("/", "~1") for s in self.path)])

    def error(
        self,
        keyword: str,
        message: str,
        hint: str | None = None,
        kind: type[ConstraintError] = ConstraintError,
    ) -> ConstraintError:
        line, column = self.place(keyword)
        return kind(message, line=line, column=column, hint=hint)


class Document:
    """A whole schema, checked against its draft's metaschema."""

    def __init__(self, schema: Any, source: str) -> None:
        if not isinstance(schema, dict | bool):
            raise ConstraintError(
                f"A schema is an object, true or false, not a {type(schema).__name__}.",
                line=1,
                column=1,
                hint='Start from {"type": "object", "properties": {}}.',
            )
        self.source = source
        self.paths = dict(_objects(schema, ()))
        self._parts: dict[object, Part] = {}
        self.derived: dict[object, Part] = {}  # Caches of the modules that read the parts.
        self.shapes: dict[tuple[Part, ...], Any] = {}
        self._admitted: dict[Part, None] = {}
        draft = _draft(schema, jsonschema.Draft202012Validator)
        self._check(schema, draft, ())
        # An empty registry has no way to retrieve, so no reference leaves this document.
        resource = _specification(draft).create_resource(schema)
        self.root = self.part(
            schema, draft, (), referencing.Registry().resolver_with_root(resource)
        )
        self._survey(self.root)

    def part(self, schema: Any, draft: Any, path: Path, resolver: Any) -> Part:
        draft = _draft(schema, draft)
        key = path if isinstance(schema, bool) else id(schema), draft
        if key not in self._parts:
            self._parts[key] = Part(schema, draft, path, resolver, self)
        return self._parts[key]

    def admit(self, part: Part) -> None:
        """Check a part that the metaschema did not reach, as a `$ref` can point anywhere."""
        if part not in self._admitted:
            self._check(part.schema, part.draft, part.path)
            self._survey(part)

    @property
    def parts(self) -> list[Part]:
        """Every subschema that the root uses."""
        return list(self._admitted)

    def fault(self, value: Any) -> str | None:
        error = jsonschema.exceptions.best_match(self.root._validator.iter_errors(value))
        return error and f"{error.message} ({error.validator or 'false'} at {error.json_path})."

    @property
    def warnings(self) -> tuple[str, ...]:
        formats: dict[str, None] = {}
        ignored: dict[str, None] = {}
        for part in self._admitted:
            name = part.keywords.get("format")
            if name is not None and name not in FORMATS.checkers:
                formats[name] = None
            written = part.schema if isinstance(part.schema, dict) else ()
            ignored |= {k: None for k in written if k not in part.keywords and k not in ANNOTATIONS}
        notes = [f"The format {name!r} is unknown, and is ignored." for name in formats]
        for wrong, right in {wrong: right for _, wrong, right in misspellings(self)}.items():
            notes.append(f"{wrong!r} is no keyword, and is ignored. Is {right!r} meant?")
            ignored.pop(wrong, None)
        if ignored:
            notes.append(
                f"Ignored, as jsonschema ignores them: {', '.join(ignored)}. They are not keywords "
                "of this draft, or stand beside a $ref in draft 7 or older."
            )
        named = isinstance(self.root.schema, dict) and self.root.schema.get("$schema")
        if named and _draft(self.root.schema, None) is None:
            notes.append(f"$schema {named!r} names no known draft, so 2020-12 is used.")
        return tuple(notes)

    def _check(self, schema: Any, draft: Any, path: Path) -> None:
        if draft is jsonschema.Draft3Validator:
            line, column = place_of(self.source, (*path, "$schema"))
            raise ConstraintError(
                "Draft 3 is not supported.", line=line, column=column, hint="Use draft 4 or later."
            )
        error = jsonschema.exceptions.best_match(
            bounded(draft)(draft.META_SCHEMA).iter_errors(schema)
        )
        if error is not None and not isinstance(schema, bool):
            place = (*path, *error.absolute_path)
            line, column = place_of(self.source, place)
            raise ConstraintError(
                f"The schema is malformed at {'/'.join(map(str, ('#', *place)))}: {error.message}.",
                line=line,
                column=column,
                hint=f"It is read as {draft.META_SCHEMA['$schema']}; $schema names another draft.",
            )

    def _survey(self, start: Part) -> None:
        """Visit each subschema and reference, so that no fault waits for the validator to find."""
        pending, found = [start], []
        while pending:
            part = pending.pop()
            if part in self._admitted:
                continue
            self._admitted[part] = None
            found.append(part)
            _check_patterns(part)
            pending += reversed(list(subschemas(part)))
        for part in found:
            if "$ref" in part.keywords:
                _ = part.target
            if "$dynamicRef" in part.keywords:
                part.resolved("$dynamicRef")
        cleared: set[Part] = set()
        for part in found:
            _check_loop(part, [], cleared)


def _validating() -> Deadline:
    return Deadline("step_seconds", "Validating a value with jsonschema")


def subschemas(part: Part, keywords: frozenset[str] | None = None) -> Iterator[Part]:
    for keyword, value in part.keywords.items():
        if keywords is not None and keyword not in keywords:
            continue
        if keyword in ("properties", "patternProperties", "dependentSchemas", "dependencies"):
            yield from (part.child(keyword, k) for k, v in value.items() if not isinstance(v, list))
        elif keyword in _HOLD_SCHEMAS:
            yield from part.children(keyword) if isinstance(value, list) else [part.child(keyword)]


IN_PLACE = frozenset(
    {
        *("allOf", "anyOf", "oneOf", "not", "if"),
        *("then", "else", "dependentSchemas", "dependencies"),
    }
)
_HOLD_SCHEMAS = IN_PLACE.union(
    {
        *("items", "prefixItems", "additionalItems", "contains", "additionalProperties"),
        *("propertyNames", "unevaluatedItems", "unevaluatedProperties"),
    }
)


def _check_loop(part: Part, trail: list[Part], cleared: set[Part]) -> None:
    """Refuse a part that applies itself to the same value: validating that never ends."""
    if part in trail:
        culprit = next(p for p in reversed(trail) if "$ref" in p.keywords)
        raise culprit.error(
            "$ref",
            f"$ref {culprit.keywords['$ref']!r} leads back to itself without reading any JSON.",
            "Let the recursion go through a property or an item.",
        )
    if part not in cleared:
        targets = [part.target] if "$ref" in part.keywords else []
        for inner in (*targets, *subschemas(part, IN_PLACE)):
            _check_loop(inner, [*trail, part], cleared)
        cleared.add(part)


def _check_patterns(part: Part) -> None:
    patterns = [("patternProperties", p) for p in part.keywords.get("patternProperties", ())]
    patterns += [("pattern", part.keywords["pattern"])] if "pattern" in part.keywords else []
    for keyword, pattern in patterns:
        try:
            check_regex(pattern)
        except ConstraintError as error:
            raise part.error(
                keyword, f"{keyword} {pattern!r:.200}: {error.message}", error.hint, type(error)
            ) from None


def _draft(schema: Any, default: Any) -> Any:
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema"), str):
        return default
    return jsonschema.validators.validator_for(schema, default)


def _specification(draft: Any) -> referencing.Specification[Any]:
    return referencing.jsonschema.specification_with(draft.META_SCHEMA["$schema"])


def _objects(value: Any, path: Path) -> Iterator[tuple[int, Path]]:
    if isinstance(value, dict):
        yield id(value), path
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _objects(member, (*path, step))
