"""A run's steps as CSV or a data frame, and its constraint as code for other tools."""

from __future__ import annotations

import csv
import io
import json
import pprint
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Union

from playground.analysis.portability import as_regex, warnings_for, with_start
from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.convert import from_source
from playground.constraints.grammar import Grammar
from playground.constraints.quotes import Quotes
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import InputError
from playground.core.trace import REMOTE, Candidate, Step, Trace
from playground.engines import ENGINES
from playground.models.chat.fallback import documents_text

if TYPE_CHECKING:
    import pandas

    from playground.decoding.session import Session

Run = Union["Session", Trace]

TARGETS = {
    "playground": "Decoding Playground",
    "outlines": "outlines",
    "vllm": "vLLM",
    "openai": "OpenAI API",
}
_PHASES = ("forward", "mask", "apply", "advance", "sample", "statistics", "hidden", "network")
_COLUMNS = [
    *("step", "token_id", "token", "forced", "probability", "probability_after_mask"),
    *("allowed_count", "pruned_mass", "log_allowed_mass", "only_end", "exact"),
    *("top_masked_token", "top_masked_probability", "overhead_seconds"),
    *(f"{phase}_seconds" for phase in _PHASES),
    *("warm_up", "jumped", "draft_token_id"),
    *("pruned_mass_upper", "approximate", "requests"),
]
_SERVED = ("vllm", "openai")
_TEMPLATES = Path(__file__).parent / "snippets"


@dataclass(frozen=True)
class Code:
    """`warnings` say where the target would ignore, refuse or misread part of the constraint."""

    text: str
    warnings: tuple[str, ...]


def trace_of(run: Run) -> Trace:
    trace = getattr(run, "trace", run)
    if not isinstance(trace, Trace):
        raise InputError(f"A {type(run).__name__} is not a run.", hint="Pass a session or a trace.")
    return trace


def steps_csv(run: Run) -> str:
    """One row a step. A token is written as a JSON string, quotes included.

    That shows its white space, and keeps a spreadsheet from reading `=1+1` as a formula. A byte
    that is no whole character is `\\udcNN`, as Python's "surrogateescape" has it.
    """
    output = io.StringIO()
    rows = (_row(step, _cell) for step in trace_of(run).steps)
    csv.writer(output).writerows([_COLUMNS, *rows])
    return output.getvalue()


def steps_frame(run: Run) -> pandas.DataFrame:
    """The columns of `steps_csv`, with tokens as plain text and part of a character as `\\xNN`."""
    import pandas

    rows = [_row(step, _text) for step in trace_of(run).steps]
    return pandas.DataFrame(rows, columns=_COLUMNS)


def _row(step: Step, spell: Callable[[Candidate], str]) -> list[object]:
    chosen, masked = step.chosen, step.top_masked[:1]
    known = chosen.probability, step.probability_after_mask(chosen)
    asked = (step.partial.approximate, step.partial.usage.requests) if step.partial else (False, 0)
    return [
        *(step.index, step.token_id, spell(chosen), step.forced),
        *((None, None) if chosen.is_bound else known),
        step.allowed_count,
        *(step.pruned_mass, step.log_allowed_mass, step.only_end, step.exact),
        *((spell(masked[0]), masked[0].probability) if masked else (None, None)),
        *(step.timing.overhead, *(getattr(step.timing, phase) for phase in _PHASES)),
        *(step.timing.warm_up, step.jumped, step.draft),
        *(step.pruned_interval[1], *asked),
    ]


def _text(candidate: Candidate, errors: str = "backslashreplace") -> str:
    return candidate.special_name or candidate.token_bytes.decode(errors=errors)


