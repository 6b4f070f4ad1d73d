"""An Earley recogniser that memoises its columns, so that it runs like a lazily built LR table.

Earley's algorithm ("An efficient context-free parsing algorithm", 1970) takes every grammar, so no
text is lost to a table conflict. After each terminal it has a *column* of *items*: rules that are
partly read, each with its *origin*, the column in which it began.

Two things make this one quick. Items with one origin move together as an `ItemSet`, which is an
LR(0) state (Aycock and Horspool, "Practical Earley Parsing", 2002). And a column holds only its
open rules, not its position in the text, so equal columns are one object, with cached moves:

>>> from playground import Grammar
>>> parser = EarleyParser(BNF(Grammar('start: "(" "x"* ")"').syntax))
>>> column = parser.start.after("LPAR").after("X")
>>> sorted(column.kernel.terminals)
['RPAR', 'X']
>>> column.after("X") is column, column.after("RPAR").accepting
(True, True)
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from playground.automata.parsing.bnf import BNF, ROOT, Body
from playground.core.timeouts.deadline import cached_property, check_deadline

Symbols = frozenset[str]


class Item(NamedTuple):
    """A dotted rule. Only the symbols after the dot matter to a recogniser."""

    rule: str
    rest: Body


class EarleyParser:
    """Interns the item sets and the columns of one grammar.

    With `folds_recursion`, it forgets how deep a right recursion is. It accepts the same texts with
    fewer columns, but `waiting_for` then leaves out some of the open rules.
    """

    def __init__(self, bnf: BNF, folds_recursion: bool = False) -> None:
        self.bnf = bnf
        self.folds_recursion = folds_recursion
        self.singletons = {name: frozenset([name]) for name in bnf.terminals}
        self.cache_size = 0  # About how many items and entries it holds.
        self._bodies: dict[str, list[Body]] = {}
        for name, body in bnf.productions:
            self._bodies.setdefault(name, []).append(body)
        self._item_sets: dict[frozenset[Item], ItemSet] = {}
        self._predictions: dict[Symbols, ItemSet] = {}
        self._columns: dict[object, ChartColumn] = {}
        root, completed = self.skip_nullable([Item(ROOT, self._bodies[ROOT][0])])
        self.start = self.column({None: root}, accepting=bool(completed))

    def item_set(self, items: frozenset[Item]) -> ItemSet:
        check_deadline()
        if items not in self._item_sets:
            self._item_sets[items] = ItemSet(self, items)
            self.cache_size += len(items)
        return self._item_sets[items]

    def column(self, entries: dict[ChartColumn | None, ItemSet], accepting: bool) -> ChartColumn:
        # The key is one flat tuple, since each object makes the garbage collector's pauses longer.
        origins = sorted(entries, key=id)
        key = (accepting, *origins, *map(entries.get, origins))
        column = self._columns.get(key)
        if column is None:
            column = self._columns[key] = ChartColumn(self, entries, accepting)
            self.cache_size += 8 + len(entries)
        return column

    def skip_nullable(self, items: list[Item]) -> tuple[ItemSet, Symbols]:
        """Also move each dot past nullable symbols. Returns the open items and completed rules."""
        still_open = set()
        completed = set()
        for rule, rest in items:
            check_deadline()
            for index, symbol in enumerate(rest):
                still_open.add(Item(rule, rest[index:]))
                if symbol not in self.bnf.nullable:
                    break
            else:
                completed.add(rule)
        return self.item_set(frozenset(still_open)), frozenset(completed)

    def predict(self, expected: Symbols) -> ItemSet:
        """Earley's predictor: the items that begin where these symbols are expected."""
        if expected not in self._predictions:
            rules = [name for name in expected if name in self._bodies]
            seen = set(rules)
            items = []
            for rule in rules:  # The list grows meanwhile.
                for body in self._bodies[rule]:
                    items.append(Item(rule, body))
                    for symbol in body:
                        if symbol in self._bodies and symbol not in seen:
                            seen.add(symbol)
                            rules.append(symbol)
                        if symbol not in self.bnf.nullable:
                            break
            self._predictions[expected], _ = self.skip_nullable(items)
        return self._predictions[expected]

    def union(self, left: ChartColumn, right: ChartColumn) -> ChartColumn:
        entries = dict(left.entries)
        _merge(entries, right.entries)
        return self.column(entries, left.accepting or right.accepting)

    def release(self) -> None:
        """Free the columns at once. They form cycles, which the garbage collector finds late."""
        for column in self._columns.values():
            column._moves.clear()
        self._columns.clear()


