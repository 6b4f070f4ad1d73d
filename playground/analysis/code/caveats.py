"""What exported code will do differently from the run, and what its server needs."""

from collections.abc import Iterator
from importlib.util import find_spec

from playground.analysis.lint import lint
from playground.constraints.base import Constraint
from playground.constraints.tools import ToolCalls
from playground.core.trace import Prompt, Trace

_MOST_PROBLEMS = 10
_LONGEST_EXAMPLE = 120


def lint_warnings(constraint: Constraint, target: str) -> tuple[str, ...]:
    report = lint(constraint, target)
    if not report.was_checked:
        return (" ".join(["The constraint was not checked there.", *report.notes]),)
    warnings = []
    # The code sends the schema itself, so what an SDK would make of it does not apply.
    for problem in report.problems:
        if problem.kind == "rewrites" and report.status == "not run":
            continue
        is_placed = not problem.path or problem.path in problem.message
        place = "" if is_placed else f"At {problem.path}: "
        is_short = problem.example is not None and len(problem.example) <= _LONGEST_EXAMPLE
        example = f" For example: {problem.example!r}" if is_short else ""
        warnings.append(f"{place}{problem.message}{example}")
    if len(warnings) > _MOST_PROBLEMS:
        warnings[_MOST_PROBLEMS:] = [f"pg.lint lists {len(warnings) - _MOST_PROBLEMS:,} more."]
    if report.is_unfinished:
        warnings.append("The check there is unfinished, so there may be other differences.")
    if report.rewrite:
        warnings.append('pg.lint and "Where it will run" offer a rewrite that it takes.')
    return tuple(warnings)


def caveats_of(trace: Trace, constraint: Constraint, target: str) -> tuple[str, ...]:
    elsewhere = () if target == "playground" else _elsewhere(trace, constraint, target)
    return (*elsewhere, *_lacking(trace, target))


def _elsewhere(trace: Trace, constraint: Constraint, target: str) -> Iterator[str]:
    prompt, source = trace.prompt, constraint.describe()
    if target == "outlines" and not find_spec("outlines"):
        yield "This code needs outlines, which is not installed. It needs Python 3.13 or older."
    if isinstance(constraint, ToolCalls):
        yield from _tools(constraint, target)
    is_set = (target, source.whitespace) == ("outlines", "compact")
    if source.whitespace not in (None, "flexible") and not is_set:
        yield f'The run set whitespace="{source.whitespace}", which this code lacks.'
    if source.any_order:
        yield "The run let properties come in any order, and this code does not ask for that."
    if prompt.messages and prompt.documents and target != "outlines":
        yield "The documents are sent in a system message, which no template drops."
    yield from _thinking(prompt, target)
    if target in ("outlines", "openai"):
        yield from (f"The run set {name}, which this code lacks." for name in trace.sampling.extras)


def _tools(calls: ToolCalls, target: str) -> Iterator[str]:
    if calls.answer is not None:
        yield "Only the tools are sent, and not the constraint on a reply with no call."
    if target == "llama.cpp":
        yield (
            "llama-server needs --jinja, which is its default, and a chat template that has tools. "
            "Under another template it ignores them."
        )
        if calls.only:
            yield 'llama-server takes no named tool_choice: send that tool alone, with "required".'
    if target == "vllm":
        yield (
            "Start vLLM with --enable-auto-tool-choice, and with the --tool-call-parser of its "
            "model, such as hermes or llama3_json."
        )
        is_strict = all(tool["function"].get("strict") for tool in calls.definitions)
        if calls.choice == "auto" and not is_strict:
            yield 'With tool_choice="auto", vLLM constrains only tools that have "strict": true.'


def _thinking(prompt: Prompt, target: str) -> Iterator[str]:
    if not prompt.reply.closing:
        return
    if target == "vllm" and not prompt.reply.is_plain:
        yield "The server needs its model's --reasoning-parser, or it constrains the reasoning."
    else:
        yield "The run reasons before it answers, and this code does not do so in the same way."


def _lacking(trace: Trace, target: str) -> Iterator[str]:
    """Our own snippet carries each callback that is data. A function is only a name."""
    for code in trace.unsaved:
        yield f"The run used the {code.role.replace('_', ' ')} {code.name}, which this code lacks."
    for callback in trace.callbacks:
        if callback.kind == "function" or target != "playground":
            name = callback.text if callback.kind == "function" else callback.kind
            yield f"The run used the callback {name} at {callback.path}, which this code lacks."
