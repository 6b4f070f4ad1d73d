"""Reasons for a completion engine: what its code offered instead."""

from __future__ import annotations

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex.automaton import State
from playground.automata.regex.tree import chars
from playground.constraints.completion import CompletionEngine
from playground.constraints.explain.grammar import GrammarNarrator
from playground.constraints.explain.reason import Reason, first_character, listing
from playground.constraints.explain.tracker import Tracker
from playground.constraints.lark_engine import LarkCompletionEngine, grammar_of
from playground.core.vocabulary import unfinished

_MOST_NAMED = 100


class CompletionNarrator:
    def __init__(self, engine: CompletionEngine, tracker: Tracker) -> None:
        self._name = engine.describe().source
        self._tracker = tracker
        self._plain: tuple[Tracker, GrammarNarrator] | None = None
        if isinstance(engine, LarkCompletionEngine):
            grammar = grammar_of(engine)
            plain = Tracker(lambda: Recogniser(grammar.syntax))
            self._plain = plain, GrammarNarrator(grammar, plain)

    def active(self, prefix: bytes) -> Reason:
        offer = self._offer(prefix)
        return Reason(f"{self._name} offers {offer}", offer)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        opening = self._name
        if self._plain and self._plain[0].position(prefix):
            count, may_end = self._plain[0].read(prefix, rest[:1])
            if not (count if rest else may_end):
                return Reason(self._plain[1].refused(prefix, rest).text)
            opening = f"the grammar allows it, but {self._name}"
        offer = self._offer(prefix)
        if not rest:
            return Reason(
                f"{opening} says that the text is not complete, and offers {offer}", offer
            )
        return Reason(f"{opening} offers {offer}, not {first_character(prefix, rest)}", offer)

    def _offer(self, prefix: bytes) -> str:
        place = self._tracker.position(prefix.removesuffix(unfinished(prefix)))
        named, vague = [], []
        for strand in (*place.strands, *place.opened):
            piece = strand.piece.decode()
            for state in place.table.states(strand.state):
                texts = _continuations(state)
                named += [repr(piece + text) for text in texts or ()]
                vague += [_beginnings(state)] if texts is None else []
        return listing(named + vague) or "nothing more"


def _continuations(start: State) -> list[str] | None:
    """The texts that finish the piece, or None if they are too many to name."""
    found, pending = [], [("", start)]
    while pending:
        text, state = pending.pop()
        if text and state.exit:
            found.append(text)
        steps = [(r, target) for members, target in state.ways() for r in members.ranges]
        width = sum(high - low + 1 for (low, high), _ in steps)
        if len(found) + len(pending) + width > _MOST_NAMED or len(text) > _MOST_NAMED:
            return None
        pending += ((text + chr(c), t) for (low, high), t in steps for c in range(low, high + 1))
    return sorted(found)


def _beginnings(state: State) -> str:
    ranges = chars(r for members, _ in state.ways() for r in members.ranges).ranges
    return "[" + "".join(_range(*r) for r in ranges[:5]) + "…" * (len(ranges) > 5) + "]…"


def _range(low: int, high: int) -> str:
    return "-".join(repr(chr(code))[1:-1] for code in dict.fromkeys([low, high]))
