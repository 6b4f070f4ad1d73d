"""Remove lookaround and intersection from a regex, for the engines that have neither.

The regex becomes a DFA, which Moore's algorithm minimises. State elimination turns that back into a
regex (Hopcroft, Motwani and Ullman, "Introduction to Automata Theory, Languages, and Computation").

>>> from playground.automata.regex.parse import parse
>>> from playground.automata.regex.write import write
>>> write(flatten(parse("(?!b)[a-c]+")))
'[ac][a-c]*'
"""

from functools import lru_cache

from playground.automata.graph import TooManyStates
from playground.automata.regex import tree
from playground.automata.regex.dfa import DFAState, LazyDFA
from playground.automata.regex.tree import EMPTY, NOTHING, Node, alt, seq
from playground.core.timeouts.deadline import check_deadline

_MAX_STATES = 1_000
_MAX_SIZE = 20_000
_MAX_EDGES = 20_000
_ENTRY, _EXIT = -1, -2  # The two extra states, which are all that elimination leaves.


@lru_cache(maxsize=256)
def flatten(pattern: Node) -> Node | None:
    """A plain pattern for the same whole texts, or None if it would be too large."""
    return pattern if pattern.plain else pattern_of(LazyDFA().fullmatch(pattern))


def pattern_of(start: DFAState) -> Node | None:
    """A plain pattern for the texts that `start` accepts, or None if it would be too large."""
    try:
        states = [state for state in start.explore(_MAX_STATES) if state.live]
    except TooManyStates:
        return None
    if not states:
        return NOTHING
    numbers = _equivalence_classes(states)
    edges = {_ENTRY: {numbers[start]: EMPTY}}
    for state in states:
        edges[numbers[state]] = _edges(state, numbers) | ({_EXIT: EMPTY} if state.exit else {})
    return _eliminate(edges)


def _edges(state: DFAState, numbers: dict[DFAState, int]) -> dict[int, Node]:
    """For each class of states, the characters that lead into it."""
    check_deadline()
    blocks, targets = state.transitions
    edges: dict[int, Node] = {}
    for members, target in zip(blocks.members, targets, strict=True):
        if target in numbers:
            edges[numbers[target]] = _union(edges.get(numbers[target], NOTHING), members)
    return edges


@lru_cache(maxsize=4096)
def _union(left: Node, right: Node) -> Node:
    if left is EMPTY or right is EMPTY:
        return tree.optional(right if left is EMPTY else left)
    return alt(left, right)


def _equivalence_classes(states: list[DFAState]) -> dict[DFAState, int]:
    """Moore's algorithm: split classes by where their states lead, until none splits."""
    numbers = {state: int(state.exit is not None) for state in states}
    while True:
        classes: dict[object, int] = {}
        signatures = ((numbers[s], frozenset(_edges(s, numbers).items())) for s in states)
        refined = [classes.setdefault(signature, len(classes)) for signature in signatures]
        if len(classes) == len(set(numbers.values())):
            return numbers
        numbers = dict(zip(states, refined, strict=True))


def _eliminate(edges: dict[int, dict[int, Node]]) -> Node | None:
    """Remove the states one by one: edges p→s, s→s and s→q become one edge `into loop* out`."""
    sources: dict[int, set[int]] = {state: set() for state in (*edges, _EXIT)}
    for state, targets in edges.items():
        for target in targets:
            sources[target].add(state)

    def cost(state: int) -> int:
        """How much removing the state lengthens the labels. The cheapest goes first."""
        into = [edges[source][state].size for source in sources[state] - {state}]
        out = [label.size for target, label in edges[state].items() if target != state]
        loop = edges[state].get(state, EMPTY).size
        copies = sum(into) * (len(out) - 1) + sum(out) * (len(into) - 1)
        return copies + loop * (len(into) * len(out) - 1)

    costs = {state: cost(state) for state in edges if state != _ENTRY}
    written = 0
    while costs:
        state = min(costs, key=costs.__getitem__)
        del costs[state]
        targets = edges.pop(state)
        loop = tree.repeat(targets.pop(state, NOTHING))
        before = sorted(sources.pop(state) - {state})
        written += len(before) * len(targets)
        if written > _MAX_EDGES:
            return None
        for source in before:
            into = edges[source].pop(state)
            for target, out in targets.items():
                label = _union(edges[source].get(target, NOTHING), seq(into, loop, out))
                if label.size > _MAX_SIZE:
                    return None
                edges[source][target] = label
        for target in targets:
            sources[target] = sources[target] - {state} | set(before)
        costs.update({s: cost(s) for s in (*before, *targets) if s in costs})
    return edges[_ENTRY][_EXIT]
