"""The one reader of constraints, for files, uploads and pasted text."""

from __future__ import annotations

import os
import re
import textwrap
import warnings
from contextlib import suppress

from playground.constraints.base import Constraint, check_size
from playground.constraints.load.choices import is_list, read_choice
from playground.constraints.load.files import extension, plain_lines, read_text
from playground.constraints.load.grammars import read_grammar
from playground.constraints.load.kinds import KINDS, NAME_IT, NOUNS, is_regex_too, kind_of
from playground.constraints.load.reading import Reading
from playground.constraints.load.regexes import read_regex
from playground.constraints.load.wrappings import Block, fenced_blocks
from playground.core.errors import ConstraintError, InputError, OverLimit
from playground.core.timeouts.deadline import Deadline, paused

_MARKDOWN = ("md", "markdown")


def load_constraint(
    path: str | os.PathLike[str], kind: str | None = None, *, start: str | None = None
) -> Constraint:
    """Read a regex, a schema, a grammar or choices from a file, as `docs/input.md` describes.

    `kind` is "regex", "json_schema", "lark" or "choice". Without it, the extension decides, else a
    Markdown fence's language, else the content. `start` names a grammar's first rule.
    The constraint's `notes` say what was assumed. What is valid, but may not be meant, also gives
    a Python warning.
    """
    reading = read_file(path, kind, start)
    constraint = accepted(reading)
    for doubt in (*constraint.warnings, *reading.doubts):
        warnings.warn(f"{os.fspath(path)}: {doubt}", stacklevel=2)
    return constraint


def read_file(path: str | os.PathLike[str], kind: str | None, start: str | None) -> Reading:
    notes: list[str] = []
    try:
        text = read_text(path, notes)
    except InputError as error:
        return Reading(error=ConstraintError(error.message, hint=error.hint))
    return read(text, kind, os.fspath(path), notes, start)


def read_constraint(text: str, kind: str | None = None) -> Constraint:
    """As `load_constraint`, from a text. With the kind "lark" it takes GBNF too."""
    return accepted(read(text, kind))


def accepted(reading: Reading) -> Constraint:
    """The constraint with its notes, or else the error with the offers in its hint."""
    if (error := reading.error) is not None:
        error.hint = "\n".join([*reading.doubts, *filter(None, [error.hint])]) or None
        raise error
    assert reading.constraint is not None
    reading.constraint.notes = (*reading.notes, *reading.constraint.warnings, *reading.doubts)
    return reading.constraint


def read(
    text: str,
    kind: str | None = None,
    name: str = "",
    notes: list[str] | None = None,
    start: str | None = None,
) -> Reading:
    """Never raises for what is in the text: the reading holds the error."""
    reading = Reading(extension(name), start, notes=notes or [])
    try:
        check_size(text, "constraint")
        if kind is not None and str(kind).lower() not in KINDS:
            raise ConstraintError(f"There is no kind {kind!r}.", hint=f"Choose {', '.join(NOUNS)}.")
        if re.search("[\ud800-\udfff]", text):
            raise ConstraintError("The text holds half of a surrogate pair.")
        with Deadline("compile_seconds", "Reading the constraint"):
            _read(plain_lines(text, reading.notes), kind and KINDS[kind.lower()], reading)
    except ConstraintError as error:
        reading.error = error
    reading.notes = list(dict.fromkeys(reading.notes))
    return reading


def _read(text: str, named: str | None, reading: Reading) -> None:
    kind, skipped = named or KINDS.get(reading.language), 0
    if block := _block(text, kind, reading.language in _MARKDOWN):
        reading.notes.append("It was taken out of its Markdown fence.")
        if block.language in KINDS and kind not in (None, KINDS[block.language]):
            block = block._replace(language="")
        kind = kind or KINDS.get(block.language)
        text, skipped, reading.language = block.text, block.line, block.language or reading.language
    given, (text, blank) = text, _trimmed(text)
    if not text:
        raise ConstraintError("There is no constraint in it: it is empty.")
    guessed = kind is None or (not named and kind == "json_schema" and is_list(text))
    if guessed:
        kind = kind_of(text)
        reading.notes.append(f"By its content it was read as {NOUNS[kind]}.")
        if kind == "lark" and is_regex_too(text):
            reading.offer("It is a valid regex too.", "Read it as one", "regex", text)
    if given not in (text, text + "\n"):
        reading.notes.append("The blank lines around it were dropped.")
    elif given != text and kind == "regex":
        reading.notes.append("The last newline was dropped. To match one, write \\n.")
    margin, reading.kind = 0, kind
    if kind in ("json_schema", "lark") and (flush := textwrap.dedent(text)) != text:
        margin = text.find(flush.split("\n", 1)[0])
        if margin:
            reading.notes.append("Its indentation was dropped.")
            text = flush
    try:
        reading.constraint = _as_kind(text, kind, reading)
    except ConstraintError as error:
        if error.line is None or reading.rewritten:
            error.line = error.column = None
        else:
            error.line += skipped + blank
            error.column = error.column and error.column + margin
        if guessed and not reading.offers and not isinstance(error, OverLimit):
            error.hint = f"{error.hint or ''} If it is not {NOUNS[kind or '']}: {NAME_IT}".strip()
        raise


def _as_kind(text: str, kind: str | None, reading: Reading) -> Constraint:
    if kind == "json_schema":
        with paused():  # It imports jsonschema.
            from playground.constraints.load.schemas import read_schema
        return read_schema(text, reading)
    if kind == "lark":
        return read_grammar(text, reading)
    return read_regex(text, reading) if kind == "regex" else read_choice(text, reading)


def _block(text: str, kind: str | None, is_markdown: bool) -> Block | None:
    """The fence that holds the constraint. One amid other text may be a part of the constraint."""
    blocks = fenced_blocks(text)
    if not blocks or blocks[0].alone:
        return blocks[0] if blocks else None
    named = [b for b in blocks if b.language in KINDS and kind in (None, KINDS[b.language])]
    if not is_markdown and kind in ("regex", "choice") and not named:
        return None
    with suppress(ConstraintError):
        if not is_markdown and (whole := kind or kind_of(text)) in ("json_schema", "lark"):
            _as_kind(text, whole, Reading())
            return None
    if len(named or blocks) > 1:
        lines = ", ".join(str(block.line) for block in (named or blocks)[:6])
        raise ConstraintError(
            f"There are several Markdown fences, on lines {lines}.", hint="Keep only one."
        )
    return (named or blocks)[0]


def _trimmed(text: str) -> tuple[str, int]:
    """Without the blank lines around it, and how many came first. A line keeps its spaces."""
    lines = text.split("\n")
    filled = [i for i, line in enumerate(lines) if line.strip()]
    filled = filled or [i for i, line in enumerate(lines) if line] or [0]
    return "\n".join(lines[filled[0] : filled[-1] + 1]), filled[0]
