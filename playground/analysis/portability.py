"""What other tools would ignore, refuse or misread in a constraint.

The tests hold the claims about outlines and xgrammar to the installed versions. Those about the
OpenAI API follow its guide to structured outputs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from playground.automata.regex import tree
from playground.automata.regex.flatten import flatten
from playground.automata.regex.parse import parse
from playground.automata.regex.write import write
from playground.constraints.base import Constraint, Declared
from playground.constraints.choice import Choice
from playground.constraints.grammar import Grammar
from playground.constraints.quotes import Quotes
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import InputError

if TYPE_CHECKING:
    from playground.constraints.schema.document import Part

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_NAMES = {"minProperties", "maxProperties", "propertyNames", "patternProperties"}
_LOGIC = {"not", "if", "dependencies", "dependentRequired", "dependentSchemas"}
_ARRAYS = {"uniqueItems", "contains", "unevaluatedItems", "unevaluatedProperties"}
_OPENAI_FORMATS = {
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
}
_NAMED = {"outlines": "outlines", "vllm": "vLLM's default backend", "openai": "The OpenAI API"}
# Syntax that Python, Rust and ECMAScript all read alike, but for what \d, \w and \s take in.
_COMMON = re.compile(
    r"(?:\\[][dDwWsSnrt\\.^$*+?{}|()/-]|\((?:\?:|(?!\?))|\{[0-9]+(?:,[0-9]*)?\}(?![?+])"
    r"|\[\^?(?:\\[][dwsnrt\\.^-]|(?!--)[^][\\&~])+\]|[*+?](?![?+])|[^][\\(){}^$*+?\n]|\))*"
)
_LARK_WORDS = re.compile(r'"(?:\\.|[^"\\])*"|//.*|/(?:\\.|[^/\\])+/|\w+')
_LONGEST_REWRITE = 2_000


def as_regex(constraint: Constraint, anchored: bool = False) -> str:
    """A regex or a choice in syntax that other engines read. `anchored` is for outlines."""
    if isinstance(constraint, Choice):
        special = re.compile(r"[][\\.^$*+?{}|()]")
        escaped = (
            special.sub(r"\\\g<0>", text).replace("\n", r"\n") for text in constraint.choices
        )
        source = "(" + "|".join(escaped) + ")"
    else:
        assert isinstance(constraint, Regex)
        source = _common_form(constraint) or constraint.pattern
    # Without the $, outlines lets a shorter alternative hide a longer one.
    return f"(?:{source})$" if anchored and constraint.fault("") else source


def with_start(grammar: Grammar) -> str:
    """The source with a rule called `start`, which is where other tools begin."""
    if grammar.start == "start":
        return grammar.source
    freed = _LARK_WORDS.sub(lambda word: word[0] + "_" * (word[0] == "start"), grammar.source)
    return f"start: {grammar.start}\n{freed}"


def warnings_for(target: str, constraint: Constraint) -> tuple[str, ...]:
    if target not in _NAMED:
        return ()
    if isinstance(constraint, Quotes) or (
        isinstance(constraint, ToolCalls) and target == "outlines"
    ):
        what = "quotes from documents" if isinstance(constraint, Quotes) else "tool calls"
        hint = "The code for Decoding Playground has it."
        raise InputError(f"{_NAMED[target]} has no constraint for {what}.", hint=hint)
    if isinstance(constraint, ToolCalls):
        found = _tool_warnings(target, constraint)
    elif isinstance(constraint, JsonSchema):
        found = _schema_warnings(target, constraint)
    elif isinstance(constraint, Grammar):
        found = _grammar_warnings(constraint)
    else:
        assert isinstance(constraint, Declared)
        found = _regex_warnings(target, constraint)
    return tuple(dict.fromkeys(f"{_NAMED[target]} {clause}." for clause in found))


def _tool_warnings(target: str, calls: ToolCalls) -> Iterator[str]:
    if calls.answer is not None:
        yield "is sent only the tools, and not the constraint on a reply with no call"
    for tool in calls.callable_tools.values():
        if target == "openai" and not tool.definition["function"].get("strict"):
            yield f'constrains the arguments of {tool.name} only with "strict": true'
        yield from (f"{clause} of {tool.name}" for clause in _schema_warnings(target, tool.schema))


def _common_form(constraint: Regex) -> str | None:
    if _COMMON.fullmatch(constraint.pattern):
        return constraint.pattern
    bare = re.sub(r"\A\^|(?<!\\)\$\Z", "", constraint.pattern)
    if _COMMON.fullmatch(bare):
        return bare
    (terminal,) = constraint.syntax.terminals.values()
    plain = None if terminal.irregular_construct else flatten(terminal.pattern)
    text = "" if plain is None else write(plain, lazy=False)
    return text if 0 < len(text) <= _LONGEST_REWRITE else None


def _regex_warnings(target: str, constraint: Declared) -> Iterator[str]:
    if isinstance(constraint, Regex) and _common_form(constraint) is None:
        yield "does not read Python's regex syntax, and may refuse or misread this pattern"
    elif isinstance(constraint, Regex) and re.search(r"\\[dwsDWS]", as_regex(constraint)):
        yield r"has its own idea of which characters \d, \w and \s take in; list them to be sure"
    if target == "outlines" and not constraint.fault(""):
        yield "lets a shorter alternative hide a longer one in a pattern that may be empty"


def _grammar_warnings(grammar: Grammar) -> Iterator[str]:
    terminals = grammar.syntax.terminals.values()
    own = (
        parse(word[0][1:-1]) for word in _LARK_WORDS.finditer(grammar.source) if _is_regex(word[0])
    )
    inside = list(tree.descendants(*own))
    code = _LARK_WORDS.sub(lambda word: word[0] if word[0].isidentifier() else "", grammar.source)
    constructs = {
        "priorities": any(terminal.priority for terminal in terminals),
        "templates": "{" in code,
        "%extend or %override": "%extend" in code or "%override" in code,
        "lookaround or backreferences": any(not node.plain for node in inside),
        "lazy repeats": any(isinstance(node, tree.Repeat) and node.lazy for node in inside),
    }
    for construct in (name for name, present in constructs.items() if present):
        yield f"reads a dialect of Lark that may refuse or misread {construct}"
    if grammar.syntax.ignore:
        yield "may not apply %ignore before and after the text"
    if any(terminal.text is None for terminal in terminals):
        yield "splits terminals in its own way, which differs from Lark's where two can overlap"


def _is_regex(word: str) -> bool:
    try:
        return word.startswith("/") and not word.startswith("//") and bool(re.compile(word[1:-1]))
    except re.error:
        return False


def _schema_warnings(target: str, schema: JsonSchema) -> Iterator[str]:
    rules = {"outlines": _outlines, "vllm": _vllm, "openai": _openai}[target]
    for part in schema.document.parts:
        if isinstance(part.schema, dict):
            yield from (f"{clause} at {part.pointer()}" for clause in rules(part))
    root = schema.document.root.keywords
    if target == "openai" and (root.get("type") != "object" or "anyOf" in root):
        yield "needs an object at the root"
    if schema.whitespace != "flexible" and (target, schema.whitespace) != ("outlines", "compact"):
        yield f'has no setting in a request for whitespace="{schema.whitespace}"'


def _combinations(part: Part) -> Iterator[str]:
    """Neither outlines nor xgrammar intersects two schemas."""
    keywords = part.keywords
    if len(keywords.get("allOf", ())) > 1:
        yield "does not intersect the members of allOf"
    if "oneOf" in keywords:
        yield "reads oneOf as anyOf"
    for leader in ("$ref", "allOf", "anyOf", "oneOf", "enum", "const"):
        if leader in keywords and (others := [k for k in keywords if k not in (leader, "type")]):
            yield f"does not apply {leader} together with {', '.join(others)}"
            break
    if undeclared := set(keywords.get("required", ())) - set(keywords.get("properties", ())):
        yield f"ignores required for the undeclared {', '.join(sorted(undeclared))}"


def _outlines(part: Part) -> Iterator[str]:
    keywords = part.keywords
    yield from (f"ignores {k}" for k in keywords if k in _BOUNDS | _NAMES | _LOGIC | _ARRAYS)
    if keywords.keys() & {"minLength", "maxLength"}:
        yield from (f"ignores {k} beside a length" for k in ("pattern", "format") if k in keywords)
    if "$ref" in keywords and any(_refers_to(part.target, part, set())):
        yield "follows only three levels of the recursive $ref"
    yield from _combinations(part)


def _refers_to(start: Part, goal: Part, seen: set[Part]) -> Iterator[bool]:
    seen.add(start)
    for part in start.document.parts:
        if part.path[: len(start.path)] == start.path and "$ref" in part.keywords:
            yield part is goal
            if part.target not in seen:
                yield from _refers_to(part.target, goal, seen)


def _vllm(part: Part) -> Iterator[str]:
    keywords = part.keywords
    yield from (f"ignores or refuses {k}" for k in keywords if k in _LOGIC | _ARRAYS)
    if "pattern" in keywords:
        yield from (
            f"may ignore {k} beside pattern" for k in ("minLength", "maxLength") if k in keywords
        )
    yield from _combinations(part)


def _openai(part: Part) -> Iterator[str]:
    keywords = part.keywords
    unlisted = (
        _NAMES | _LOGIC | _ARRAYS | {"allOf", "oneOf", "prefixItems", "minLength", "maxLength"}
    )
    yield from (f"does not list {k} as supported" for k in keywords if k in unlisted)
    if keywords.get("format", "date") not in _OPENAI_FORMATS:
        yield f"does not list the format {keywords['format']} as supported"
    if "properties" in keywords or keywords.get("type") == "object":
        if keywords.get("additionalProperties") is not False:
            yield "needs additionalProperties: false"
        if optional := [
            n for n in keywords.get("properties", ()) if n not in keywords.get("required", ())
        ]:
            yield f"needs {', '.join(optional)} to be required"
