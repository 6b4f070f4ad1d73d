"""A grammar in Lark or GBNF, whatever its first rule is called."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress

import lark
from lark.load_grammar import _parse_grammar

from playground.constraints.grammar import Grammar
from playground.constraints.syntax import symbols
from playground.errors import ConstraintError
from playground.reading.gbnf import is_gbnf
from playground.reading.gbnf.parse import Parser
from playground.reading.gbnf.write import lark_source
from playground.reading.reading import Reading
from playground.reading.wrappings import python_string, straightened
from playground.trace import ConstraintSource


def read_grammar(text: str, reading: Reading) -> Grammar:
    if (inner := python_string(text)) is not None:
        reading.notes.append("The grammar was taken out of its Python string.")
        text, reading.rewritten = inner.strip("\n"), True
    try:
        return _read(text, reading)
    except ConstraintError:
        if straightened(text) == text or reading.offers:
            raise
    reading.notes.append("Curly quotes and special spaces were read as plain ones.")
    return _read(straightened(text), reading)


def _read(text: str, reading: Reading) -> Grammar:
    if is_gbnf(text):
        rules = Parser(text).rules(reading.notes)
        uses = {name: symbols(body) for name, body in rules.items()}
        root = _root(uses, ("root", reading.start), reading, None)
        text, start, reading.rewritten = lark_source(rules, root), "start", True
        reading.notes.append("It was translated from GBNF to Lark, and accepts the same texts.")
    else:
        reading.source = ConstraintSource("lark", text, start=reading.start)
        start = _root(_lark_uses(text), (reading.start, "start"), reading, text)
    reading.source = ConstraintSource("lark", text, start=start)
    return Grammar(text, start)


def _lark_uses(text: str) -> dict[str, set[str]]:
    """The rules that each rule uses. Empty for a malformed grammar, which `Grammar` explains."""
    uses: dict[str, set[str]] = {}
    with suppress(Exception):  # lark's loader also lets assertions through.
        for statement in _parse_grammar(text, "<grammar>").children:
            found = statement.scan_values(lambda v: isinstance(v, lark.Token) and v.type == "RULE")
            names = list(map(str, found))
            if names and statement.data in ("rule", "extend", "override"):
                uses.setdefault(names[0], set()).update(names[1:])
    return uses


def _root(
    uses: Mapping[str, Collection[str]], usual: tuple[str, str], reading: Reading, text: str | None
) -> str:
    """A usual name, else the one rule that no other uses, else the first if all are used."""
    for name in usual:
        if name in uses or not uses:
            return name
    used = {name for user, names in uses.items() for name in names if name != user}
    unused = [name for name in uses if name not in used]
    if len(unused) > 1 and "root" not in unused:
        for name in unused[:6] if text else ():
            reading.offer("", f"Start from {name}", "lark", text or "", name)
        raise ConstraintError(
            f"The grammar has no rule called {usual[0]!r}, and could start from any of "
            f"{', '.join(unused[:6])}.",
            hint=f"Add a rule such as {usual[0]}{':' if text else ' ::='} {unused[0]}",
        )
    root = "root" if "root" in unused else next(iter(unused or uses))
    why = "which no other rule uses" if unused else "its first"
    reading.notes.append(f"It has no rule called {usual[0]}, and starts from {root}, {why}.")
    return root
