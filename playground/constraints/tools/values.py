r"""Turn the value of a parameter, even an unfinished one, into JSON or the beginning of some.

So the validator, the late checks, the reasons and streaming need to know only JSON. As the text
grows, its JSON only grows: what may still become a closing tag is held back.

>>> from playground.constraints.tools.styles import Quote
>>> read_raw('say "hi"\n</p', 0, Quote("", "\n</p>"), ["</p>"]).json
'"say \\"hi\\"'
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from playground.constraints.tools.styles import Parameters, Quote

_TOKEN = re.compile(
    r"""(?P<quote>["'])(?P<body>(?:(?!(?P=quote))[^\\]|\\.)*+)(?:(?P<closed>(?P=quote))|\\)?"""
    r"|-?[0-9][-+.0-9eE]*|[A-Za-z]+|\s+|.",
    re.DOTALL,
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_WORDS = (*_PYTHON_WORDS, *_PYTHON_WORDS.values())
_IN_JSON = {"\\'": "'", '"': '\\"'}


@dataclass(frozen=True)
class Value:
    """It was read up to `stop`. `missing` is what the text lacks of the closing that it is in."""

    json: str
    stop: int
    is_whole: bool = False
    missing: str = ""
    content: str = ""  # Of a raw string.


def open_string(content: str) -> str:
    """The JSON of a string, without its closing quote."""
    return json.dumps(content, ensure_ascii=False)[:-1]


def read_raw(text: str, start: int, quote: Quote, ends: Collection[str]) -> Value:
    """The raw string whose content begins at `start`, and goes on to the first of `ends`."""
    padding = quote.closing.removesuffix(quote.tag)
    if stops := [stop for end in ends if (stop := text.find(end, start)) >= 0]:
        content = text[start : min(stops)].removesuffix(padding)
        return Value(open_string(content) + '"', min(stops) + len(quote.tag), True, "", content)
    content, missing = text[start:], ""
    for end in [padding + end for end in ends] + list(ends):
        for length in range(1, len(end)):
            if text.endswith(end[:length], start) and len(text) - length < start + len(content):
                content, missing = text[start:-length], end[length:]
    return Value(open_string(content), len(text), False, missing, content)


def may_begin_literal(text: str) -> bool:
    """Whether the text may become a value that is no string."""
    text = text.strip()
    is_word = any(word.startswith(text) for word in _WORDS)
    return is_word or bool(re.match(r"[\[{]|[-+.0-9eE]+\Z", text) and not text[0].isalpha())


def read_literal(text: str, start: int, parameters: Parameters) -> Value:
    """The value at `start`, in the notation of JSON or Python, or in the bare one."""
    quote = parameters.quotes[0] if parameters.notation == "bare" else None
    key_pattern = re.compile(parameters.key_pattern)
    written, at, brackets, is_key = "", start, "", False
    while token := _TOKEN.match(text, at):
        piece, stop, is_whole = _in_json(token), token.end(), True
        if quote and is_key and (key := key_pattern.match(text, at)):
            stop = key.end()
            piece = open_string(key[0]) + '"' * (stop < len(text))
        elif quote and text.startswith(quote.opening, at):
            raw = read_raw(text, at + len(quote.opening), quote, [quote.tag])
            if not raw.is_whole:
                return Value(written + raw.json, raw.stop, missing=raw.missing)
            piece, stop = raw.json, raw.stop
        elif quote and quote.opening.startswith(text[at:]):
            return Value(written, len(text), missing=quote.opening[len(text) - at :])
        elif piece in ("[", "{"):
            brackets += piece
        elif piece in ("]", "}"):
            brackets = brackets[:-1]
        else:
            is_whole = bool(token["closed"] or token[0] in _WORDS or stop < len(text))
        written, at = written + piece, stop
        if not brackets:
            return Value(written, at, is_whole)
        if not piece.isspace():
            is_key = piece in ("{", ",") and brackets.endswith("{")
    return Value(written, at)


def _in_json(token: re.Match[str]) -> str:
    if token["quote"] == "'":
        body = re.sub(r'\\.|"', lambda found: _IN_JSON.get(found[0], found[0]), token["body"])
        return '"' + body + '"' * bool(token["closed"])
    words = (word for python, word in _PYTHON_WORDS.items() if python.startswith(token[0]))
    return next(words, token[0])[: len(token[0])]
