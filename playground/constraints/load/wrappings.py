"""What a constraint picks up on its way through Markdown, code and word processors."""

from __future__ import annotations

import ast
import re
import warnings
from typing import NamedTuple

from playground.core.timeouts.workers import isolated

CURLY = str.maketrans("“”„‟‘’‚‛", "\"\"\"\"''''")
_ASSIGNMENT = re.compile(r"\A\s*(?:export )?(?:const |let |var )?[A-Za-z_]\w*(?:: ?[^=\n]+)? ?= *")
# A string that is never closed still matches, or each quote in it would be tried again.
_TYPOGRAPHY = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?
    | (?P<curly>
        [“”„](?:[^“”"\\\n]|\\.)*+[“”"]? | [‘’](?:[^‘’\n]|(?<=\w)’(?=\w))*+[‘’]? )
    | (?P<space>[\xa0\u2000-\u200b\u202f])""",
    re.VERBOSE,
)


class Block(NamedTuple):
    """`line` is how many lines come before its text. `alone` says that nothing is around it."""

    text: str
    language: str
    line: int
    alone: bool


def fenced_blocks(text: str) -> list[Block]:
    if "```" not in text and "~~~" not in text:
        return []
    return isolated(_parsed_blocks, text)


def _parsed_blocks(text: str) -> list[Block]:
    from markdown_it import MarkdownIt

    lines, blocks = text.split("\n"), []
    filled = [i for i, line in enumerate(lines) if line.strip()]
    # With no indented code blocks, a fence is one however far it is indented.
    for token in MarkdownIt().disable(["code", "html_block", "inline"]).parse(text):
        if token.type == "fence" and token.map:
            first, end = token.map
            language = re.match(r"[\w-]*", token.info.strip().lower())
            alone = first == filled[0] and end > filled[-1]
            content = token.content.removesuffix("\n")
            blocks.append(Block(content, language[0] if language else "", first + 1, alone))
    return blocks


def unfenced(text: str, notes: list[str]) -> str:
    """Without a Markdown fence around all of it. Each line stays where it is."""
    lines = text.split("\n")
    marks = [i for i, line in enumerate(lines) if line.lstrip()[:3] in ("```", "~~~")]
    if len(marks) != 2 or "".join(lines[: marks[0]] + lines[marks[1] + 1 :]).strip():
        return text
    notes.append("It was taken out of its Markdown fence.")
    return "\n".join("" if i in marks else line for i, line in enumerate(lines))


def straightened(text: str) -> str:
    """With plain quotes and spaces, except inside a string."""

    def plain(found: re.Match[str]) -> str:
        if quoted := found["curly"]:
            return quoted[0].translate(CURLY) + quoted[1:-1] + quoted[1:][-1:].translate(CURLY)
        return " " if found["space"] else found[0]

    return _TYPOGRAPHY.sub(plain, text)


def assigned(text: str) -> str:
    """The value in `name = value;`, on the lines where it was."""
    found = _ASSIGNMENT.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :].rstrip("; \n") if found else text


def python_expression(text: str) -> ast.expr | None:
    """Parsed, and never run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes such as \d, which are kept.
            statements = ast.parse(text.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    match [s for s in statements if not isinstance(s, ast.Import | ast.ImportFrom)]:
        case [ast.Expr(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=value)]:
            return value
    return None


def python_string(text: str) -> str | None:
    """The content of a text that is one string of Python's."""
    match python_expression(text):
        case ast.Constant(value=str(content)):
            return content
    return None
