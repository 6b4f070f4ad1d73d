"""The one reader of constraints, for files, uploads and pasted text.

It takes a text out of its Markdown fence, finds its kind, and hands it to that kind's parser.

>>> constraint = read_constraint("~~~\\n['yes', 'no']\\n~~~")
>>> constraint.choices
('yes', 'no')
>>> print(*constraint.notes, sep="\\n")
It was taken out of its Markdown fence.
By its content it was read as a list of choices.
It was read as a Python literal.
"""

import os
import re
import textwrap
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from playground.constraints.base import Constraint, check_size
from playground.constraints.kinds import KINDS
from playground.constraints.load import files, parsers, wrappings
from playground.constraints.load.curl import request_sent_by
from playground.constraints.load.gbnf import is_gbnf
from playground.constraints.load.parsers import LoadResult
from playground.constraints.load.sequences import looks_like_sequence, parse_sequence
from playground.constraints.load.values import read_value
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.providers import flat_tools, hosted_name, tools_in
from playground.core.arguments import check_types
from playground.core.errors import ConstraintError, InputError, OverLimit
from playground.core.timeouts.deadline import Deadline, deadline_paused

# The names for each kind, as an argument, a file's extension or a fence's language.
_KIND_NAMED = {
    **dict.fromkeys(("regex", "regexp", "re"), "regex"),
    **dict.fromkeys(("json_schema", "schema", "jsonschema", "json-schema"), "json_schema"),
    **dict.fromkeys(("json", "jsonc", "json5", "yaml", "yml"), "json_schema"),
    **dict.fromkeys(("lark", "grammar", "gbnf", "ebnf"), "lark"),
    **dict.fromkeys(("choice", "choices"), "choice"),
    **dict.fromkeys(("sequence", "structural_tag"), "sequence"),
}
_PARSERS: dict[str, Callable[[str, LoadResult], Constraint]] = {
    "regex": parsers.parse_regex,
    "json_schema": lambda text, result: _parse_schema(text, result),
    "lark": parsers.parse_grammar,
    "choice": parsers.parse_choice,
    "sequence": parse_sequence,
}
LOADABLE_KINDS = tuple(_PARSERS)
_NAME_THE_KIND = "Name its kind, or give a file the extension .regex, .json, .lark or .choice."

_PREAMBLE = re.compile(r"(?:\s|(?://|#|import |from \w+ import )[^\n]*+\n|/\*(?s:.*?)\*/|---\n)*+")
_OBJECT_OPENING = re.compile(r"""(?:\[\s*)?\{\s*(?:["'“”‘}]|//|/\*|#|[$A-Za-z_]\w*\s*:)""")
_REQUEST_KEY = re.compile(r"""["'](?:response_format|json_schema|parameters|tools)["'] *: *[{\[]""")
_KEY_OR_RULE = re.compile(
    r"""(?:- |[?!])?["']?[$\w][$\w-]*["']?(?:\{[\w, ]*\}|\[[^\n]*\])?(?:\.-?[0-9]+)?\s*:"""
)
_LARK_LINE = re.compile(r"^[ \t]*+(?:%(?:import|ignore|llguidance)\b|[?!]?start[ \t]*+:)", re.M)


@check_types()
def load_constraint(
    path: str | os.PathLike[str], kind: str | None = None, *, start: str | None = None
) -> Constraint:
    """Read a regex, a schema, a grammar, choices or a sequence from a file.

    `kind` is "regex", "json_schema", "lark", "choice" or "sequence". Without it, the extension
    decides, else a Markdown fence's language, else the content.
    `start` names a grammar's first rule. `api.yaml#/components/schemas/Pet` names a part of a file.
    The constraint's `notes` say what was assumed. What is valid, but may not be meant, also gives
    a Python warning.
    """
    result = load_file(path, kind, start)
    constraint = result.unwrap()
    for doubt in (*constraint.warnings, *result.doubts):
        warnings.warn(f"{os.fspath(path)}: {doubt}", stacklevel=2)
    return constraint


def read_constraint(text: str, kind: str | None = None) -> Constraint:
    """Like `load_constraint`, but from a text. The kind "lark" takes GBNF too."""
    return load_text(text, kind).unwrap()


def read_tool_list(text: str, notes: list[str]) -> str:
    """Read a list of tools, one tool, or a request that holds some. Returns the list as JSON."""
    with Deadline("compile_seconds", "Reading the tools"):
        text = wrappings.strip_fence(text, notes).strip()
        tools, source = read_value(text, "list of tools", notes)
        given = tools
        if isinstance(tools, dict):
            inner = tools_in(tools)
            notes.append("It is one tool." if inner is None else "The tools were taken out of it.")
            tools = [tools] if inner is None else inner
        if isinstance(tools, list):
            tools = flat_tools(tools)
            hosted = [name for name in map(hosted_name, tools) if name]
            if 0 < len(hosted) < len(tools):
                notes.append(f"Left out, since only its provider runs it: {', '.join(hosted)}.")
                tools = [tool for tool in tools if not hosted_name(tool)]
        return ToolCalls(source if source and tools == given else tools).describe().source


