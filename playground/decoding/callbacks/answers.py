"""Turn what a callback returned into a text to insert, or a syntax for the model to follow."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from playground.automata.regex import tree
from playground.automata.regex.flatten import flatten
from playground.automata.regex.parse import parse
from playground.automata.regex.write import write
from playground.automata.syntax import Syntax
from playground.constraints.base import Constraint, Declared
from playground.constraints.choice import Choice
from playground.constraints.json_text import loads
from playground.constraints.regex import Regex
from playground.constraints.relaxation import relaxation_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.alternatives import shapes
from playground.constraints.schema.derived import Cause, derived
from playground.constraints.schema.document import Part
from playground.constraints.schema.lowering import Lowering
from playground.constraints.schema.places import member_parts, objection
from playground.constraints.schema.shapes import Parts, joined, type_of
from playground.core.errors import InputError
from playground.decoding.callbacks.state import Cell, plain

# What follows the value is the business of the whole schema's matcher.
_AFTERWARDS = tree.seq(parse(r"[]}, \t\n]"), tree.ANYTHING)


def spelt(schema: JsonSchema, options: list[Parts], answer: object) -> str:
    """The value's text, if it meets one of the options. Raises `InputError` if not."""
    try:
        if isinstance(answer, Cell) and not _takes_strings(options):
            answer = loads(answer)
        value = json.loads(json.dumps(answer, allow_nan=False, default=_as_json))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"it returned {answer!r:.80}, which is not JSON ({error})") from None
    if broken := objection(options, value):
        raise InputError(f"it returned {answer!r:.80}, which breaks {broken}")
    separators = (",", ":") if schema.whitespace == "compact" else (", ", ": ")
    return _text(value, options, separators)


def _as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if plain(value) is value:
        raise TypeError(f"a {type(value).__name__} is no JSON value")
    return plain(value)


def _text(value: Any, options: list[Parts], separators: tuple[str, str]) -> str:
    """Properties in the schema's order, and numbers without an exponent."""
    if isinstance(value, float) and math.isfinite(value):
        return str(int(value)) if value.is_integer() else format(Decimal(repr(value)), "f")
    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    fitting = [
        s for parts in options for s in shapes(parts) if all(p.accepts(value) for p in s.parts)
    ]
    fitting = [shape for shape in fitting if type_of(value) in shape.types]
    value = next((v for shape in fitting for v in shape.listed or () if v == value), value)

    def member(step: str | int) -> str:
        return _text(value[step], [member_parts(shape, step) for shape in fitting], separators)

    comma, colon = separators
    if isinstance(value, list):
        return "[" + comma.join(map(member, range(len(value)))) + "]"
    placed = fitting[0].names if fitting and fitting[0].listed is None else []
    names = dict.fromkeys([*(name for name in placed if name in value), *value])
    return (
        "{" + comma.join(json.dumps(n, ensure_ascii=False) + colon + member(n) for n in names) + "}"
    )


def syntax_of_text(before: str, text: str) -> Syntax:
    return Syntax.of_pattern(
        tree.seq(tree.literal(before + text), tree.optional(_AFTERWARDS)), "the value"
    )


def syntax_under(
    schema: JsonSchema, options: list[Parts], before: str, answer: Constraint
) -> Syntax:
    """The text `before`, then a value that meets both the schema and the returned constraint."""
    if not isinstance(answer, Regex | Choice | JsonSchema):
        raise InputError(
            f"it returned a {type(answer).__name__}, not a Regex, a Choice or a JsonSchema"
        )
    if relaxation := relaxation_of(answer):
        raise InputError(
            f"it returned a constraint with {relaxation.constructs[0]}, which has no exact mask"
        )
    for extra in _readings(answer):
        to = Lowering(schema.whitespace, schema.any_order)
        value = tree.alt(*(to.value(joined(parts, [extra])) for parts in options))
        opening = to.mark(before) if before else tree.EMPTY
        afterwards = tree.optional(to.terminal(_AFTERWARDS, "more"))
        syntax = to.syntax(tree.seq(opening, value, afterwards)).pruned()
        if not syntax.is_empty:
            return syntax
    raise InputError(f"no value meets both the schema there and {answer!r:.120}")


def _takes_strings(options: list[Parts]) -> bool:
    return any(
        "string" in shape.types and (shape.listed is None or str in map(type, shape.listed))
        for parts in options
        for shape in shapes(parts)
    )


def _readings(answer: Declared) -> Iterator[Part]:
    """A regex or a choice is about a string's content or, where none fits, the value's text."""
    if isinstance(answer, JsonSchema):
        yield answer.document.root
        return
    texts = answer.choices if isinstance(answer, Choice) else ("true", "false", "null")
    values = []
    for text in texts:
        with suppress(ValueError):
            values += [loads(text)] * (answer.fault(text) is None)
    if isinstance(answer, Choice):
        yield JsonSchema({"enum": texts}).document.root
    else:
        (terminal,) = answer.syntax.terminals.values()
        pattern = flatten(terminal.pattern)
        if pattern is None:
            raise InputError("it returned a regex whose lookaround is too large to spell in JSON")
        yield JsonSchema({"type": "string", "pattern": rf"\A(?:{write(pattern)})\Z"}).document.root
        holder = JsonSchema({"type": "number"}).document.root
        yield derived(Cause(holder, "type"), {"type": "number", "$spelt": pattern})
    yield JsonSchema({"enum": values}).document.root
