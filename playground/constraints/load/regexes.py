"""A regex. Nearly any text is one, so a wrapping comes off only where it cannot be content."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from types import SimpleNamespace

from playground.constraints.load.reading import Reading
from playground.constraints.load.wrappings import CURLY, assigned, python_expression
from playground.constraints.regex import Regex, pattern_text
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource

_PYTHON, _SCRIPT = ("py", "python"), ("js", "javascript", "ts", "typescript")
_RAW = re.compile(r"""(?:re\.compile\(\s*[rR]?|[rR])["']""")
_SLASHED = re.compile(r"/((?:[^/\\\[\n]|\\.|\[(?:[^]\\]|\\.)*+\])++)/([dgimsuxy]*);?")


def read_regex(text: str, reading: Reading) -> Regex:
    inner, wrapping = _inside(text, reading.language)
    certain = reading.language in (_PYTHON if wrapping == "Python" else _SCRIPT)
    if inner is not None and (certain or not is_regex(text)):
        reading.notes.append(f"The regex was taken out of its {wrapping} wrapping.")
        text, inner, reading.rewritten = inner, None, True
    reading.source = ConstraintSource("regex", text)
    constraint = Regex(text)
    if inner is not None:
        doubt = f"What looks like a {wrapping} wrapping is a valid regex too, and has to match."
        ambiguous = wrapping == "Python"
        reading.offer("It may be a wrapping." if ambiguous else doubt, "Unwrap it", "regex", inner)
        if ambiguous:
            raise ConstraintError(
                'The regex is ambiguous: it is written as a string of Python, r"…".',
                hint="To match its r and its quotes, put the whole in (?:…).",
            )
    elif (straight := text.translate(CURLY)) != text and is_regex(straight):
        if not re.search("[\"']", text):  # With both, the author knows one from the other.
            doubt = "The regex has curly quotes, which match only curly ones."
            reading.offer(doubt, "Make them straight", "regex", straight)
    elif text != text.strip() != "" and not re.match(r"\s*\(\?[a-z]*x", text):
        doubt = "The white space at the regex's edge is a part of it."
        if text[:2].isspace() or text[-1].isspace():
            reading.offer(doubt, "Trim it", "regex", text.strip())
        else:  # One space first is how a word begins.
            reading.notes.append(doubt)
    return constraint


def is_regex(text: str) -> bool:
    with suppress(ConstraintError):
        return bool(Regex(text))
    return False


def _inside(text: str, language: str) -> tuple[str | None, str]:
    code = text.strip()
    for spelt in (code, code.translate(CURLY)):
        python = language in _PYTHON or _RAW.match(assigned(spelt))
        if python and (pattern := _of_python(python_expression(spelt))) is not None:
            return pattern, "Python"
    if slashed := _SLASHED.fullmatch(assigned(code) if language in _SCRIPT else code):
        flags = "".join(flag for flag in "imsx" if flag in slashed[2])
        body = re.sub(r"\\.|\(\?<(?=\w)", _in_python, slashed[1])
        return (f"(?{flags}){body}" if flags else body), "/…/"
    if quoted := re.fullmatch(r"`([^`\n]+)`", code):
        return quoted[1], "`…`"
    return None, ""


def _in_python(found: re.Match[str]) -> str:
    return {"\\/": "/", "(?<": "(?P<"}.get(found[0], found[0])


def _of_python(node: ast.expr | None) -> str | None:
    match node:
        case ast.Constant(value=str(pattern)):
            return pattern
        case ast.Call(
            func=ast.Attribute(attr="compile"), args=[ast.Constant(value=str(pattern)), *rest]
        ):
            written = (ast.unparse(f) for f in [*rest, *(k.value for k in node.keywords)])
            names = [name.strip().removeprefix("re.") for w in written for name in w.split("|")]
            if all(name in re.RegexFlag.__members__ for name in names):
                flags = sum({re.RegexFlag[name] for name in names})
                return pattern_text(SimpleNamespace(pattern=pattern, flags=flags))
    return None
