"""Take off what a text picks up in Markdown, in source code and in word processors."""

import ast
import re
import warnings
from typing import NamedTuple

from playground.core.timeouts.workers import run_in_worker

STRAIGHT_QUOTES = str.maketrans("“”„‟‘’‚‛", "\"\"\"\"''''")
UNFENCED_NOTE = "It was taken out of its Markdown fence."
STRAIGHTENED_NOTE = "Curly quotes and special spaces were read as plain ones."
_ASSIGNMENT = re.compile(r"\A\s*(?:export )?(?:const |let |var )?[A-Za-z_]\w*(?:: ?[^=\n]+)? ?= *")
# Plain strings are matched first, so that nothing inside them is changed. Each closing quote is
# optional: otherwise a string that is never closed would be scanned again from every quote in it.
_TYPOGRAPHY = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?
    | (?P<curly>
        [“”„](?:[^“”"\\\n]|\\.)*+[“”"]? | [‘’](?:[^‘’\n]|(?<=\w)’(?=\w))*+[‘’]? )
    | (?P<space>[\xa0\u2000-\u200b\u202f])""",
    re.VERBOSE,
)


class Fence(NamedTuple):
    """A fenced code block of Markdown."""

    text: str
    language: str
    line: int  # The line of its opening mark, counted from 1.
    is_whole_text: bool


def find_fences(text: str) -> list[Fence]:
    return run_in_worker(_parse_fences, text) if "```" in text or "~~~" in text else []


def _parse_fences(text: str) -> list[Fence]:
    from markdown_it import MarkdownIt

    filled_lines = [i for i, line in enumerate(text.split("\n")) if line.strip()]
    fences = []
    # With indented code blocks turned off, a fence is found however far it is indented.
    for token in MarkdownIt().disable(["code", "html_block", "inline"]).parse(text):
        if token.type == "fence" and token.map:
            first, end = token.map
            language = re.split(r"[^\w-]", token.info.strip().lower())[0]
            is_whole_text = first == filled_lines[0] and end > filled_lines[-1]
            content = token.content.removesuffix("\n")
            fences.append(Fence(content, language, first + 1, is_whole_text))
    return fences


def strip_fence(text: str, notes: list[str]) -> str:
    """Blank out a Markdown fence around the whole text, so that errors name the right line."""
    lines = text.split("\n")
    marks = [i for i, line in enumerate(lines) if line.lstrip()[:3] in ("```", "~~~")]
    if len(marks) != 2 or "".join(lines[: marks[0]] + lines[marks[1] + 1 :]).strip():
        return text
    notes.append(UNFENCED_NOTE)
    return "\n".join("" if i in marks else line for i, line in enumerate(lines))


def strip_assignment(text: str) -> str:
    """The value in `name = value;`, on the lines where it was."""
    found = _ASSIGNMENT.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :].rstrip("; \n") if found else text


def straighten(text: str) -> str:
    """Make curly quotes and special spaces plain, except inside a string."""

    def plain(found: re.Match[str]) -> str:
        if quoted := found["curly"]:
            opening, content, closing = quoted[0], quoted[1:-1], quoted[1:][-1:]
            return opening.translate(STRAIGHT_QUOTES) + content + closing.translate(STRAIGHT_QUOTES)
        return " " if found["space"] else found[0]

    return _TYPOGRAPHY.sub(plain, text)


def python_expression(text: str) -> ast.expr | None:
    """The one expression of a Python snippet, which may import and assign. It is never run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of escapes such as \d.
            statements = ast.parse(text.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    match [s for s in statements if not isinstance(s, ast.Import | ast.ImportFrom)]:
        case [ast.Expr(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=value)]:
            return value
    return None


def python_string(text: str) -> str | None:
    """The string's content, if the text is one Python string."""
    match python_expression(text):
        case ast.Constant(value=str(content)):
            return content
    return None
