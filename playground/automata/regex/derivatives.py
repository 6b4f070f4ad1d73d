"""Partial derivatives: what is left of a regex after one character.

The derivative of a regex by a character matches the rest of each match that begins with it.
Antimirov keeps it as a *set* of regexes, so that only finitely many can arise ("Partial derivatives
of regular expressions and finite automaton constructions", 1996). They are the states of a DFA.

>>> from playground.automata.regex.parse import parse
>>> from playground.automata.regex.write import write
>>> derivative = LookbehindContext({}).derive(matching(parse("[ab]*ac")), ord("a"))
>>> sorted(write(regex) for (regex,) in derivative)
['[a-b]*ac', 'c']

Lookaround needs "and" and "not" too. So a derivative here is a `Formula`: a condition on the whole
rest of the text, in disjunctive normal form. It is an "or" of clauses, each an "and" of literals.
A literal is a regex that the rest must match, or a formula that the rest must *not* satisfy.
A lookahead adds a literal to its clause. A lookbehind is answered by the `LookbehindContext`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from playground.automata.regex import tree
from playground.automata.regex.tree import ANYTHING, EMPTY, Chars, Node, seq
from playground.core.timeouts.deadline import check_deadline

Formula: TypeAlias = "frozenset[frozenset[Node | Formula]]"
TRUE: Formula = frozenset([frozenset()])
FALSE: Formula = frozenset()  # The only formula that is falsy in Python.


def matching(node: Node) -> Formula:
    """The condition that the rest of the text matches `node`."""
    if isinstance(node, tree.Intersection):
        formula = negation(either(map(matching, node.excluded)))
        for required in node.required:
            formula = both(formula, matching(required))
        return formula
    if node is ANYTHING or node is tree.NOTHING:
        return TRUE if node is ANYTHING else FALSE
    return frozenset([frozenset([node])])


def starting_with(node: Node) -> Formula:
    return matching(seq(_without_optional_end(node), ANYTHING))


def either(formulas: Iterable[Formula]) -> Formula:
    clauses = FALSE.union(*formulas)
    return TRUE if clauses >= TRUE else clauses


def both(left: Formula, right: Formula) -> Formula:
    if left == TRUE or right == TRUE:
        return right if left == TRUE else left
    clauses: set[frozenset[Node | Formula]] = set()
    for one in left:
        check_deadline()
        clauses.update(one | other for other in right)
    return frozenset(clauses)


def negation(formula: Formula) -> Formula:
    """By De Morgan's law: one clause, which negates each clause of `formula`."""
    if formula in (TRUE, FALSE):
        return FALSE if formula else TRUE
    return frozenset([frozenset(frozenset([clause]) for clause in formula)])


class Monomial(NamedTuple):
    """One way to begin a regex: read a character of `first`, then match `rest`.

    `first` is None for the way that matches the empty text. `condition` is what the lookaheads
    passed so far require of the text from here on.
    """

    first: Chars | None
    rest: Node
    condition: Formula

    def then(self, following: Node) -> Monomial:
        return Monomial(self.first, seq(self.rest, following), self.condition)


_EPSILON = Monomial(None, EMPTY, TRUE)


