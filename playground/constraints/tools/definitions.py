"""Read a list of tools: OpenAI's format, bare schemas, or typed Python functions."""

from __future__ import annotations

import inspect
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from playground.constraints.json_prefix import JsonPrefix
from playground.constraints.json_text import item_spans, loads, read_json, span_of
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.pydantic_class import PydanticClass
from playground.constraints.tools.providers import flat_tools
from playground.core.errors import ConstraintError, line_and_column

if TYPE_CHECKING:
    from playground.constraints.schema.conjunction import AllOf, Conjunction

_EXAMPLE = 'Write each as {"type": "function", "function": {"name": "…", "parameters": {…}}}.'
_NAME = re.compile(r"[\w.:/-]+(?: [\w.:/-]+)*")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}
_PARAMETERS = ("parameters", "input_schema", "inputSchema")
_SCHEMA_KEYS = {"title", "properties", "$ref", "$schema"}
_LISTING = {"type", "properties", "required", "$defs", "definitions", "$schema", "$id", "$comment"}
_LISTING |= {"title", "name", "description", "default", "examples", "strict"}
_KEY = re.compile(r'"[^"]*"\s*:\s*')


@dataclass(frozen=True)
class Tool:
    """`definition` is in OpenAI's format. `span` and the schema's places are in the list.

    If the parameters leave other arguments open only by silence, `schema` shuts them out with a
    keyword that the list lacks, from the offset `closed_at` on.
    """

    name: str
    definition: dict[str, Any]
    schema: JsonSchema
    span: tuple[int, int]
    closed_at: int | None = None

    def types_at(self, where: JsonPrefix) -> set[str]:
        """The JSON types that the argument which is being written may have."""
        from playground.constraints.schema.dnf import terms_of

        return types_of(terms_of(self._alternatives(where)))

    def accepts_at(self, where: JsonPrefix, text: str) -> bool:
        """Whether that argument may be this JSON."""
        try:
            value = loads(text)
        except (ValueError, RecursionError):
            return False
        return any(all(s.accepts(value) for s in each) for each in self._alternatives(where))

    def _alternatives(self, where: JsonPrefix) -> list[AllOf]:
        from playground.constraints.schema.partial import subschemas_at  # It imports jsonschema.

        return subschemas_at(self.schema.document, where, 1)


def types_of(terms: Iterable[Conjunction]) -> set[str]:
    """The JSON types of the values that may meet one of the terms."""
    from playground.constraints.schema.conjunction import type_of

    listed = (term.types if term.enum is None else map(type_of, term.enum) for term in terms)
    return {json_type(name) for names in listed for name in names}


def json_type(name: str) -> str:
    """A conjunction has two types of number, and JSON has one."""
    return "number" if name in ("integer", "fraction") else name


def source_of(tools: object) -> str:
    """The list as JSON text. Functions and pydantic models are written in OpenAI's format."""
    if isinstance(tools, str):
        return tools
    if not isinstance(tools, Sequence):
        raise ConstraintError(
            f"tools: must be a list, not a {type(tools).__name__}.", hint=_EXAMPLE
        )
    entries = []
    for index, tool in enumerate(flat_tools(tools)):
        try:
            entries.append(_as_data(tool))
            json.dumps(entries[-1], allow_nan=False)
        except Exception as error:  # Reading a function's annotations runs the user's code.
            raise ConstraintError(f"tools[{index}]: cannot be written as JSON: {error}") from error
    return json.dumps(entries, indent=2, ensure_ascii=False)


def classes_of(tools: Any) -> Iterator[PydanticClass | None]:
    """What validates each tool's arguments beyond its schema. `source_of` has taken the list."""
    for tool in () if isinstance(tools, str) else flat_tools(tools):
        if isinstance(tool, JsonSchema):
            yield tool.pydantic_class
        elif isinstance(tool, type) and hasattr(tool, "model_json_schema"):
            yield PydanticClass.of(tool)
        else:
            yield _class_of_function(tool) if callable(tool) else None


def _class_of_function(function: Callable[..., Any]) -> PydanticClass | None:
    """Its model has no name by which pickle could find it, so it is made from the function."""
    found = PydanticClass.of(_model_of(function))
    return found and replace(found, make=partial(_class_of_function, function))


def read_tools(source: str) -> dict[str, Tool]:
    entries = read_json(source, "list of tools")
    if not isinstance(entries, list) or not entries:
        raise ConstraintError("tools: must be a list of at least one tool.", hint=_EXAMPLE)
    tools: dict[str, Tool] = {}
    for index, (entry, span) in enumerate(zip(entries, item_spans(source), strict=True)):
        try:
            tool = _tool(entry, source, span)
            if tools.setdefault(tool.name, tool) is not tool:
                raise ConstraintError(f"there is already a tool called {tool.name!r}.")
        except ConstraintError as error:
            place = (error.line, error.column) if error.line else line_and_column(source, span[0])
            message = f"tools[{index}]: {error.message}"
            raise type(error)(message, line=place[0], column=place[1], hint=error.hint) from None
    return tools


