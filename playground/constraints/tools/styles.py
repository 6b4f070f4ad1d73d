"""How each family of models writes a tool call."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

GAP, LINE = " ", "\n"
BLANKS = {GAP: r" |\n[ \t]{0,32}", LINE: r"\n"}
"""The pieces that stand for optional white space. `GAP` is that of flexible JSON."""
Pieces = tuple[str, ...]


@dataclass(frozen=True)
class Style:
    """Calls are `opener first NAME middle ARGUMENTS tail (between NAME …)* closing`.

    With `bare`, calls that begin the text may leave out the opener. `markers` are the pieces that
    a tokenizer may hold as special tokens.
    """

    name: str
    opener: str
    first: Pieces
    middle: Pieces
    tail: Pieces
    between: Pieces
    closing: Pieces = ()
    bare: bool = False
    markers: Pieces = ()

    @property
    def bare_opening(self) -> Pieces:
        return self.first[1:]


def _pieces(text: str) -> Pieces:
    return tuple(filter(None, re.split("([ \n])", text)))


_NAME = ' { "name" : "'
_ARGUMENTS = _pieces('" , "arguments" : ')
HERMES = Style(
    "hermes",
    "<tool_call>",
    _pieces(_NAME),
    _ARGUMENTS,
    _pieces(" } </tool_call>\n"),
    _pieces("<tool_call>" + _NAME),
    markers=("<tool_call>", "</tool_call>"),
)
LLAMA = Style(
    "llama3",
    "<|python_tag|>",
    _pieces(_NAME),
    _pieces('" , "parameters" : '),
    _pieces(" }"),
    _pieces(";" + _NAME),
    bare=True,
    markers=("<|python_tag|>",),
)
MISTRAL = Style(
    "mistral",
    "[TOOL_CALLS]",
    _pieces(" [" + _NAME),
    _ARGUMENTS,
    _pieces(" } "),
    _pieces("," + _NAME),
    ("]",),
    markers=("[TOOL_CALLS]",),
)
MISTRAL_ARGS = Style(
    "mistral-args",
    "[TOOL_CALLS]",
    (),
    ("[ARGS]",),
    (),
    ("[TOOL_CALLS]",),
    markers=("[TOOL_CALLS]", "[ARGS]"),
)
STYLES = {style.name: style for style in (HERMES, LLAMA, MISTRAL, MISTRAL_ARGS)}


def written(style: Style, calls: Iterable[tuple[str, str]]) -> str:
    """Calls, each a name and the JSON of its arguments, in the style's usual spelling."""
    if style is MISTRAL_ARGS:
        return "".join(f"{style.opener}{name}[ARGS]{arguments}" for name, arguments in calls)
    key = "parameters" if style is LLAMA else "arguments"
    objects = [f'{{"name": "{name}", "{key}": {arguments}}}' for name, arguments in calls]
    if style is HERMES:
        return "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in objects)
    return "; ".join(objects) if style is LLAMA else f"{style.opener} [{', '.join(objects)}]"
