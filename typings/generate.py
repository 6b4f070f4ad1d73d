"""Print the JSON Schema of everything that passes between Python and the renderer.

`npm run types` turns it into the TypeScript namespace `py`, anew for every check, so the types
cannot go stale. Each class keeps its name. One that travels both ways has a second form, such as
`py.SetupInput`, in which the renderer may leave out the fields that have defaults.
"""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue

from playground.inspector.controller import HANDLERS
from playground.inspector.html_file import FileData
from playground.inspector.protocol import Envelope

_TO_PYTHON: JsonSchemaMode = "validation"
_FROM_PYTHON: JsonSchemaMode = "serialization"


class _SchemaForTypeScript(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """Python sends every field, even one that has its default."""
        return self.mode == _FROM_PYTHON or super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: Any) -> bool:
        """A field with a title would get a type alias of its own."""
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A default beside a `$ref` would make a second copy of that type."""
        return self.generate_inner(schema["schema"])

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        """json2ts reads a tuple of fixed length only as draft 7 spells it."""
        result = super().tuple_schema(schema)
        if "prefixItems" in result:
            result["items"] = result.pop("prefixItems")
        return result


def protocol_schema() -> JsonSchemaValue:
    """An object with the `arguments` and the `result` of each of the `actions` and `queries`."""
    adapters = [("Envelope", _TO_PYTHON, TypeAdapter[Any](Envelope))]
    adapters.append(("FileData", _FROM_PYTHON, TypeAdapter(FileData)))  # No request gives it.
    for name, handler in HANDLERS.items():
        adapters.append((name, _TO_PYTHON, TypeAdapter(handler.arguments)))
        adapters.append((name, _FROM_PYTHON, TypeAdapter(handler.result)))
    schemas, shared = TypeAdapter.json_schemas(adapters, schema_generator=_SchemaForTypeScript)
    for key, definition in shared["$defs"].items():
        definition["title"] = key.removesuffix("-Output").replace("-", "")

    actions: JsonSchemaValue = {}
    queries: JsonSchemaValue = {}
    for name, handler in HANDLERS.items():
        types = {"arguments": schemas[name, _TO_PYTHON], "result": schemas[name, _FROM_PYTHON]}
        (actions if handler.is_action else queries)[name] = _object(types)
    requests = _object({"actions": _object(actions), "queries": _object(queries)})
    return {"title": "Requests", **requests, **shared}


def _object(properties: JsonSchemaValue) -> JsonSchemaValue:
    return {"type": "object", "properties": properties, "required": list(properties)}


if __name__ == "__main__":
    print(json.dumps(protocol_schema()))
