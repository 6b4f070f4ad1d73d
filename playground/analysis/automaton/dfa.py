"""A regex or a choice as a DFA. A token's transition is the edge that reads its first character."""

from collections.abc import Hashable, Sequence
from functools import cache

from playground.analysis.automaton.result import (
    DfaGraph,
    GraphEdge,
    GraphNode,
    TokenClassifier,
    TransitionLabel,
)
from playground.analysis.findings.wording import visible
from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex import tree
from playground.automata.regex.dfa import DFAState
from playground.automata.regex.parse import parse
from playground.constraints.explain.part_judge import PartJudge
from playground.core.vocabulary import partial_char

_MAX_EDGE_TEXT = 24
_RANGES_SHOWN = 5
_STABLE_NUMBERS = 150  # This many states near the start keep their numbers from step to step.


class DfaClassifier(TokenClassifier):
    """It reads tokens with the table over bytes, and draws the DFA over characters behind it."""

    def __init__(self, judge: PartJudge, prefix: bytes) -> None:
        self._pending = partial_char(prefix)  # The first bytes of an unfinished character.
        self._read = prefix.removesuffix(self._pending)
        (thread,) = judge.tracker.position(self._read)
        reader: Recogniser = judge.tracker.recogniser
        self._table = reader.table
        start_row = reader.start_state("TEXT", reader.lexer.start_boundary)
        self._row = thread.state if self._read else start_row
        (self._start,) = self._table.states(start_row)
        (self._current,) = self._table.states(self._row)
        self._target = cache(self._target_of)
        self._label = cache(self._label_of)

    def classify(self, token: bytes) -> TransitionLabel:
        data = self._pending + token
        utf8_length = 1 + (data[0] >= 0xC0) + (data[0] >= 0xE0) + (data[0] >= 0xF0)
        return self._label(self._target(data[:utf8_length]))

    def graph(self, labels: Sequence[TransitionLabel]) -> DfaGraph:
        ranks = {label.key: rank for rank, label in enumerate(labels)}
        graph = self._draw(self._start, ranks, max_leaves=14, max_depth=8)
        if not graph.whole:
            graph = self._draw(self._current, ranks, max_leaves=10, max_depth=3)
        return graph

    def _target_of(self, character: bytes) -> DFAState | None:
        """None if the bytes are too few to decide among the edges."""
        row = self._row
        for byte in character:
            row = self._table.step(row, byte)
        targets = set(self._table.states(row))
        return targets.pop() if len(targets) == 1 else None

    def _label_of(self, target: DFAState | None) -> TransitionLabel:
        if target is None:
            return TransitionLabel("part of a character")
        text, _ = self._merged_edge(edges_of(self._current)[target], target)
        return TransitionLabel(text, key=target)

    def _draw(
        self, root: DFAState, ranks: dict[Hashable, int], max_leaves: int, max_depth: int
    ) -> DfaGraph:
        """Search breadth first. The page draws the result as a tree, with a row for each leaf."""
        numbers = _state_numbers(self._start)

        def number(state: DFAState) -> int:
            return numbers.setdefault(state, len(numbers))

        nodes, edges = [], []
        depths = {root: 0}
        queue = [root]
        leaves = 1
        for state in queue:
            outgoing = edges_of(state)
            room = max_leaves - leaves + 1 if depths[state] < max_depth else 0
            # A state shows all its edges or none, but the current one shows its likeliest.
            shown = list(outgoing) if len(outgoing) <= room else []
            if state is self._current and not shown:
                shown = sorted(outgoing, key=lambda to: (to not in ranks, ranks.get(to, 0)))[:room]
            leaves += max(0, len(shown) - 1)
            left_out = len(outgoing) - len(shown)
            nodes.append(GraphNode(number(state), state.exit is not None, left_out))
            for successor in shown:
                text, target = self._merged_edge(outgoing[successor], successor)
                rank = ranks.get(successor) if state is self._current else None
                edges.append(GraphEdge(number(state), number(target), text, rank))
                if target not in depths:
                    depths[target] = depths[state] + 1
                    queue.append(target)
        whole = root is self._start and not any(node.left_out for node in nodes)
        current = number(self._current)
        return DfaGraph(tuple(nodes), tuple(edges), current, whole, self._read.decode())

    def _merged_edge(self, characters: tree.Chars, target: DFAState) -> tuple[str, DFAState]:
        """An edge's label and end. A chain of edges with no choice in it becomes one: "Zealand"."""
        text = _only_character(characters)
        if not text:
            return class_label(characters), target
        while len(text) < _MAX_EDGE_TEXT and target is not self._current and not target.exit:
            outgoing = edges_of(target)
            if len(outgoing) != 1 or not (character := _only_character(*outgoing.values())):
                break
            text += character
            (target,) = outgoing
        # On its own, the mark for a space looks too much like a full stop.
        return "a space" if text == " " else visible(text), target


def edges_of(state: DFAState) -> dict[DFAState, tree.Chars]:
    """Each live successor of the state, and the characters that lead to it."""
    blocks, targets = state.transitions
    ranges: dict[DFAState, list[tuple[int, int]]] = {}
    for members, target in zip(blocks.members, targets, strict=True):
        if target and target.live:
            ranges.setdefault(target, []).extend(members.ranges)
    return {target: tree.chars(found) for target, found in ranges.items()}


def class_label(characters: tree.Chars) -> str:
    r"""A set of characters, as a regex would write it.

    >>> class_label(parse("[xa-c]")), class_label(parse("[^ab]")), class_label(parse(r"[\d]"))
    ('[a-cx]', '[^ab]', '\\d')
    """
    ranges = characters.ranges
    if ranges in _named_classes():
        return _named_classes()[ranges]
    caret = "^" if ranges[-1][1] == tree.LAST_CHARACTER else ""
    if caret:
        ranges = tree.complement(characters).ranges
    parts = []
    for low, high in ranges[:_RANGES_SHOWN]:
        ends = [visible(chr(point)) for point in sorted({low, high})]
        parts.append("-".join(ends) if high - low > 1 else "".join(ends))
    return f"[{caret}{''.join(parts)}{'…' if len(ranges) > _RANGES_SHOWN else ''}]"


@cache
def _named_classes() -> dict[tree.Ranges, str]:
    parsed = {name: parse(name) for name in (r"\d", r"\w", r"\s", r"\D", r"\W", r"\S")}
    named = {node.ranges: name for name, node in parsed.items() if isinstance(node, tree.Chars)}
    return {**named, tree.ANY.ranges: "any character"}


def _state_numbers(start: DFAState) -> dict[DFAState, int]:
    numbers = {start: 0}
    queue = [start]
    for state in queue:
        for target in state.successors():
            if target not in numbers and len(numbers) < _STABLE_NUMBERS and target.live:
                numbers[target] = len(numbers)
                queue.append(target)
    return numbers


def _only_character(characters: tree.Chars) -> str:
    """The character of a set that has just one, or else the empty string."""
    (low, high), *others = characters.ranges
    return chr(low) if low == high and not others else ""
