"""Reasons for a completion engine: what its code offered instead."""

from __future__ import annotations

from playground.constraints.completion import CompletionEngine
from playground.parsing.lark_engine import LarkCompletionEngine, grammar_of
from playground.parsing.recogniser import Recogniser
from playground.patterns.automaton import State
from playground.reasons.grammar import GrammarNarrator
from playground.reasons.reason import Reason, first_character, listing
from playground.reasons.tracker import Tracker
from playground.vocabulary import unfinished

_SHOWN = 12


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
        strands = (*place.strands, *place.opened)
        states = dict.fromkeys(s for strand in strands for s in place.table.states(strand.state))
        return listing(text for state in states for text in _continuations(state)) or "nothing more"


def _continuations(start: State) -> list[str]:
    """The texts that finish the piece or, where they are many, how they begin."""
    found, pending = [], [("", start)]
    for text, state in pending:
        if text and state.exit:
            found.append(repr(text))
        blocks, targets = state.moves
        ways = [(m, t) for m, t in zip(blocks.members, targets, strict=True) if t and t.live]
        width = sum(high - low + 1 for members, _ in ways for low, high in members.ranges)
        if (
            len(text) > 40
            or width > _SHOWN
            or len(pending) > 60 * _SHOWN
            or state in dict(ways).values()
        ):
            ranges = sorted(r for members, _ in ways for r in members.ranges)
            shown = "".join(_range(*r) for r in ranges[:5]) + "…" * (len(ranges) > 5)
            found += [f"{text!r}[{shown}]" if text else f"[{shown}]"] if ways else []
            continue
        for members, target in ways:
            codes = (code for low, high in members.ranges for code in range(low, high + 1))
            pending += ((text + chr(code), target) for code in codes)
    return found


def _range(low: int, high: int) -> str:
    return "-".join(repr(chr(code))[1:-1] for code in dict.fromkeys([low, high]))
