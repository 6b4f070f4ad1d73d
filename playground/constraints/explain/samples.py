"""Random texts that a constraint accepts. They need no model.

A sampler proposes texts, mostly by expanding the grammar at random. It may be wrong, since each
proposal is then given to `check`.
"""

import random
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from playground.automata.parsing.byte_table import DEAD
from playground.automata.regex import tree
from playground.automata.regex.dfa import DFAState, LazyDFA
from playground.automata.syntax import Syntax
from playground.constraints.base import Composite, Constraint
from playground.constraints.completion import CompletionState
from playground.constraints.convert import as_constraint
from playground.constraints.explain.check import check
from playground.constraints.explain.judge import judge_for
from playground.constraints.kinds import kind_of
from playground.constraints.quotes import Quotes
from playground.constraints.relaxation import cover
from playground.constraints.sequences.composite import next_parts
from playground.core.arguments import check_types
from playground.core.errors import OverLimit
from playground.core.timeouts.deadline import check_deadline

_ATTEMPTS_EACH = 60
_LONGEST = 5_000  # Characters of a terminal, or turns of a repeat.
_SYMBOLS = 60  # After so many, each rule takes its shortest way out.
# Characters are drawn from the first of these that the pattern allows, mostly.
_PREFERRED = tuple(
    tree.chars(ranges)
    for ranges in (
        [(0x30, 0x39), (0x41, 0x5A), (0x61, 0x7A)],
        [(0x20, 0x7E)],
        [(0x0A, 0x0A)],
        [(0xA1, 0xFFFD)],
    )
)


@check_types()
def sample_texts(constraint: object, count: int = 5, seed: int | str | None = 0) -> list[str]:
    """Up to `count` different accepted texts. Fewer if more are too hard to hit."""
    checked = as_constraint(constraint)
    rng = random.Random(seed if isinstance(seed, str | None) else int(seed))
    with checked.deadline("Finding texts for"):
        return _accepted_proposals(checked, count, rng)


def _proposer(constraint: Constraint, rng: random.Random) -> Callable[[], str | None]:
    form = constraint.lowered_form()
    if isinstance(form, Composite):
        return _joiner(form, rng)
    sampler = _SAMPLERS.get(kind_of(constraint).name)
    return partial(sampler, constraint, rng) if sampler else _Deriver(constraint, rng).text


def _joiner(form: Composite, rng: random.Random) -> Callable[[], str | None]:
    """Walks the order of the parts at random, and takes a sample of each."""
    samples = cache(lambda name: _accepted_proposals(form.parts[name].constraint, 5, rng))

    def text() -> str | None:
        pieces, rest = [], form.order
        while next_parts(rest) and not (rest.nullable and rng.random() < 0.4):
            check_deadline()
            name, rest = rng.choice(next_parts(rest))
            if not samples(name):
                return None
            pieces.append(rng.choice(samples(name)))
        return "".join(pieces)

    return text


def _accepted_proposals(constraint: Constraint, count: int, rng: random.Random) -> list[str]:
    judge_for(constraint)  # This raises if nothing satisfies it.
    propose = _proposer(constraint, rng)
    found: list[str] = []
    try:
        for _ in range(_ATTEMPTS_EACH * count):
            if len(found) >= count:
                break
            text = propose()
            if text is not None and text not in found and check(constraint, text).ok:
                found.append(text)
    except OverLimit:
        if not found:
            raise
    return found


class _Deriver:
    """Expands rules at random. Terminals that run together are left for `check` to reject."""

    def __init__(self, constraint: Any, rng: random.Random) -> None:
        syntax: Syntax = constraint.syntax
        self._syntax, self._rng = syntax, rng
        self._automaton = LazyDFA()
        self._budget = 0
        self._heights = dict.fromkeys(syntax.terminals, 0.0)
        pending = dict(syntax.rules)
        while pending:  # A rule's height is that of its lowest derivation, or just above.
            for name in reversed(list(pending)):
                if (height := self._height(pending[name])) < float("inf"):
                    self._heights[name] = height + 1
                    del pending[name]

    def text(self) -> str | None:
        self._budget = _SYMBOLS
        pieces, pending = [], [tree.symbol(self._syntax.start)]
        gap = self._rng.choice([" ", " ", ""]) if self._may_skip_a_space() else ""
        while pending:
            check_deadline()
            node = pending.pop()
            if isinstance(node, tree.Repeat) and node.least > _LONGEST:
                return None
            if isinstance(node, tree.Symbol) and node.name in self._syntax.terminals:
                pieces.append(self._terminal(node.name))
            else:
                pending += reversed(self._expansion(node))
        return None if None in pieces else gap.join(filter(None, pieces))

    def _expansion(self, node: tree.Node) -> list[tree.Node]:
        rng, free = self._rng, self._budget > 0
        if isinstance(node, tree.Symbol):
            return [self._syntax.rules[node.name]]
        if isinstance(node, tree.Alt):
            self._budget -= 1
            return [rng.choice(node.options) if free else min(node.options, key=self._height)]
        if isinstance(node, tree.Repeat):
            filler = self._is_filler(node.body)
            extra = rng.choice([0, 1, 1, 2]) if free and rng.random() > 0.9 * filler else 0
            return [node.body] * min(node.least + extra, node.most or node.least + extra)
        return list(tree.children(node))

    def _is_filler(self, node: tree.Node) -> bool:
        """White space and undeclared properties make a schema's examples hard to read."""
        names = (n.name for n in tree.descendants(node) if isinstance(n, tree.Symbol))
        labels = [t.label for name in names if (t := self._syntax.terminals.get(name))]
        return labels == ["white space"] or "a property name" in labels

    def _height(self, node: tree.Node) -> float:
        check_deadline()
        if isinstance(node, tree.Symbol):
            return self._heights.get(node.name, float("inf"))
        heights = [self._height(child) for child in tree.children(node)]
        return 0 if node.nullable else min(heights) if isinstance(node, tree.Alt) else max(heights)

    def _may_skip_a_space(self) -> bool:
        starts = (self._start(name).after(ord(" ")) for name in self._syntax.ignore)
        return any(state and state.exit for state in starts)

    def _start(self, terminal: str) -> DFAState:
        pattern = self._syntax.terminals[terminal].pattern
        return self._automaton.fullmatch(
            pattern if isinstance(pattern, tree.Intersection) else cover(pattern, True)
        )

    def _terminal(self, name: str) -> str | None:
        pattern = self._syntax.terminals[name].pattern
        if self._syntax.terminals[name].irregular_construct:
            return _random_with_references(pattern, self._rng, {})
        return random_match(self._start(name), self._rng)


