"""Checks that an engine splits a text into terminals as Lark does, and refuses the grammar if not.

llguidance's lexer is greedy, and never backs up. If a grammar has both INT and FLOAT, it reads "1."
as the start of a FLOAT. So it loses "1..2", which Lark reads as INT ".." INT. Reading on past the
end of a terminal is right only where Lark's LALR lexer would do so too.

xgrammar has no lexer, so it would end a terminal wherever it matches, and take too many texts.
"""

from collections.abc import Callable, Iterator
from itertools import product

from playground.automata.graph import reachable
from playground.automata.parsing.bnf import BEGIN, END
from playground.automata.parsing.lexer import Lexer
from playground.automata.regex import tree
from playground.automata.regex.dfa import MAX_SEARCHED_STATES, DFAState
from playground.automata.regex.flatten import pattern_of
from playground.automata.regex.partition import partition
from playground.automata.regex.tree import Chars, Node
from playground.automata.syntax import Syntax
from playground.constraints.refusals import refusal
from playground.core.timeouts.deadline import check_deadline

_Pair = tuple[DFAState, DFAState]


def greedy_patterns(syntax: Syntax, engine: str) -> dict[str, Node]:
    """For a greedy lexer: each terminal as a plain pattern of the texts that `re.match` takes."""
    lexer = Lexer(syntax)
    patterns = _plain_patterns(lexer, engine)
    _GreedyLexerCheck(lexer, engine).check()
    return patterns


def lexerless_patterns(syntax: Syntax, engine: str) -> dict[str, Node]:
    """The same for a parser with no lexer, which lets a terminal stop wherever it matches."""
    lexer = Lexer(syntax)
    patterns = _plain_patterns(lexer, engine)
    starts = {name: lexer.start_state(name, lexer.start_boundary) for name in patterns}
    for name, terminal in syntax.terminals.items():
        following = set(patterns) if name in syntax.ignore else lexer.bnf.follow[name] - {END}
        following.update(syntax.ignore)
        pattern = terminal.pattern
        if name in syntax.ignore and isinstance(pattern, tree.Repeat) and pattern.most is None:
            following.remove(name)  # Two runs of white space are one run.
        accepting = (state for state in starts[name].explore() if state.exit)
        continuing = tree.union(map(_next_chars, accepting))
        for other in sorted(following):
            if tree.overlap(continuing, _next_chars(starts[other])) is not tree.NOTHING:
                what = f"{syntax.terminals[other].label} after {terminal.label}"
                why = "it has no lexer, and would split a text that Lark takes as one terminal"
                raise refusal(engine, what, why, terminal.line)
    return patterns


def _plain_patterns(lexer: Lexer, engine: str) -> dict[str, Node]:
    patterns = {}
    for name, terminal in lexer.syntax.terminals.items():
        if _looks_outside(terminal.pattern):
            why = "it sees one terminal at a time"
            raise refusal(engine, f"the lookaround in {terminal.label}", why, terminal.line)
        pattern: Node | None = terminal.pattern
        if not terminal.text:
            pattern = pattern_of(lexer.start_state(name, lexer.start_boundary))
        if pattern is None or pattern is tree.NOTHING:
            why = "it matches nothing, or is too large to check against Python's way of matching"
            raise refusal(engine, f"the terminal {terminal.label}", why, terminal.line)
        patterns[name] = pattern
    return patterns


def _looks_outside(pattern: Node) -> bool:
    """Whether it has a lookaround, other than at one character that lies inside the terminal."""
    looks = [node for node in tree.descendants(pattern) if isinstance(node, tree.Lookaround)]
    head = next(tree.items(pattern))
    inside = head.plain and not head.nullable
    return not all(inside and look.behind and isinstance(look.body, Chars) for look in looks)