@dataclass(eq=False)
class LookbehindContext:
    """All that a derivative needs to know about the text so far. With no lookbehind, nothing.

    For each `(?<=X)`, `lookbehinds` has the derivative of `.*X` by the text so far. The lookbehind
    holds wherever that derivative matches the empty text.
    """

    lookbehinds: dict[Node, Formula]
    _interned: dict[tuple[Formula, ...], LookbehindContext] = field(default_factory=dict)
    _linear_forms: dict[Node, tuple[Monomial, ...]] = field(default_factory=dict)
    _after: dict[int, LookbehindContext] = field(default_factory=dict)

    @staticmethod
    def at_start(*patterns: Node) -> LookbehindContext:
        nodes = tree.descendants(*patterns)
        bodies = (node.body for node in nodes if isinstance(node, tree.Lookaround) and node.behind)
        return LookbehindContext({body: matching(seq(ANYTHING, body)) for body in bodies})

    def after(self, code: int) -> LookbehindContext:
        if not self.lookbehinds:
            return self
        if code not in self._after:
            derived = {body: self.derive(f, code) for body, f in self.lookbehinds.items()}
            context = LookbehindContext(derived, self._interned)
            self._after[code] = self._interned.setdefault(tuple(derived.values()), context)
        return self._after[code]

    def derive(self, formula: Formula, code: int) -> Formula:
        """The derivative by a character, given as its code point."""
        clauses = []
        for clause in formula:
            check_deadline()
            # "Not A and not B" is derived as "not (A or B)", so that A can subsume B.
            negated = either(literal for literal in clause if not isinstance(literal, Node))
            conjunction = negation(self.derive(negated, code)) if negated else TRUE
            for literal in clause:
                if isinstance(literal, Node):
                    derived = either(
                        both(matching(rest), self.derive(condition, code))
                        for first, rest, condition in self.linear_form(literal)
                        if first is not None and code in first
                    )
                    conjunction = both(conjunction, derived)
            clauses.append(conjunction)
        return _without_subsumed(either(clauses))

    def nullable(self, formula: Formula) -> bool:
        """Whether the condition holds if the text ends here."""
        return any(all(map(self._literal_nullable, clause)) for clause in formula)

    def _literal_nullable(self, literal: Node | Formula) -> bool:
        if not isinstance(literal, Node):
            return not self.nullable(literal)
        if literal.plain:
            return literal.nullable
        monomials = self.linear_form(literal)
        return any(first is None and self.nullable(condition) for first, _, condition in monomials)

    def char_sets(self, *formulas: Formula) -> frozenset[Chars]:
        """The character sets on which the formulas' derivatives and the next context depend."""
        found: set[Chars] = set()
        pending = [*formulas, *self.lookbehinds.values()]
        while pending:
            for literal in {literal for clause in pending.pop() for literal in clause}:
                if not isinstance(literal, Node):
                    pending.append(literal)
                    continue
                for first, _, condition in self.linear_form(literal):
                    if first is not None:
                        found.add(first)
                        if condition != TRUE:
                            pending.append(condition)
        return frozenset(found)

    def linear_form(self, node: Node) -> tuple[Monomial, ...]:
        """Antimirov's linear form: every way to begin `node`, in the order that `re` tries them."""
        if node not in self._linear_forms:
            check_deadline()
            possible = (monomial for monomial in self._expand(node) if monomial.condition)
            self._linear_forms[node] = tuple(dict.fromkeys(possible))
        return self._linear_forms[node]

    def _expand(self, node: Node) -> list[Monomial]:
        match node:
            case Chars():
                return [Monomial(node, EMPTY, TRUE)] if node.ranges else []
            case tree.Seq():
                return self._expand_sequence(node.head, node.tail)
            case tree.Alt():
                return [m for option in node.options for m in self.linear_form(option)]
            case tree.Repeat():
                return self._expand_repeat(node)
            case tree.Lookaround(behind=True):
                found = self.nullable(self.lookbehinds[node.body])
                return [_EPSILON] if found != node.negated else []
            case tree.Lookaround():
                ahead = starting_with(node.body)
                return [Monomial(None, EMPTY, negation(ahead) if node.negated else ahead)]
            case tree.MultipleOf(divisor=divisor, remainder=remainder):
                remainders = ((remainder * 10 + digit) % divisor for digit in range(10))
                rests = (tree.multiple_of(divisor, new, node.target) for new in remainders)
                digits = [Monomial(tree.one_of(str(d)), rest, TRUE) for d, rest in enumerate(rests)]
                return [*digits, _EPSILON] if node.nullable else digits
        if node is not EMPTY:
            raise TypeError(f"{type(node).__name__} has no derivative.")
        return [_EPSILON]

    def _expand_repeat(self, node: tree.Repeat) -> list[Monomial]:
        most = None if node.most is None else node.most - 1
        again = tree.repeat(node.body, max(node.least - 1, 0), most, node.lazy)
        if node.least:
            return self._expand_sequence(node.body, again)
        # As in `re`, an iteration that reads nothing is the last.
        body = [m.then(again) if m.first else m for m in self.linear_form(node.body)]
        return [_EPSILON, *body] if node.lazy else [*body, _EPSILON]

    def _expand_sequence(self, head: Node, tail: Node) -> list[Monomial]:
        found: list[Monomial] = []
        # Optional heads are passed in a loop, since recursion would overflow on `a?a?a?…`.
        while head.plain and isinstance(tail, tree.Seq) and self.linear_form(head)[-1] == _EPSILON:
            found += (monomial.then(tail) for monomial in self.linear_form(head)[:-1])
            head, tail = tail.head, tail.tail
        for monomial in self.linear_form(head):
            if monomial.first is not None:
                found.append(monomial.then(tail))
            else:  # The head matches the empty text, so the tail reads the first character.
                for first, rest, condition in self.linear_form(tail):
                    found.append(Monomial(first, rest, both(monomial.condition, condition)))
        return found


def _without_optional_end(node: Node) -> Node:
    """A text starts with `ab+c?` just if it starts with `ab`. One form means fewer DFA states."""
    members = list(tree.items(node))
    while members and members[-1].nullable:
        members.pop()
    if not members:
        return EMPTY
    last = members.pop()
    if isinstance(last, tree.Alt):
        last = tree.alt(*map(_without_optional_end, last.options))
    elif isinstance(last, tree.Repeat):
        all_but_one = tree.repeat(last.body, last.least - 1, last.least - 1)
        last = seq(all_but_one, _without_optional_end(last.body))
    return seq(*members, last)


def _without_subsumed(formula: Formula) -> Formula:
    """Drop each regex whose texts another one of the formula plainly matches too."""
    if len(formula) < 2:
        return formula
    alone = (literal for clause in formula if len(clause) == 1 for literal in clause)
    regexes = [literal for literal in alone if isinstance(literal, Node)]
    subsumed = _after_optional_heads(regexes) | _with_fewer_repeats(regexes)
    return formula.difference(frozenset([node]) for node in subsumed) if subsumed else formula


def _after_optional_heads(regexes: list[Node]) -> set[Node]:
    """`X`, where `a?X` is there. Keeping both makes a row of optional parts quadratic."""
    tails: set[Node] = set()
    for node in regexes:
        while isinstance(node, tree.Seq) and node.head.nullable and node.tail not in tails:
            node = node.tail
            tails.add(node)
    return tails


def _with_fewer_repeats(regexes: list[Node]) -> set[Node]:
    """`a{0,3}X`, where `a{0,5}X` is there.

    A search for `a{1,255}` begins a match at every "a". Keeping a count for each of them would
    make up to 2^255 states, though only the latest matters.
    """
    by_count: dict[tuple[Node, Node], dict[int, Node]] = {}
    for node in regexes:
        head, tail = (node.head, node.tail) if isinstance(node, tree.Seq) else (node, EMPTY)
        if isinstance(head, tree.Repeat) and not head.least and head.most:
            by_count.setdefault((head.body, tail), {})[head.most] = node
    return {nodes[count] for nodes in by_count.values() for count in sorted(nodes)[:-1]}
