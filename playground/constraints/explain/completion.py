"""Reasons for a completion engine, which list what its code offers at that point."""

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.parsing.tracker import Tracker
from playground.automata.regex.dfa import DFAState
from playground.automata.regex.tree import chars
from playground.constraints.completion import CompletionEngine
from playground.constraints.explain.grammar import GrammarNarrator
from playground.constraints.explain.reason import Reason, first_character, listing
from playground.constraints.lark_completion import LarkCompletionEngine, grammar_of
from playground.core.vocabulary import partial_char

_MAX_NAMED = 100


class CompletionNarrator:
    def __init__(self, engine: CompletionEngine, tracker: Tracker) -> None:
        self._name = engine.describe().source
        self._tracker = tracker
        # An engine that narrows a grammar: a refusal is put down to the grammar where it can be.
        self._grammar: tuple[Tracker, GrammarNarrator] | None = None
        if isinstance(engine, LarkCompletionEngine):
            grammar = grammar_of(engine)
            parser = Tracker(lambda: Recogniser(grammar.syntax))
            self._grammar = parser, GrammarNarrator(grammar, parser)

    def active(self, prefix: bytes) -> Reason:
        offer = self._offer(prefix)
        return Reason(f"{self._name} offers {offer}", offer)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        opening = self._name
        if self._grammar:
            parser, narrator = self._grammar
            if parser.position(prefix):
                bytes_read, may_end = parser.read(prefix, rest[:1])
                if not (bytes_read if rest else may_end):
                    # The spans are dropped, as an engine has no source for them to point into.
                    return Reason(narrator.refused(prefix, rest).text)
                opening = f"the grammar allows it, but {self._name}"
        offer = self._offer(prefix)
        if not rest:
            opening += " says that the text is not complete, and"
            return Reason(f"{opening} offers {offer}", offer)
        return Reason(f"{opening} offers {offer}, not {first_character(prefix, rest)}", offer)

    def _offer(self, prefix: bytes) -> str:
        """The offered texts where they are few, and else the characters that they begin with."""
        position = self._tracker.position(prefix.removesuffix(partial_char(prefix)))
        named: list[str] = []
        vague = []
        for match in (*position.matches, *position.opened):
            piece = match.piece.decode()
            for state in position.table.states(match.state):
                if (texts := _completions(state)) is None:
                    vague.append(_first_characters(state))
                else:
                    named += (repr(piece + text) for text in texts)
        return listing(named + vague) or "nothing more"


def _completions(start: DFAState) -> list[str] | None:
    """The texts that lead from a state to acceptance, or None if they are too many to name."""
    found = []
    pending = [("", start)]
    while pending:
        text, state = pending.pop()
        if text and state.exit:
            found.append(text)
        steps = [(r, target) for members, target in state.live_edges() for r in members.ranges]
        width = sum(high - low + 1 for (low, high), _ in steps)
        if len(found) + len(pending) + width > _MAX_NAMED or len(text) > _MAX_NAMED:
            return None
        pending += ((text + chr(c), t) for (low, high), t in steps for c in range(low, high + 1))
    return sorted(found)


def _first_characters(state: DFAState) -> str:
    ranges = chars(r for members, _ in state.live_edges() for r in members.ranges).ranges
    listed = "".join(_range(low, high) for low, high in ranges[:5])
    return f"[{listed}…]…" if len(ranges) > 5 else f"[{listed}]…"


def _range(low: int, high: int) -> str:
    return "-".join(repr(chr(code))[1:-1] for code in dict.fromkeys([low, high]))