class _GreedyLexerCheck:
    """Runs every two terminals that can be expected together over the same text."""

    def __init__(self, lexer: Lexer, engine: str) -> None:
        self._engine = engine
        self._terminals = terminals = lexer.syntax.terminals
        self._ignored = set(lexer.syntax.ignore)
        self._starts = {name: lexer.start_state(name, lexer.start_boundary) for name in terminals}
        self._first_chars = {name: _next_chars(state) for name, state in self._starts.items()}
        self._follow = {name: set(terminals) for name in (BEGIN, *terminals)}
        for name in self._follow.keys() - self._ignored:
            self._follow[name] = (lexer.bnf.follow[name] - {END}) | self._ignored
        # After each terminal, the bytes on which the greedy lexer might read on, and not end it.
        self._swallowed: dict[str, set[int]] = {name: set() for name in terminals}

    def check(self) -> None:
        self._check_overruns()
        for name, terminal in self._terminals.items():
            for following in sorted(self._follow[name] - self._ignored):
                if not self._can_separate(name, following):
                    what = f"{self._terminals[following].label} after {terminal.label}"
                    why = "its lexer can take the two for one terminal, and walk into a dead end"
                    raise refusal(self._engine, what, why, terminal.line)

    def _check_overruns(self) -> None:
        expected = [self._follow[name] for name in self._follow if name not in self._ignored]
        lalr_pairs: set[tuple[str, str]] = set()  # Those that Lark's LALR lexer expects together.
        for names in set(map(frozenset, expected)):
            for name in names:
                check_deadline()
                lalr_pairs.update(product([name], names))
        queue = sorted(lalr_pairs)
        seen = set(lalr_pairs)
        for short, long in queue:
            can_tie = self._check_pair(short, long, (short, long) in lalr_pairs)
            if can_tie and short != long:
                # One text can be either, so whatever follows either is then expected together.
                new = set(product(self._follow[short], self._follow[long])) - seen
                seen |= new
                queue += sorted(new)

    def _check_pair(self, short: str, long: str, lalr_expects_both: bool) -> bool:
        """Refuse if `long` wrongly reads past the end of `short`. Returns whether they can tie."""
        if tree.overlap(self._first_chars[short], self._first_chars[long]) is tree.NOTHING:
            return False
        follow_chars = tree.union(self._first_chars[name] for name in self._follow[short])
        lark_prefers_long = self._terminals[long].rank < self._terminals[short].rank
        can_tie = False
        start = self._starts[short], self._starts[long]
        for in_short, in_long in reachable([start], _successors, MAX_SEARCHED_STATES):
            if in_short.exit is None:
                continue
            can_tie |= in_long.exit is not None
            # The characters before which Lark ends `short`, and those on which `long` reads on.
            guard_allows = _next_chars(in_short.automaton.following(in_short.exit))
            lark_ends = tree.overlap(follow_chars, guard_allows)
            if lalr_expects_both and lark_prefers_long:
                long_ends = _next_chars(in_long, lambda state: state.exit is not None)
                lark_ends = tree.difference(lark_ends, long_ends)
            reads_on = _lead_bytes(_next_chars(in_long))
            self._swallowed[short] |= reads_on
            if _lead_bytes(lark_ends) & reads_on:
                first = self._terminals[short]
                rival = "a longer match of it" if short == long else self._terminals[long].label
                why = f"its lexer cannot back up to the end of {first.label} after trying {rival}"
                raise refusal(self._engine, f"the terminal {first.label}", why, first.line)
        return can_tie

    def _can_separate(self, first: str, second: str) -> bool:
        def directly(left: str, right: str) -> bool:
            return not _lead_bytes(self._first_chars[right]) <= self._swallowed[left]

        with_gap = any(directly(first, gap) and directly(gap, second) for gap in self._ignored)
        return with_gap or directly(first, second)


def _successors(pair: _Pair) -> Iterator[_Pair]:
    """The live transitions of the product of two DFAs."""
    for code in partition(pair[0].char_sets() | pair[1].char_sets()).representatives:
        left = pair[0].after(code)
        right = pair[1].after(code) if left and left.live else None
        if left and right and right.live:
            yield left, right


def _next_chars(state: DFAState, wanted: Callable[[DFAState], bool] = bool) -> Chars:
    """The characters that lead from `state` to a live state that is wanted."""
    return tree.union(members for members, target in state.live_edges() if wanted(target))


def _lead_bytes(members: Chars) -> set[int]:
    """The first bytes of the characters. A greedy lexer commits itself on those."""
    ends = ((chr(low).encode()[0], chr(high).encode()[0]) for low, high in members.ranges)
    return {byte for low, high in ends for byte in range(low, high + 1)}
