"""A JSON Schema, as `jsonschema` means it, in the spellings that `docs/constraints.md` lists."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from playground.automata.syntax import Syntax
from playground.constraints.base import Declared
from playground.constraints.json_text import loads, read_json, too_deep
from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import paused
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.constraints.schema.derived import Cause
    from playground.constraints.schema.document import Document
    from playground.constraints.schema.lowering import Lowering

WHITESPACE = ("flexible", "spaced", "compact")


class JsonSchema(Declared):
    """Accepts JSON texts that the schema does. Takes a dict, a bool, JSON text or a pydantic model.

    Between JSON tokens, `whitespace="flexible"` allows nothing, one space, or a newline and up to
    32 spaces or tabs. `"spaced"` is one space after `,` and `:`, and `"compact"` is none.
    Properties come in the order of the schema, unless `any_order` is set.
    """

    validator = "jsonschema"
    noun = "schema"
    hint_if_empty = (
        "Look for bounds that cross, types that exclude each other, a required property that is "
        "forbidden, or a required $ref with no way out."
    )

    def __init__(
        self, schema: Any, whitespace: str = "flexible", *, any_order: bool = False
    ) -> None:
        # Importing jsonschema takes a second, which a user of regexes should not wait for.
        with paused():
            from playground.constraints.schema.document import Document

        if whitespace not in WHITESPACE:
            raise ConstraintError(
                f"There is no white space style {whitespace!r}.",
                hint=f"Choose {', '.join(WHITESPACE)}.",
            )
        self.whitespace = whitespace
        self.any_order = bool(any_order)
        self.source = schema if isinstance(schema, str) else _as_text(schema)
        with self._reading(self.source):
            self.schema = read_json(self.source, "schema")
            self.document: Document = Document(self.schema, self.source)

    def describe(self) -> ConstraintSource:
        return ConstraintSource(
            "json_schema", self.source, whitespace=self.whitespace, any_order=self.any_order
        )

    def fault(self, text: str) -> str | None:
        with self.validating():
            try:
                value = loads(text)
            except ValueError as error:
                return f"The text is not JSON: {error}."
            try:
                return self.document.fault(value)
            except OverflowError:
                return "A number is too large for jsonschema to divide."

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.document.warnings

    @property
    def late_keywords(self) -> list[Cause]:
        """The keywords that `syntax` does not fully follow. With any, it accepts too much."""
        _ = self.syntax
        return self._late

    def declared_only(self) -> tuple[Syntax, bool]:
        """The syntax without the properties that only silence permits, and if there were any."""
        lowering, syntax = self._lowered(silent_properties=False)
        return syntax.pruned(), lowering.left_out_properties

    def _lower(self) -> Syntax:
        lowering, syntax = self._lowered(silent_properties=True)
        self._late = list(dict.fromkeys(lowering.late))
        return syntax

    def _lowered(self, silent_properties: bool) -> tuple[Lowering, Syntax]:
        from playground.constraints.schema.lowering import Lowering

        lowering = Lowering(self.whitespace, self.any_order, silent_properties)
        return lowering, lowering.syntax(lowering.value((self.document.root,)))


def _as_text(schema: Any) -> str:
    for method in ("model_json_schema", "json_schema"):  # A pydantic model, or its TypeAdapter.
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