def _cell(candidate: Candidate) -> str:
    text = json.dumps(_text(candidate, "surrogateescape"), ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def code_for(run: Run, target: str, max_tokens: int = 256) -> Code:
    """Python that runs the same constraint, prompt and sampling with one of `TARGETS`."""
    trace = trace_of(run)
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}.", hint=f"Choose {', '.join(TARGETS)}.")
    if trace.constraint is None:
        raise InputError("The run has no constraint to export.")
    if trace.constraint.kind == "python":
        raise InputError(
            f"{trace.constraint.source} is a completion engine, which is already code.",
            hint="Pass it to Session or LogitsProcessor, or export its plain grammar.",
        )
    constraint, prompt = from_source(trace.constraint), trace.prompt
    messages = None if prompt.messages is None else [dict(m) for m in prompt.messages]
    values = {"model": repr(trace.model.name), "dtype": repr(trace.model.dtype)}
    values["max_tokens"] = str(int(max_tokens))
    notes, snippet = warnings_for(target, constraint), target
    if messages and prompt.documents and target in _SERVED:
        messages.insert(0, {"role": "system", "content": documents_text(prompt.documents)})
        notes += ("The documents are sent in a system message, which no template drops.",)
    if isinstance(constraint, ToolCalls) and target in _SERVED:
        values, snippet = values | _served_tools(constraint, trace, messages, target), "tools"
    else:
        values |= _WRITERS[target](constraint, trace, messages)
    template = Template((_TEMPLATES / f"{snippet}.txt").read_text(encoding="utf-8"))
    comments = "".join(
        f"# Warning: {json.dumps(note, ensure_ascii=False)[1:-1]}\n" for note in notes
    )
    return Code(comments + template.substitute(values), notes)


_Messages = list[dict[str, object]] | None


def _literal(value: object) -> str:
    if isinstance(value, str) and "\n" in value.strip():
        return "(\n" + "".join(f"    {line!r}\n" for line in value.splitlines(keepends=True)) + ")"
    return (
        repr(value) if isinstance(value, str) else pprint.pformat(value, width=88, sort_dicts=False)
    )


def _constructor(constraint: Constraint | None) -> str:
    match constraint:
        case None:
            return "None"
        case Quotes():
            call = f"Quotes({_literal(constraint.documents)}, prose={constraint.prose})"
        case JsonSchema():
            options = f"whitespace={constraint.whitespace!r}, any_order={constraint.any_order}"
            call = f"JsonSchema({_literal(constraint.schema)}, {options})"
        case Grammar():
            call = f"Grammar({_literal(constraint.source)}, start={constraint.start!r})"
        case Choice():
            call = f"Choice({_literal(list(constraint.choices))})"
        case _:
            call = f"Regex({_literal(constraint.describe().source)})"
    return f"pg.{call}"


def _tool_choice(calls: ToolCalls) -> object:
    return {"type": "function", "function": {"name": calls.only}} if calls.only else calls.choice


def _playground(constraint: Constraint, trace: Trace, messages: _Messages) -> dict[str, str]:
    known = trace.engine.exact and trace.engine.name in ENGINES
    options = vars(trace.sampling) | {"engine": trace.engine.name if known else "auto"}
    lists: dict[str, Sequence[object]] = {"tools": (), "documents": trace.prompt.documents}
    if isinstance(constraint, ToolCalls):
        lists["tools"] = constraint.definitions
        options |= {"tool_choice": _tool_choice(constraint)}
        options |= {"parallel_tool_calls": constraint.parallel}
    answer = constraint.answer if isinstance(constraint, ToolCalls) else constraint
    given = [f"constraint = {_constructor(answer)}"]
    given += [f"{name} = {_literal(list(items))}" for name, items in lists.items() if items]
    passed = [f"{name}={name}" for name, items in lists.items() if items]
    settings = ", ".join(passed + [f"{name}={value!r}" for name, value in options.items()])
    name, prompt = ("messages", messages) if messages else ("prompt", trace.prompt.text)
    values = {"given": "\n".join(given), "name": name, "prompt": _literal(prompt)}
    values["settings"] = settings
    if (model := trace.model).device == REMOTE:  # A run does not hold the server's address.
        server = f'base_url="http://localhost:8000/v1", tokenizer={model.tokenizer!r}'
        values["model"] = f"{model.name!r}, {server}"
    return values


