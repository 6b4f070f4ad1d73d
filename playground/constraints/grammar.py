"""A Lark grammar, read by lark's own loader."""

from __future__ import annotations

import re
from typing import Any

import lark
from lark.lexer import PatternStr, TerminalDef
from lark.load_grammar import _parse_grammar

from playground.constraints.base import Declared
from playground.constraints.syntax import Syntax, Terminal
from playground.errors import ConstraintError, line_and_column
from playground.patterns import tree
from playground.patterns.parse import compile_regex, parse
from playground.trace import ConstraintSource

_SYNTAX_HINT = (
    'Rules are lower case and terminals upper case: start: "a" NAME, then NAME: /[a-z]+/.'
)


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
        self._lines: dict[str, int] = {}
        try:
            self._survey(_parse_grammar(source, "<grammar>"))
            # A forest is enough to judge a text, and building a tree overflows on deep nesting.
            self._parser = lark.Lark(source, start=start, ambiguity="forest")
        except ConstraintError:
            raise
        except RecursionError:
            raise ConstraintError("The grammar nests too deeply.") from None
        except Exception as error:  # lark's loader also lets assertions and `re` errors through.
            raise self._located(error) from None

    def describe(self) -> ConstraintSource:
        return ConstraintSource("lark", self.source, start=self.start)

    def fault(self, text: str) -> str | None:
        try:
            self._parser.parse(text)
        except lark.LarkError as error:
            return str(error).strip().splitlines()[0]
        except RuntimeError as error:
            # lark raises this after parsing the whole text in two ways that end in ignored text.
            if "multiple start symbol" not in str(error):
                raise
        return None

    def _survey(self, statements: lark.Tree[Any]) -> None:
        """Note the line of each name, and refuse what lark would get wrong or report badly."""
        for statement in statements.children:
            tokens = list(statement.scan_values(lambda value: isinstance(value, lark.Token)))
            names = [token for token in tokens if token.type in ("RULE", "TERMINAL")]
            if statement.data == "import":
                self._check_import(statement)
            if statement.data == "declare":
                line, column = line_and_column(self.source, self.source.index("%declare"))
                message = "A terminal from %declare has no text that a model could write."
                raise ConstraintError(message, line=line, column=column, hint="Give it a pattern.")
            for name in names if statement.data == "import" else names[:1]:
                if statement.data not in ("ignore", "extend"):
                    self._lines[str(name)] = name.line
            for token in tokens:
                if token.type in ("STRING", "REGEXP"):
                    self._lines.setdefault(str(token), token.line)
                if token.type == "REGEXP":
                    _check_regex(token)

    @staticmethod
    def _check_import(statement: Any) -> None:
        path, *selection = statement.children
        listed = selection and isinstance(selection[0], lark.Tree)
        module = path.children if listed else path.children[:-1]
        if path.data != "import_lib" or module != ["common"]:
            raise ConstraintError(
                f"%import {'.'.join(path.children)} would open a file: only common is allowed.",
                line=path.children[0].line,
                column=path.children[0].column,
                hint="Paste the imported rules into the grammar.",
            )

    def _located(self, error: Exception) -> ConstraintError:
        message = " ".join(str(error).strip().splitlines()[:1]) or type(error).__name__
        if f"undefined rule: NonTerminal({self.start!r})" in message:
            rules = ", ".join(name for name in self._lines if re.fullmatch("_?[a-z].*", name))
            return ConstraintError(
                f"The grammar has no rule called {self.start!r} to start from.",
                hint=f"Name one of its rules as the start: {rules}." if rules else _SYNTAX_HINT,
            )
        line = column = None
        if place := re.search(r",? (?:at|in) line (\d+),? col(?:umn)? (\d+)", message):
            line, column = map(int, place.groups())
            message = message[: place.start()]
        elif name := re.search(r"'(\w+)'|\b([A-Z_][A-Z0-9_]+)\b", message):
            uses = list(re.finditer(rf"(?<![\w\"/]){name[1] or name[2]}(?![\w\"])", self.source))
            if uses:
                defined = [
                    u for u in uses if self.source[u.end() :].lstrip(" .0123456789")[:1] == ":"
                ]
                use = defined[-1] if defined else uses[0]
                line, column = line_and_column(self.source, use.start())
        hint = _SYNTAX_HINT
        if "not defined" in message:
            hint = "Define it, or take it from lark's library with %import common.NAME."
        elif "zero-width" in message:
            hint = "A terminal must read something: use + in it, and make it optional in the rule."
        message = f"The grammar is malformed: {message.rstrip('.: ')}."
        return ConstraintError(message, line=line, column=column, hint=hint)

    def _lower(self) -> Syntax:
        options: dict[str, list[tree.Node]] = {}
        for rule in self._parser.rules:
            body = tree.seq(*(tree.symbol(str(symbol.name)) for symbol in rule.expansion))
            options.setdefault(str(rule.origin.name), []).append(body)
        ranked = sorted(self._parser.terminals, key=_lalr_order)
        return Syntax(
            self.start,
            {name: tree.alt(*bodies) for name, bodies in options.items()},
            {str(t.name): self._terminal(t, rank) for rank, t in enumerate(ranked)},
            tuple(map(str, self._parser.ignore_tokens)),
            first_match=True,
            rule_lines={n: line for n in options if (line := self._lines.get(n.split("{")[0]))},
        )

    def _terminal(self, terminal: TerminalDef, rank: int) -> Terminal:
        pattern = terminal.pattern
        label = str(terminal.name if terminal.name in self._lines else pattern.raw or terminal.name)
        text = pattern.value if isinstance(pattern, PatternStr) else None
        node = parse(pattern.to_regexp())
        return Terminal(node, label, self._lines.get(label), terminal.priority, rank, text)


def _lalr_order(terminal: TerminalDef) -> tuple[int, int, int, str]:
    pattern = terminal.pattern
    return -terminal.priority, -pattern.max_width, -len(pattern.value), terminal.name


def _check_regex(token: lark.Token) -> None:
    body, _, flags = token[1:].rpartition("/")
    try:
        compile_regex(body, re.VERBOSE if "x" in flags else 0)
    except ConstraintError as error:
        if "global flags" in error.message or "group reference" in error.message:
            return  # These depend on the terminal that the regex is pasted into.
        line = (token.line or 1) + (error.line or 1) - 1
        column = (error.column or 0) + ((token.column or 0) if line == token.line else 0)
        raise ConstraintError(error.message, line=line, column=column, hint=error.hint) from None
