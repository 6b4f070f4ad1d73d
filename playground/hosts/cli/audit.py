"""`decoding-playground audit`: check a log of requests and responses against its constraints."""

import argparse
import math
from dataclasses import asdict
from typing import Any

from playground.analysis.audit.log_audit import UNREAD, Entry, LogAudit, audit_job, exchanges_of
from playground.analysis.audit.measure import Instruments
from playground.analysis.audit.result import Output
from playground.analysis.importance import run_to_completion
from playground.core.trace import Step
from playground.hosts.cli.options import hide_bars_unless_terminal, read_text_file
from playground.hosts.cli.terminal import ExitCode, write, write_json, write_notes
from playground.inspector.views import audits

_EPILOG = """\
exit codes:
  0  every request was audited, and no output breaks its constraint
  1  an output breaks its constraint, or is cut off before it meets it
  2  a file or an option cannot be used; or nothing is invalid, but a line could not be audited,
     or no output has a constraint
  3  the model or the tokenizer failed

examples:
  decoding-playground audit calls.jsonl
  decoding-playground audit batch_input.jsonl batch_output.jsonl --json
  decoding-playground audit calls.jsonl --tokenizer Qwen/Qwen3-8B --steps"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find every violation in logged responses, and add them up by field."
    parser.usage = "%(prog)s [options] LOG [LOG ...]"
    parser.epilog = _EPILOG
    add = parser.add_argument
    text = "JSON lines with requests and their responses, or - for standard input"
    add("logs", metavar="LOG", nargs="+", help=text)
    source = parser.add_mutually_exclusive_group().add_argument
    source(
        "--tokenizer", help="the logged model's Hub name, folder or GGUF file; it adds the masks"
    )
    source("--model", help="a model that reads the logged answers, and gives every figure exactly")
    add("--device", default="auto", help="with --model: auto (the default), cpu, cuda or mps")
    add("--steps", action="store_true", help="show every request, with the figures of each token")
    add("--json", action="store_true", help="print one JSON object")


def execute(options: argparse.Namespace) -> int:
    notes: list[str] = []
    exchanges = exchanges_of({path: read_text_file(path, notes) for path in options.logs})
    log = run_to_completion(audit_job(exchanges, _instruments(options)), None)
    code = ExitCode.BAD_INPUT if UNREAD in log.counts or log.is_unconstrained else ExitCode.OK
    if any(entry.audit.violations for entry in log.entries if entry.audit):
        code = ExitCode.INVALID
    if options.json:
        write_json({"ok": code == ExitCode.OK, **_log_json(log, options.steps), "notes": notes})
        return code
    write_notes(notes)
    for entry in log.entries:
        is_plain = entry.audit and not (entry.audit.violations or entry.audit.notes)
        if options.steps or not is_plain:
            write(_entry_text(entry, options.steps, len(options.logs) > 1) + "\n")
    fields = audits.fields_table(log)
    write(f"{fields}\n\n" * bool(fields.rows or fields.notes) + log.summary)
    return code


def _instruments(options: argparse.Namespace) -> Instruments:
    hide_bars_unless_terminal()
    if options.model is None:
        return Instruments.of(None, options.tokenizer)
    from playground.models.loading import load_model

    return Instruments.of(load_model(options.model, options.device), None)


def _entry_text(entry: Entry, with_steps: bool, with_file: bool) -> str:
    place = f"{entry.file}, line {entry.line}" if with_file else f"Line {entry.line}"
    lines = [f"{place}{f' ({entry.id})' if entry.id else ''}: {entry.status}"]
    if entry.audit is None:
        return f"{lines[0]}\n  {entry.problem}"
    for output in entry.audit.outputs:
        said = [*map(str, output.violations), *output.notes, audits.steps_summary(output)]
        if with_steps and output.trace:
            said += str(audits.steps_table(output.trace.steps)).split("\n")[1:]
        lead = f"choice {output.choice}: " * any(each.choice for each in entry.audit.outputs)
        lines += (f"  {lead}{line}" for line in said if line)
    return "\n".join(lines)


def _log_json(log: LogAudit, with_steps: bool) -> dict[str, Any]:
    names = ("tool", "path", "outputs", "invalid", "keywords")
    fields = [
        {name: getattr(total, name) for name in names}
        | {"pruned_bits": total.pruned_bits and list(map(_finite, total.pruned_bits))}
        for total in log.field_totals
    ]
    entries = [
        {name: getattr(entry, name) for name in ("file", "line", "id", "status", "problem")}
        | {"violations": list(map(asdict, entry.audit.violations)) if entry.audit else []}
        | {"outputs": [_output_json(o, with_steps) for o in getattr(entry.audit, "outputs", ())]}
        for entry in log.entries
    ]
    return {"counts": log.counts, "fields": fields, "entries": entries}


def _output_json(output: Output, with_steps: bool) -> dict[str, Any]:
    names = ("choice", "tool", "text", "status", "cut_off", "loop", "after_mask", "notes")
    record = {name: getattr(output, name) for name in names}
    if with_steps:
        record["steps"] = list(map(_step_json, output.trace.steps)) if output.trace else []
    return record


def _step_json(step: Step) -> dict[str, Any]:
    chosen = step.chosen
    return {
        "token": chosen.special_name or chosen.token_bytes.decode(errors="backslashreplace"),
        "allowed": chosen.allowed,
        "probability": None if chosen.is_bound else chosen.probability,
        "pruned_mass": step.pruned_interval,
        "allowed_count": step.allowed_count if step.vocabulary_size and step.exact else None,
    }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
