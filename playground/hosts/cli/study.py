"""`decoding-playground study`: run one setup over a file of inputs, and hold it to a threshold."""

from __future__ import annotations

import argparse
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playground.analysis.studies.rows import as_rows, columns_of, placeholders
from playground.analysis.studies.study import Study
from playground.core.errors import InputError, PlaygroundError
from playground.core.files import write_file
from playground.core.trace import Sampling
from playground.hosts.cli.options import (
    add_constraint_options,
    add_model_options,
    constraint_from,
    model_from,
)
from playground.hosts.cli.run import (
    add_decoding_options,
    add_prompt_options,
    check_options,
    prompt_keywords,
)
from playground.hosts.cli.terminal import ExitCode, on_ctrl_c, write, write_json, write_notes
from playground.inspector.views.studies import study_tables

if TYPE_CHECKING:
    from playground.analysis.studies.tuning import Tuning

_EPILOG = """\
exit codes:
    0  the study ran, and met any threshold
    1  it is below --min-accuracy or --min-validity
    2  the constraint, a file or an option cannot be used
    3  the model or the output failed, or every row did
  130  Ctrl-C; the rows so far are still printed, and --results goes on from them

examples:
  decoding-playground study topics.txt tickets.csv --prompt '{text} Topic:' --expected topic --tune
  decoding-playground study order.json orders.jsonl --chat --prompt '{text}' --min-validity 0.99"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Run a prompt, in which {name} is a column, on each row of a file."
    parser.usage = "%(prog)s [options] [CONSTRAINT] ROWS --prompt TEXT"
    parser.epilog = _EPILOG
    add_constraint_options(parser, optional=True)
    add = parser.add_argument_group("the rows").add_argument
    add("rows", metavar="ROWS", help="a CSV, JSON lines or xlsx file")
    text = "the column of right answers; repeat it to give a column for each field"
    add("--expected", action="append", default=[], metavar="COLUMN", help=text)
    source = add_prompt_options(parser)
    text = "a saved study, whose setup stands in place of the constraint, prompt and decoding"
    source.add_argument("--setup", metavar="PATH", help=text)
    add_model_options(parser)
    add_decoding_options(parser)
    add = parser.add_argument_group("the study").add_argument
    add("--diagnose", type=int, metavar="N", help="find the causes in N rows")
    add("--tune", action="store_true", help="look for a setup that is provably better")
    add("--loosen", action="store_true", help="with --tune: the constraint may be loosened")
    add("--no-lean", action="store_true", help="with --tune: leave the model's lean uncorrected")
    for name in ("accuracy", "validity"):
        text = f"exit with 1 if the {name} of the given setup is lower"
        add(f"--min-{name}", type=_share, metavar="SHARE", help=text)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--results", metavar="PATH", help="write results here as they come, and go on from them")
    add("--csv", metavar="PATH", help="write each row with its answer")
    add("--save", metavar="PATH", help="save the study, which after --tune is the best one")


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"give a share from 0 to 1, or a percentage, not {text!r}")


def execute(options: argparse.Namespace) -> int:
    notes: list[str] = []
    study = best = _study(options, notes)
    try:
        with on_ctrl_c(signal.default_int_handler):
            study.run(options.results)
            if options.diagnose is not None:
                study.diagnose(options.diagnose)
            if options.tune:
                best = study.tune(loosen=options.loosen, lean=not options.no_lean)
    except KeyboardInterrupt:
        if study.results:
            _report(study, best, options, notes, is_interrupted=True)
        return ExitCode.INTERRUPTED
    except PlaygroundError as error:
        if not study.results:
            raise
        notes.append(f"{error.message} {error.hint or ''}".strip())  # The rows have run, and stay.
        _report(study, best, options, notes, is_interrupted=True)
        return ExitCode.BAD_INPUT
    return _report(study, best, options, notes, is_interrupted=False)


def _report(
    study: Study, best: Study, options: argparse.Namespace, notes: list[str], is_interrupted: bool
) -> int:
    shortfalls = _shortfalls(study, options)
    code = ExitCode.INVALID if shortfalls else ExitCode.OK
    if not any(result.output.tokens for result in study.results.values()):
        code = ExitCode.FAILED
    code = ExitCode.INTERRUPTED if is_interrupted else code
    notes += [*study.rows.notes, *study.model.info.notes]
    try:
        if options.json:
            write_json({"ok": code == ExitCode.OK, **_as_json(study), "notes": notes})
        else:
            write_notes(notes)
            write("\n\n".join([study.summary, *map(str, study_tables(study))]))
        for shortfall in shortfalls:
            write(shortfall, sys.stderr)
    finally:  # A closed pipe must not lose the files.
        if options.csv:
            write_file(options.csv, study.csv().encode("utf-8-sig", "backslashreplace"))
        if options.save:
            best.save(options.save)
    return code


def _study(options: argparse.Namespace, notes: list[str]) -> Study:
    """All that needs no model is checked before one is loaded."""
    check_options(options, "save", "csv", "results")
    for flag, is_given in (
        ("tune", options.tune),
        ("min-accuracy", options.min_accuracy is not None),
    ):
        if is_given and not (options.expected or options.setup):
            raise InputError(f"--{flag} needs right answers: give --expected.")
    if options.top_documents is not None:
        raise InputError("--top-documents picks for one question, and a study has many.")
    written = [
        Path(path).resolve() for path in (options.results, options.save, options.csv) if path
    ]
    if Path(options.rows).resolve() in written:
        raise InputError(f"{options.rows} holds the rows, and would be overwritten.")
    if len(set(written)) < len(written):
        raise InputError("--results, --save and --csv each need a file of their own.")
    keywords: dict[str, Any] = {}
    if expected := options.expected:
        keywords["expected"] = expected[0] if len(expected) == 1 else expected
    if options.setup is None:
        constraint = None if options.constraint is None else constraint_from(options)
        notes += constraint.notes if constraint else ()
        keywords |= prompt_keywords(options, notes)
        keywords |= asdict(
            Sampling(options.temperature, options.top_k, options.top_p, options.seed)
        )
        template = keywords.get("messages") or keywords["prompt"]
        rows = as_rows(options.rows, [*placeholders(template), *expected])
        columns_of(template, rows)
        for name in expected:
            rows.required(name, "holds the right answers")
    elif options.constraint is not None:
        raise InputError("--setup holds the constraint, so give only the rows.")
    model = model_from(options)
    if options.setup:
        return Study.load(options.setup, model, options.rows, **keywords)
    limits = {"engine": options.engine, "max_tokens": options.max_tokens}
    return Study(model, constraint, rows, **limits, **keywords)


def _shortfalls(study: Study, options: argparse.Namespace) -> list[str]:
    """A figure that could not be measured does not meet its threshold."""
    found = []
    for name in ("accuracy", "validity"):
        least, share = getattr(options, f"min_{name}"), getattr(study, name)
        if least is not None and (share is None or share < least):
            measured = "unknown" if share is None else f"{share:.1%}"
            found.append(f"The {name} is {measured}, and --min-{name} is {least:.1%}.")
    return found


def _as_json(study: Study) -> dict[str, Any]:
    return {
        "model": study.model.name,
        "rows": len(study.rows),
        "finished": len(study.results),
        "accuracy": study.accuracy,
        "validity": study.validity,
        "answers": study.answers,
        "fields": list(map(asdict, study.field_summaries)),
        "causes": list(map(asdict, study.causes)) if study.diagnoses else None,
        "problems": list(map(asdict, study.problems)),
        "tuning": study.tuning and _tuning_json(study.tuning),
    }


def _tuning_json(tuning: Tuning) -> dict[str, Any]:
    trials = [
        {"changes": trial.changes, "works_on": trial.works_on, **asdict(trial.difference)}
        for trial in tuning.trials
    ]
    held_out = asdict(tuning.held_out)
    return {
        "changes": tuning.changes,
        "held_out": held_out,
        "trials": trials,
        "notes": tuning.notes,
    }
