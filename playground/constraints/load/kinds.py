"""Which kind of constraint a text is."""

from __future__ import annotations

import re

from playground.constraints.load.choices import is_list
from playground.constraints.load.gbnf import is_gbnf
from playground.constraints.load.grammars import read_grammar
from playground.constraints.load.reading import Reading
from playground.constraints.load.regexes import is_regex
from playground.constraints.load.values import read_value
from playground.constraints.load.wrappings import assigned, python_string
from playground.core.errors import ConstraintError, OverLimit
from playground.core.timeouts.deadline import paused

NOUNS = {
    "regex": "a regex",
    "json_schema": "a JSON Schema",
    "lark": "a grammar",
    "choice": "a list of choices",
}
# As a caller's word, an extension or a fence's language.
KINDS = {
    **dict.fromkeys(("regex", "regexp", "re"), "regex"),
    **dict.fromkeys(("json_schema", "schema", "jsonschema", "json-schema"), "json_schema"),
    **dict.fromkeys(("json", "jsonc", "json5", "yaml", "yml"), "json_schema"),
    **dict.fromkeys(("lark", "grammar", "gbnf", "ebnf"), "lark"),
    **dict.fromkeys(("choice", "choices"), "choice"),
}
NAME_IT = "Name its kind, or use one of the extensions .regex, .json, .lark and .choice."

_PREAMBLE = re.compile(r"(?:\s|(?://|#|import |from \w+ import )[^\n]*+\n|/\*(?s:.*?)\*/|---\n)*+")
_OBJECT = re.compile(r"""(?:\[\s*)?\{\s*(?:["'“”‘}]|//|/\*|#|[$A-Za-z_]\w*\s*:)""")
_ENVELOPE = re.compile(r"""["'](?:response_format|json_schema|parameters|tools)["'] *: *[{\[]""")
_DEFINITION = re.compile(r"""(?:- |[?!])?["']?[$\w]+["']?(?:\{[\w, ]*\})?(?:\.-?[0-9]+)?\s*:""")
_LARK = re.compile(r"^[ \t]*+(?:%(?:import|ignore)\b|[?!]?start[ \t]*+:)", re.M)


def kind_of(text: str) -> str:
    """By content alone. One line that is nothing else is a regex."""
    body = _PREAMBLE.sub("", text, count=1)
    inner = python_string(text) or ""
    if is_gbnf(inner or text) or ("\n" in inner and _LARK.search(inner)):
        return "lark"
    if _OBJECT.match(assigned(body)) or _ENVELOPE.match(body):
        return "json_schema"
    if is_list(text):
        return "choice"
    several = "\n" in body.strip()
    if _DEFINITION.match(body) and _is_yaml_schema(text):
        return "json_schema"
    if (_DEFINITION.match(body) or body[:1] == "%") and (
        _LARK.search(text) or _is_grammar(text) or (several and re.search(r'["/]', body))
    ):
        return "lark"
    if not several or re.match(r"\(\?[a-z]*x|(?:re\.compile\(\s*)?r['\"]", assigned(body)):
        return "regex"
    if not re.search(r"[\\\[{|*:]", text):
        return "choice"
    raise ConstraintError(
        "The kind is in doubt: the text is no schema and no grammar, and its lines could be "
        "choices or one regex.",
        hint=NAME_IT,
    )


def is_regex_too(grammar: str) -> bool:
    """As `name: "[a-z]+"` is."""
    return not ("\n" in grammar or _LARK.search(grammar) or is_gbnf(grammar)) and is_regex(grammar)


def _is_yaml_schema(text: str) -> bool:
    with paused():  # It imports jsonschema.
        from playground.constraints.load.schemas import looks_like_schema
    try:
        value = read_value(text, "schema", []).value
    except ConstraintError:
        return bool(re.search(r"^(?:type: *object|properties:|\$schema:.*) *$", text, re.M))
    return looks_like_schema(value[0] if isinstance(value, list) and value else value)


def _is_grammar(text: str) -> bool:
    try:
        return bool(read_grammar(text, Reading()))
    except ConstraintError as error:
        return isinstance(error, OverLimit)