def _tool(entry: Any, source: str, span: tuple[int, int]) -> Tool:
    if not isinstance(entry, dict):
        raise ConstraintError("a tool is an object.", hint=_EXAMPLE)
    wrapped = isinstance(entry.get("function"), dict)
    function, path = (entry["function"], ["function"]) if wrapped else (entry, [])
    if entry.get("type", "function") not in ("function", "object"):
        raise ConstraintError(f"the type {entry['type']!r} is not supported.", hint=_EXAMPLE)
    key = next((key for key in _PARAMETERS if function.get(key) is not None), None)
    bare = key is None and not wrapped and bool(entry.keys() & _SCHEMA_KEYS)
    name = function.get("name", function.get("title") if bare else None)
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        what = "it has no name" if name is None else f"{name!r} cannot be a name"
        hint = 'Use letters, digits, "_" and "-". A bare schema is named by its "title".'
        raise ConstraintError(f"{what}.", hint=hint)
    start, end = span
    if key is not None:
        first, last = span_of(source[start:end], [*path, key])
        colon = _KEY.match(source, start + first)
        assert colon is not None
        start, end = colon.end(), start + last
    if bare:
        function = {"name": name, **_only(entry, "description"), "parameters": entry}
    elif key != "parameters":
        others = {k: v for k, v in function.items() if k not in _PARAMETERS}
        function = others | {"parameters": function[key] if key else _NO_ARGUMENTS}
    if not isinstance(function["parameters"], dict):
        raise ConstraintError(f"the parameters of {name} must be a schema, written as an object.")
    # Blanks stand for the text before the schema, so that its places are those of the whole list.
    blanks = "\n".join(" " * len(line) for line in source[:start].split("\n"))
    given = function["parameters"] and (bare or key)
    text, closed_at = blanks + source[start:end], None
    if given and _only_lists(function["parameters"]):
        text, closed_at = text[:-1] + ', "additionalProperties": false}', end - 1
    schema = JsonSchema(text if given else _NO_ARGUMENTS)
    function = {k: v for k, v in function.items() if k != "type"}
    return Tool(name, {"type": "function", "function": function}, schema, span, closed_at)


def _only_lists(parameters: dict[str, Any]) -> bool:
    """Whether it lists the arguments, and nothing in it could ask for another."""
    listed, required = parameters.get("properties"), parameters.get("required", [])
    if not (isinstance(listed, dict) and isinstance(required, list)):
        return False
    return parameters.keys() <= _LISTING and all(name in list(listed) for name in required)


def _only(entry: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {key: entry[key]} if key in entry else {}


def _as_data(tool: Any) -> Any:
    if isinstance(tool, JsonSchema):
        return tool.schema
    if isinstance(tool, type) and hasattr(tool, "model_json_schema"):
        return _definition(tool.__name__, tool.model_json_schema())
    if hasattr(tool, "model_dump"):  # A tool object of a client's library.
        return tool.model_dump(exclude_none=True)
    return _of_function(tool) if callable(tool) else tool


def _model_of(function: Callable[..., Any]) -> Any:
    """A pydantic model of the signature, with the descriptions of the docstring."""
    from pydantic import ConfigDict, Field, create_model

    hints = get_type_hints(function, include_extras=True)
    _, described = _docstring(inspect.getdoc(function) or "")
    fields: dict[str, Any] = {}
    for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name not in hints:
            raise TypeError(f"the parameter {name} of {function.__name__} has no type annotation.")
        default = ... if parameter.default is parameter.empty else parameter.default
        told: dict[str, Any] = {"description": described[name]} if name in described else {}
        # Under an alias, a parameter may have a name that a pydantic model keeps for itself.
        field = Field(alias=name, **told)
        fields[f"field{number}"] = Annotated[hints[name], field], default
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def _of_function(function: Callable[..., Any]) -> dict[str, Any]:
    summary, _ = _docstring(inspect.getdoc(function) or "")
    schema = _model_of(function).model_json_schema() | ({"description": summary} if summary else {})
    for member in schema["properties"].values():
        member.pop("title", None)
        if isinstance(value := member.get("default"), float) and not math.isfinite(value):
            del member["default"]  # JSON cannot say it, and the argument stays optional.
    return _definition(function.__name__, schema)


def _definition(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    parameters = {k: v for k, v in schema.items() if k not in ("title", "description")}
    function = {"name": name, **_only(schema, "description"), "parameters": parameters}
    return {"type": "function", "function": function}


def _docstring(text: str) -> tuple[str, dict[str, str]]:
    """The text before the sections, and each parameter's text from `Args:` or `:param`."""
    summary = re.split(r"^(?:Args|Arguments|Returns|Raises):$|^:\w+", text, flags=re.M)[0]
    section = re.search(r"^Arg(?:ument)?s:\n((?:[ \t].*\n?|\n)*)", text, re.M)
    listed = inspect.cleandoc("\n" + section[1]) if section else ""
    entries = re.findall(r"^(\w+)(?: \(.*?\))?:(.*(?:\n .*)*)", listed, re.M)
    entries += re.findall(r"^:param (\w+):(.*(?:\n .*)*)", text, re.M)
    return summary.strip(), {name: " ".join(words.split()) for name, words in entries}
