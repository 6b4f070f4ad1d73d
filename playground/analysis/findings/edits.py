"""Change a constraint's source in place, and check that the change does what it is meant to."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from playground.constraints.convert import from_source
from playground.constraints.explain.judge import Judge
from playground.constraints.json_text import item_spans
from playground.core.errors import PlaygroundError
from playground.core.trace import ConstraintSource

MOST_SPACES = 4
_ATOM = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^]\\])*\]|.)([*+]?)", re.DOTALL)
_BLANK = re.compile(r"\\[snt]| |\[(?: |\\[snrtf])+\]")
_FLAGS = re.compile(r"(?:\(\?[a-zA-Z]+\))*")
_IN_LARK = re.compile(r'"(?:\\.|[^"\\\n])*"|(?://|#)[^\n]*|/(?P<regex>(?:\\.|[^/\\])+)/')
_IN_SCHEMA = re.compile(r'(?P<key>"pattern"\s*:\s*)?(?P<text>"(?:\\.|[^"\\])*")')


def begins(source: ConstraintSource, text: bytes) -> bool:
    """Whether the source compiles, and some text of it begins so."""
    judge = _judge(source)
    if judge is None:
        return False
    try:
        with judge.asked():
            return bool(judge.tracker.position(text))
    except PlaygroundError:
        return False


def with_leading_space(source: ConstraintSource) -> ConstraintSource | None:
    """The same texts, each after one space. None for a kind that cannot say so."""
    text = source.source
    if source.kind == "choice":
        for start, _ in reversed(item_spans(text)):
            if text[start + 1] != " ":
                text = f"{text[: start + 1]} {text[start + 1 :]}"
        return replace(source, source=text)
    if source.kind == "regex":
        return replace(source, source=_after_a_space(text))
    if source.kind == "lark":
        name = "spaced"
        while name in text:
            name += "_start"
        rule = f'{name}: " " {source.start or "start"}'
        return replace(source, source=f"{text.rstrip()}\n{rule}\n", start=name)
    return None


def with_ascii_digits(source: ConstraintSource) -> ConstraintSource:
    def narrow(atom: re.Match[str]) -> str:
        if atom[1].startswith("["):
            return re.sub(r"\\.", lambda e: "0-9" if e[0] == r"\d" else e[0], atom[1]) + atom[2]
        return f"[0-9]{atom[2]}" if atom[1] == r"\d" else atom[0]

    return _in_patterns(source, lambda pattern: _ATOM.sub(narrow, pattern))


def with_bounded_space(source: ConstraintSource) -> ConstraintSource:
    def bound(atom: re.Match[str]) -> str:
        if not (atom[2] and _BLANK.fullmatch(atom[1])):
            return atom[0]
        return f"{atom[1]}{{{int(atom[2] == '+')},{MOST_SPACES}}}"

    return _in_patterns(source, lambda pattern: _ATOM.sub(bound, pattern))


def _in_patterns(source: ConstraintSource, edit: Callable[[str], str]) -> ConstraintSource:
    """Edit each regex that the source holds."""

    def in_lark(match: re.Match[str]) -> str:
        return f"/{edit(match['regex'])}/" if match["regex"] else match[0]

    def in_schema(match: re.Match[str]) -> str:
        pattern = json.loads(match["text"])
        if not match["key"] or edit(pattern) == pattern:
            return match[0]
        return match["key"] + json.dumps(edit(pattern), ensure_ascii=False)

    match source.kind:
        case "regex":
            return replace(source, source=edit(source.source))
        case "lark":
            return replace(source, source=_IN_LARK.sub(in_lark, source.source))
        case "json_schema":
            return replace(source, source=_IN_SCHEMA.sub(in_schema, source.source))
    return source


def _after_a_space(pattern: str) -> str:
    flags = "".join(_FLAGS.findall(pattern)[:1])
    body = pattern[len(flags) :]
    if "x" in flags:
        return f"{flags}[ ](?:{body}\n)"
    kept, depth, branches = "", 0, False
    for atom in _ATOM.finditer(body):
        depth += (atom[1] == "(") - (atom[1] == ")")
        branches |= atom[1] == "|" and depth == 0
        # An anchor at the start says nothing in a full match, and could not hold after the space.
        kept += "" if atom[0] in ("^", r"\A") and "m" not in flags else atom[0]
    return f"{flags} (?:{kept})" if branches else f"{flags} {kept}"


@lru_cache(maxsize=8)
def _judge(source: ConstraintSource) -> Judge | None:
    try:
        return Judge(from_source(source))
    except PlaygroundError:
        return None
