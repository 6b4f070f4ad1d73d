"""A Lark grammar, read by lark's own loader."""

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.syntax import Syntax, Terminal
from playground.constraints import lark_reading
from playground.constraints.base import LoweredForm, SyntaxConstraint
from playground.constraints.refusals import refusal
from playground.constraints.relaxation import relax_patterns
from playground.core.errors import ConstraintError
from playground.core.timeouts.workers import run_in_worker
from playground.core.trace import ConstraintSource


class Grammar(SyntaxConstraint):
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
            self._loaded = run_in_worker(lark_reading.read, source, start)

    def describe(self) -> ConstraintSource:
        return ConstraintSource("lark", self.source, start=self.start)

    def validation_error(self, text: str) -> str | None:
        with self.validating():
            return run_in_worker(lark_reading.validation_error, self.source, self.start, text)

    def lowered_form(self) -> LoweredForm:
        return relax_patterns(self.syntax)

    def lowered_for_dfa(self, engine: str) -> LoweredForm:
        raise refusal(engine, "a grammar", "it has no parser")

    def _build_syntax(self) -> Syntax:
        bodies, lark_terminals, ignore, lines = self._loaded
        rules = {
            name: tree.alt(*(tree.seq(*map(tree.symbol, body)) for body in bodies[name]))
            for name in bodies
        }
        terminals = {
            t.name: Terminal(parse(t.regex), t.label, lines.get(t.label), t.priority, rank, t.text)
            for rank, t in enumerate(lark_terminals)
        }
        # lark names each instance of a template `name{argument}`.
        rule_lines = {name: line for name in rules if (line := lines.get(name.split("{")[0]))}
        return Syntax(self.start, rules, terminals, ignore, first_match=True, rule_lines=rule_lines)
