"""Put a request for another server into the words of ours, which are OpenAI's and vLLM's.

The others are SGLang, llama.cpp, Ollama, Anthropic, Gemini and Bedrock. What has no word here keeps
its own, so that `pasted` can name it as left out.

>>> in_our_words({"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {"topP": 0.5}}, [])
{'top_p': 0.5, 'messages': [{'role': 'user', 'content': 'Hi'}]}
"""

from typing import Any

from pydantic.alias_generators import to_snake

from playground.constraints.load.requests import (
    chosen_tools,
    find_constraints,
    tool_mode,
    tool_name,
)
from playground.constraints.schema.spellings import honour_nullable
from playground.constraints.tools.providers import flat_tools, hosted_name, plain_schema
from playground.hosts.server.errors import Json

FIELD_OF_KIND = {"json_schema": "schema", "lark": "grammar", "regex": "regex", "choice": "choice"}

_BATCH_LINES = ("body", "params", "request")
_NESTS = (
    *("extra_body", "options", "sampling_params"),
    *("config", "generation_config", "inference_config", "tool_config"),
)
_OUR_NAME = {
    **dict.fromkeys(["num_predict", "n_predict", "max_new_tokens"], "max_tokens"),
    **{"stop_sequences": "stop", "candidate_count": "n", "model_id": "model"},
    **{"functions": "tools", "function_call": "tool_choice", "input_ids": "prompt"},
    **{"contents": "messages", "system_instruction": "system"},
}
# llama.cpp and Ollama turn a field off with these values.
_OFF = {"max_tokens": -1, "seed": -1, "grammar": "", "format": "", "system": ""}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


def in_our_words(request: Json, left_out: list[str]) -> Json:
    """`left_out` gains the names of the tools and the parts of messages that are dropped."""
    lines = (request[key] for key in _BATCH_LINES if isinstance(request.get(key), dict))
    body = _snake_keys(next(lines, request))
    is_geminis = "contents" in body
    _read_ollamas_prompt(body)
    for nest in _NESTS:
        if isinstance(body.get(nest), dict):
            body |= _snake_keys(body.pop(nest))
    _rename_settings(body)
    _read_tools(body, left_out)
    _read_prompt(body, left_out)
    if is_geminis:
        _let_nulls_in(body)
    return body


def _read_ollamas_prompt(body: Json) -> None:
    """Ollama puts a prompt into the model's chat template, unless it is `raw`."""
    is_ollamas = body.keys() & {"system", "options", "format", "keep_alive"}
    if not body.pop("raw", False) and is_ollamas and isinstance(body.get("prompt"), str):
        body["messages"] = body.pop("prompt")


def _let_nulls_in(body: Json) -> None:
    """Gemini's schemas are OpenAPI's, in which `nullable` counts."""
    if "response_schema" in body:
        body["response_schema"] = plain_schema(body["response_schema"])
    honour_nullable([body.get("response_schema"), body.get("tools")])


def _snake_keys(fields: Json) -> Json:
    return {to_snake(key): value for key, value in fields.items() if value is not None}


def _rename_settings(body: Json) -> None:
    names = _OUR_NAME if "input" in body else _OUR_NAME | {"max_output_tokens": "max_tokens"}
    for theirs, ours in names.items():
        if theirs in body and ours not in body:
            body[ours] = body.pop(theirs)
    for name in [name for name, off in _OFF.items() if body.get(name) == off]:
        del body[name]
    pairs = body.get("logit_bias")
    if isinstance(pairs, list) and all(isinstance(p, list) and len(p) == 2 for p in pairs):
        # llama.cpp has pairs, in which false bans a token.
        body["logit_bias"] = {str(token): -100 if bias is False else bias for token, bias in pairs}
    if body.get("response_mime_type") == "text/x.enum":
        gemini = {name: body.pop(name, None) for name in ("response_mime_type", "response_schema")}
        body |= {FIELD_OF_KIND[each.kind]: each.value for each in find_constraints(gemini)}
    if body.keys() & {"response_schema", "response_json_schema"}:
        body.pop("response_mime_type", None)
    reply = body.get("response_format")
    if isinstance(reply, list) or (
        isinstance(reply, dict) and reply.keys() & {"text", "mime_type"}
    ):
        body["output_format"] = body.pop("response_format")  # It is Gemini's, and not OpenAI's.


