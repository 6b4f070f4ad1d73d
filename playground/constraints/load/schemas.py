"""A schema, also inside a request or a tool, and what is taken for one by mistake."""

from __future__ import annotations

import json
from typing import Any

from playground.constraints.json_text import span_of
from playground.constraints.load.reading import Reading
from playground.constraints.load.values import read_value
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.spelling import ASSERTIONS, KEYWORDS, meant, misspellings
from playground.core.errors import ConstraintError
from playground.core.timeouts.deadline import tick
from playground.core.trace import ConstraintSource
from playground.core.trace_file import FORMAT

ENVELOPES = (
    *("response_format", "json_schema", "schema", "function", "parameters", "input_schema"),
    *("inputSchema", "guided_json", "structured_outputs", "json", "extra_body", "tools"),
    *("functions", "text", "format"),
)
_ENVELOPE_TYPES = ("json_schema", "json_object", "function")
_BESIDE_PARAMETERS = {"type", "name", "description", "strict"}
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def read_schema(text: str, reading: Reading) -> JsonSchema:
    given, source = read_value(text, "schema", reading.notes, reading.language in ("yaml", "yml"))
    if isinstance(given, dict) and given.get("format") == FORMAT:
        hint = "Open it with Export, Open a run, or with pg.load_trace."
        raise ConstraintError("This is a saved run, and no constraint.", hint=hint)
    schema, path = _unwrapped(given, reading)
    if path:
        reading.notes.append(f"The schema is its field {'.'.join(path)}.")
    if source is None or schema is not given:
        source, reading.rewritten = _written(schema), True
    reading.source = ConstraintSource("json_schema", source)
    try:
        constraint = JsonSchema(source)
    except ConstraintError:
        if isinstance(schema, list) or _strangers(schema):
            _offer_schema_of(schema, reading)
        raise
    strangers = _strangers(schema)
    if strangers and not any(name in ASSERTIONS or name[:1] == "$" for name in schema):
        _offer_schema_of(schema, reading)
        raise ConstraintError(
            f"This is no schema: it has no keyword that constrains, only {', '.join(strangers[:6])}"
            ". It would accept any JSON."
        )
    if 2 * len(strangers) > len(schema if isinstance(schema, dict) else ()):
        _offer_schema_of(schema, reading)
    firsts = {
        wrong: (part, right) for part, wrong, right in misspellings(constraint.document)[::-1]
    }
    for wrong, (part, right) in list(firsts.items())[:3]:
        start, end = span_of(source, (*part.path, wrong))
        mended = source[:start] + source[start:end].replace(wrong, right, 1) + source[end:]
        reading.offer("", f"Write {right} for {wrong}", "json_schema", mended)
    return constraint


def looks_like_schema(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("type"), str):
        return value["type"] in _TYPES + _ENVELOPE_TYPES
    known = (name for name in value if name in KEYWORDS or name in ENVELOPES)
    return any(name[:1] == "$" or isinstance(value[name], dict | list) for name in known)


def _written(schema: Any) -> str:
    try:
        return json.dumps(schema, indent=2, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise ConstraintError(f"The schema is not JSON: {error}.") from None


def _unwrapped(value: Any, reading: Reading) -> tuple[Any, list[str]]:
    """The schema inside, and the names that lead to it. What constrains anything is no wrapping."""
    if isinstance(value, list):
        return _only_tool(value, reading)
    if not isinstance(value, dict):
        return value, []
    typed = value.get("type") in _ENVELOPE_TYPES
    own = ASSERTIONS.intersection(value) - {"type" if typed else ""}
    if own - {"format" if isinstance(value.get("format"), dict) else ""}:
        return value, []
    for name in ENVELOPES:
        inner = value.get(name)
        if name == "guided_json" and isinstance(inner, str):
            inner = read_value(inner, "schema", reading.notes).value
        if isinstance(inner, dict | list):
            schema, path = _unwrapped(inner, reading)
            if path or looks_like_schema(schema) or (schema == {} and (typed or "name" in value)):
                return schema, [name, *path]
    if value.get("type") == "json_object":
        return {"type": "object"}, ["json_object"]
    tool = value.get("function", value) if value.get("type") == "function" else None
    if isinstance(tool, dict) and "name" in tool and tool.keys() <= _BESIDE_PARAMETERS:
        reading.notes.append(f"The tool {tool['name']} has no parameters, so it takes only {{}}.")
        return {"type": "object", "additionalProperties": False}, ["parameters"]
    return value, []


def _only_tool(tools: list[Any], reading: Reading) -> tuple[Any, list[str]]:
    found = [_unwrapped(tool, reading) for tool in tools if isinstance(tool, dict)]
    if not found or len(found) < len(tools) or not all(path for _, path in found):
        return tools, []
    if len(found) == 1:
        return found[0]
    functions = (t["function"] if isinstance(t.get("function"), dict) else t for t in tools)
    names = [str(function.get("name", i)) for i, function in enumerate(functions, 1)]
    for name, (schema, _) in list(zip(names, found, strict=True))[:6]:
        reading.offer("", f"Take the parameters of {name}", "json_schema", _written(schema))
    raise ConstraintError(
        f"There are {len(tools)} tools here, each with a schema: {', '.join(names[:6])}.",
        hint="Keep one of them, or give them all as tools.",
    )


def _strangers(value: Any) -> list[str]:
    """The names that are no keyword, no slip for one, and no extension."""
    names = value if isinstance(value, dict) else ()
    return [n for n in names if n not in KEYWORDS and n[:2] != "x-" and not _is_slip(n, value[n])]


def _is_slip(name: str, value: Any) -> bool:
    tick()
    right = meant(name)
    return value in _TYPES if right == "type" else right in ASSERTIONS


def _offer_schema_of(sample: Any, reading: Reading) -> None:
    from genson import SchemaBuilder

    if isinstance(sample, dict) and all(map(looks_like_schema, sample.values())):
        doubt = "It looks like the properties of a schema, without the object around them."
        schema = {"type": "object", "properties": sample, "required": list(sample)}
        return reading.offer(doubt, "Put them in an object", "json_schema", _written(schema))
    builder = SchemaBuilder(schema_uri=None)
    builder.add_object(sample)
    inferred = _written(_closed(builder.to_schema()))
    reading.offer("It looks like a sample document.", "Infer a schema", "json_schema", inferred)


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """A model should write the sample's properties, and no others."""
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in [*inner, schema["items"]] if "items" in schema else inner:
        _closed(part)
    if "properties" in schema:
        schema["additionalProperties"] = False
    return schema
