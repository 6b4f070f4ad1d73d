"""A Lark grammar, read by lark's own loader or, in llguidance's dialect, by llguidance."""

from collections.abc import Iterator
from contextlib import suppress

from playground.automata.parsing.lexer import lost_match
from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.regex.python_re import misreadings
from playground.automata.syntax import Syntax, Terminal
from playground.constraints import lark_reading
from playground.constraints.base import LoweredForm, SyntaxConstraint
from playground.constraints.llguidance_lark.grammar import LLGuidanceGrammar, has_own_syntax
from playground.constraints.llguidance_lark.outline import outline
from playground.constraints.refusals import refusal
from playground.constraints.relaxation import relax_patterns
from playground.core.errors import ConstraintError, OverLimit
from playground.core.timeouts.deadline import cached_property
from playground.core.timeouts.workers import run_in_worker
from playground.core.trace import ConstraintSource

# lark's complaints about what llguidance takes: a terminal that may be empty, or a regex of Rust.
_FINE_FOR_LLGUIDANCE = ("zero-width", "The regex is malformed")


class Grammar(SyntaxConstraint):
    """Accepts the texts that `lark.Lark(source, start=start)` parses.

    A grammar that lark refuses, and that is in llguidance's dialect, accepts what llguidance does.
    """

    validator = "lark"
    noun = "grammar"
    hint_if_empty = (
        "Look for a recursive rule with no way out, or a terminal that swallows the one after it."
    )
    dialect: LLGuidanceGrammar | None = None
    """Set for llguidance's dialect. `syntax` then accepts more than the grammar does."""

    def __init__(self, source: str, start: str = "start") -> None:
        for what, value in (("source", source), ("start rule", start)):
            if not isinstance(value, str):
                raise ConstraintError(
                    f"A grammar's {what} must be a str, not {type(value).__name__}."
                )
        self.source = source
        self.start = start
        with self.deadline("Reading"), self._reading(source):
            try:
                self._loaded = run_in_worker(lark_reading.read, source, start)
            except OverLimit:
                raise
            except ConstraintError as error:
                self.dialect = _in_dialect(source, start, error)
                self.validator = "llguidance"
                self.notes = ("lark refuses it, so it was read as llguidance's dialect of Lark.",)

    def describe(self) -> ConstraintSource:
        return ConstraintSource("lark", self.source, start=self.start)

    def validation_error(self, text: str) -> str | None:
        with self.validating():
            if self.dialect:
                return self.dialect.validation_error(text)
            return run_in_worker(lark_reading.validation_error, self.source, self.start, text)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings

    def lowered_form(self) -> LoweredForm:
        if self.dialect:
            return self.dialect.lowered_form(self.syntax)
        return relax_patterns(self.syntax)

    def lowered_for_dfa(self, engine: str) -> LoweredForm:
        raise refusal(engine, "a grammar", "it has no parser")

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        found: list[str] = []
        # A grammar that cannot be compiled says so when it is, and not here.
        with suppress(ConstraintError), self.deadline("Checking"):
            if self.dialect:
                found += self.dialect.swallowed_terminals(self.syntax)
            else:
                found += self._terminal_warnings()
        return tuple(found)

    def _terminal_warnings(self) -> Iterator[str]:
        for terminal in (each for each in self._loaded.terminals if each.text is None):
            yield from misreadings(terminal.regex)
            if "|" in terminal.regex and (lost := lost_match(parse(terminal.regex))):
                yield (
                    f"Lark takes the first alternative that matches, so {terminal.label} never "
                    f"takes {lost!r}, though in llguidance it would. Put the longer one first."
                )

    def _build_syntax(self) -> Syntax:
        if self.dialect:
            return outline(self.source, self.start)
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


def _in_dialect(source: str, start: str, from_lark: ConstraintError) -> LLGuidanceGrammar:
    """If llguidance refuses it too, the error is that of the dialect which it seems to be in."""
    if has_own_syntax(source):
        return LLGuidanceGrammar(source, start)
    if any(complaint in from_lark.message for complaint in _FINE_FOR_LLGUIDANCE):
        with suppress(ConstraintError):
            return LLGuidanceGrammar(source, start)
    raise from_lark
