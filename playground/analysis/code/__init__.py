"""A run's setup as Python, for this library or for another tool.

Each file in `snippets/` is a program with placeholders, which `code_for` fills. `exporters.py`
writes the constraint, and `messages.py` the conversation, in each target's form. `caveats.py` says
what the program will do differently.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from string import Template

from playground.analysis.code.caveats import caveats_of, lint_warnings
from playground.analysis.code.exporters import EXPORTERS, exported, literal
from playground.analysis.code.messages import chat_messages, responses_input
from playground.analysis.export import Run, trace_of
from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.kinds import KINDS, from_source, kind_of
from playground.constraints.portable import as_regex
from playground.constraints.regex import Regex
from playground.constraints.tools import ToolCalls
from playground.core.arguments import check_types
from playground.core.errors import InputError
from playground.core.trace import Prompt, Trace
from playground.engines import engine_names
from playground.models.chat.messages import with_system_text

_Snippet = tuple[str, dict[str, str]]  # A file's name, and values for its placeholders.

TARGETS = {
    "playground": "Decoding Playground",
    "outlines": "outlines",
    "vllm": "vLLM",
    "llama.cpp": "llama.cpp",
    "openai": "OpenAI API",
}
_BASIC_SAMPLING = ("temperature", "top_k", "top_p", "seed")
_SERVERS = ("vllm", "llama.cpp", "openai")
_PLURALS = {
    "tools": "tool calls",
    "sequence": "a sequence of constraints",
    "quotes": "quotes from documents",
}
# llama-server has its own port, and cuts by min-p unless it is told not to.
_OWN_SERVERS = {"vllm": (8000, {}), "llama.cpp": (8080, {"min_p": 0})}
_SNIPPETS = Path(__file__).parent / "snippets"


@dataclass(frozen=True)
class Code:
    """`warnings` say where the target would ignore, refuse or misread part of the constraint."""

    text: str
    warnings: tuple[str, ...]


@check_types("target", "max_tokens")
def code_for(run: Run, target: str, max_tokens: int = 256) -> Code:
    """Python that runs the same constraint, prompt and sampling with one of `TARGETS`."""
    trace = trace_of(run)
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}.", hint=f"Choose {', '.join(TARGETS)}.")
    if trace.constraint is None:
        raise InputError("The run has no constraint to export.")
    if trace.constraint.kind in KINDS and KINDS[trace.constraint.kind].build is None:
        raise InputError(
            f"{trace.constraint.source} is a completion engine, which is already code.",
            hint="Pass it to Session or LogitsProcessor, or export its plain grammar.",
        )
    constraint = from_source(trace.constraint)
    if target not in _targets_of(constraint):
        what = _PLURALS.get(kind_of(constraint).name, f"this {constraint.noun}")
        hint = "The code for Decoding Playground has it."
        raise InputError(f"{TARGETS[target]} has no constraint for {what}.", hint=hint)
    prompt, extras = trace.prompt, trace.sampling.extras
    messages = None if prompt.messages is None else with_system_text(prompt.messages, prompt.shown)
    if messages and target in _SERVERS:
        messages = chat_messages(messages, prompt.documents)
        if target == "openai" and not isinstance(constraint, ToolCalls):
            messages = responses_input(messages)
    if target == "llama.cpp" and "repetition_penalty" in extras:
        extras["repeat_penalty"] = extras.pop("repetition_penalty")

    # These fill the placeholders of a file in snippets/. Each target adds its own.
    values = asdict(trace.sampling) | {
        "model": repr(trace.model.name),
        "dtype": repr(trace.model.dtype),
        "max_tokens": int(max_tokens),
        "name": "messages" if messages else "prompt",
        "prompt": literal(messages or prompt.text),
    }
    if target in _OWN_SERVERS:
        values["port"], defaults = _OWN_SERVERS[target]
        values["template_field"] = _template_field(prompt, defaults | extras)
    if isinstance(constraint, ToolCalls) and target in _SERVERS:
        snippet = "server_tools" if target in _OWN_SERVERS else "openai_tools"
        values["tools"] = literal(list(constraint.definitions))
        values["tool_choice"] = repr(_tool_choice(constraint))
        values["parallel"] = constraint.parallel
    else:
        snippet, own_values = _WRITERS[target](constraint, trace)
        values |= own_values
    template = Template((_SNIPPETS / f"{snippet}.txt").read_text(encoding="utf-8"))
    warnings = caveats_of(trace, constraint, target)
    if sent := _as_sent(constraint, target):
        warnings = lint_warnings(sent, target) + warnings
    # A warning may quote the user's text. Escaped, no line break in it can end the comment.
    comments = [f"# Warning: {json.dumps(w, ensure_ascii=False)[1:-1]}\n" for w in warnings]
    return Code("".join(comments) + template.substitute(values), warnings)


def _targets_of(constraint: Constraint) -> Iterable[str]:
    if isinstance(constraint, ToolCalls):
        return ("playground", *_SERVERS)
    return EXPORTERS[kind_of(constraint).name]


def _as_sent(constraint: Constraint, target: str) -> Constraint | None:
    """What the target is given, for lint. None if it is written from our own exact grammar."""
    kind = kind_of(constraint).name
    if target == "playground" or (target == "llama.cpp" and kind not in ("json_schema", "tools")):
        return None
    if isinstance(constraint, Regex) or (isinstance(constraint, Choice) and target == "outlines"):
        return Regex(as_regex(constraint, anchored=target == "outlines"))
    return constraint


def _template_field(prompt: Prompt, extras: dict[str, object]) -> str:
    """The members of `extra_body` for sampling, thinking and the template's arguments."""
    kwargs = dict(prompt.template_kwargs)
    fields = dict(extras)
    if kwargs.pop("continue_final_message", False):
        fields |= {"continue_final_message": True, "add_generation_prompt": False}
    if prompt.thinking is not None and not prompt.reply.is_plain:
        kwargs["enable_thinking"] = prompt.thinking is not False
    if kwargs and prompt.messages:
        fields["chat_template_kwargs"] = kwargs
        if prompt.reply.budget is not None and not prompt.reply.is_plain:
            fields["thinking_token_budget"] = prompt.reply.budget
    return "".join(f', "{name}": {value!r}' for name, value in fields.items())