def _read_tools(body: Json, left_out: list[str]) -> None:
    given = [body["tools"]] if isinstance(body.get("tools"), dict) else body.get("tools")
    if not isinstance(given, list):
        return
    tools, chosen = flat_tools(given), chosen_tools(body)
    left_out += [f"the tool {name}" for name in map(hosted_name, tools) if name]
    tools = [tool for tool in tools if not hosted_name(tool)]
    custom = [tool for tool in tools if isinstance(tool, dict) and tool.get("type") == "custom"]
    body["tools"] = [tool for tool in tools if tool not in custom]

    # A custom tool's input is free text under a grammar, so a run can be of that one tool alone.
    meant = [tool for tool in tools if not chosen or tool_name(tool) in chosen]
    if len(meant) == 1 and meant[0] in custom and (found := find_constraints(meant)):
        body[FIELD_OF_KIND[found[0].kind]] = found[0].value
        body["tools"], custom = [], [tool for tool in tools if tool is not meant[0]]
    left_out += [f"the tool {tool_name(tool)}" for tool in custom]
    if body["tools"]:
        _read_tool_choice(body, chosen)
    else:
        body.pop("tool_choice", None)


def _read_tool_choice(body: Json, chosen: list[str]) -> None:
    choice = body.get("function_calling_config", body.get("tool_choice"))
    if isinstance(choice, dict) and (mode := tool_mode(choice)):
        body.pop("function_calling_config", None)
        allowed = {"type": "allowed_tools", "mode": mode, "tools": [{"name": n} for n in chosen]}
        is_one = mode == "required" and len(chosen) == 1
        one = {"type": "function", "name": chosen[0]} if is_one else None
        body["tool_choice"] = one or (allowed if chosen else mode)
        if choice.get("disable_parallel_tool_use"):
            body["parallel_tool_calls"] = False


def _read_prompt(body: Json, left_out: list[str]) -> None:
    if isinstance(body.get("text"), str | list) and "prompt" not in body:  # As SGLang has it.
        body["prompt"] = body.pop("text")
    if isinstance(body.get("messages"), str):
        body["messages"] = [{"role": "user", "content": body["messages"]}]
    if isinstance(messages := body.get("messages"), list):
        if system := body.pop("system", None):
            parts = system.get("parts") if isinstance(system, dict) else system
            messages = [{"role": "system", "content": parts}, *messages]
        body["messages"] = [each for given in messages for each in _messages(given, left_out)]
    if isinstance(items := body.get("input"), list):
        body["input"] = [each for given in items for each in _items(given, left_out)]


def _items(given: Any, left_out: list[str]) -> list[Any]:
    """An item of a request for `/v1/responses` may name something that only its provider holds."""
    kind = given.get("type", "message") if isinstance(given, dict) else "message"
    if kind == "message":
        return _messages(given, left_out)
    if kind in ("reasoning", "function_call", "function_call_output"):
        return [given]
    left_out.append(f"the {kind} in the input")
    return []


def _messages(given: Any, left_out: list[str]) -> list[Any]:
    """Some providers have calls and results as parts of a message. Each result becomes its own."""
    parts = given.get("parts", given.get("content")) if isinstance(given, dict) else None
    if not isinstance(parts, list) or given.get("role") == "tool":
        return [given]
    texts, calls, results = [], [], []
    for kind, part in map(_typed, parts):
        call_id = part.get("tool_use_id") or part.get("id")
        if kind in _TEXT_PARTS:
            texts.append(str(part.get("text", part.get("refusal", ""))))
        elif kind in ("tool_use", "function_call"):
            function = {"name": part.get("name"), "arguments": part.get("input", part.get("args"))}
            calls.append({"id": call_id, "function": function})
        elif kind in ("tool_result", "function_response"):
            result = {"role": "tool", "content": _result_in(part)}
            results.append(result | ({"tool_call_id": call_id} if call_id else {}))
        else:
            left_out.append(f"the {kind} in a message")
    role = "assistant" if given.get("role") == "model" else given.get("role") or "user"
    message = {key: value for key, value in given.items() if key != "parts"}
    message |= {"role": role, "content": "\n".join(texts)} | (
        {"tool_calls": calls} if calls else {}
    )
    return results if results and not texts else [*results, message]


def _result_in(part: Json) -> Any:
    """Anthropic and Bedrock have a list of parts, which is mostly one text or one value."""
    result = part.get("content", part.get("response", ""))
    if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict):
        return result[0].get("text", result[0].get("json", result))
    return result


def _typed(part: Any) -> tuple[str, Json]:
    """A part's kind and its fields. Gemini and Bedrock have the kind as the key of the fields."""
    fields = _snake_keys(part) if isinstance(part, dict) else {"text": part}
    if "type" in fields or "text" in fields:
        return str(fields.get("type", "text")), fields
    nested = ((key, _snake_keys(value)) for key, value in fields.items() if isinstance(value, dict))
    return next(nested, ("part", {}))