class ItemSet:
    """Open items with the same origin."""

    def __init__(self, parser: EarleyParser, items: frozenset[Item]) -> None:
        self.items = items
        self.waiting: dict[str, list[Item]] = {}  # The items, by the symbol after their dot.
        for item in items:
            self.waiting.setdefault(item.rest[0], []).append(item)
        self.expected = frozenset(self.waiting)
        self._parser = parser
        self._gotos: dict[Symbols, tuple[ItemSet, Symbols]] = {}
        self._cascades: dict[Symbols, tuple[ItemSet, Symbols]] = {}
        self._unions: dict[ItemSet, ItemSet] = {}

    def goto(self, read: Symbols) -> tuple[ItemSet, Symbols]:
        """Move the dots past any of the symbols. Returns the open items and the completed rules."""
        if read not in self._gotos:
            items = (item for symbol in read & self.expected for item in self.waiting[symbol])
            moved = [Item(rule, rest[1:]) for rule, rest in items]
            self._gotos[read] = self._parser.skip_nullable(moved)
            self._parser.cache_size += 2
        return self._gotos[read]

    def cascade(self, read: Symbols) -> tuple[ItemSet, Symbols]:
        """`goto` for predicted items, where a rule that is completed counts as read in its turn.

        Returns the open items, and all the symbols that were read.
        """
        if read not in self._cascades:
            all_read = new = read
            while new:
                completed = (self.goto(frozenset([symbol]))[1] for symbol in new)
                new = frozenset().union(*completed) - all_read
                all_read |= new
            self._cascades[read] = self.goto(all_read)[0], all_read
        return self._cascades[read]

    def union(self, other: ItemSet) -> ItemSet:
        if other not in self._unions:
            self._unions[other] = self._parser.item_set(self.items | other.items)
        return self._unions[other]

    @cached_property
    def rules(self) -> Symbols:
        return frozenset(item.rule for item in self.items)

    @cached_property
    def is_tail_call(self) -> bool:
        """Whether its one item waits only for its own rule, as `sign: "-" sign` does after "-"."""
        return len(self.items) == 1 and all(rest == (rule,) for rule, rest in self.items)

    @cached_property
    def prediction(self) -> ItemSet:
        return self._parser.predict(self.expected)

    @cached_property
    def terminals(self) -> Symbols:
        """The terminals that these items, or their predictions, wait for."""
        return (self.expected | self.prediction.expected) & self._parser.bnf.terminals


class ChartColumn:
    """An Earley set: the state of the parse between two terminals.

    `entries` has the items that began earlier, by origin. The root's origin is None. `kernel` is
    all those items together, and the items that begin here are `kernel.prediction`.
    """

    __slots__ = ("_moves", "_parser", "accepting", "entries", "kernel")

    def __init__(
        self, parser: EarleyParser, entries: dict[ChartColumn | None, ItemSet], accepting: bool
    ) -> None:
        self.entries = entries
        self.accepting = accepting
        self._parser = parser
        self._moves: dict[Symbols, ChartColumn] = {}
        item_sets = iter(entries.values())
        self.kernel = next(item_sets, None) or parser.item_set(frozenset())
        for item_set in item_sets:
            self.kernel = self.kernel.union(item_set)

    def after(self, terminal: str) -> ChartColumn:
        read = self._parser.singletons[terminal]
        return self._moves.get(read) or self._scan_and_complete(read)

    def waiting_for(self, symbol: str) -> Iterator[tuple[Item, ChartColumn | None]]:
        """Each item that would read the symbol here, with its origin."""
        for origin, item_set in (*self.entries.items(), (self, self.kernel.prediction)):
            yield from ((item, origin) for item in sorted(item_set.waiting.get(symbol, ())))

    def _origin_for(self, begun: ItemSet) -> ChartColumn | None:
        """The origin of items that begin here: this column, unless it is a mere tail call.

        To complete the rule in a tail call is to complete it at that call's own origin, so the
        items can point straight there. "--" then has the same column as "-". This is a simple case
        of Leo's optimisation of right recursion (1991).
        """
        if self._parser.folds_recursion and self.kernel.is_tail_call:
            origin, *others = self.entries
            if not others and begun.rules == self.kernel.rules:
                return origin
        return self

    def _scan_and_complete(self, read: Symbols) -> ChartColumn:
        """Completing a rule is the same as its origin reading it, so that move is cached too."""
        # This is recursion with its own stack: one terminal can complete thousands of rules.
        stack = [(self, read)]
        while stack:
            check_deadline()
            depth = len(stack)
            column, symbols = stack[-1]
            begun, all_read = column.kernel.prediction.cascade(symbols)
            entries = {column._origin_for(begun): begun} if begun.items else {}
            accepting = False
            for origin, item_set in column.entries.items():
                moved, completed = item_set.goto(all_read)
                if moved.items:
                    _merge(entries, {origin: moved})
                if not completed:
                    continue
                if origin is None:
                    accepting = True
                elif (outer := origin._moves.get(completed)) is None:
                    stack.append((origin, completed))  # Do that move first, then this one again.
                else:
                    _merge(entries, outer.entries)
                    accepting |= outer.accepting
            if len(stack) == depth:
                stack.pop()
                column._moves[symbols] = self._parser.column(entries, accepting)
                self._parser.cache_size += 1
        return self._moves[read]


def _merge(
    entries: dict[ChartColumn | None, ItemSet], more: dict[ChartColumn | None, ItemSet]
) -> None:
    check_deadline()
    for origin, item_set in more.items():
        present = entries.setdefault(origin, item_set)
        if present is not item_set:
            entries[origin] = present.union(item_set)
