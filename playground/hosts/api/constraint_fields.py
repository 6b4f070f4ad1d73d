"""The fields in which clients put a constraint: OpenAI's, vLLM's, and vLLM's older `guided_*`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.load.constraints import read_constraint
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.hosts.api.fields import Fields
from playground.hosts.server.refusals import Json, Refusal, blamed_on

Schema = Json | bool | str
ConstraintField = tuple[str, str, Any]
"""A field's path, the kind of constraint that it holds, and its value or None if it is absent."""

_ANY_OBJECT = {"type": "object"}


class StructuredOutputs(Fields):
    IGNORED: ClassVar = frozenset({"disable_fallback"})
    NEUTRAL: ClassVar = {
        "disable_any_whitespace": (False,),
        "disable_additional_properties": (False,),
    }

    schema_: Schema | None = Field(None, alias="json")
    json_object: bool = False
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None

    def constraint_fields(self, path: str) -> Iterator[ConstraintField]:
        yield f"{path}.json", "schema", self.schema_
        yield f"{path}.json_object", "schema", _ANY_OBJECT if self.json_object else None
        for kind in ("regex", "choice", "grammar"):
            yield f"{path}.{kind}", kind, getattr(self, kind)


class NamedSchema(Fields):
    """A schema is followed whether it is `strict` or not."""

    IGNORED: ClassVar = frozenset({"name", "description", "strict"})

    schema_: Schema | None = Field(None, alias="schema")


class ResponseFormat(NamedSchema):
    """Chat puts the schema in `json_schema`, and the Responses API beside `type`."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    def constraint_fields(self, path: str) -> Iterator[ConstraintField]:
        inner = self.json_schema or self
        if self.json_schema:
            path += ".json_schema"
        if inner.schema_ is not None:
            if self.type == "text":
                raise Refusal('A format of the type "text" takes no schema.', f"{path}.schema")
            yield f"{path}.schema", "schema", inner.schema_
        elif self.type == "json_schema":
            raise Refusal('The type "json_schema" needs a schema.', path)
        elif self.type == "json_object":
            yield path, "schema", _ANY_OBJECT


class ConstraintFields(Fields):
    regex: str | None = None
    schema_: Schema | None = Field(None, alias="schema")
    grammar: str | None = None
    choice: list[str] | None = None
    guided_regex: str | None = None
    guided_json: Schema | None = None
    guided_grammar: str | None = None
    guided_choice: list[str] | None = None
    structured_outputs: StructuredOutputs | None = None
    response_format: ResponseFormat | None = None
    whitespace: Literal["flexible", "spaced", "compact"] = "flexible"

    def constraint_fields(self) -> Iterator[ConstraintField]:
        yield "schema", "schema", self.schema_
        yield "guided_json", "schema", self.guided_json
        for kind in ("regex", "grammar", "choice"):
            yield kind, kind, getattr(self, kind)
            yield f"guided_{kind}", kind, getattr(self, f"guided_{kind}")
        if self.structured_outputs:
            yield from self.structured_outputs.constraint_fields("structured_outputs")
        if self.response_format:
            yield from self.response_format.constraint_fields("response_format")

    def constraint(self) -> tuple[str | None, Constraint | None]:
        """The path of the field that holds the constraint, and the constraint."""
        given = [found for found in self.constraint_fields() if found[2] is not None]
        if not given:
            return None, None
        path, kind, value = given[0]
        if len(given) > 1:
            raise Refusal(f"A request takes one constraint, and {path} is another.", given[1][0])
        readers: dict[str, Callable[[Any], Constraint]] = {
            "regex": Regex,
            "schema": lambda schema: JsonSchema(schema, self.whitespace),
            "grammar": lambda source: read_constraint(source, "lark"),
            "choice": Choice,
        }
        with blamed_on(path):
            return path, readers[kind](value)
