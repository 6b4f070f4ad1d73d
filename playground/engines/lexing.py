"""Whether an engine that splits terminals in its own way reads a Lark grammar rightly.

A greedy lexer reads on for as long as any expected terminal can. That is right if, wherever
it reads past the end of one terminal, Lark's own LALR lexer takes the longer terminal too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product

from playground.automata.parsing.lexicon import Lexicon
from playground.automata.parsing.rules import BEGIN, END
from playground.automata.regex import tree
from playground.automata.regex.automaton import SEARCH_BUDGET, State
from playground.automata.regex.flatten import pattern_of
from playground.automata.regex.partition import partition
from playground.automata.regex.search import reachable
from playground.automata.regex.tree import Chars, Node
from playground.automata.syntax import Syntax
from playground.core.timeouts.deadline import tick
from playground.engines.refusals import refusal

_Pair = tuple[State, State]


def greedy_patterns(syntax: Syntax, engine: str) -> dict[str, Node]:
    """For each terminal, a plain pattern of the texts that `re.match` can take. Or a refusal."""
    lexicon = Lexicon(syntax)
    patterns = _patterns(lexicon, engine)
    _Rivalry(lexicon, engine).check()
    return patterns


def lexerless_patterns(syntax: Syntax, engine: str) -> dict[str, Node]:
    """The same for a parser with no lexer, which lets a terminal stop wherever it matches."""
    lexicon = Lexicon(syntax)
    patterns = _patterns(lexicon, engine)
    starts = {name: lexicon.state(name, lexicon.begin) for name in patterns}
    for name, terminal in syntax.terminals.items():
        following = set(patterns) if name in syntax.ignore else lexicon.rules.follow[name] - {END}
        following.update(syntax.ignore)
        run = terminal.pattern
        if name in syntax.ignore and isinstance(run, tree.Repeat) and run.most is None:
            following.remove(name)  # Two runs of white space are one run.
        ended = (state for state in starts[name].explore() if state.exit)
        onward = tree.chars(r for state in ended for r in _leading(state).ranges)
        for other in sorted(following):
            if tree.shared(onward, _leading(starts[other])) is not tree.NOTHING:
                what = f"{syntax.terminals[other].label} after {terminal.label}"
                why = "it has no lexer, and would split a text that Lark takes as one terminal"
                raise refusal(engine, what, why, terminal.line)
    return patterns


def _patterns(lexicon: Lexicon, engine: str) -> dict[str, Node]:
    patterns = {}
    for name, terminal in lexicon.syntax.terminals.items():
        if _looks_outside(terminal.pattern):
            why = "it sees one terminal at a time"
            raise refusal(engine, f"the lookaround in {terminal.label}", why, terminal.line)
        pattern = (
            terminal.pattern if terminal.text else pattern_of(lexicon.state(name, lexicon.begin))
        )
        if pattern is None or pattern is tree.NOTHING:
            why = "it matches nothing, or is too large to check against Python's way of matching"
            raise refusal(engine, f"the terminal {terminal.label}", why, terminal.line)
        patterns[name] = pattern
    return patterns


def _looks_outside(pattern: Node) -> bool:
    """False for a lookbehind of one character that cannot reach before the terminal."""
    looks = [node for node in tree.descendants(pattern) if isinstance(node, tree.Look)]
    opener = next(tree.items(pattern))
    inside = opener.plain and not opener.nullable
    return not all(inside and look.behind and isinstance(look.body, Chars) for look in looks)


class _Rivalry:
    """Runs each two terminals that can be expected together over the same text."""

    def __init__(self, lexicon: Lexicon, engine: str) -> None:
        self._lexicon, self._engine = lexicon, engine
        self._terminals = terminals = lexicon.syntax.terminals
        self._starts = {name: lexicon.state(name, lexicon.begin) for name in terminals}
        self._firsts = {name: _leading(state) for name, state in self._starts.items()}
        ignored = set(lexicon.syntax.ignore)
        self._next = {
            name: set(terminals)
            if name in ignored
            else lexicon.rules.follow[name] - {END} | ignored
            for name in (BEGIN, *terminals)
        }
        self._ignored = ignored
        # After each terminal, the first bytes on which the lexer might read on, not end it.
        self._swallowed: dict[str, set[int]] = {name: set() for name in terminals}

    def check(self) -> None:
        expected = [self._next[name] for name in self._next if name not in self._ignored]
        seen: set[tuple[str, str]] = set()
        for names in set(map(frozenset, expected)):
            for name in names:
                tick()
                seen.update(product([name], names))
        queue, together = sorted(seen), set(seen)
        for short, long in queue:
            if self._race(short, long, (short, long) in together) and short != long:
                # Both can be the same text, so what follows either is then expected together.
                fresh = set(product(self._next[short], self._next[long])) - seen
                seen |= fresh
                queue += sorted(fresh)
        for name, terminal in self._terminals.items():
            for following in sorted(self._next[name] - self._ignored):
                if not self._can_follow(name, following):
                    what = f"{self._terminals[following].label} after {terminal.label}"
                    why = "its lexer can take the two for one terminal, and walk into a dead end"
                    raise refusal(self._engine, what, why, terminal.line)

    def _can_follow(self, first: str, second: str) -> bool:
        def directly(left: str, right: str) -> bool:
            return not _lead_bytes(self._firsts[right]) <= self._swallowed[left]

        apart = any(directly(first, gap) and directly(gap, second) for gap in self._ignored)
        return apart or directly(first, second)

    def _race(self, short: str, long: str, lalr_too: bool) -> bool:
        """Refuses if `long` reads wrongly past `short`. Returns whether they can end together.

        `lalr_too` says that Lark's lexer also expects both, and so may take the longer.
        """
        if tree.shared(self._firsts[short], self._firsts[long]) is tree.NOTHING:
            return False
        following = tree.chars(r for name in self._next[short] for r in self._firsts[name].ranges)
        together = False
        start = self._starts[short], self._starts[long]
        for ended, going in reachable([start], _successors, SEARCH_BUDGET):
            if ended.exit is None:
                continue
            together |= going.exit is not None
            possible = tree.shared(following, _leading(ended.automaton.following(ended.exit)))
            if lalr_too and self._outranks(long, short):
                possible = tree.without(possible, _leading(going, lambda s: s.exit is not None))
            onward = _lead_bytes(_leading(going))
            self._swallowed[short] |= onward
            if _lead_bytes(possible) & onward:
                first, second = self._terminals[short], self._terminals[long]
                rival = "a longer match of it" if short == long else second.label
                why = f"its lexer cannot back up to the end of {first.label} after trying {rival}"
                raise refusal(self._engine, f"the terminal {first.label}", why, first.line)
        return together

    def _outranks(self, long: str, short: str) -> bool:
        return self._terminals[long].rank < self._terminals[short].rank


def _successors(pair: _Pair) -> Iterator[_Pair]:
    for code in partition(pair[0].sets() | pair[1].sets()).samples:
        left = pair[0].after(code)
        right = pair[1].after(code) if left and left.live else None
        if left and right and right.live:
            yield left, right


def _leading(state: State, wanted: Callable[[State], bool] = bool) -> Chars:
    """The characters that lead from `state` to a live state that is wanted."""
    return tree.chars(r for m, target in state.ways() if wanted(target) for r in m.ranges)


def _lead_bytes(members: Chars) -> set[int]:
    """The lexer commits on a character's first byte."""
    ends = ((chr(low).encode()[0], chr(high).encode()[0]) for low, high in members.ranges)
    return {byte for low, high in ends for byte in range(low, high + 1)}
