"""What a logged request asks for: a constraint on its answer, tools, and a prompt.

>>> asked = read_request({"prompt": "Six times seven is", "guided_regex": " [0-9]+"})
>>> asked.constraint, asked.tools
(Regex(' [0-9]+'), {})
"""

import copy
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from playground.analysis.audit.loose_json import Json, at, first_of, text_at
from playground.constraints.base import Constraint, errors_in
from playground.constraints.choice import Choice
from playground.constraints.json_text import read_json
from playground.constraints.load.constraints import read_constraint
from playground.constraints.load.requests import (
    Found,
    chosen_tools,
    find_constraints,
    tool_mode,
    tool_name,
)
from playground.constraints.load.structural_tag import read_structural_tag
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.spellings import honour_nullable
from playground.constraints.tools.providers import flat_tools, tools_in
from playground.core.errors import ConstraintError, InputError

_TOOL_FIELDS = ("tools", "functions", "toolConfig", "tool_config")
_PARAMETERS = ("parameters", "input_schema")
_SETTINGS = ("extra_body", "sampling_params", "generation_config", "config")
# In a request or in its settings, these fields are there only to constrain.
_CONSTRAINT_PATHS = [
    *([f"guided_{kind}"] for kind in ("json", "regex", "choice", "grammar")),
    *([name] for name in ("json_schema", "structured_outputs", "format", "grammar")),
    *([name] for name in ("response_schema", "response_json_schema", "output_format")),
    ["text", "format", "schema"],
    ["output_config", "format"],
]
# Each gateway has its own wrapping for an engine's settings, so these are sought at any depth.
_UNMISTAKABLE = re.compile(
    r"guided_(?:json|regex|choice|grammar)|structured_outputs|response_format"
)
_NO_SETTINGS = (*_TOOL_FIELDS, "messages", "contents", "input", "metadata")
_ROLES = {"model": "assistant", "developer": "system"}


@dataclass(frozen=True)
class Request:
    """`tools` has the constraint on each tool's arguments as it was found, or None if it has none.

    `callable_tools` are those that `tool_choice` leaves. Two are equal if they constrain alike.
    """

    body: Json = field(compare=False)
    constraint: Constraint | None
    tools: dict[str, Found | None]
    callable_tools: tuple[str, ...]
    needs_call: bool
    allows_parallel: bool

    def tool_constraint(self, name: str) -> Constraint | None:
        found = self.tools.get(name)
        with errors_in(f"the tool {name}"):
            return found and _constraint_of(found, self.body)


def read_request(body: Json) -> Request:
    tools: dict[str, Found | None] = {}
    listed = tools_in(body)
    for tool in flat_tools(listed if isinstance(listed, list) else ()):
        if name := tool_name(tool) or text_at(tool, "type"):
            tools[name] = _tool_constraint(tool)
    mode, named = _mode_of(body), chosen_tools(body) or chosen_tools(body.get("config"))
    one_call = at(body, "tool_choice", "disable_parallel_tool_use")
    return Request(
        body,
        _answer_constraint(body),
        tools,
        callable_tools=() if mode == "none" else tuple(named or tools),
        needs_call=mode == "required" and bool(tools),
        allows_parallel=body.get("parallel_tool_calls") is not False and not one_call,
    )


def _tool_constraint(tool: Json) -> Found | None:
    """Parameters that look like no schema are still read as one, to be refused with the cause."""
    if found := find_constraints([tool]):
        return found[0]
    parameters = first_of(at(tool, "function") or tool, *_PARAMETERS)
    return Found("json_schema", parameters, ()) if parameters else None


def echoed_request(chunks: list[Json]) -> Json | None:
    """The Responses API and llama-server's /completion repeat the constraint in their answer."""
    last = chunks[-1].get("response") if "type" in chunks[-1] else chunks[-1]
    if grammar := text_at(last, "generation_settings", "grammar"):
        is_lazy = at(last, "generation_settings", "grammar_lazy")
        return {"prompt": at(last, "prompt"), "grammar": grammar, "grammar_lazy": is_lazy}
    if at(last, "object") == "response" and at(last, "text", "format"):
        names = ("model", "text", "tools", "tool_choice", "parallel_tool_calls")
        return {name: at(last, name) for name in names}
    return None


def _answer_constraint(body: Json) -> Constraint | None:
    wrapped = list(_wrapped_settings(body))
    holders = [body, *(at(body, name) for name in _SETTINGS), *wrapped]
    for holder in holders:
        if at(holder, "grammar_lazy") and at(holder, "grammar"):
            raise ConstraintError(
                "A lazy grammar, which holds only after a trigger, is not judged."
            )
        tag = first_of(at(holder, "structured_outputs") or holder, "structural_tag")
        if at(holder, "response_format", "type") == "structural_tag":
            tag = holder["response_format"]
        if tag:
            return _built("structural_tag", tag if isinstance(tag, str) else json.dumps(tag))
    found = _found_in(body, without=_TOOL_FIELDS)
    if found and found.path == ("response_format", "json_object"):  # Another field may say more.
        found = _found_in(body, without=(*_TOOL_FIELDS, "response_format")) or found
    found = found or next(filter(None, (_found_in(each, _TOOL_FIELDS) for each in wrapped)), None)
    if found:
        return _constraint_of(found, body)
    for holder in holders:
        _refuse_unknown_constraint(holder)
    return None


