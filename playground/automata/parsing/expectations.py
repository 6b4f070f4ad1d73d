"""The terminals that may come next and the rules around them, for messages and the page."""

from dataclasses import dataclass

from playground.automata.parsing.earley import ChartColumn
from playground.automata.parsing.recogniser import Lexeme, Position, Recogniser
from playground.core.timeouts.deadline import check_deadline

_Waiting = tuple[ChartColumn | None, str]  # A symbol, and the column that waits for it.


@dataclass(frozen=True)
class Definition:
    """A rule or a terminal, and the line of the source that defines it."""

    name: str
    line: int | None


@dataclass(frozen=True)
class Expectation:
    """A terminal that may read the next byte."""

    terminal: Definition
    rules: tuple[Definition, ...]  # The rules that are open around it, outermost first.
    begun: bool  # It has read some bytes already.
    ignored: bool
    lexeme: Lexeme


def expectations(recogniser: Recogniser, position: Position) -> list[Expectation]:
    """Terminals in progress come first, then those that may begin here."""
    syntax = recogniser.syntax
    starting = [
        Lexeme(recogniser.start_state(name, boundary), name, ignored, lexeme.next_column)
        for lexeme in position
        if (boundary := recogniser.table.exits[lexeme.state])
        for name, ignored in recogniser.next_terminals(lexeme.next_column.kernel)
    ]
    found: dict[tuple[str, bool], Expectation] = {}
    for lexemes, begun in ((position, True), (starting, False)):
        for lexeme in sorted(lexemes, key=lambda lexeme: lexeme.ignored):
            if not _can_go_on(recogniser, lexeme):
                continue
            terminal = syntax.terminals[lexeme.terminal]
            names = [] if lexeme.ignored else _open_rules(lexeme.column, lexeme.terminal)
            rules = tuple(Definition(name, syntax.rule_lines.get(name)) for name in names)
            definition = Definition(terminal.label, terminal.line)
            expectation = Expectation(definition, rules, begun, lexeme.ignored, lexeme)
            found.setdefault((lexeme.terminal, begun), expectation)
    return list(found.values())


def _can_go_on(recogniser: Recogniser, lexeme: Lexeme) -> bool:
    if not recogniser.table.first_bytes(lexeme.state):
        return False
    if recogniser.viability is None:
        return True
    return recogniser.can_finish(lexeme.next_column, recogniser.exits(lexeme.state))


def _open_rules(column: ChartColumn, terminal: str) -> list[str]:
    """The shortest chain of rules from the start rule to the terminal, by a search upward."""
    child_of: dict[_Waiting, _Waiting | None] = {(column, terminal): None}
    queue = list(child_of)
    for node in queue:
        check_deadline()
        waiter, symbol = node
        if waiter is None:  # The root.
            break
        for item, origin in waiter.waiting_for(symbol):
            if (origin, item.rule) not in child_of:
                child_of[origin, item.rule] = node
                queue.append((origin, item.rule))
    names = []
    while (child := child_of[node]) is not None:
        names.append(node[1])
        node = child
    return [name for name in names if not name.startswith(("$", "__"))]  # Our helpers, and Lark's.
