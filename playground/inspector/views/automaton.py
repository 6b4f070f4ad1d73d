"""The Automaton tab at one step: what is open, the transitions out, and where to draw each state.

The graph is unfolded into a tree, so that no edges cross. An edge to a state that is already drawn
ends in an `echo`, which is a dashed copy of that state.
"""

from dataclasses import dataclass, replace
from functools import partial

from playground.analysis.automaton import ConstraintState, DfaGraph, Frame, Transition
from playground.analysis.findings.wording import visible
from playground.core import interval
from playground.core.interval import Interval
from playground.core.trace import Step
from playground.inspector.views import numbers
from playground.inspector.views.tokens import TokenView, token_of

_MAX_TRANSITIONS = 12
_CHARACTERS_SHOWN = 14
# The kinds that have no graph show a list of what is open, under one of these titles.
_TITLES = {
    "lark": "Open rules",
    "json_schema": "Open JSON",
    "python": "The piece in progress",
}


@dataclass(frozen=True)
class TransitionView:
    """`model` is its raw probability, and `after` is its `share` of the allowed mass, as text."""

    label: str
    rule: str | None
    model: str
    after: str
    share: float
    taken: bool
    count: str
    tokens: tuple[TokenView, ...]


@dataclass(frozen=True)
class DrawnEdge:
    """An edge that leaves the current state has the `transition` that it stands for."""

    label: str
    transition: TransitionView | None


@dataclass(frozen=True)
class DrawnState:
    """A circle. `edge` leads to it from the circle at the index `parent`, and `loop` to itself."""

    number: int
    accepting: bool
    current: bool
    echo: bool
    left_out: int
    column: int
    parent: int | None
    edge: DrawnEdge
    loop: DrawnEdge | None = None
    row: float = 0


@dataclass(frozen=True)
class AutomatonView:
    kind: str
    step: int
    title: str
    note: str
    frames: tuple[Frame, ...]
    transitions: tuple[TransitionView, ...]
    pruned: str
    states: tuple[DrawnState, ...]


def automaton_view(state: ConstraintState, step: Step) -> AutomatonView:
    total = sum(transition.probability for transition in state.ways)
    unlisted = sum(transition.mass.width for transition in state.ways)
    unsure = min(unlisted, max(0.0, step.allowed_mass - total))
    view_of = partial(_transition_view, total=total, unsure=unsure, step=step)
    if (graph := state.graph) is None:
        title = _TITLES.get(state.kind, "Open in the reply")
    else:
        title = "The whole automaton" if graph.whole else "Near the current state"
    note = "" if state.exact else "The mask is inexact, so this allows more than the constraint."
    return AutomatonView(
        kind=state.kind,
        step=step.index,
        title=title,
        note=note,
        frames=state.frames,
        transitions=tuple(map(view_of, _shortened(state.ways))),
        pruned=numbers.pruned(interval.log_allowed_mass(step)),
        states=_drawn_states(graph, list(map(view_of, state.ways))) if graph else (),
    )


def _shortened(transitions: tuple[Transition, ...]) -> list[Transition]:
    """The likeliest transitions and the one that was taken, and then all the others as one."""
    likeliest, others = transitions[:_MAX_TRANSITIONS], transitions[_MAX_TRANSITIONS:]
    listed = [*likeliest, *(other for other in others if other.taken)]
    if rest := [other for other in others if not other.taken]:
        listed.append(Transition.merged(f"{len(rest):,} more", rest))
    return listed


def _transition_view(
    transition: Transition, total: float, unsure: float, step: Step
) -> TransitionView:
    """All transitions together have `total`, and up to `unsure` more that a server did not list."""
    least = transition.mass.low
    most = min(transition.mass.high, max(least, step.allowed_mass))
    model = numbers.probability(Interval(least, most))
    if not step.exact and model[0].isdigit():
        model = f"≤ {model}"
    if len(transition.token_ids) == step.allowed_count:
        share, after = 1.0, "100%"
    elif unsure:  # The other transitions may have all that was not listed, or none of it.
        share = least / (total + unsure)
        largest_share = most / (most + (total - least)) if most else 0.0
        after = numbers.probability(Interval(share, largest_share))
    else:
        share = least / total if total else 0.0
        after = numbers.probability_percent(share)
    return TransitionView(
        label=transition.label,
        rule=transition.rule,
        model=model,
        after=after,
        share=share,
        taken=transition.taken,
        count=f"{len(transition.token_ids):,}",
        tokens=tuple(map(token_of, transition.likeliest)),
    )


def _drawn_states(graph: DfaGraph, transitions: list[TransitionView]) -> tuple[DrawnState, ...]:
    nodes = {node.number: node for node in graph.nodes}
    states: list[DrawnState] = []
    index_of: dict[int, int] = {}  # By a state's number, where in `states` it is first drawn.

    def draw(number: int, parent: int | None, edge: DrawnEdge) -> None:
        node, echo = nodes[number], number in index_of
        index_of.setdefault(number, len(states))
        current = number == graph.current and not echo
        left_out = 0 if echo else node.left_out
        column = 0 if parent is None else states[parent].column + 1
        states.append(
            DrawnState(number, node.accepting, current, echo, left_out, column, parent, edge)
        )

    # Where the picture does not begin at the start, its first arrow shows the text that led there.
    text = "…" * (len(graph.read) > _CHARACTERS_SHOWN) + visible(graph.read[-_CHARACTERS_SHOWN:])
    draw(graph.nodes[0].number, None, DrawnEdge("" if graph.whole else text, None))
    for edge in graph.edges:
        source = index_of[edge.source]
        drawn = DrawnEdge(edge.label, None if edge.way is None else transitions[edge.way])
        if edge.target == edge.source and states[source].loop is None:
            states[source] = replace(states[source], loop=drawn)
        else:
            draw(edge.target, source, drawn)
    _assign_rows(states, 0, top=0)
    return tuple(states)


def _assign_rows(states: list[DrawnState], index: int, top: float, lowered: bool = False) -> float:
    """Centre a state on its children, from the row `top` down. Returns the first free row."""
    children = [i for i, child in enumerate(states) if child.parent == index]
    free = top
    for child in children:
        free = _assign_rows(states, child, free)
    row = (states[children[0]].row + states[children[-1]].row) / 2 if children else top
    if states[index].loop and row < top + 1 and not lowered:  # A loop needs a row above it.
        return _assign_rows(states, index, top + (top + 1 - row), lowered=True)
    states[index] = replace(states[index], row=row)
    return max(free, top + 1)