def load_file(path: str | os.PathLike[str], kind: str | None, start: str | None) -> LoadResult:
    notes: list[str] = []
    path, pointer = files.split_pointer(path)
    try:
        text = files.decode_text(files.read_bytes(path), notes)
    except InputError as error:
        return LoadResult(error=ConstraintError(error.message, hint=error.hint))
    return load_text(text, kind, os.fspath(path), notes, start, Path(path).expanduser(), pointer)


def load_text(
    text: str,
    kind: str | None = None,
    name: str = "",
    notes: list[str] | None = None,
    start: str | None = None,
    path: Path | None = None,
    pointer: str = "",
) -> LoadResult:
    """`name` is the file's name, if there is one. An error is put in the result, and not raised.

    With a `path`, the files that a `$ref` names are read too. Never give one for a visitor's text.
    """
    result = LoadResult(files.extension(name), start, path, kind is not None, notes=notes or [])
    result.pointer = pointer
    try:
        check_size(text, "constraint")
        named_kind = _KIND_NAMED.get(str(kind).lower())
        if kind is not None and named_kind is None:
            hint = f"Choose {', '.join(LOADABLE_KINDS)}."
            raise ConstraintError(f"There is no kind {kind!r}.", hint=hint)
        if re.search("[\ud800-\udfff]", text):
            raise ConstraintError("The text holds half of a surrogate pair.")
        with Deadline("compile_seconds", "Reading the constraint"):
            text = files.normalize_newlines(text, result.notes)
            result.constraint = _parse(text, named_kind, result)
    except ConstraintError as error:
        result.error = error
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _parse(text: str, named_kind: str | None, result: LoadResult) -> Constraint:
    kind = named_kind or _KIND_NAMED.get(result.language)
    fence = _constraint_fence(text, kind, is_markdown=result.language in ("md", "markdown"))
    if fence:
        result.notes.append(wrappings.UNFENCED_NOTE)
        text = fence.text
        fence_kind = _KIND_NAMED.get(fence.language)
        kind = kind or fence_kind
        if fence.language and fence_kind in (None, kind):
            result.language = fence.language

    if kind in (None, "json_schema") and (body := request_sent_by(text)):
        result.notes.append("It is a command, so the request that it sends was read.")
        kind, text, result.rewritten = "json_schema", body, True

    trimmed, blank_lines = _trim_blank_lines(text)
    if not trimmed:
        raise ConstraintError("There is no constraint in it: it is empty.")
    if not named_kind and kind in (None, "json_schema") and looks_like_sequence(_body(trimmed)):
        kind = "sequence"
    if not named_kind and kind == "json_schema" and parsers.is_list_of_texts(trimmed):
        kind = None  # A .json file may hold choices too.
    if result.pointer:
        if named_kind not in (None, "json_schema"):
            raise ConstraintError(f"#{result.pointer} can only name a part of a JSON or YAML file.")
        kind = "json_schema"
    is_guessed = kind is None
    result.kind = kind = kind or _guess_kind(trimmed, result)
    if text not in (trimmed, trimmed + "\n"):
        result.notes.append("The blank lines around it were dropped.")
    elif text != trimmed and kind == "regex":
        result.notes.append("The last newline was dropped. To match one, write \\n.")

    dedented = textwrap.dedent(trimmed) if kind in ("json_schema", "lark", "sequence") else trimmed
    margin = trimmed.find(dedented.partition("\n")[0])
    if margin:
        result.notes.append("Its indentation was dropped.")
    try:
        return _PARSERS[kind](dedented if margin else trimmed, result)
    except ConstraintError as error:
        if error.line is None or result.rewritten:
            error.line = error.column = None
        else:  # Point at the place in the user's text, from which lines and a margin were cut.
            error.line += blank_lines + (fence.line if fence else 0)
            error.column = error.column and error.column + margin
        if is_guessed and not result.offers and not isinstance(error, OverLimit):
            advice = f"If it is not {KINDS[kind].description}: {_NAME_THE_KIND}"
            error.hint = f"{error.hint or ''} {advice}".strip()
        raise


def _parse_schema(text: str, result: LoadResult) -> Constraint:
    with deadline_paused():  # Importing jsonschema is slow, and is not the constraint's doing.
        from playground.constraints.load.schemas import parse_schema
    try:
        return parse_schema(text, result)
    except ConstraintError:
        if result.has_several_tools and not result.pointer:
            with suppress(ConstraintError):
                result.offer("", "Take them all as tools", "tools", read_tool_list(text, []))
        raise


