"""What a position is in the middle of, in the grammar's own names."""

from __future__ import annotations

from dataclasses import dataclass

from playground.automata.parsing.earley import Column
from playground.automata.parsing.recogniser import Position, Recogniser, Thread
from playground.core.timeouts.deadline import tick


@dataclass(frozen=True)
class Named:
    """A rule or a terminal, and the line of the source that defines it."""

    name: str
    line: int | None


@dataclass(frozen=True)
class Expectation:
    """A terminal that may read the next byte, and the rules open around it, outermost first."""

    terminal: Named
    rules: tuple[Named, ...]
    begun: bool
    ignored: bool
    thread: Thread


def expectations(recogniser: Recogniser, position: Position) -> list[Expectation]:
    """Terminals in progress come first, then those that may begin here."""
    table = recogniser.table
    threads = [(thread, True) for thread in position]
    for thread in position:
        if boundary := table.exits[thread.state]:
            column = thread.onward
            for name, skipped in recogniser.options(column.open):
                threads.append(
                    (Thread(recogniser.begin(name, boundary), name, skipped, column), False)
                )
    found: dict[tuple[str, bool], Expectation] = {}
    for thread, begun in sorted(threads, key=lambda pair: (not pair[1], pair[0].skipped)):
        if not table.first_bytes(thread.state):
            continue
        if recogniser.finishing and not recogniser.can_finish(
            thread.onward, recogniser.exits(thread.state)
        ):
            continue
        terminal = recogniser.syntax.terminals[thread.terminal]
        names = [] if thread.skipped else _open_rules(thread.column, thread.terminal)
        rules = tuple(Named(name, recogniser.syntax.rule_lines.get(name)) for name in names)
        expectation = Expectation(
            Named(terminal.label, terminal.line), rules, begun, thread.skipped, thread
        )
        found.setdefault((thread.terminal, begun), expectation)
    return list(found.values())


def _open_rules(column: Column, terminal: str) -> list[str]:
    """The shortest chain of rules from the start down to the terminal."""
    inner: dict[tuple[Column | None, str], tuple[Column | None, str] | None] = {
        (column, terminal): None
    }
    queue = list(inner)
    for place in queue:
        tick()
        origin, symbol = place
        if origin is None:
            break
        for item, began in origin.waiting_for(symbol):
            if (began, item.rule) not in inner:
                inner[began, item.rule] = place
                queue.append((began, item.rule))
    names = []
    while (deeper := inner[place]) is not None:
        names.append(place[1])
        place = deeper
    # Lark names its own helper rules with two underscores.
    return [name for name in names if not name.startswith(("$", "__"))]
