"""Find the constraint inside a request or a tool's definition, whichever server it was meant for.

>>> find_constraints({"messages": [], "structured_outputs": {"regex": "[0-9]+"}})
[Found(kind='regex', value='[0-9]+', path=('structured_outputs', 'regex'), tool=None)]
"""

from typing import Any, NamedTuple

from playground.constraints.load.values import read_value
from playground.constraints.schema.keywords import ASSERTIONS, KEYWORDS, TYPES
from playground.constraints.tools.providers import flat_tools, plain_schema
from playground.core.timeouts.deadline import check_deadline

# The fields that lead to a constraint, at any depth. Google writes each in two cases, so they are
# compared in lower case and without underscores. One on the reply comes before the tools.
_ENVELOPES = (
    *("responseformat", "jsonschema", "schema", "function", "parameters", "inputschema"),
    *("guidedjson", "structuredoutputs", "json", "extrabody", "custom", "grammar"),
    *("extrajson", "nvext", "modelkwargs"),
    *("samplingparams", "guideddecoding", "body", "params", "request", "result"),
    *("outputconfig", "outputformat", "textformat", "structure"),
    *("generationconfig", "config", "responseschema", "responsejsonschema", "parametersjsonschema"),
    *("text", "format", "toolspec", "toolconfig", "tools", "functions", "functiondeclarations"),
)
# Data has such fields too, so a schema must not stand directly in one.
_ONLY_ON_THE_WAY = (
    *("custom", "grammar", "structure", "config"),
    *("body", "params", "request", "result"),
)
_FORMATS = ("responseformat", "outputformat")
_MAY_BE_JSON_TEXT = ("guidedjson", "json", "jsonschema", "schema")
_KIND_OF_FIELD = {
    **dict.fromkeys(("regex", "guided_regex"), "regex"),
    **dict.fromkeys(("choice", "guided_choice"), "choice"),
    **dict.fromkeys(("grammar", "guided_grammar", "ebnf"), "lark"),
}
_ENVELOPE_TYPES = ("json_schema", "json_object", "function", "custom", "grammar", "regex")
_REQUEST_FIELDS = {"model", "messages", "prompt", "contents", "input"}
_BESIDE_PARAMETERS = {"type", "name", "description", "strict"}
_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}


class Found(NamedTuple):
    kind: str
    value: Any
    path: tuple[str, ...]  # The fields that lead to it.
    tool: str | None = None  # The name of the tool that it belongs to.


def looks_like_schema(value: Any) -> bool:
    """Tells a schema, or a request around one, from data that happens to have a key `title`."""
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("type"), str):
        return value["type"].lower() in TYPES + _ENVELOPE_TYPES
    known = (name for name in value if name in KEYWORDS or _plain(name) in _ENVELOPES)
    return any(name[:1] == "$" or isinstance(value[name], dict | list) for name in known)


def find_constraints(value: Any, path: tuple[str, ...] = ()) -> list[Found]:
    """The constraint in it, or one for each tool. None if it is itself a schema, or mere data."""
    check_deadline()
    if isinstance(value, list):
        return _of_tools(value, path)
    if typed := _typed_value(value, path):
        return [typed]
    if not isinstance(value, dict) or _constrains(value):
        return []
    if found := _other_kind(value, path):
        return [found]
    fields = {_plain(name): name for name in value}
    if value.get(fields.get("responsemimetype", "")) == "text/x.enum":
        # Gemini then writes one of the enum's texts, with no quotes around it.
        name = fields.get("responseschema", "")
        if isinstance(value.get(name), dict) and isinstance(value[name].get("enum"), list):
            return [Found("choice", value[name]["enum"], (*path, name, "enum"))]
    for name in (fields[envelope] for envelope in _ENVELOPES if envelope in fields):
        if candidates := _in_field(value, name, path):
            chosen = chosen_tools(value)
            return [each for each in candidates if each.tool in chosen] or candidates
    if name := _asks_for_json(value, path):
        schema = {} if _plain(name).endswith("mimetype") else {"type": "object"}
        return [Found("json_schema", schema, (*path, name))]
    is_bare_tool = value.get("type") == "function" or _plain("".join(path[-1:])) == "function"
    if is_bare_tool and "name" in value and value.keys() <= _BESIDE_PARAMETERS:
        return [Found("json_schema", _NO_ARGUMENTS, (*path, "parameters"), str(value["name"]))]
    return []


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _constrains(value: dict[str, Any]) -> bool:
    """An object that constrains anything is itself a schema. Two keywords have other uses."""
    keywords = set(ASSERTIONS.intersection(value))
    is_geminis_format = value.get("type") == "text" and "mime_type" in value
    if value.get("type") in _ENVELOPE_TYPES or is_geminis_format:
        keywords.discard("type")
    if isinstance(value.get("format"), dict) or value.keys() & _REQUEST_FIELDS:
        keywords.discard("format")
    return bool(keywords)


def _in_request(value: dict[str, Any], path: tuple[str, ...]) -> bool:
    return bool(path or value.keys() & _REQUEST_FIELDS or value.get("type") in _ENVELOPE_TYPES)


