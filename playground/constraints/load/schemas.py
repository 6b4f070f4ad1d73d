"""The parser of a JSON Schema, which may come inside a request or a tool's definition.

JSON Schema ignores unknown keywords, so a sample document is a valid schema that accepts anything.
That is never what was meant: it is refused, with the offer to infer a schema from it.
"""

import json
from typing import Any

from playground.constraints.json_text import span_of
from playground.constraints.load.parsers import LoadResult
from playground.constraints.load.values import read_value
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.keywords import ASSERTIONS, KEYWORDS, intended_keyword
from playground.core.errors import ConstraintError
from playground.core.timeouts.deadline import check_deadline
from playground.core.trace_file import FORMAT

# The fields under which requests and tools hold a schema, at any depth.
_ENVELOPES = (
    *("response_format", "json_schema", "schema", "function", "parameters", "input_schema"),
    *("inputSchema", "guided_json", "structured_outputs", "json", "extra_body", "tools"),
    *("functions", "text", "format"),
)
_ENVELOPE_TYPES = ("json_schema", "json_object", "function")
_BESIDE_PARAMETERS = {"type", "name", "description", "strict"}
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def parse_schema(text: str, result: LoadResult) -> JsonSchema:
    given, source = read_value(text, "schema", result.notes, result.language in ("yaml", "yml"))
    if isinstance(given, dict) and given.get("format") == FORMAT:
        hint = "Open it with Export, Open a run, or with pg.load_trace."
        raise ConstraintError("This is a saved run, and no constraint.", hint=hint)
    schema, path = _find_schema(given, result)
    if path:
        result.notes.append(f"The schema is its field {'.'.join(path)}.")
    if source is None or schema is not given:
        source = _to_json(schema)
        result.rewritten = True
    try:
        constraint = JsonSchema(source)
    except ConstraintError:
        if isinstance(schema, list) or _unknown_keys(schema):
            _offer_inferred_schema(schema, result)
        raise
    if unknown := _unknown_keys(schema):
        constrains = any(name in ASSERTIONS or name.startswith("$") for name in schema)
        if not constrains or len(unknown) > len(schema) / 2:
            _offer_inferred_schema(schema, result)
        if not constrains:
            raise ConstraintError(
                "This is no schema: it has no keyword that constrains, only "
                f"{', '.join(unknown[:6])}. It would accept any JSON."
            )
    # The list is reversed, so that the first place of each misspelt keyword is the one that stays.
    misspellings = constraint.document.misspellings()[::-1]
    slips = {wrong: (part, right) for part, wrong, right in misspellings}
    for wrong, (part, right) in list(slips.items())[:3]:
        start, end = span_of(source, (*part.path, wrong))
        mended = source[:start] + source[start:end].replace(wrong, right, 1) + source[end:]
        result.offer("", f"Write {right} for {wrong}", "json_schema", mended)
    return constraint


def looks_like_schema(value: Any) -> bool:
    """Tells a schema, or a request around one, from data that happens to have a key `title`."""
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("type"), str):
        return value["type"] in _TYPES + _ENVELOPE_TYPES
    known = (name for name in value if name in KEYWORDS or name in _ENVELOPES)
    return any(name[:1] == "$" or isinstance(value[name], dict | list) for name in known)


def _to_json(schema: Any) -> str:
    try:
        return json.dumps(schema, indent=2, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise ConstraintError(f"The schema is not JSON: {error}.") from None


def _find_schema(value: Any, result: LoadResult) -> tuple[Any, list[str]]:
    """The schema inside a request or a tool, and the field names that lead to it."""
    if isinstance(value, list):
        return _only_tool(value, result)
    if not isinstance(value, dict):
        return value, []
    has_envelope_type = value.get("type") in _ENVELOPE_TYPES
    keywords = set(ASSERTIONS.intersection(value))
    if has_envelope_type:
        keywords.discard("type")
    if isinstance(value.get("format"), dict):  # This is `text.format` of the Responses API.
        keywords.discard("format")
    if keywords:  # An object that constrains anything is itself the schema.
        return value, []
    for name in _ENVELOPES:
        inner = value.get(name)
        if name == "guided_json" and isinstance(inner, str):
            inner = read_value(inner, "schema", result.notes).value
        if isinstance(inner, dict | list):
            schema, path = _find_schema(inner, result)
            is_empty_schema = schema == {} and (has_envelope_type or "name" in value)
            if path or looks_like_schema(schema) or is_empty_schema:
                return schema, [name, *path]
    if value.get("type") == "json_object":
        return {"type": "object"}, ["json_object"]
    tool = value.get("function", value) if value.get("type") == "function" else None
    if isinstance(tool, dict) and "name" in tool and tool.keys() <= _BESIDE_PARAMETERS:
        result.notes.append(f"The tool {tool['name']} has no parameters, so it takes only {{}}.")
        return {"type": "object", "additionalProperties": False}, ["parameters"]
    return value, []


def _only_tool(tools: list[Any], result: LoadResult) -> tuple[Any, list[str]]:
    """The schema in a list of one tool. Of several tools, each one's schema is offered."""
    found = [_find_schema(tool, result) for tool in tools if isinstance(tool, dict)]
    if not found or len(found) < len(tools) or not all(path for _, path in found):
        return tools, []
    if len(found) == 1:
        return found[0]
    functions = (t["function"] if isinstance(t.get("function"), dict) else t for t in tools)
    names = [str(function.get("name", i)) for i, function in enumerate(functions, 1)]
    for name, (schema, _) in list(zip(names, found, strict=True))[:6]:
        result.offer("", f"Take the parameters of {name}", "json_schema", _to_json(schema))
    raise ConstraintError(
        f"There are {len(tools)} tools here, each with a schema: {', '.join(names[:6])}.",
        hint="Keep one of them, or give them all as tools.",
    )


def _unknown_keys(value: Any) -> list[str]:
    """The keys that are neither a keyword, nor a misspelt one, nor an extension (`x-…`)."""
    names = value if isinstance(value, dict) else ()
    others = [name for name in names if name not in KEYWORDS and not name.startswith("x-")]
    return [name for name in others if not _is_misspelt(name, value[name])]


def _is_misspelt(name: str, value: Any) -> bool:
    check_deadline()
    right = intended_keyword(name)
    return value in _TYPES if right == "type" else right in ASSERTIONS


def _offer_inferred_schema(sample: Any, result: LoadResult) -> None:
    from genson import SchemaBuilder

    if isinstance(sample, dict) and all(map(looks_like_schema, sample.values())):
        doubt = "It looks like the properties of a schema, without the object around them."
        schema = {"type": "object", "properties": sample, "required": list(sample)}
        return result.offer(doubt, "Put them in an object", "json_schema", _to_json(schema))
    builder = SchemaBuilder(schema_uri=None)
    builder.add_object(sample)
    inferred = _to_json(_forbid_other_properties(builder.to_schema()))
    result.offer("It looks like a sample document.", "Infer a schema", "json_schema", inferred)


def _forbid_other_properties(schema: dict[str, Any]) -> dict[str, Any]:
    """A model should write the sample's properties, and no others."""
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in filter(None, [*inner, schema.get("items")]):
        _forbid_other_properties(part)
    if "properties" in schema:
        schema["additionalProperties"] = False
    return schema
