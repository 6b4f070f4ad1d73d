"""The Automaton tab's view of one step: what is open, the ways out, and where to draw each state.

The graph is unfolded into a tree, so that no edges cross. An edge to a state that is drawn
elsewhere ends in an `echo` of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from playground.analysis.automaton import Frame, Graph, Outlook, Way
from playground.analysis.findings.wording import visible
from playground.core.trace import Step
from playground.inspector.views import intervals
from playground.inspector.views.numbers import probability_percent
from playground.inspector.views.tokens import TokenView, token_view

MOST_WAYS = 12
_READ_SHOWN = 14
_OPEN = {"lark": "Open rules", "json_schema": "Open JSON", "python": "The piece in progress"}
_OPEN |= {"tools": "Open in the reply", "quotes": "Open in the reply"}


@dataclass(frozen=True)
class WayView:
    """`model` is under the raw model, and `after` the way's `share` of the allowed mass."""

    label: str
    rule: str | None
    model: str
    after: str
    share: float
    taken: bool
    count: str
    tokens: tuple[TokenView, ...]


@dataclass(frozen=True)
class Spot:
    """A circle, and the edge that leads to it from the spot with the index `parent`."""

    number: int
    accepting: bool
    current: bool
    echo: bool
    left_out: int
    column: int
    row: float
    parent: int | None
    label: str
    way: WayView | None
    loop: str | None = None
    loop_way: WayView | None = None


@dataclass(frozen=True)
class AutomatonView:
    """`read` is the end of the text before the first spot, where that is not the start."""

    kind: str
    step: int
    title: str
    note: str
    frames: tuple[Frame, ...]
    ways: tuple[WayView, ...]
    pruned: str
    spots: tuple[Spot, ...]
    read: str


def automaton_view(outlook: Outlook, step: Step) -> AutomatonView:
    total = sum(way.probability for way in outlook.ways)
    unsure = min(sum(way.unsure for way in outlook.ways), max(0.0, step.allowed_mass - total))
    views = [_way_view(way, total, unsure, step) for way in outlook.ways]
    listed = [i for i, way in enumerate(outlook.ways) if i < MOST_WAYS or way.taken]
    rows = [views[i] for i in listed]
    if rest := [way for i, way in enumerate(outlook.ways) if i not in listed]:
        token_ids = tuple(token_id for way in rest for token_id in way.token_ids)
        mass, more = sum(way.probability for way in rest), sum(way.unsure for way in rest)
        others = Way(f"{len(rest):,} more", None, mass, False, (), token_ids, more)
        rows.append(_way_view(others, total, unsure, step))
    graph, read = outlook.graph, ""
    if graph is None:
        title = _OPEN[outlook.kind]
    else:
        title = "The whole automaton" if graph.whole else "Near the current state"
        if not graph.whole:
            read = "…" * (len(graph.read) > _READ_SHOWN) + visible(graph.read[-_READ_SHOWN:])
    note = "" if outlook.exact else "The mask is inexact, so this allows more than the constraint."
    pruned = intervals.pruned(step)
    spots = _spots(graph, views) if graph else ()
    return AutomatonView(
        outlook.kind, step.index, title, note, outlook.frames, tuple(rows), pruned, spots, read
    )


def _way_view(way: Way, total: float, unsure: float, step: Step) -> WayView:
    share = way.probability / total if total else 0.0
    most = min(way.probability + way.unsure, max(way.probability, step.allowed_mass))
    model = intervals.share(way.probability, most)
    if not step.exact and model[0].isdigit():
        model = f"≤ {model}"
    after = probability_percent(share)
    if len(way.token_ids) == step.allowed_count:
        share, after = 1.0, "100%"
    elif unsure:  # The other ways may have all that was not listed, or none of it.
        others = total - way.probability
        share = way.probability / (total + unsure)
        after = intervals.share(share, most / (most + others) if most else 0.0)
    tokens = tuple(token_view(*candidate.token) for candidate in way.likeliest)
    count = f"{len(way.token_ids):,}"
    return WayView(way.label, way.rule, model, after, share, way.taken, count, tokens)


def _spots(graph: Graph, ways: list[WayView]) -> tuple[Spot, ...]:
    nodes = {node.number: node for node in graph.nodes}

    def spot(number: int, parent: int | None, label: str, way: WayView | None) -> Spot:
        node, echo = nodes[number], number in homes
        column = 0 if parent is None else spots[parent].column + 1
        homes.setdefault(number, len(spots))
        current, left_out = number == graph.current and not echo, 0 if echo else node.left_out
        return Spot(number, node.accepting, current, echo, left_out, column, 0, parent, label, way)

    homes: dict[int, int] = {}
    spots: list[Spot] = []
    spots.append(spot(graph.nodes[0].number, None, "", None))
    for edge in graph.edges:
        home, way = homes[edge.source], None if edge.way is None else ways[edge.way]
        if edge.target == edge.source and spots[home].loop is None:
            spots[home] = replace(spots[home], loop=edge.label, loop_way=way)
        else:
            spots.append(spot(edge.target, home, edge.label, way))

    def place(index: int, top: float, lowered: bool = False) -> float:
        """Give rows to a spot and all beyond it. Returns the first row that is left free."""
        children = [i for i, child in enumerate(spots) if child.parent == index]
        free = top
        for child in children:
            free = place(child, free)
        row = (spots[children[0]].row + spots[children[-1]].row) / 2 if children else top
        if spots[index].loop is not None and row < top + 1 and not lowered:
            return place(index, top + (top + 1 - row), lowered=True)  # Room for the loop above it.
        spots[index] = replace(spots[index], row=row)
        return max(free, top + 1)

    place(0, 0)
    return tuple(spots)