def _constraint_fence(text: str, kind: str | None, is_markdown: bool) -> wrappings.Fence | None:
    """The Markdown fence that holds the constraint, if there is one."""
    fences = wrappings.find_fences(text)
    if not fences or fences[0].is_whole_text:
        return fences[0] if fences else None
    labelled = [fence for fence in fences if fence.language in _KIND_NAMED]
    labelled = [fence for fence in labelled if kind in (None, _KIND_NAMED[fence.language])]
    if not is_markdown:
        # A constraint may itself contain a fence, to make the model write one.
        if kind in ("regex", "choice") and not labelled:
            return None
        with suppress(ConstraintError):
            whole_kind = kind or _kind_by_content(text)
            if whole_kind in ("json_schema", "lark") and _PARSERS[whole_kind](text, LoadResult()):
                return None
    candidates = labelled or fences
    if len(candidates) > 1:
        lines = ", ".join(str(fence.line) for fence in candidates[:6])
        raise ConstraintError(
            f"There are several Markdown fences, on lines {lines}.", hint="Keep only one."
        )
    return candidates[0]


def _trim_blank_lines(text: str) -> tuple[str, int]:
    """Returns the trimmed text, and how many lines came before it. Lines keep their spaces."""
    lines = text.split("\n")
    filled = [i for i, line in enumerate(lines) if line.strip()]
    filled = filled or [i for i, line in enumerate(lines) if line] or [0]  # " " is a regex too.
    return "\n".join(lines[filled[0] : filled[-1] + 1]), filled[0]


def _guess_kind(text: str, result: LoadResult) -> str:
    kind = _kind_by_content(text)
    if kind is None:
        raise ConstraintError(
            "The kind is in doubt: the text is no schema and no grammar, and its lines could be "
            "choices or one regex.",
            hint=_NAME_THE_KIND,
        )
    result.notes.append(f"By its content it was read as {KINDS[kind].description}.")
    is_plainly_grammar = "\n" in text or _LARK_LINE.search(text) or is_gbnf(text)
    if kind == "lark" and not is_plainly_grammar and parsers.is_regex(text):  # name: "[a-z]+"
        result.offer("It is a valid regex too.", "Read it as one", "regex", text)
    return kind


def _kind_by_content(text: str) -> str | None:
    """Try the formats in order. A regex comes late, because nearly any text is a valid one.

    A format also claims a broken text that plainly opens like it. Otherwise a schema that lacks a
    comma would pass for a regex, and its author would never see the error.
    """
    formats: list[tuple[str, Callable[[str], bool]]] = [
        ("lark", _is_gbnf_or_quoted_grammar),
        ("json_schema", _is_json_object),
        ("choice", parsers.is_list_of_texts),
        ("json_schema", _is_yaml_schema),
        ("lark", _is_lark),
        ("regex", _is_one_pattern),
        ("choice", lambda text: not re.search(r"[\\\[{|*:]", text)),
    ]
    return next((kind for kind, claims in formats if claims(text)), None)


def _body(text: str) -> str:
    """The text after its opening comments and imports."""
    return _PREAMBLE.sub("", text, count=1)


def _is_gbnf_or_quoted_grammar(text: str) -> bool:
    quoted = wrappings.python_string(text) or ""
    return is_gbnf(quoted or text) or ("\n" in quoted and bool(_LARK_LINE.search(quoted)))


def _is_json_object(text: str) -> bool:
    body = _body(text)
    return bool(_OBJECT_OPENING.match(wrappings.strip_assignment(body)) or _REQUEST_KEY.match(body))


def _is_yaml_schema(text: str) -> bool:
    if not _KEY_OR_RULE.match(_body(text)):
        return False
    with deadline_paused():
        from playground.constraints.load.requests import looks_like_schema
    try:
        value = read_value(text, "schema", []).value
    except ConstraintError:
        return bool(re.search(r"^(?:type: *object|properties:|\$schema:.*) *$", text, re.M))
    first = value[0] if isinstance(value, list) and value else value  # A list of tools is possible.
    return looks_like_schema(first)


def _is_lark(text: str) -> bool:
    body = _body(text)
    if not (_KEY_OR_RULE.match(body) or body.startswith("%")):
        return False
    if _LARK_LINE.search(text) or ("\n" in body.strip() and re.search(r'["/]', body)):
        return True
    try:
        return bool(parsers.parse_grammar(text, LoadResult()))
    except ConstraintError as error:
        return isinstance(error, OverLimit)


def _is_one_pattern(text: str) -> bool:
    """A regex is one line, unless it is verbose, as in `(?x)`, or a raw string of Python."""
    body = _body(text)
    multiline = r"\(\?[a-z]*x|(?:re\.compile\(\s*)?r['\"]"
    return "\n" not in body.strip() or bool(re.match(multiline, wrappings.strip_assignment(body)))