def _wrapped_settings(holder: Json) -> Iterator[Json]:
    """Each object further in that has a field which can only be a constraint."""
    for name, inner in holder.items():
        is_constraint = _UNMISTAKABLE.fullmatch(str(name)) or "schema" in str(name).lower()
        if isinstance(inner, dict) and name not in _NO_SETTINGS and not is_constraint:
            if any(_UNMISTAKABLE.fullmatch(str(field)) for field in inner):
                yield inner
            if "properties" not in inner:
                yield from _wrapped_settings(inner)


def _found_in(body: Json, without: tuple[str, ...]) -> Found | None:
    fields = {name: value for name, value in body.items() if name not in without}
    # With a model's name in it, the object is surely read as a request and not as a schema.
    return next((each for each in find_constraints({"model": ""} | fields) if not each.tool), None)


def _refuse_unknown_constraint(holder: Any) -> None:
    """A malformed constraint must not pass for none, and every answer with it."""
    response_format = at(holder, "response_format") or {"type": "text"}
    if not isinstance(response_format, dict):
        raise ConstraintError("The request's response_format is no JSON object.")
    unknown = [".".join(path) for path in _CONSTRAINT_PATHS if at(holder, *path)]
    if response_format.get("type") != "text":
        unknown.append("response_format")
    if unknown:
        raise ConstraintError(f"The request's {unknown[0]} holds no constraint that is known.")


def _constraint_of(found: Found, body: Json) -> Constraint:
    value = found.value
    if found.kind == "json_schema" and "contents" in body:  # Gemini's schemas are OpenAPI's.
        honour_nullable(value := copy.deepcopy(value))
    return _built(found.kind, value if isinstance(value, str) else json.dumps(value))


@lru_cache(maxsize=64)  # Most requests of a log have the same few constraints.
def _built(kind: str, source: str) -> Constraint:
    match kind:
        case "json_schema":
            return JsonSchema(read_json(source, "schema"))
        case "regex":
            return Regex(source)
        case "choice":
            return Choice.from_json(source)
        case "structural_tag":
            return read_structural_tag(read_json(source, "structural tag"))
    return read_constraint(source, "lark")


def _mode_of(body: Json) -> str:
    """One of "none", "auto" and "required"."""
    config = at(body, "tool_config") or at(body, "config", "tool_config")
    if gemini := at(config, "function_calling_config"):
        return tool_mode(text_at(gemini, "mode")) or "auto"
    choice = first_of(body, "tool_choice", "function_call") or at(config, "tool_choice")
    if at(choice, "type") == "allowed_tools":
        return text_at(choice.get("allowed_tools", choice), "mode")
    if tool_name(choice):
        return "required"
    return tool_mode(choice) or "auto"


def prompt_of(body: Json, notes: list[str]) -> Json:
    """The `prompt` or the `messages` of a session that reads what the logged model read."""
    turns = first_of(body, "messages", "contents", "input")
    if turns is None:
        prompt = first_of(body, "prompt", "inputs", "input_ids", "text")
        if not isinstance(prompt, str | list):
            raise InputError("The request has no prompt for the model to read.")
        is_batch = isinstance(prompt, list) and prompt and not isinstance(prompt[0], int)
        if is_batch and len(prompt) > 1:
            raise InputError("The request has several prompts, and a model reads only one here.")
        return {"prompt": prompt[0] if is_batch else prompt}
    names = ("system", "instructions", "system_instruction")
    system = first_of(body, *names) or first_of(body.get("config"), *names)
    given = [{"role": "system", "content": system}] if system else []
    for turn in turns if isinstance(turns, list) else [turns]:
        given.append(turn if isinstance(turn, dict) else {"content": turn})
    left_out: list[Any] = []
    messages = [_message(turn, left_out) for turn in given]
    if left_out:
        notes.append("The prompt has parts that are no text, and the model reads it without them.")
    return {"messages": messages}


def _message(turn: Json, left_out: list[Any]) -> Json:
    """A turn in OpenAI's chat format."""
    role = text_at(turn, "role") or "user"
    text = "\n".join(_texts(first_of(turn, "content", "parts", "text", "output"), left_out))
    kept = {name: turn[name] for name in ("tool_calls", "tool_call_id") if turn.get(name)}
    if turn.get("type") == "function_call":
        return {"role": "assistant", "content": "", "tool_calls": [turn]}
    if turn.get("type") == "function_call_output":
        role = "tool"
    return {"role": _ROLES.get(role, role), "content": text, **kept}


def _texts(content: Any, left_out: list[Any]) -> Iterator[str]:
    for part in content if isinstance(content, list) else filter(None, [content]):
        if isinstance(part, str):
            yield part
        elif (inner := first_of(part, "text", "parts", "content")) is not None:
            yield from _texts(inner, left_out)
        else:
            left_out.append(part)
