r"""Change a constraint's source for a fix. All else stays as the user typed it.

>>> grammar = ConstraintSource("lark", r'start: "#" /\d+/  // a \d')
>>> print(with_ascii_digits(grammar).source)
start: "#" /[0-9]+/  // a \d
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from playground.constraints.explain.judge import Judge, new_judge
from playground.constraints.json_text import item_spans
from playground.constraints.kinds import from_source
from playground.core.errors import EngineError, PlaygroundError
from playground.core.trace import ConstraintSource

MAX_SPACES = 4
# One escape, class or character of a regex, and the * or + after it.
_ATOM = re.compile(r"(?P<atom>\\.|\[\^?\]?(?:\\.|[^]\\])*\]|.)(?P<repeat>[*+]?)", re.DOTALL)
_WHITE_SPACE = re.compile(r"\\[snt]| |\[(?: |\\[snrtf])+\]")
_FLAGS = re.compile(r"(?:\(\?[a-zA-Z]+\))*")
# These match strings and comments too, so that nothing inside one is taken for a regex.
IN_GRAMMAR = re.compile(r'"(?:\\.|[^"\\\n])*"|(?://|#)[^\n]*|/(?P<regex>(?:\\.|[^/\\])+)/')
_IN_SCHEMA = re.compile(r'(?P<key>"pattern"\s*:\s*)?(?P<text>"(?:\\.|[^"\\])*")')

_RegexEdit = Callable[[str], str]


def allows_prefix(source: ConstraintSource, prefix: bytes) -> bool | None:
    """Whether the source accepts some text that begins with the prefix, or None if it is faulty.

    A limit is no answer, so its error is raised.
    """
    try:
        return _judge(source).refusal(b"", prefix) is None
    except EngineError:
        raise
    except PlaygroundError:
        return None


@lru_cache(maxsize=8)
def _judge(source: ConstraintSource) -> Judge:
    """A cache of its own, so that trying edits does not evict the judge of the run."""
    return new_judge(from_source(source))


def with_ascii_digits(source: ConstraintSource) -> ConstraintSource:
    def narrow(match: re.Match[str]) -> str:
        atom = match["atom"]
        if atom.startswith("["):
            atom = re.sub(r"\\.", lambda escape: escape[0].replace(r"\d", "0-9"), atom)
        return ("[0-9]" if atom == r"\d" else atom) + match["repeat"]

    return _with_atoms_replaced(source, narrow)


def with_bounded_white_space(source: ConstraintSource) -> ConstraintSource:
    def bound(match: re.Match[str]) -> str:
        if not (match["repeat"] and _WHITE_SPACE.fullmatch(match["atom"])):
            return match[0]
        least = 1 if match["repeat"] == "+" else 0
        return f"{match['atom']}{{{least},{MAX_SPACES}}}"

    return _with_atoms_replaced(source, bound)


def _with_atoms_replaced(
    source: ConstraintSource, replacement: Callable[[re.Match[str]], str]
) -> ConstraintSource:
    edit_regexes = FINDING_SUPPORT[source.kind].edit_regexes
    text = edit_regexes(source.source, lambda regex: _ATOM.sub(replacement, regex))
    return replace(source, source=text)


def _edit_grammar_regexes(grammar: str, edit: _RegexEdit) -> str:
    return IN_GRAMMAR.sub(lambda m: f"/{edit(m['regex'])}/" if m["regex"] else m[0], grammar)


def _edit_schema_regexes(schema: str, edit: _RegexEdit) -> str:
    def edit_string(match: re.Match[str]) -> str:
        pattern = json.loads(match["text"])
        if not match["key"] or edit(pattern) == pattern:
            return match[0]
        return match["key"] + json.dumps(edit(pattern), ensure_ascii=False)

    return _IN_SCHEMA.sub(edit_string, schema)


def _space_before_choices(source: ConstraintSource) -> ConstraintSource:
    text = source.source
    for quote, _ in reversed(item_spans(text)):
        if text[quote + 1] != " ":
            text = f"{text[: quote + 1]} {text[quote + 1 :]}"
    return replace(source, source=text)


def _space_before_grammar(source: ConstraintSource) -> ConstraintSource:
    name = "spaced"
    while name in source.source:
        name += "_start"
    rule = f'{name}: " " {source.start or "start"}'
    return replace(source, source=f"{source.source.rstrip()}\n{rule}\n", start=name)


def _space_before_regex(source: ConstraintSource) -> ConstraintSource:
    flags = _FLAGS.findall(source.source)[0]
    body = source.source.removeprefix(flags)
    if "x" in flags:  # A verbose regex ignores a bare space, and may end in a comment.
        return replace(source, source=f"{flags}[ ](?:{body}\n)")
    depth = 0
    needs_group = False
    for atom, _ in _ATOM.findall(body):
        depth += (atom == "(") - (atom == ")")
        needs_group |= atom == "|" and depth == 0
    if "m" not in flags:  # A start anchor adds nothing to a full match, and fails after a space.
        body = _ATOM.sub(lambda match: "" if match[0] in ("^", r"\A") else match[0], body)
    return replace(source, source=f"{flags} (?:{body})" if needs_group else f"{flags} {body}")


@dataclass(frozen=True)
class FindingSupport:
    """What the detectors can do with one kind of constraint."""

    edit_regexes: Callable[[str, _RegexEdit], str] = lambda text, _: text
    add_leading_space: Callable[[ConstraintSource], ConstraintSource] | None = None
    noun: str = ""  # It completes "Put a space before …".
    blames_keywords: bool = False  # Its source holds JSON Schema keywords.
    blames_rules: bool = True  # It has rules other than those.


FINDING_SUPPORT = {
    "regex": FindingSupport(lambda text, edit: edit(text), _space_before_regex, "the regex"),
    "lark": FindingSupport(_edit_grammar_regexes, _space_before_grammar, "the grammar"),
    "choice": FindingSupport(add_leading_space=_space_before_choices, noun="each choice"),
    "json_schema": FindingSupport(_edit_schema_regexes, blames_keywords=True, blames_rules=False),
    "tools": FindingSupport(blames_keywords=True),
    "quotes": FindingSupport(),
    "python": FindingSupport(),
    "sequence": FindingSupport(),
}