def _served_tools(
    calls: ToolCalls, trace: Trace, messages: _Messages, target: str
) -> dict[str, str]:
    values = {"tools": _literal(list(calls.definitions)), "prompt": _literal(messages)}
    values |= {"tool_choice": repr(_tool_choice(calls)), "parallel": str(calls.parallel)}
    if target == "openai":
        return values | {"address": "", "model": '"gpt-5"', "settings": ""}
    sampling = vars(trace.sampling) | {"extra_body": {"top_k": trace.sampling.top_k}}
    settings = "".join(f"\n    {k}={v}," for k, v in sampling.items() if k != "top_k")
    address = 'base_url="http://localhost:8000/v1", api_key="unused"'
    return values | {"address": address, "settings": settings}


def _outlines(constraint: Constraint, trace: Trace, messages: _Messages) -> dict[str, str]:
    if isinstance(constraint, JsonSchema):
        compact = ', whitespace_pattern=""' * (constraint.whitespace == "compact")
        call = f"JsonSchema({_literal(constraint.schema)}{compact})"
    elif isinstance(constraint, Grammar):
        call = f"CFG({_literal(with_start(constraint))})"
    else:
        call = f"Regex({_literal(as_regex(constraint, anchored=True))})"
    sampling, settings = trace.sampling, "do_sample=False"
    if sampling.temperature:
        settings = f"do_sample=True, temperature={sampling.temperature}, "
        settings += f"top_k={sampling.top_k}, top_p={sampling.top_p}"
    return {"constraint": call, "prompt": _literal(trace.prompt.text), "settings": settings}


def _vllm(constraint: Constraint, trace: Trace, messages: _Messages) -> dict[str, str]:
    if isinstance(constraint, JsonSchema):
        body: dict[str, object] = {"json": constraint.schema}
    elif isinstance(constraint, Grammar):
        body = {"grammar": with_start(constraint)}
    elif isinstance(constraint, Regex):
        body = {"regex": as_regex(constraint)}
    else:
        body = {"choice": json.loads(constraint.describe().source)}
    sampling = trace.sampling
    name, prompt = ("messages", messages) if messages else ("prompt", trace.prompt.text)
    return {
        "constraint": _literal(body),
        "name": name,
        "prompt": _literal(prompt),
        "route": "chat.completions" if messages else "completions",
        "answer": "message.content" if messages else "text",
        "settings": ", ".join(f"{k}={v}" for k, v in vars(sampling).items() if k != "top_k"),
        "top_k": str(sampling.top_k),
    }


def _openai(constraint: Constraint, trace: Trace, messages: _Messages) -> dict[str, str]:
    prompt = _literal(messages or trace.prompt.text)
    if isinstance(constraint, JsonSchema):
        form = {
            "type": "json_schema",
            "name": "output",
            "strict": True,
            "schema": constraint.schema,
        }
        use, answer = 'text={"format": constraint}', "response.output_text"
    else:
        lark = isinstance(constraint, Grammar)
        source = with_start(constraint) if isinstance(constraint, Grammar) else as_regex(constraint)
        form = {"type": "grammar", "syntax": "lark" if lark else "regex", "definition": source}
        use = 'tools=[{"type": "custom", "name": "answer", "format": constraint}],\n'
        use += '    tool_choice="required"'
        answer = 'next(item.input for item in response.output if item.type == "custom_tool_call")'
    return {"constraint": _literal(form), "prompt": prompt, "use": use, "answer": answer}


_WRITERS: dict[str, Callable[[Constraint, Trace, _Messages], dict[str, str]]] = {
    "playground": _playground,
    "outlines": _outlines,
    "vllm": _vllm,
    "openai": _openai,
}
