"""Read a schema into subschemas, resolve their `$ref`s, and refuse what is malformed.

The words are those of the JSON Schema specification (draft 2020-12, Core). A *subschema* is any
schema within the document, its members are *keywords*, and an *instance* is a JSON value that it
validates. jsonschema is the judge of what each means.

>>> document = SchemaDocument({"items": {"minimum": 0, "title": "Age"}}, source="")
>>> item = document.root.child("items")
>>> item.pointer(), item.keywords, item.accepts(-1)
('#/items', {'minimum': 0}, False)
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import jsonschema
import referencing
import referencing.exceptions
import referencing.jsonschema

from playground.automata.regex.python_re import misreadings
from playground.constraints.json_text import span_of
from playground.constraints.schema.keywords import (
    ANNOTATIONS,
    APPLICATORS,
    APPLICATORS_BY_NAME,
    ASSERTIONS,
    IN_PLACE_APPLICATORS,
    KEYWORDS,
    LOGIC,
    intended_keyword,
)
from playground.constraints.schema.metaschemas import inlined_metaschema
from playground.constraints.schema.patterns import as_ecmascript
from playground.constraints.schema.spellings import implied_draft, named_draft
from playground.constraints.schema.validation import FORMAT_CHECKER, interruptible
from playground.core.errors import ConstraintError, line_and_column
from playground.core.timeouts.deadline import Deadline, cached_property, check_deadline

SchemaPath = tuple[str | int, ...]
ErrorClass = type[ConstraintError]
_MAX_SPELL_CHECKS = 1000  # Each takes a tenth of a millisecond.

# jsonschema lists no validator for these keywords, because it reads them while it checks another.
# Each counts in the drafts that have the keyword beside it.
_COMPANIONS = {
    "then": "if",
    "else": "if",
    "minContains": "unevaluatedItems",
    "maxContains": "unevaluatedItems",
    "exclusiveMinimum": "minimum",
    "exclusiveMaximum": "maximum",
}


class Keyword(NamedTuple):
    """One keyword of one subschema."""

    subschema: Subschema
    name: str

    @property
    def value(self) -> Any:
        return self.subschema.keywords[self.name]

    @property
    def origin(self) -> Keyword:
        """What the user wrote: this keyword, or the one that its subschema was synthesized from."""
        return self.subschema.origin or self


@dataclass(frozen=True, eq=False)
class Subschema:
    """One schema within a document. Each exists once, so they are compared by identity."""

    schema: Any  # A dict or a bool, as written.
    draft: Any  # The class of jsonschema's validator for its draft.
    path: SchemaPath
    resolver: Any = field(repr=False)
    document: SchemaDocument = field(repr=False)
    origin: Keyword | None = None  # Only a synthetic subschema has one.

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """The keywords that assert something in this draft. Annotations are left out."""
        if isinstance(self.schema, bool):
            return {} if self.schema else {"enum": []}
        known = self.draft.VALIDATORS
        up_to_draft_7 = "unevaluatedItems" not in known
        if up_to_draft_7 and "$ref" in self.schema:  # These drafts ignore what is beside a $ref.
            return {"$ref": self.schema["$ref"]}
        return {k: v for k, v in self.schema.items() if k in known or _COMPANIONS.get(k) in known}

    @cached_property
    def without_logic(self) -> Subschema:
        if not self.keywords.keys() & LOGIC:
            return self
        return replace(self, schema={k: v for k, v in self.keywords.items() if k not in LOGIC})

    def child(self, *steps: str | int) -> Subschema:
        """The subschema at a relative path, such as `child("properties", "age")`."""
        check_deadline()
        if steps not in self._children:
            schema = self.schema
            for step in steps:
                schema = schema[step]
            resolver = self.resolver
            if isinstance(schema, dict):  # Its $id may change what a relative $ref means.
                resolver = resolver.in_subresource(_as_resource(schema, self.draft))
            path = (*self.path, *steps)
            self._children[steps] = self.document.subschema(schema, self.draft, path, resolver)
        return self._children[steps]

    @cached_property
    def _children(self) -> dict[SchemaPath, Subschema]:
        return {}

    def children(self, keyword: str) -> list[Subschema]:
        """The members of a keyword that holds a list of schemas."""
        return [self.child(keyword, index) for index in range(len(self.keywords[keyword]))]

    def applied(self, applicators: frozenset[str] = APPLICATORS) -> Iterator[Subschema]:
        """The subschemas that these applicators hold, in the written order."""
        for keyword, value in self.keywords.items():
            if keyword not in applicators:
                continue
            if keyword in APPLICATORS_BY_NAME:
                names = (name for name in value if not isinstance(value[name], list))
                yield from (self.child(keyword, name) for name in names)
            elif isinstance(value, list):
                yield from self.children(keyword)
            else:
                yield self.child(keyword)

    @cached_property
    def target(self) -> Subschema:
        """What its `$ref` points to."""
        return self.resolve("$ref")

    def resolve(self, keyword: str) -> Subschema:
        reference = self.keywords[keyword]
        subject = f"{keyword} {reference!r}"
        hint = 'A local $ref is a path from the top of the schema, such as "#/$defs/name".'
        try:
            resolved = self.resolver.lookup(reference)
        except (referencing.exceptions.Unresolvable, AttributeError, TypeError, ValueError):
            message = f"{subject} points to nothing."
            if isinstance(reference, str) and not reference.startswith("#"):
                message = f"{subject} is remote, and nothing is ever fetched."
                hint = 'Copy that schema under "$defs", and point to it with "#/$defs/name".'
                if "://" not in reference:
                    hint += " pg.load_constraint and the commands do so for a file beside it."
            raise self.error(keyword, message, hint) from None
        if not isinstance(resolved.contents, dict | bool):
            raise self.error(keyword, f"{subject} points to something that is no schema.", hint)
        path = self.document.paths_by_id.get(id(resolved.contents), (*self.path, keyword))
        return self.document.subschema(resolved.contents, self.draft, path, resolved.resolver)

    @cached_property
    def validator(self) -> Any:
        validator_class = interruptible(self.draft)
        return validator_class(self.schema, format_checker=FORMAT_CHECKER, _resolver=self.resolver)

    def accepts(self, instance: Any) -> bool:
        with _validation_deadline():
            check_deadline()
            return bool(self.validator.is_valid(instance))

    def broken_keyword(self, instance: Any) -> str:
        """The first keyword that an invalid instance breaks, with the validator's words."""
        with _validation_deadline():
            error = next(self.validator.iter_errors(instance))
        return f"{error.validator or 'false'} ({error.message[:120]})"

    def pointer(self) -> str:
        """Its path as a JSON Pointer (RFC 6901)."""
        return pointer_to(self.path)

    def error(
        self, keyword: str, message: str, hint: str | None, kind: ErrorClass = ConstraintError
    ) -> ConstraintError:
        """An error that points at one of its keywords in the source."""
        return self.document.error((*self.path, keyword), message, hint, kind)


