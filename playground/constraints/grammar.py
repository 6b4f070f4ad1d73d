"""A Lark grammar, read by lark's own loader."""

from __future__ import annotations

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.syntax import Syntax, Terminal
from playground.constraints import lark_reading
from playground.constraints.base import Declared
from playground.core.errors import ConstraintError
from playground.core.timeouts.workers import isolated
from playground.core.trace import ConstraintSource


class Grammar(Declared):
    """Accepts the texts that `lark.Lark(source, start=start)` parses."""

    validator = "lark"
    noun = "grammar"
    hint_if_empty = (
        "Look for a recursive rule with no way out, or a terminal that swallows the one after it."
    )

    def __init__(self, source: str, start: str = "start") -> None:
        for what, value in (("source", source), ("start rule", start)):
            if not isinstance(value, str):
                raise ConstraintError(
                    f"A grammar's {what} must be a str, not {type(value).__name__}."
                )
        self.source = source
        self.start = start
        with self._reading(source):
            self._read = isolated(lark_reading.read, source, start)

    def describe(self) -> ConstraintSource:
        return ConstraintSource("lark", self.source, start=self.start)

    def fault(self, text: str) -> str | None:
        with self.validating():
            return isolated(lark_reading.fault, self.source, self.start, text)

    def _lower(self) -> Syntax:
        rules, terminals, ignore, lines = self._read
        return Syntax(
            self.start,
            {name: tree.alt(*map(_body, bodies)) for name, bodies in rules.items()},
            {
                t.name: Terminal(parse(t.regex), t.label, lines.get(t.label), t.priority, n, t.text)
                for n, t in enumerate(terminals)
            },
            ignore,
            first_match=True,
            rule_lines={n: line for n in rules if (line := lines.get(n.split("{")[0]))},
        )


def _body(symbols: tuple[str, ...]) -> tree.Node:
    return tree.seq(*map(tree.symbol, symbols))