def _playground(constraint: Constraint | None, trace: Trace) -> _Snippet:
    is_selectable = trace.engine.exact and trace.engine.name in engine_names()
    options = {name: getattr(trace.sampling, name) for name in _BASIC_SAMPLING}
    options |= trace.sampling.extras | {"engine": trace.engine.name if is_selectable else "auto"}
    if trace.prompt.thinking is not None:
        options["thinking"] = trace.prompt.thinking
    if trace.prompt.template_kwargs:
        options["template_kwargs"] = trace.prompt.template_kwargs
    lists: dict[str, list[object]] = {"tools": [], "documents": list(trace.prompt.documents)}
    if isinstance(constraint, ToolCalls):
        lists["tools"] = list(constraint.definitions)
        options["tool_choice"] = _tool_choice(constraint)
        options["parallel_tool_calls"] = constraint.parallel
        constraint = constraint.answer
    variables = {name: literal(items) for name, items in lists.items() if items}
    imports = ""
    if declared := [source for source in trace.callbacks if source.kind != "function"]:
        imports = (_SNIPPETS / "callback_imports.txt").read_text(encoding="utf-8")
        lines = "".join(f"    {source!r},\n" for source in declared)
        variables["callbacks"] = f"declared_callbacks([\n{lines}])"
    arguments = [f"{name}={name}" for name in variables]
    arguments += [f"{name}={value!r}" for name, value in options.items()]
    given = [f"constraint = {exported(constraint, 'playground') if constraint else None}"]
    given += [f"{name} = {value}" for name, value in variables.items()]
    values = {"imports": imports, "given": "\n".join(given), "settings": ", ".join(arguments)}
    if (model := trace.model).is_remote:  # A trace does not hold the server's address.
        server = f'base_url="http://localhost:8000/v1", tokenizer={model.tokenizer!r}'
        values["model"] = f"{model.name!r}, {server}"
    return "playground", values


def _outlines(constraint: Constraint, trace: Trace) -> _Snippet:
    sampling = trace.sampling
    settings = "do_sample=False"
    if sampling.temperature:
        settings = f"do_sample=True, temperature={sampling.temperature}, "
        settings += f"top_k={sampling.top_k}, top_p={sampling.top_p}"
    call = exported(constraint, "outlines")
    prompt = literal(trace.prompt.text)
    return "outlines", {"constraint": call, "prompt": prompt, "settings": settings}


def _llama_field(constraint: Constraint) -> str:
    return "json_schema" if kind_of(constraint).name == "json_schema" else "grammar"


def _own_server(target: str, constraint: Constraint, trace: Trace) -> _Snippet:
    return "server", {
        "constraint": literal(exported(constraint, target)),
        "field": repr("structured_outputs" if target == "vllm" else _llama_field(constraint)),
        "route": "chat.completions" if trace.prompt.messages else "completions",
        "answer": "message.content" if trace.prompt.messages else "text",
    }


def _openai(constraint: Constraint, trace: Trace) -> _Snippet:
    form = exported(constraint, "openai")
    return f"openai_{form['type']}", {"constraint": literal(form)}


_WRITERS: dict[str, Callable[[Constraint, Trace], _Snippet]] = {
    "playground": _playground,
    "outlines": _outlines,
    "vllm": partial(_own_server, "vllm"),
    "llama.cpp": partial(_own_server, "llama.cpp"),
    "openai": _openai,
}


def _tool_choice(calls: ToolCalls) -> object:
    return {"type": "function", "function": {"name": calls.only}} if calls.only else calls.choice
