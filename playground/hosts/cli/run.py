"""`decoding-playground run`: have a model write one text under a constraint."""

from __future__ import annotations

import argparse
import math
import os
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playground.analysis.export import steps_frame
from playground.constraints.instructions import instruction_for
from playground.constraints.json_text import read_json
from playground.constraints.load.constraints import read_tool_list
from playground.constraints.load.documents import load_documents
from playground.core import interval
from playground.core.documents import Document, pick_documents
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.core.trace import Candidate, Sampling, Step, Trace
from playground.engines import engine_names
from playground.hosts.cli.options import (
    add_constraint_options,
    add_model_options,
    constraint_from,
    model_from,
    read_text_file,
)
from playground.hosts.cli.terminal import ExitCode, on_ctrl_c, write, write_json, write_notes
from playground.inspector.views import numbers
from playground.inspector.views.run import engine_view, totals
from playground.inspector.views.server import server_view
from playground.inspector.views.tokens import token_view

if TYPE_CHECKING:
    from playground.decoding.session import Session

_EPILOG = """\
exit codes:
    0  the text is finished and valid, or there is no constraint
    1  it was cut off, met a dead end, or is invalid
    2  the constraint, a file or an option cannot be used
    3  the model, the engine, the validator or the output failed
  130  Ctrl-C; the text so far is still printed and saved

examples:
  decoding-playground run '[" Tokyo", " Kyoto"]' --prompt 'The capital of Japan is'
  decoding-playground run person.json --chat --prompt 'Maria is 34.' --steps"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Have a model write one text under a constraint, and measure each step."
    parser.usage = "%(prog)s [options] [CONSTRAINT] --prompt TEXT"
    parser.epilog = _EPILOG
    add_constraint_options(parser, optional=True)
    add_prompt_options(parser)
    add_model_options(parser)
    add = add_decoding_options(parser).add_argument
    for flag, text in (
        ("--jump-forward", "take forced text in one pass, which changes the distribution"),
        ("--drafts", "check guesses from the prompt in one pass, which changes no token"),
    ):
        text += " (default: only with --base-url)"
        add(flag, action=argparse.BooleanOptionalAction, help=text)
    add = parser.add_argument_group("output").add_argument
    add("--steps", action="store_true", help="list each step's figures on standard error")
    add("--json", action="store_true", help="print one JSON object, with the steps")
    add("--save", metavar="PATH", help="save the run, for the page or pg.load_trace")


def add_decoding_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("decoding")
    add = group.add_argument
    add(
        "--engine",
        default="auto",
        choices=engine_names(),
        metavar="NAME",
        help='%(choices)s. One "as shipped" reads the constraint itself, faults and all '
        "(default: %(default)s)",
    )
    for flag, metavar, default, text in (
        ("--max-tokens", "N", 256, "where the run is cut off"),
        ("--temperature", "T", 0.0, "0 is greedy"),
        ("--top-k", "K", 0, "0 is off"),
        ("--top-p", "P", 1.0, "1 is off"),
        ("--seed", "N", 0, "the same seed gives the same text"),
    ):
        text += " (default: %(default)s)"
        add(flag, metavar=metavar, type=type(default), default=default, help=text)
    return group


def add_prompt_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of options of which exactly one must give the prompt."""
    group = parser.add_argument_group("the prompt")
    sources = group.add_mutually_exclusive_group(required=True)
    add = sources.add_argument
    add("--prompt", metavar="TEXT", help="the prompt, as it stands")
    add("--prompt-file", metavar="PATH", help="a file that holds it, or - for standard input")
    add = group.add_argument
    add("--chat", action="store_true", help="send it as a user's message, as the next ones do too")
    add("--system", metavar="TEXT", help="a system message before it")
    add("--show-schema", action="store_true", help="put the constraint into the prompt")
    text = "a file of documents: text, Markdown, JSON lines or CSV; may be repeated; "
    text += "faq.csv#answer names the column of the text"
    add("--documents", action="append", default=[], metavar="PATH", help=text)
    add("--top-documents", type=int, metavar="K", help="give only the K that BM25 ranks highest")
    add("--tools", metavar="PATH", help="a file of tools in OpenAI's format")
    add("--tool-choice", metavar="CHOICE", help="auto (the default), none, required or a name")
    text = "reason before the answer: on (as with no value), off, or a budget in tokens"
    add("--thinking", nargs="?", const=True, type=_thinking, metavar="on|off|N", help=text)
    add("--template-kwargs", metavar="JSON", help="an object of arguments for the chat template")
    return sources


def _thinking(value: str) -> bool | int:
    switch = {"on": True, "true": True, "off": False, "false": False}.get(value.lower())
    if switch is None and not value.isdecimal():
        raise argparse.ArgumentTypeError(f"give on, off or 0 or more tokens, not {value!r}")
    return int(value) if switch is None else switch


def execute(options: argparse.Namespace) -> int:
    """All that needs no model is checked before one is loaded."""
    constraint = None if options.constraint is None else constraint_from(options)
    notes = list(constraint.notes) if constraint else []
    sampling = Sampling(options.temperature, options.top_k, options.top_p, options.seed)
    prompt = prompt_keywords(options, notes)
    check_options(options, "save")
    if options.show_schema and not prompt["tools"]:
        instruction_for(constraint)
    model = model_from(options)
    from playground.decoding.session import Session

    session = Session(model, constraint, engine=options.engine, **prompt, **asdict(sampling))
    # Ctrl-C ends only the run, so that the text so far is printed and saved.
    with suppress(KeyboardInterrupt), on_ctrl_c(signal.default_int_handler):
        session.run(options.max_tokens, jump_forward=options.jump_forward, drafts=options.drafts)
    trace = session.trace
    # The summary already says which engine "auto" chose.
    engine_notes = [note for note in trace.engine.notes if not note.startswith("auto ")]
    notes = list(dict.fromkeys([*notes, *trace.model.notes, *trace.prompt.notes, *engine_notes]))
    try:
        _print(session, notes, options)
    finally:  # A closed pipe must not lose the run, nor a full disk the text.
        if options.save:
            session.save(options.save)
    return _exit_code(trace)