def random_match(state: DFAState, rng: random.Random) -> str | None:
    """A random way to an exit. Past a few characters it prefers those that end it or move on."""
    text, wanted = "", rng.randint(1, 10)
    seen = {state}
    while len(text) < _LONGEST:
        check_deadline()
        if not state.live:
            return None
        ways = state.live_edges()
        if state.exit and (not ways or len(text) >= wanted or rng.random() < 0.15):
            return text
        if len(text) >= wanted:
            ways = [w for w in ways if w[1].exit] or [w for w in ways if w[1] not in seen] or ways
        members, state = rng.choices(ways, [_weight(members) for members, _ in ways])[0]
        seen.add(state)
        text += _random_character(members, rng)
    return None


def _random_with_references(node: tree.Node, rng: random.Random, groups: dict[str, str]) -> str:
    """For a pattern with references, which no automaton follows: write it part by part."""
    check_deadline()
    if isinstance(node, tree.Chars):
        return _random_character(node, rng)
    if isinstance(node, tree.Irregular):
        name = node.template.partition("(?P")[2][1:].partition(">")[0].partition(")")[0]
        if name and not node.parts:
            return groups.get(name, "")
        groups[name] = _random_with_references(node.parts[0] if name else node.cover, rng, groups)
        return groups[name]
    parts = () if isinstance(node, tree.Lookaround) else tree.children(node)
    if isinstance(node, tree.Alt):
        parts = (rng.choice(parts),)
    elif isinstance(node, tree.Repeat):
        turns = rng.randint(node.least, min(node.least + 4, node.most or node.least + 4))
        parts *= min(turns, _LONGEST)
    return "".join(_random_with_references(part, rng, groups) for part in parts)[:_LONGEST]


def _random_quotation(quotes: Quotes, rng: random.Random) -> str:
    document = rng.choice(quotes.documents)
    words = document["text"].split(" ")
    start = rng.randrange(len(words))
    passage = " ".join(words[start : start + rng.randint(2, 8)])
    return f'It says "{passage}" [{document["title"]}].' if quotes.prose else passage


def _random_completion(engine: Constraint, rng: random.Random) -> str | None:
    """Follow a completion engine from one point to the next."""
    recogniser, text = judge_for(engine).part_at(b"")[0].tracker.recogniser, ""
    position: CompletionState = recogniser.start
    for _ in range(2 * _SYMBOLS):
        opened = (match.state for match in position.opened if match.state != DEAD)
        states = [state for row in opened for state in position.table.states(row)]
        if recogniser.accepts(position) and (not states or rng.random() < 0.4):
            return text
        piece = random_match(rng.choice(states), rng) if states else None
        if piece is None:
            return None
        position, text = recogniser.feed(position, piece.encode()), text + piece
    return None


_SAMPLERS: dict[str, Any] = {"quotes": _random_quotation, "python": _random_completion}
"""The samplers of the kinds that have no grammar to expand."""


@lru_cache(maxsize=1024)
def _tiers(members: tree.Chars) -> list[tree.Chars]:
    return [tree.overlap(members, tier) for tier in _PREFERRED]


def _weight(members: tree.Chars) -> float:
    """An edge is the likelier, the more letters and digits it reads."""
    sizes = (sum(high - low + 1 for low, high in tier.ranges) for tier in _tiers(members))
    plain, printable, *_ = sizes
    return plain + 0.3 * bool(printable) + 0.01


def _random_character(members: tree.Chars, rng: random.Random) -> str:
    pool = next((tier for tier in _tiers(members) if tier.ranges), members)
    low, high = rng.choices(pool.ranges, [high - low + 1 for low, high in pool.ranges])[0]
    return chr(rng.randint(low, high))
