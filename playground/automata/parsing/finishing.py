"""Whether a text can still be finished, in a grammar whose terminals can block each other.

In `start: INT INT | INT "x"` the first option is void, as the first INT takes every digit. The
parser alone cannot see that, so the rules are run over the lexer's boundaries.
"""

from __future__ import annotations

from collections.abc import Iterator

from playground.automata.parsing.earley import Column
from playground.automata.parsing.lexicon import Boundaries, Lexicon
from playground.automata.parsing.rules import END
from playground.automata.regex.automaton import Boundary
from playground.automata.regex.search import reaches
from playground.core.timeouts.deadline import tick

# A rule has just ended at the boundary, and began in the column. No column: the text is whole.
_Ended = tuple[Column | None, str, Boundary]
_BUDGET = 1_000_000


class Finishing:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._known: dict[_Ended, bool] = {}
        self._verdicts: dict[tuple[Column, Boundary], bool] = {}
        boundaries = {boundary for _, boundary in lexicon.junctions}
        self._leads: dict[tuple[str, Boundary], Boundaries] = {
            (terminal, boundary): lexicon.reach(terminal, boundary)
            for last, boundary in lexicon.junctions
            for terminal in lexicon.rules.follow[last]
        }
        changed = True
        while changed:
            changed = False
            for name, body in lexicon.rules.productions:
                for boundary in boundaries:
                    known = self._leads.get((name, boundary), frozenset())
                    if not (ends := self._through(body, boundary)) <= known:
                        self._leads[name, boundary], changed = known | ends, True

    def possible(self, column: Column, boundary: Boundary) -> bool:
        """Whether some text finishes the open rules from this boundary."""
        if (column, boundary) not in self._verdicts:
            ended: list[_Ended] = [(None, "", boundary)] * column.accepting
            for origin, group in column.entries.items():
                for rule, rest in group.items:
                    ended += ((origin, rule, end) for end in self._through(rest, boundary))
            self._verdicts[column, boundary] = any(
                reaches(start, self._outward, self._is_whole, self._known, _BUDGET)
                for start in ended
            )
        return self._verdicts[column, boundary]

    def _through(self, symbols: tuple[str, ...], boundary: Boundary) -> Boundaries:
        tick()
        ends = frozenset([boundary])
        for symbol in symbols:
            ends = frozenset().union(*(self._leads.get((symbol, end), ()) for end in ends))
        return ends

    def _outward(self, ended: _Ended) -> Iterator[_Ended]:
        column, rule, boundary = ended
        for item, origin in column.waiting_for(rule) if column else ():
            yield from ((origin, item.rule, end) for end in self._through(item.rest[1:], boundary))

    def _is_whole(self, ended: _Ended) -> bool:
        return ended[0] is None and bool(self._lexicon.reach(END, ended[2]))