def _print(session: Session, notes: list[str], options: argparse.Namespace) -> None:
    trace = session.trace
    if options.json:
        write_json(_run_json(session, notes))
    else:
        write_notes(notes)
        if options.steps:
            write(_step_table(trace), sys.stderr)
        if trace.reasoning:
            write(f"Reasoning: {trace.reasoning}", sys.stderr)
        write(trace.answer)
        write(_summary(trace), sys.stderr)


def _exit_code(trace: Trace) -> ExitCode:
    if trace.outcome is None:
        return ExitCode.INTERRUPTED
    if trace.outcome.reason == "error" or trace.outcome.is_unjudged:
        return ExitCode.FAILED
    return ExitCode.INVALID if trace.valid is False else ExitCode.OK


def prompt_keywords(options: argparse.Namespace, notes: list[str]) -> dict[str, Any]:
    """The keyword arguments of `Session` for the prompt, the documents and the tools."""
    text = read_text_file(options.prompt_file, notes) if options.prompt is None else options.prompt
    documents: list[Document] = []
    for path in options.documents:
        documents += _documents(path, notes, documents)
    if options.top_documents is not None:
        if not documents:
            raise InputError("--top-documents needs --documents.")
        documents = pick_documents(documents, text, options.top_documents)
    tools = None
    if options.tools is not None:
        tools = read_tool_list(read_text_file(options.tools, notes), notes)
    given = {"tools": tools, "tool_choice": options.tool_choice, "thinking": options.thinking}
    given["show_schema"] = options.show_schema
    if options.template_kwargs is not None:
        given["template_kwargs"] = read_json(options.template_kwargs, "value of --template-kwargs")
    if not (options.chat or options.system or documents or tools or options.template_kwargs):
        return {"prompt": text, **given}
    system = [{"role": "system", "content": options.system}] if options.system else []
    messages = [*system, {"role": "user", "content": text}]
    return {"messages": messages, "documents": documents or None, **given}


def _documents(path: str, notes: list[str], earlier: list[Document]) -> list[Document]:
    assumed: list[str] = []
    try:
        documents = load_documents(path, assumed, [document["title"] for document in earlier])
    except InputError as error:
        error.message = error.message if path in error.message else f"{path}: {error.message}"
        raise
    notes += (f"{path}: {note}" for note in assumed)
    return documents


def check_options(options: argparse.Namespace, *outputs: str) -> None:
    """`outputs` are the options that name a file to write."""
    if options.max_tokens < 1:
        raise InputError(f"--max-tokens must be 1 or more, not {options.max_tokens}.")
    limits.check("tokens", options.max_tokens, f"--max-tokens is {options.max_tokens:,}")
    for name in outputs:
        path = getattr(options, name)
        if path and (os.path.isdir(path) or not os.access(Path(path).parent, os.W_OK)):
            raise InputError(
                f"--{name}: {path} is a folder, or its folder is missing or read-only."
            )


def _summary(trace: Trace) -> str:
    """The figures are worded by the page's own views, so that the two always agree."""
    message = trace.outcome.message if trace.outcome else "The run was interrupted."
    figures = [f"{len(trace.steps):,} steps", totals(trace) if trace.constraint else ""]
    lines = [message, " · ".join(filter(None, figures)), engine_view(trace).summary]
    return "\n".join([*lines, server.summary] if (server := server_view(trace)) else lines)


def _step_table(trace: Trace) -> str:
    rows = [("step", "token", "allowed", "pruned", "overhead", "likeliest masked token")]
    rows += map(_cells, trace.steps)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("><>>><", widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in rows)


def _cells(step: Step) -> tuple[str, str, str, str, str, str]:
    top = [f"{_label(c)} ({numbers.probability_percent(c.probability)})" for c in step.top_masked]
    return (
        str(step.index),
        "≈ " * interval.is_approximate(step) + _label(step.chosen),
        numbers.count(interval.allowed_count(step)),
        "only the end" if step.only_end else numbers.pruned(interval.log_allowed_mass(step)),
        numbers.duration(step.timing.overhead),
        top[0] if top else "",
    )


def _label(candidate: Candidate) -> str:
    label = token_view(*candidate.token).label
    return label if candidate.token_bytes else f"‹{label}›"


def _run_json(session: Session, notes: list[str]) -> dict[str, object]:
    trace, outcome = session.trace, session.outcome
    calls = [{"name": call.name, "arguments": call.arguments} for call in session.tool_calls]
    steps = steps_frame(trace).astype({"draft_token_id": "Int64"}).to_dict("records")
    return {
        "ok": _exit_code(trace) == ExitCode.OK,
        "text": trace.text,
        "reasoning": trace.reasoning,
        "answer": trace.answer,
        "valid": trace.valid,
        "stop_reason": trace.stop_reason,
        "message": outcome and outcome.message,
        "tool_calls": calls,
        "model": trace.model.name,
        "engine": trace.engine.name,
        "exact": trace.engine.exact and all(len(set(s.pruned_interval)) == 1 for s in trace.steps),
        **({} if session.scorer.max_logprobs is None else {"usage": asdict(trace.usage)}),
        "log_allowed_mass": _finite(trace.log_allowed_mass),
        "notes": notes,
        "steps": [{k: _finite(v) for k, v in step.items()} for step in steps],
    }


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
