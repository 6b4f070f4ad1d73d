"""A grammar in Lark or GBNF, whatever its first rule is called."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from playground.automata.syntax import symbols
from playground.constraints.grammar import Grammar
from playground.constraints.lark_reading import rule_uses
from playground.constraints.load.gbnf import is_gbnf
from playground.constraints.load.gbnf.parse import Parser
from playground.constraints.load.gbnf.write import lark_source
from playground.constraints.load.reading import Reading
from playground.constraints.load.wrappings import python_string, straightened
from playground.core.errors import ConstraintError
from playground.core.timeouts.deadline import tick
from playground.core.timeouts.workers import isolated
from playground.core.trace import ConstraintSource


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
        root = reading.start or _root(uses, reading, None)
        if root not in rules:
            raise ConstraintError(f"The grammar has no rule called {root!r} to start from.")
        text, start, reading.rewritten = lark_source(rules, root), "start", True
        reading.notes.append("It was translated from GBNF to Lark, and accepts the same texts.")
    else:
        reading.source = ConstraintSource("lark", text, start="start")
        start = reading.start or _root(isolated(rule_uses, text), reading, text)
    reading.source = ConstraintSource("lark", text, start=start)
    return Grammar(text, start)


def _root(uses: Mapping[str, Collection[str]], reading: Reading, lark_text: str | None) -> str:
    """The usual name, else the first rule that leads to all others."""
    usual, other, sign = ("start", "root", ":") if lark_text else ("root", "start", " ::=")
    if usual in uses or not uses:
        return usual
    tops = _tops(uses)
    if len(tops) > 1 and other not in tops:
        for name in tops[:6] if lark_text else ():
            reading.offer("", f"Start from {name}", "lark", lark_text or "", name)
        raise ConstraintError(
            f"The grammar has no rule called {usual!r}, and could start from any of "
            f"{', '.join(tops[:6])}.",
            hint=f"Name one as the start, or add a rule such as {usual}{sign} {tops[0]}",
        )
    root = other if other in tops else tops[0]
    reading.notes.append(f"It has no rule called {usual}, and starts from {root}.")
    return root


def _tops(uses: Mapping[str, Collection[str]]) -> list[str]:
    """The fewest rules that lead to all. Of those that lead to each other, the first."""
    tops: list[str] = []
    reached: set[str] = set()
    for name in (name for name in uses if name not in reached):
        own, new = set[str](), {name}
        while new:
            tick()
            own |= new
            new = {used for user in new for used in uses.get(user, ())} - own
        tops = [*(top for top in tops if top not in own), name]
        reached |= own
    return tops
