"""`decoding-playground check`: judge texts by a constraint, with no model."""

import argparse
import os
import unicodedata

from playground.constraints.explain.check import Verdict, check
from playground.core.errors import InputError, line_and_column
from playground.hosts.cli.options import add_constraint_options, constraint_from, read_text_file
from playground.hosts.cli.terminal import ExitCode, write, write_json, write_notes

_CONTEXT = 36  # How many characters are shown on each side of the place where a text fails.
_JSON_FIELDS = ("text", "ok", "status", "position", "reason")
_EPILOG = """\
exit codes:
  0  every text is accepted, or with no text the constraint is sound
  1  a text is rejected or incomplete
  2  the constraint, a file or an option cannot be used

examples:
  decoding-playground check '[A-Z]{3}[0-9]{3}' BIO433 BIO43x
  decoding-playground check person.json --lines outputs.jsonl --json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Say whether a constraint accepts each text and, if not, where and why."
    parser.usage = "%(prog)s [options] CONSTRAINT [TEXT ...]"
    parser.epilog = _EPILOG
    add_constraint_options(parser)
    add = parser.add_argument_group("the texts").add_argument
    text = "a text itself; put -- before one like -x"
    add("texts", metavar="TEXT", nargs="*", default=[], help=text)
    for flag, text in (("--file", "one text"), ("--lines", "one text a line")):
        text = f"a file of {text}, or - for standard input; may be repeated"
        add(flag, action="append", default=[], metavar="PATH", help=text)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def execute(options: argparse.Namespace) -> int:
    constraint = constraint_from(options)
    notes = list(constraint.notes)
    results = [(origin, check(constraint, text)) for origin, text in _texts(options, notes)]
    failed = [(origin, verdict) for origin, verdict in results if not verdict]
    for origin, verdict in failed:
        if origin is None and os.path.isfile(verdict.text):
            notes.append(f"{verdict.text} was taken as a text. For the file, write --file.")
    if options.json:
        records = [
            {name: getattr(verdict, name) for name in _JSON_FIELDS} | {"file": origin}
            for origin, verdict in results
        ]
        kind = constraint.describe().kind
        write_json({"ok": not failed, "kind": kind, "notes": notes, "results": records})
    else:
        write_notes(notes)
        for result in results:
            write(_verdict_lines(*result))
        if not results:
            write(f"The {constraint.noun} is sound. No text was given.")
        elif len(results) > 1:
            write(f"{len(results) - len(failed):,} of {len(results):,} accepted")
    return ExitCode.INVALID if failed else ExitCode.OK


def _texts(options: argparse.Namespace, notes: list[str]) -> list[tuple[str | None, str]]:
    """Each text comes after its origin: a file, a file's line, or None for an argument."""
    texts = [(None, text) for text in options.texts]
    files = [(path, read_text_file(path, notes)) for path in options.file]
    for path in options.lines:
        numbered = enumerate(read_text_file(path, notes).split("\n"), 1)
        if not (lines := [(f"{path}:{number}", line) for number, line in numbered if line]):
            raise InputError(f"There is no line to check in {path}.")
        files += lines
    return [*texts, *files]


def _verdict_lines(origin: str | None, verdict: Verdict) -> str:
    """The verdict and an excerpt of the text, and below them a caret and the reason."""
    text, position = verdict.text, verdict.position
    start = max(0, (position or 0) - _CONTEXT)
    end = start + 2 * _CONTEXT
    lead = f"{verdict.status:<10}  {f'{origin}  ' if origin else ''}{'…' * (start > 0)}"
    first = lead + _quoted(text[start:end]) + "…" * (end < len(text))
    if verdict.ok:
        return first
    if position is None:
        return f"{first}\n{'':12}{verdict.reason}"
    before = lead + _quoted(text[start:position])[:-1]
    width = sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in before)
    place = "line {}, column {}".format(*line_and_column(text, position))
    place = place if "\n" in text else f"position {position}"
    return f"{first}\n{' ' * width}^\n{'':12}at {place}: {verdict.reason}"


def _quoted(text: str) -> str:
    return "'" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) + "'"
