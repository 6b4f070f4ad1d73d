"""What is left of a pattern after one character: partial derivatives, with lookaround.

A *formula* is a condition on all the rest of the text: an "or" of clauses, each an "and" of
literals. A literal is a node, which the rest must match whole, or a formula, which it must not.
A lookahead adds a literal to its clause. A lookbehind is answered by the `Context`, which follows
every lookbehind's body from the start of the text.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from playground.automata.regex import tree
from playground.automata.regex.tree import ANYTHING, EMPTY, Chars, Node, seq
from playground.core.timeouts.deadline import tick

Formula: TypeAlias = "frozenset[frozenset[Node | Formula]]"
TRUE: Formula = frozenset([frozenset()])
FALSE: Formula = frozenset()


def matching(node: Node) -> Formula:
    if isinstance(node, tree.Meet):
        formula = negation(either(map(matching, node.excluded)))
        for required in node.required:
            formula = both(formula, matching(required))
        return formula
    if node is ANYTHING or node is tree.NOTHING:
        return TRUE if node is ANYTHING else FALSE
    return frozenset([frozenset([node])])


def starting_with(node: Node) -> Formula:
    return matching(seq(_shortest(node), ANYTHING))


def _shortest(node: Node) -> Node:
    """Drop the optional end of a pattern, so that equal conditions on a prefix look equal."""
    members = list(tree.items(node))
    while members and members[-1].nullable:
        members.pop()
    if not members:
        return EMPTY
    last = members.pop()
    if isinstance(last, tree.Alt):
        last = tree.alt(*map(_shortest, last.options))
    elif isinstance(last, tree.Repeat):
        last = seq(tree.repeat(last.body, last.least - 1, last.least - 1), _shortest(last.body))
    return seq(*members, last)


def either(formulas: Iterable[Formula]) -> Formula:
    clauses = FALSE.union(*formulas)
    return TRUE if clauses >= TRUE else clauses


def both(left: Formula, right: Formula) -> Formula:
    if left == TRUE or right == TRUE:
        return right if left == TRUE else left
    clauses: set[frozenset[Node | Formula]] = set()
    for one in left:
        tick()
        clauses.update(one | other for other in right)
    return frozenset(clauses)


def negation(formula: Formula) -> Formula:
    if formula in (TRUE, FALSE):
        return FALSE if formula else TRUE
    return frozenset([frozenset(frozenset([clause]) for clause in formula)])


class Head(NamedTuple):
    """One way to begin a pattern: read one of `first` and go on with `rest`, or end here."""

    first: Chars | None
    rest: Node
    condition: Formula


_ENDS = Head(None, EMPTY, TRUE)


@dataclass(eq=False)
class Context:
    """What the text so far means to each lookbehind. Its methods are the calculus."""

    trackers: dict[Node, Formula]
    _family: dict[tuple[Formula, ...], Context] = field(default_factory=dict)
    _heads: dict[Node, tuple[Head, ...]] = field(default_factory=dict)
    _after: dict[int, Context] = field(default_factory=dict)

    @staticmethod
    def at_start(*patterns: Node) -> Context:
        looks = (n for n in tree.descendants(*patterns) if isinstance(n, tree.Look) and n.behind)
        return Context({look.body: matching(seq(ANYTHING, look.body)) for look in looks})

    def after(self, code: int) -> Context:
        if not self.trackers:
            return self
        if code not in self._after:
            trackers = {body: self.derive(f, code) for body, f in self.trackers.items()}
            fresh = Context(trackers, self._family)
            self._after[code] = self._family.setdefault(tuple(trackers.values()), fresh)
        return self._after[code]

    def derive(self, formula: Formula, code: int) -> Formula:
        """The condition on what follows the character `code`."""
        results = []
        for clause in formula:
            tick()
            result = TRUE
            for literal in clause:
                if isinstance(literal, Node):
                    derived = either(
                        both(matching(head.rest), self.derive(head.condition, code))
                        for head in self.heads(literal)
                        if head.first is not None and code in head.first
                    )
                else:
                    derived = negation(self.derive(literal, code))
                result = both(result, derived)
            results.append(result)
        return _without_covered(either(results))

    def holds_at_end(self, formula: Formula) -> bool:
        """Whether the condition is met if no text follows."""
        return any(all(map(self._literal_at_end, clause)) for clause in formula)

    def _literal_at_end(self, literal: Node | Formula) -> bool:
        if not isinstance(literal, Node):
            return not self.holds_at_end(literal)
        if literal.plain:
            return literal.nullable
        return any(h.first is None and self.holds_at_end(h.condition) for h in self.heads(literal))

    def sets(self, *formulas: Formula) -> frozenset[Chars]:
        """The character sets on which the derivatives, and the next context, depend."""
        found: set[Chars] = set()
        pending = [*formulas, *self.trackers.values()]
        while pending:
            for literal in {literal for clause in pending.pop() for literal in clause}:
                if not isinstance(literal, Node):
                    pending.append(literal)
                    continue
                for head in self.heads(literal):
                    if head.first is not None:
                        found.add(head.first)
                        if head.condition != TRUE:
                            pending.append(head.condition)
        return frozenset(found)

    def heads(self, node: Node) -> tuple[Head, ...]:
        """The ways to begin `node`, in the order in which Python's `re` tries them."""
        if node not in self._heads:
            tick()
            self._heads[node] = tuple(dict.fromkeys(h for h in self._begin(node) if h.condition))
        return self._heads[node]

    def _begin(self, node: Node) -> list[Head]:
        match node:
            case Chars():
                return [Head(node, EMPTY, TRUE)] if node.ranges else []
            case tree.Seq():
                return self._chain(node.head, node.tail)
            case tree.Alt():
                return [head for option in node.options for head in self.heads(option)]
            case tree.Repeat():
                return self._begin_repeat(node)
            case tree.Look(behind=True):
                return (
                    [_ENDS] if self.holds_at_end(self.trackers[node.body]) != node.negated else []
                )
            case tree.Look():
                ahead = starting_with(node.body)
                return [Head(None, EMPTY, negation(ahead) if node.negated else ahead)]
            case tree.Multiple(divisor=divisor, remainder=remainder):
                rests = (tree.multiple(divisor, (remainder * 10 + d) % divisor) for d in range(10))
                digits = [Head(tree.one_of(str(d)), rest, TRUE) for d, rest in enumerate(rests)]
                return digits + [_ENDS] * node.nullable
        if node is not EMPTY:
            raise TypeError(f"{type(node).__name__} has no derivative.")
        return [_ENDS]

    def _begin_repeat(self, node: tree.Repeat) -> list[Head]:
        most = None if node.most is None else node.most - 1
        again = tree.repeat(node.body, max(node.least - 1, 0), most, node.lazy)
        if node.least:
            return self._chain(node.body, again)
        # As in `re`, a turn of the loop that reads nothing is the last.
        body = [_then(head, again) if head.first else head for head in self.heads(node.body)]
        return [_ENDS, *body] if node.lazy else [*body, _ENDS]

    def _chain(self, first: Node, second: Node) -> list[Head]:
        found: list[Head] = []
        # A loop, since the commonest chain, of optional parts, can be thousands long.
        while first.plain and isinstance(second, tree.Seq) and self.heads(first)[-1] == _ENDS:
            found += (_then(head, second) for head in self.heads(first)[:-1])
            first, second = second.head, second.tail
        for head in self.heads(first):
            if head.first is not None:
                found.append(_then(head, second))
            else:
                for later in self.heads(second):
                    condition = both(head.condition, later.condition)
                    found.append(Head(later.first, later.rest, condition))
        return found


def _without_covered(formula: Formula) -> Formula:
    """`a?X` matches all that `X` does. Keeping both makes a row of optional parts quadratic."""
    if len(formula) < 2:
        return formula
    covered: set[Node] = set()
    for node in (literal for clause in formula if len(clause) == 1 for literal in clause):
        while isinstance(node, tree.Seq) and node.head.nullable and node.tail not in covered:
            node = node.tail
            covered.add(node)
    return formula.difference(frozenset([node]) for node in covered) if covered else formula


def _then(head: Head, following: Node) -> Head:
    return Head(head.first, seq(head.rest, following), head.condition)
