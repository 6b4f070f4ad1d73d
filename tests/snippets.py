"""Runs a snippet of the manual, and holds each `print` to the comment that goes with it.

    print(session.run())  # Kyoto

    for token in tokens:
        print(token)
        # Ky
        # oto

The comment is on the call's line, or else on the lines right below it. It is all that the call
prints, apart from white space at the ends of lines. `…` stands for any text within a line, and a
line of just `…` for any number of lines.
"""

import ast
import inspect
import io
import re
import tokenize
from dataclasses import dataclass


@dataclass(frozen=True)
class Printed:
    line: int
    text: str


def blocks(markdown, language):
    return re.findall(rf"^```{language}\n(.*?)^```", markdown, re.S | re.M)


def run(code):
    """Gives what each call of `print` wrote, in order."""
    calls = []

    def record(*values, **options):
        text = io.StringIO()
        print(*values, **options, file=text)
        calls.append(Printed(inspect.currentframe().f_back.f_lineno, text.getvalue()))

    exec(code, {"__name__": "snippet", "print": record})
    return calls


def matches(expected, text):
    pattern = ""
    for line in _stripped_lines(expected):
        parts = (re.escape(part) for part in line.split("…"))
        pattern += r"(?:.*\n)*" if line == "…" else ".*".join(parts) + "\n"
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _stripped_lines(text))))


def broken_promises(code, calls):
    """The line, the comment and the real output of each `print` whose comment is untrue."""
    broken = []
    for line, comment in _promises(code).items():
        text = "".join(call.text for call in calls if call.line == line)
        if not matches(comment, text):
            broken.append((line, comment, text))
    return broken


def _stripped_lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def _promises(code):
    """From the first line of each `print` that has a comment, to that comment."""
    trailing, alone = {}, {}
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT:
            comments = alone if token.line.lstrip().startswith("#") else trailing
            comments[token.start[0]] = token.string.removeprefix("#").strip()

    promises = {}
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "print":
            below = []
            while (line := node.end_lineno + len(below) + 1) in alone:
                below.append(alone[line])
            if comment := trailing.get(node.end_lineno) or "\n".join(below):
                promises[node.lineno] = comment
    return promises
