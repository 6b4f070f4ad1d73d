"""The table of constraint kinds.

A saved run, a share link and the editor all hold a constraint as a `ConstraintSource`: the name of
its kind, its text and a few options. `Constraint.describe` makes one, and this table leads back.

>>> constraint = from_source(ConstraintSource("lark", 'start: "a"+'))
>>> kind_of(constraint).description
'a grammar'
>>> constraint.describe().start
'start'

`docs/architecture.md` lists what a new kind needs. The laws in `tests/constraints/test_kinds.py`
run over every row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from types import UnionType
from typing import Any, get_args

from playground.constraints.base import Constraint, SyntaxConstraint, errors_in
from playground.constraints.choice import Choice
from playground.constraints.completion import CompletionEngine
from playground.constraints.grammar import Grammar
from playground.constraints.quotes import Quotes
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.sequences.joined import Joined
from playground.constraints.sequences.source import read_joined
from playground.constraints.sequences.text import Literal, Text
from playground.constraints.tools import ANSWER, ToolCalls
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource

Resolver = Callable[[ConstraintSource], Constraint]
"""Makes a constraint that is nested in another, such as the answer beside a list of tools."""


@dataclass(frozen=True)
class Kind:
    name: str
    """As `ConstraintSource.kind` stores it."""
    constraint_class: type | UnionType
    description: str
    """What a message calls one, with its article."""
    build: Callable[[ConstraintSource, Resolver], Constraint] | None
    """Makes one from its source. It is None for a program, whose source is only a name."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The other fields of `ConstraintSource` that this kind uses, each with its default."""


def _regex(source: ConstraintSource, _: Resolver) -> Regex:
    return Regex(source.source)


def _json_schema(source: ConstraintSource, _: Resolver) -> JsonSchema:
    return JsonSchema(source.source, source.whitespace or "flexible", any_order=source.any_order)


def _grammar(source: ConstraintSource, _: Resolver) -> Grammar:
    return Grammar(source.source, source.start or "start")


def _choice(source: ConstraintSource, _: Resolver) -> Choice:
    return Choice.from_json(source.source)


def _quotes(source: ConstraintSource, _: Resolver) -> Quotes:
    return Quotes.from_json(source.source, prose=source.style == "prose")


def _tool_calls(source: ConstraintSource, resolve: Resolver) -> ToolCalls:
    tool_choice = {"name": source.tool_name} if source.tool_name else source.tool_choice
    with errors_in(ANSWER):
        answer = resolve(source.answer) if source.answer else None
    return ToolCalls(source.source, tool_choice, source.parallel, answer, source.style)


def _sequence(source: ConstraintSource, resolve: Resolver) -> Constraint:
    def resolve_part(part: ConstraintSource) -> Constraint:
        for option in fields(part)[2:] if part.kind in KINDS else ():
            is_set = getattr(part, option.name) != option.default
            if is_set and option.name not in KINDS[part.kind].options:
                raise ConstraintError(f"{part.kind} has no option {option.name!r}.")
        return resolve(part)

    return read_joined(source.source, resolve_part)


_SCHEMA_OPTIONS = {"whitespace": "flexible", "any_order": False}
_TOOL_OPTIONS = {"tool_choice": "auto"} | dict.fromkeys(
    ["tool_name", "parallel", "answer", "style"]
)

KINDS = {
    kind.name: kind
    for kind in (
        Kind("regex", Regex, "a regex", _regex),
        Kind("json_schema", JsonSchema, "a JSON Schema", _json_schema, _SCHEMA_OPTIONS),
        Kind("lark", Grammar, "a grammar", _grammar, {"start": "start"}),
        Kind("choice", Choice, "a list of choices", _choice),
        Kind("python", CompletionEngine, "a completion engine", None),
        Kind("tools", ToolCalls, "a list of tools", _tool_calls, _TOOL_OPTIONS),
        Kind("quotes", Quotes, "a list of documents", _quotes, {"style": "passage"}),
        Kind("sequence", Joined | Text | Literal, "a sequence", _sequence),
    )
}


def kind_of(constraint: Constraint) -> Kind:
    """The row of a constraint. A subclass, such as `Citations`, has the row of its parent."""
    return next(kind for kind in KINDS.values() if isinstance(constraint, kind.constraint_class))


def from_source(source: ConstraintSource, resolve: Resolver | None = None) -> Constraint:
    """The constraint that a source describes. Nested ones are made by `resolve`, if it is given."""
    kind = KINDS.get(source.kind)
    if kind is None or kind.build is None:
        hint = f"Choose {', '.join(name for name, row in KINDS.items() if row.build)}."
        message = f"A constraint of the kind {source.kind!r} cannot be made from text."
        raise ConstraintError(message, hint=None if kind else hint)
    return kind.build(source, resolve or from_source)


def with_defaults(source: ConstraintSource) -> ConstraintSource:
    """The source with only the options that its kind uses, and defaults for those left empty."""
    options = {}
    for name, default in KINDS[source.kind].options.items():
        value = getattr(source, name)
        options[name] = default if value in (None, "") else value
    return replace(ConstraintSource(source.kind, source.source), **options)


def cache_key(constraint: Constraint) -> ConstraintSource | None:
    """The key of its compiled matcher. A subclass has none, as it may behave in its own way."""
    listed = (get_args(k.constraint_class) or [k.constraint_class] for k in KINDS.values())
    is_listed = any(type(constraint) in classes for classes in listed)
    if is_listed and isinstance(constraint, SyntaxConstraint) and constraint.is_cacheable:
        return constraint.describe()
    return None