def _in_field(value: dict[str, Any], name: str, path: tuple[str, ...]) -> list[Found]:
    inner = value[name]
    is_json_text = _plain(name) in _MAY_BE_JSON_TEXT and isinstance(inner, str) and "{" in inner
    if is_json_text and (name == "guided_json" or _in_request(value, path)):
        inner = read_value(inner, "schema", []).value
    if _plain(name) in _FORMATS and isinstance(inner, list):  # Gemini has one for each medium.
        return [found for each in inner for found in find_constraints(each, (*path, name))][:1]
    inner = plain_schema(inner)
    if found := find_constraints(inner, (*path, name)):
        return found
    if name in _ONLY_ON_THE_WAY:
        return []
    holds_schema = _plain(name) in _MAY_BE_JSON_TEXT and _in_request(value, path)
    is_tool_or_format = value.get("type") in _ENVELOPE_TYPES or "name" in value
    is_empty_schema = inner == {} and (holds_schema or is_tool_or_format)
    is_schema = looks_like_schema(inner) and (_constrains(inner) or inner.keys() <= KEYWORDS)
    if holds_schema and isinstance(inner, dict) and "type" not in inner:
        is_schema = is_schema or (_constrains(inner) and inner.keys() <= KEYWORDS)
    return [Found("json_schema", inner, (*path, name))] if is_schema or is_empty_schema else []


def _typed_value(value: Any, path: tuple[str, ...]) -> Found | None:
    """Text Generation Inference has `{"type": "json", "value": …}`, or the same with a regex."""
    if not (isinstance(value, dict) and value.keys() == {"type", "value"}):
        return None
    inner, path = value["value"], (*path, "value")
    if value["type"] == "regex" and isinstance(inner, str):
        return Found("regex", inner, path)
    if value["type"] not in ("json", "json_object", "json_schema"):
        return None
    inner = read_value(inner, "schema", []).value if isinstance(inner, str) else inner
    return next(iter(find_constraints(inner, path)), Found("json_schema", inner, path))


def _other_kind(value: dict[str, Any], path: tuple[str, ...]) -> Found | None:
    """A regex, choices or a grammar."""
    if isinstance(value.get("definition"), str) and value.get("syntax") in ("regex", "lark"):
        return Found(value["syntax"], value["definition"], (*path, "definition"))
    for name, kind in _KIND_OF_FIELD.items():
        fits = isinstance(value.get(name), list if kind == "choice" else str)
        # These words are common in data and in misspelt schemas too.
        is_plain_word = name in ("regex", "choice") or (name == "grammar" and len(value) > 1)
        if fits and value[name] and (_in_request(value, path) or not is_plain_word):
            return Found(kind, value[name], (*path, name))
    return None


def _asks_for_json(value: dict[str, Any], path: tuple[str, ...]) -> str | None:
    """The field that asks for JSON with no schema."""
    if value.get("type") == "json_object" or value.get("json_object") is True:
        return "json_object"
    if value.get("format") == "json":
        return "format"
    names = ["responseMimeType", "response_mime_type"]
    if any(_plain(name) in _FORMATS for name in path):
        names += ["mimeType", "mime_type"]
    return next((name for name in names if value.get(name) == "application/json"), None)


def _of_tools(tools: list[Any], path: tuple[str, ...]) -> list[Found]:
    """A tool with no constraint, such as a provider's own web search, is passed over."""
    found = []
    for number, tool in enumerate(flat_tools(tools), 1):
        for each in find_constraints(tool, path) if isinstance(tool, dict) else ():
            found.append(each._replace(tool=tool_name(tool) or str(number)))
    return found


def chosen_tools(request: Any) -> list[str]:
    """The names of the tools that a request's choice leaves. Empty if it names none."""
    if not isinstance(request, dict):
        return []
    fields = {_plain(name): value for name, value in request.items() if value is not None}
    choice = fields.get("toolchoice", fields.get("functioncall"))
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        inner = choice.get("allowed_tools", choice)
        listed = inner.get("tools") if isinstance(inner, dict) else None
        return list(filter(None, map(tool_name, listed))) if isinstance(listed, list) else []
    if name := tool_name(choice):
        return [name]
    if isinstance(names := fields.get("allowedfunctionnames"), list):  # As Gemini has it.
        return list(map(str, names))
    return chosen_tools(fields.get("toolconfig", fields.get("functioncallingconfig")))


def tool_mode(choice: Any) -> str | None:
    """A choice of tools as "none", "auto" or "required". None if it is none of them.

    Anthropic has the mode as `type`, Gemini as `mode`, and Bedrock as the only key.
    """
    if isinstance(choice, dict):
        choice = choice.get("type") or choice.get("mode") or next(iter(choice), "")
    word = str(choice or "").lower()
    if word in ("any", "tool", "required"):
        return "required"
    return word if word in ("none", "auto") else None


def tool_name(tool: Any) -> str | None:
    if not isinstance(tool, dict):
        return None
    inner = (tool_name(tool.get(name)) for name in ("function", "custom", "tool"))
    return str(tool["name"]) if "name" in tool else next(filter(None, inner), None)
