"""The constraint and the texts that a command is given."""

from __future__ import annotations

import argparse
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace

from playground.constraints.base import Constraint
from playground.constraints.convert import from_source
from playground.constraints.explain.judge import judge_for
from playground.constraints.load.constraints import accepted, read, read_file
from playground.constraints.load.files import decoded, read_bytes
from playground.constraints.load.kinds import NOUNS
from playground.constraints.schema import WHITESPACE, JsonSchema
from playground.core.errors import ConstraintError, InputError, UnsupportedConstraint
from playground.core.limits import limits

_FILE_NAME = re.compile(r"[\w~ :\\/.-]*\w\.[A-Za-z]\w*|[\w~.-]*(?:/[\w.-]+)+")


def add_constraint_options(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    add = parser.add_argument_group("the constraint").add_argument
    add(
        "constraint",
        metavar="CONSTRAINT",
        nargs="?" if optional else None,
        help="a file with a regex, a JSON Schema, a Lark or GBNF grammar or choices; "
        "or the constraint itself",
    )
    add("--kind", choices=list(NOUNS), help="its kind (default: by its extension, or its content)")
    add("--start", metavar="RULE", help="the rule that a grammar starts from")
    add("--whitespace", choices=WHITESPACE, help="between a schema's tokens (default: flexible)")
    add("--any-order", action="store_true", help="allow a schema's properties in any order")


def given_constraint(options: argparse.Namespace) -> Constraint:
    """What looks like a file's name is never taken for a regex, or a slip would go unseen."""
    given = options.constraint
    if os.path.exists(given) or (len(given) < 1000 and _FILE_NAME.fullmatch(given)):
        reading = read_file(given, options.kind, options.start)
        if reading.error and not os.path.exists(os.path.expanduser(given)):
            reading.error.hint = "If it is a regex, put it in (?:…)."
    else:
        notes = ["No file has that name, so the argument is the constraint itself."]
        reading = read(given, options.kind, "", notes, options.start)
    constraint = accepted(reading)
    with suppress(UnsupportedConstraint):  # Its validator can still judge whole texts.
        judge_for(constraint)  # It refuses one that nothing satisfies.
    if options.start and constraint.describe().kind != "lark":
        raise ConstraintError(f"--start is for a grammar, and this is a {constraint.noun}.")
    if not (options.whitespace or options.any_order):
        return constraint
    if not isinstance(constraint, JsonSchema):
        raise ConstraintError(
            f"--whitespace and --any-order are for a schema, and this is a {constraint.noun}."
        )
    spelling = {"whitespace": options.whitespace, "any_order": options.any_order}
    respelt = from_source(replace(constraint.describe(), **spelling))
    respelt.notes = constraint.notes
    return respelt


def text_in(path: str, notes: list[str]) -> str:
    """A file's text, or with `-` standard input's, without the newline that ends it."""
    data = sys.stdin.buffer.read(limits.upload_bytes + 1) if path == "-" else read_bytes(path)
    assumed: list[str] = []
    try:
        text = decoded(data, assumed)
    except InputError as error:
        raise InputError(f"{path}: {error.message}", hint=error.hint) from None
    notes += (f"{path}: {note}" for note in assumed)
    return text.removesuffix("\n")
