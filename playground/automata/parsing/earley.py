"""An Earley parser whose columns are interned, so that it runs like a lazily built LR table.

Earley takes every grammar, so no text is lost to a table conflict. Two things make it quick. Items
that began in the same column move together as one `Group`, whose moves are computed once. And a
`Column` keeps nothing of the text but the rules that are still open, so the same situation is the
same object wherever it recurs, and its moves are remembered too.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from playground.automata.parsing.rules import ROOT, Rules
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

Symbols = frozenset[str]


class Item(NamedTuple):
    """A rule of which `rest` is still to be read."""

    rule: str
    rest: tuple[str, ...]


class Parser:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.bodies: dict[str, list[tuple[str, ...]]] = {}
        for name, body in rules.productions:
            self.bodies.setdefault(name, []).append(body)
        self.alone = {name: frozenset([name]) for name in rules.terminals}
        self.weight = 0  # How many items and entries it holds, for whoever bounds its memory.
        self._groups: dict[frozenset[Item], Group] = {}
        self._predictions: dict[Symbols, Group] = {}
        self._columns: dict[object, Column] = {}
        root, done = self.settle([Item(ROOT, self.bodies[ROOT][0])])
        self.start = self.column({None: root}, bool(done))

    def group(self, items: frozenset[Item]) -> Group:
        tick()
        if items not in self._groups:
            self._groups[items] = Group(self, items)
            self.weight += len(items)
        return self._groups[items]

    def settle(self, items: list[Item]) -> tuple[Group, Symbols]:
        """The items, each also moved past what can be empty, and the rules that thereby end."""
        kept, done = set(), set()
        for rule, rest in items:
            tick()
            for index, symbol in enumerate(rest):
                kept.add(Item(rule, rest[index:]))
                if symbol not in self.rules.nullable:
                    break
            else:
                done.add(rule)
        return self.group(frozenset(kept)), frozenset(done)

    def predict(self, wanted: Symbols) -> Group:
        """The items that begin where these symbols are expected."""
        if wanted not in self._predictions:
            names, items = [name for name in wanted if name in self.bodies], []
            seen = set(names)
            for name in names:
                for body in self.bodies[name]:
                    items.append(Item(name, body))
                    for symbol in body:
                        if symbol in self.bodies and symbol not in seen:
                            seen.add(symbol)
                            names.append(symbol)
                        if symbol not in self.rules.nullable:
                            break
            self._predictions[wanted] = self.settle(items)[0]
        return self._predictions[wanted]

    def column(self, entries: dict[Column | None, Group], accepting: bool) -> Column:
        key = frozenset(entries.items()), accepting
        column = self._columns.get(key)
        if column is None:
            column = self._columns[key] = Column(self, entries, accepting)
            self.weight += 8 + len(entries)
        return column

    def release(self) -> None:
        """Forget every column. They form cycles, which the garbage collector finds only late."""
        for column in self._columns.values():
            column._moves.clear()
        self._columns.clear()

    def union(self, left: Column, right: Column) -> Column:
        entries = dict(left.entries)
        _merge(entries, right.entries)
        return self.column(entries, left.accepting or right.accepting)


class Group:
    """Items that began in the same column."""

    def __init__(self, parser: Parser, items: frozenset[Item]) -> None:
        self.items = items
        self._parser = parser
        self.waiting: dict[str, list[Item]] = {}
        for item in items:
            self.waiting.setdefault(item.rest[0], []).append(item)
        self.wanted = frozenset(self.waiting)
        self._moves: dict[Symbols, tuple[Group, Symbols]] = {}
        self._cascades: dict[Symbols, tuple[Group, Symbols]] = {}
        self._unions: dict[Group, Group] = {}

    def move(self, read: Symbols) -> tuple[Group, Symbols]:
        """The items that read one of the symbols, and the rules that thereby end."""
        if read not in self._moves:
            moved = (item for symbol in read & self.wanted for item in self.waiting[symbol])
            self._moves[read] = self._parser.settle([Item(r, rest[1:]) for r, rest in moved])
            self._parser.weight += 2
        return self._moves[read]

    def cascade(self, read: Symbols) -> tuple[Group, Symbols]:
        """For a predicted group, whose rules feed each other: the move, and all that was read."""
        if read not in self._cascades:
            everything, fresh = set(read), read
            while fresh:
                fresh = (
                    frozenset().union(*(self.move(frozenset([s]))[1] for s in fresh)) - everything
                )
                everything |= fresh
            self._cascades[read] = self.move(frozenset(everything))[0], frozenset(everything)
        return self._cascades[read]

    def union(self, other: Group) -> Group:
        if other not in self._unions:
            self._unions[other] = self._parser.group(self.items | other.items)
        return self._unions[other]

    @cached_property
    def prediction(self) -> Group:
        return self._parser.predict(self.wanted)

    @cached_property
    def terminals(self) -> Symbols:
        """The terminals that these items, or their predictions, wait for."""
        return (self.wanted | self.prediction.wanted) & self._parser.rules.terminals


class Column:
    """The open rules between two terminals, grouped by the column in which each began."""

    __slots__ = ("_moves", "_parser", "accepting", "entries", "open")

    def __init__(
        self, parser: Parser, entries: dict[Column | None, Group], accepting: bool
    ) -> None:
        self.entries = entries
        self.accepting = accepting
        self._parser = parser
        self._moves: dict[Symbols, Column] = {}
        groups = iter(entries.values())
        self.open = next(groups, None) or parser.group(frozenset())
        for group in groups:
            self.open = self.open.union(group)

    def after(self, terminal: str) -> Column:
        read = self._parser.alone[terminal]
        return self._moves.get(read) or self._compute(read)

    def waiting_for(self, symbol: str) -> Iterator[tuple[Item, Column | None]]:
        """Each item that would read the symbol here, with the column in which it began."""
        for origin, group in (*self.entries.items(), (self, self.open.prediction)):
            yield from ((item, origin) for item in sorted(group.waiting.get(symbol, ())))

    def _compute(self, read: Symbols) -> Column:
        # A stack of its own: one terminal can close thousands of right-recursive rules.
        pending = [(self, read)]
        while pending:
            tick()
            column, symbols = pending[-1]
            begun, everything = column.open.prediction.cascade(symbols)
            entries: dict[Column | None, Group] = {column: begun} if begun.items else {}
            accepting, depth = False, len(pending)
            for origin, group in column.entries.items():
                moved, done = group.move(everything)
                if moved.items:
                    _merge(entries, {origin: moved})
                if not done:
                    continue
                if origin is None:
                    accepting = True
                elif (outer := origin._moves.get(done)) is None:
                    pending.append((origin, done))
                else:
                    _merge(entries, outer.entries)
                    accepting |= outer.accepting
            if len(pending) == depth:
                pending.pop()
                column._moves[symbols] = self._parser.column(entries, accepting)
                self._parser.weight += 1
        return self._moves[read]


def _merge(entries: dict[Column | None, Group], more: dict[Column | None, Group]) -> None:
    tick()
    for origin, group in more.items():
        present = entries.setdefault(origin, group)
        if present is not group:
            entries[origin] = present.union(group)
