"""A JSON Schema, as `jsonschema` means it. `docs/reference/constraints.md` lists the spellings."""

from __future__ import annotations

import copy
import json
import math
from typing import TYPE_CHECKING, Any

from playground.automata.syntax import Syntax
from playground.constraints.base import ExactSyntax, LoweredForm, SyntaxConstraint
from playground.constraints.json_text import loads, parse_float, read_json, too_deep
from playground.constraints.refusals import refusal
from playground.constraints.schema.budget import BASE_WORK, Budget
from playground.constraints.schema.pydantic_class import PydanticClass
from playground.core.arguments import check_types
from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.pickling import without_caches
from playground.core.timeouts.deadline import deadline_paused
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.constraints.schema.document import Keyword, SchemaDocument
    from playground.constraints.schema.lowering import Lowering
    from playground.constraints.schema.partial import DeferredCheck

WHITESPACE = ("flexible", "spaced", "compact")


class JsonSchema(SyntaxConstraint):
    """Accepts JSON texts that the schema does. Takes a dict, a bool, JSON text or a pydantic model.

    Between JSON tokens, `whitespace="flexible"` allows nothing, one space, or a newline and up to
    32 spaces or tabs. `"spaced"` is one space after `,` and `:`, and `"compact"` is none.
    Properties come in the order of the schema, unless `any_order` is set. A pydantic model also
    validates the finished text.
    """

    validator = "jsonschema"
    noun = "schema"
    hint_if_empty = (
        "Look for bounds that cross, types that exclude each other, a required property that is "
        "forbidden, or a required $ref with no way out."
    )

    @check_types("any_order")
    def __init__(
        self, schema: Any, whitespace: str = "flexible", *, any_order: bool = False
    ) -> None:
        # Importing jsonschema takes a second, which a user of regexes should not wait for.
        with deadline_paused():
            from playground.constraints.schema.document import SchemaDocument
            from playground.constraints.schema.spellings import respell

        if whitespace not in WHITESPACE:
            raise ConstraintError(
                f"There is no white space style {whitespace!r}.",
                hint=f"Choose {', '.join(WHITESPACE)}.",
            )
        self.whitespace = whitespace
        self.any_order = bool(any_order)
        self.pydantic_class = PydanticClass.of(schema)
        if self.pydantic_class:
            schema = self.pydantic_class.schema()
        self.source = schema if isinstance(schema, str) else _as_text(schema)
        with self.deadline("Reading"), self._reading(self.source):
            self.schema = read_json(self.source, "schema")
            self.notes = self.respellings = tuple(respell(self.schema))
            self.document: SchemaDocument = SchemaDocument(self.schema, self.source)

    def __getstate__(self) -> dict[str, Any]:
        return without_caches(self, "document", "_syntax", "_deferred")

    def __setstate__(self, state: dict[str, Any]) -> None:
        from playground.constraints.schema.document import SchemaDocument

        vars(self).update(state)
        with self.deadline("Reading"):
            self.document = SchemaDocument(self.schema, self.source)

    def describe(self) -> ConstraintSource:
        return ConstraintSource(
            "json_schema", self.source, whitespace=self.whitespace, any_order=self.any_order
        )

    @property
    def class_names(self) -> tuple[str, ...]:
        return (self.pydantic_class.name,) if self.pydantic_class else ()

    def without_classes(self) -> JsonSchema:
        plain = copy.copy(self)
        plain.pydantic_class = None
        return plain

    def validation_error(self, text: str) -> str | None:
        error = self._schema_error(text)
        if error is None and self.pydantic_class:
            return self.pydantic_class.validation_error(text)
        return error

    def _schema_error(self, text: str) -> str | None:
        with self.validating():
            try:
                value = loads(text, parse_float)
            except ValueError as error:
                return f"The text is not JSON: {error}."
            return self.document.validation_error(value)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.document.warnings

    @property
    def deferred_keywords(self) -> list[Keyword]:
        """The keywords that `syntax` cannot fully follow. They are checked as each value closes."""
        _ = self.syntax  # Building it finds them.
        return self._deferred

    def deferred_check(self) -> DeferredCheck:
        from playground.constraints.schema.partial import DeferredCheck

        return DeferredCheck(self.document, self.deferred_keywords, self.any_order)

    def lowered_form(self) -> LoweredForm:
        form = ExactSyntax(self.syntax)
        if not self.deferred_keywords:
            return form
        from playground.constraints.schema.partial import relaxed_form

        return relaxed_form(form, self.deferred_keywords, self.deferred_check().violation)

    def lowered_exactly(self) -> LoweredForm:
        """What was deferred only to save work is lowered after all, within the time limit."""
        if self.deferred_keywords and self._was_over_budget:
            lowering, syntax = self._lower(implicit_properties=True, work=math.inf)
            if not lowering.deferred:
                return ExactSyntax(syntax.pruned())
        return self.lowered_form()

    def lowered_for_dfa(self, engine: str) -> LoweredForm:
        """An undeclared property may hold any JSON, which no DFA can follow, so leave those out."""
        if not isinstance(form := self.lowered_exactly(), ExactSyntax):
            return form
        lowering, syntax = self._lower(implicit_properties=False, work=math.inf)
        syntax = syntax.pruned()
        if syntax.is_empty:
            raise refusal(engine, "this schema", "it needs properties that it does not declare")
        if not lowering.omitted_implicit_properties:
            return ExactSyntax(syntax)
        left_out = "the undeclared properties that the schema permits by saying nothing"
        return ExactSyntax(syntax, f"{engine} leaves out {left_out}.")

    def _build_syntax(self) -> Syntax:
        lowering, syntax = self._lower(implicit_properties=True, work=BASE_WORK)
        self._deferred = lowering.deferred
        self._was_over_budget = lowering.budget.fell_short
        return syntax

    def _lower(self, implicit_properties: bool, work: float) -> tuple[Lowering, Syntax]:
        from playground.constraints.schema.lowering import Lowering

        lowering = Lowering(self.whitespace, self.any_order, implicit_properties)
        lowering.budget = Budget(work)
        return lowering, lowering.syntax(lowering.value((self.document.root,)))


def _as_text(schema: Any) -> str:
    for method in ("model_json_schema", "json_schema"):  # Other libraries copy pydantic's names.
        if callable(getattr(schema, method, None)):
            schema = getattr(schema, method)()
    pieces, size = [], 0
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, allow_nan=False)
    try:
        # A dict that holds one part many times can stand for a text of any size.
        for piece in encoder.iterencode(schema):
            pieces.append(piece)
            if (size := size + len(piece)) > limits.constraint_characters:
                break
    except RecursionError:
        raise too_deep("schema") from None
    except (TypeError, ValueError) as error:
        raise ConstraintError(
            f"The schema is not JSON: {error}.",
            hint="Give a dict, a bool, JSON text or a pydantic model.",
        ) from None
    limits.check("constraint_characters", size, "As JSON text, the schema is too long", OverLimit)
    return "".join(pieces)
