"""A regex or a choice as a deterministic automaton. A token leaves by its first character."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from playground.analysis.automaton.junction import Edge, Frame, Graph, Node
from playground.analysis.findings.wording import visible
from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex import tree
from playground.automata.regex.automaton import State
from playground.automata.regex.parse import parse
from playground.constraints.explain.tracker import Tracker
from playground.core.vocabulary import unfinished

_LONGEST_TEXT = 24
_NUMBERED = 150  # So many states keep their numbers from step to step.
_UNDECIDED = "part of a character"


class _Size(NamedTuple):
    """How much a drawing holds: the ends of its branches, and the edges along one."""

    ends: int
    depth: int


_WHOLE, _NEIGHBOURHOOD = _Size(14, 8), _Size(10, 3)


class StateJunction:
    frames: tuple[Frame, ...] = ()

    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        self._pending = unfinished(prefix)
        self._read = prefix.removesuffix(self._pending)
        (thread,) = tracker.position(self._read)
        reader: Recogniser = tracker.reader
        self._table = reader.table
        start = reader.begin("TEXT", reader.lexicon.begin)
        self._row = thread.state if self._read else start
        (self._start,), (self._current,) = map(self._table.states, (start, self._row))
        self._ways: dict[bytes, Hashable] = {}

    def way_of(self, token: bytes) -> Hashable:
        data = self._pending + token
        character = data[: 1 + (data[0] >= 0xC0) + (data[0] >= 0xE0) + (data[0] >= 0xF0)]
        if character not in self._ways:
            row = self._row
            for byte in character:
                row = self._table.step(row, byte)
            targets = set(self._table.states(row))
            self._ways[character] = targets.pop() if len(targets) == 1 else _UNDECIDED
        return self._ways[character]

    def describe(self, way: State | str) -> tuple[str, str | None]:
        if isinstance(way, str):
            return way, None
        return self._edge(moves_of(self._current)[way], way)[0], None

    def graph(self, ways: Sequence[Hashable]) -> Graph:
        """`ways` come likeliest first, which decides what a neighbourhood has room for."""
        ranks = {way: rank for rank, way in enumerate(ways)}
        whole = self._drawn(self._start, _WHOLE, ranks)
        return whole if whole.whole else self._drawn(self._current, _NEIGHBOURHOOD, ranks)

    def _drawn(self, root: State, size: _Size, ranks: dict[Hashable, int]) -> Graph:
        numbers = _numbers(self._start)
        depths, queue, ends = {root: 0}, [root], 1
        nodes, edges = [], []
        for state in queue:
            moves, here = list(moves_of(state).items()), state is self._current
            room = size.ends - ends + 1 if depths[state] < size.depth else 0
            kept = moves if len(moves) <= room else []
            if here and not kept:
                kept = sorted(moves, key=lambda move: ranks.get(move[0], len(ranks)))[:room]
            number = numbers.setdefault(state, len(numbers))
            nodes.append(Node(number, state.exit is not None, len(moves) - len(kept)))
            ends += max(0, len(kept) - 1)
            for first, members in kept:
                label, target = self._edge(members, first)
                way = ranks.get(first) if here else None
                edges.append(Edge(number, numbers.setdefault(target, len(numbers)), label, way))
                if target not in depths:
                    depths[target] = depths[state] + 1
                    queue.append(target)
        whole = root is self._start and not any(node.left_out for node in nodes)
        current = numbers.setdefault(self._current, len(numbers))
        return Graph(tuple(nodes), tuple(edges), current, whole, self._read.decode())

    def _edge(self, members: tree.Chars, target: State) -> tuple[str, State]:
        """A single character runs on for as long as there is no choice."""
        if not (text := _only(members)):
            return set_label(members), target
        while len(text) < _LONGEST_TEXT and target is not self._current and not target.exit:
            moves = list(moves_of(target).items())
            if len(moves) != 1 or not (character := _only(moves[0][1])):
                break
            text, target = text + character, moves[0][0]
        # On its own, the mark for a space is too like a full stop.
        return "a space" if text == " " else visible(text), target


def moves_of(state: State) -> dict[State, tree.Chars]:
    """Each live state that one character leads to, and the characters that do."""
    blocks, targets = state.moves
    ranges: dict[State, list[tuple[int, int]]] = {}
    for members, target in zip(blocks.members, targets, strict=True):
        if target and target.live:
            ranges.setdefault(target, []).extend(members.ranges)
    return {target: tree.chars(found) for target, found in ranges.items()}


def _numbers(start: State) -> dict[State, int]:
    numbers, queue = {start: 0}, [start]
    for state in queue:
        for target in state.successors():
            if target not in numbers and len(numbers) < _NUMBERED and target.live:
                numbers[target] = len(numbers)
                queue.append(target)
    return numbers


def _only(members: tree.Chars) -> str:
    (low, high), *others = members.ranges
    return chr(low) if low == high and not others else ""


@cache
def _named_sets() -> dict[tree.Ranges, str]:
    parsed = {name: parse(name) for name in (r"\d", r"\w", r"\s", r"\D", r"\W", r"\S")}
    named = {node.ranges: name for name, node in parsed.items() if isinstance(node, tree.Chars)}
    return {**named, tree.ANY.ranges: "any character"}


def set_label(members: tree.Chars) -> str:
    """As a regex would write it, with at most five ranges."""
    ranges = members.ranges
    if ranges in _named_sets():
        return _named_sets()[ranges]
    negated = ranges[-1][1] == tree.LAST_CHARACTER
    if negated:
        edges = [-1, *(point for pair in ranges for point in pair)]
        gaps = zip(edges[::2], edges[1::2], strict=False)
        ranges = tree.chars((low + 1, high - 1) for low, high in gaps if high - low > 1).ranges
    parts = (
        ("-" * (high - low > 1)).join(visible(chr(point)) for point in dict.fromkeys((low, high)))
        for low, high in ranges[:5]
    )
    return f"[{'^' * negated}{''.join(parts)}{'…' * (len(ranges) > 5)}]"