class SchemaDocument:
    """A whole schema. Making one checks all of it, so that no mistake surfaces during a run."""

    def __init__(self, schema: Any, source: str) -> None:
        if not isinstance(schema, dict | bool):
            message = f"A schema is an object, true or false, not a {type(schema).__name__}."
            hint = 'Start from {"type": "object", "properties": {}}.'
            raise ConstraintError(message, line=1, column=1, hint=hint)
        self.source = source
        self.paths_by_id = dict(_paths_of_objects(schema, ()))
        # Other modules memoize here, so that their results are freed with the document.
        self.synthetic_cache: dict[object, Subschema] = {}
        self.dnf_cache: dict[object, Any] = {}
        self.representatives: dict[object, Subschema] = {}
        self._interned: dict[object, Subschema] = {}
        self._checked: dict[Subschema, None] = {}
        draft = named_draft(schema) or implied_draft(schema)
        self._check_against_metaschema(schema, draft, ())
        # An empty registry cannot retrieve anything, so no reference leaves this document.
        resolver = referencing.Registry().resolver_with_root(_as_resource(schema, draft))
        self.root = self.subschema(schema, draft, (), resolver)
        self._check_all_that_is_used()

    @property
    def subschemas(self) -> list[Subschema]:
        """Every subschema that the root uses."""
        return list(self._checked)

    def subschema(self, schema: Any, draft: Any, path: SchemaPath, resolver: Any) -> Subschema:
        """The one `Subschema` for this object of the document."""
        draft = named_draft(schema) or draft
        key = path if isinstance(schema, bool) else id(schema), draft
        if key not in self._interned:
            self._interned[key] = Subschema(schema, draft, path, resolver, self)
        return self._interned[key]

    def _was_checked_with_root(self, subschema: Subschema) -> bool:
        """Whether it is one of the root's definitions, at which the metaschema has looked."""
        path, draft = subschema.path, self.root.draft
        is_definition = len(path) == 2 and path[0] in ("$defs", "definitions")
        has_keyword = is_definition and path[0] in inlined_metaschema(draft)["properties"]
        return has_keyword and subschema.draft is draft

    def error(
        self, path: SchemaPath, message: str, hint: str | None, kind: ErrorClass = ConstraintError
    ) -> ConstraintError:
        line, column = line_and_column(self.source, span_of(self.source, path)[0])
        return kind(message, line=line, column=column, hint=hint)

    def validation_error(self, instance: Any) -> str | None:
        """Why the whole schema rejects the instance, in jsonschema's words."""
        error = jsonschema.exceptions.best_match(self.root.validator.iter_errors(instance))
        return error and f"{error.message} ({error.validator or 'false'} at {error.json_path})."

    def misspellings(self) -> list[tuple[Subschema, str, str]]:
        """Each unknown name that is nearly an assertion: its subschema, itself and the keyword."""
        unknown = (member for member in self._members() if member.name not in KEYWORDS)
        found = []
        for subschema, name in islice(unknown, _MAX_SPELL_CHECKS):
            keyword = intended_keyword(name)
            if keyword and keyword in ASSERTIONS and keyword not in subschema.schema:
                found.append((subschema, name, keyword))
        return found

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence on each thing that the user wrote and that a validator ignores."""
        formats = dict.fromkeys(subschema.keywords.get("format") for subschema in self._checked)
        notes = [
            f"The format {name!r} is unknown, and is ignored."
            for name in formats
            if name is not None and name not in FORMAT_CHECKER.checkers
        ]
        misspelt = {name: keyword for _, name, keyword in self.misspellings()}
        for name, keyword in misspelt.items():
            notes.append(f"{name!r} is no keyword, and is ignored. Is {keyword!r} meant?")
        ignored = dict.fromkeys(
            name
            for subschema, name in self._members()
            if name not in subschema.keywords and name not in ANNOTATIONS and name not in misspelt
        )
        if ignored:
            notes.append(
                f"Ignored, as jsonschema ignores them: {', '.join(ignored)}. They are not keywords "
                "of this draft, or stand beside a $ref in draft 7 or older."
            )
        named = isinstance(self.root.schema, dict) and self.root.schema.get("$schema")
        if named and not named_draft(self.root.schema):
            draft = self.root.draft.META_SCHEMA["$schema"].split("/")[-2]
            notes.append(f"$schema {named!r} names no known draft, so {draft} is used.")
        if not self.root.keywords and (names := definitions_in(self.root.schema)):
            first = next(iter(names.values()))
            notes.append(f'It has only definitions, and accepts any JSON. Add "$ref": "{first}".')
        patterns = (pattern for part in self._checked for _, pattern in _patterns_of(part))
        in_python = (pattern for pattern in dict.fromkeys(patterns) if not as_ecmascript(pattern))
        notes += dict.fromkeys(note for pattern in in_python for note in misreadings(pattern))
        return tuple(notes)

    def _members(self) -> Iterator[Keyword]:
        """Every name that is written in a subschema, whether or not its draft knows it."""
        for subschema in self._checked:
            if isinstance(subschema.schema, dict):
                yield from (Keyword(subschema, name) for name in subschema.schema)

    def _check_against_metaschema(self, schema: Any, draft: Any, path: SchemaPath) -> None:
        if draft is jsonschema.Draft3Validator:
            hint = "Use draft 4 or later."
            raise self.error((*path, "$schema"), "Draft 3 is not supported.", hint)
        metaschema = interruptible(draft)(inlined_metaschema(draft))
        error = jsonschema.exceptions.best_match(metaschema.iter_errors(schema))
        if error is not None and not isinstance(schema, bool):
            path = (*path, *error.absolute_path)
            pointer = "/".join(map(str, ("#", *path)))
            hint = f"It is read as {draft.META_SCHEMA['$schema']}; $schema names another draft."
            raise self.error(path, f"The schema is malformed at {pointer}: {error.message}.", hint)

    def _check_all_that_is_used(self) -> None:
        """The checks that the metaschema cannot make, from the root along every reference.

        This is a loop, since in a large schema a chain of references is hundreds long.
        """
        targets = self._check_patterns_under(self.root)[::-1]
        while targets:
            target = targets.pop()
            if target in self._checked:
                continue
            if not self._was_checked_with_root(target):  # A $ref may point anywhere.
                self._check_against_metaschema(target.schema, target.draft, target.path)
            targets += reversed(self._check_patterns_under(target))
        cleared: set[Subschema] = set()
        for subschema in self._checked:
            _check_no_cycle(subschema, [], cleared)

    def _check_patterns_under(self, start: Subschema) -> list[Subschema]:
        """Checks `start` and all that is under it, and returns what those refer to."""
        pending, targets = [start], []
        while pending:
            subschema = pending.pop()
            if subschema in self._checked:
                continue
            self._checked[subschema] = None
            _check_patterns(subschema)
            if "$ref" in subschema.keywords:
                targets.append(subschema.target)
            if "$dynamicRef" in subschema.keywords:
                targets.append(subschema.resolve("$dynamicRef"))
            pending += reversed(list(subschema.applied()))
        return targets


def _check_no_cycle(subschema: Subschema, trail: list[Subschema], cleared: set[Subschema]) -> None:
    """Refuse a subschema that applies itself to the same instance: validation would never end."""
    if subschema in trail:
        culprit = next(step for step in reversed(trail) if "$ref" in step.keywords)
        raise culprit.error(
            "$ref",
            f"$ref {culprit.keywords['$ref']!r} leads back to itself without reading any JSON.",
            "Let the recursion go through a property or an item.",
        )
    if subschema not in cleared:
        targets = [subschema.target] if "$ref" in subschema.keywords else []
        for inner in (*targets, *subschema.applied(IN_PLACE_APPLICATORS)):
            _check_no_cycle(inner, [*trail, subschema], cleared)
        cleared.add(subschema)


def definitions_in(schema: Any) -> dict[str, str]:
    """The `$ref` of each named schema, also of those in an OpenAPI document."""
    found: dict[str, str] = {}
    for path in (("$defs",), ("definitions",), ("components", "schemas")):
        group = schema
        for step in path:
            group = group.get(step) if isinstance(group, dict) else None
        if isinstance(group, dict):
            found |= {name: pointer_to((*path, name)) for name in group}
    return found


def pointer_to(path: SchemaPath) -> str:
    return "/".join(["#", *(str(step).replace("~", "~0").replace("/", "~1") for step in path)])


def _patterns_of(subschema: Subschema) -> list[tuple[str, str]]:
    """Each pattern, after the name of its keyword."""
    keywords = subschema.keywords
    patterns = [("patternProperties", pattern) for pattern in keywords.get("patternProperties", ())]
    if "pattern" in keywords:
        patterns.append(("pattern", keywords["pattern"]))
    return patterns


def _check_patterns(subschema: Subschema) -> None:
    for keyword, pattern in _patterns_of(subschema):
        try:
            as_ecmascript(pattern)
        except ConstraintError as error:
            message = f"{keyword} {pattern!r:.200}: {error.message}"
            raise subschema.error(keyword, message, error.hint, type(error)) from None


def _validation_deadline() -> Deadline:
    return Deadline("step_seconds", "Validating a value with jsonschema")


def _as_resource(schema: Any, draft: Any) -> referencing.Resource[Any]:
    specification = referencing.jsonschema.specification_with(draft.META_SCHEMA["$schema"])
    return specification.create_resource(schema)


def _paths_of_objects(value: Any, path: SchemaPath) -> Iterator[tuple[int, SchemaPath]]:
    """The `id` and the path of each object. A resolver gives only the object that it found."""
    if isinstance(value, dict):
        yield id(value), path
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths_of_objects(member, (*path, step))
