"""Particles as a plotly figure: a row each, a column for each step, and a dot for each weight."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from playground.analysis.smc import Round
from playground.core.vocabulary import Token
from playground.inspector.views import numbers
from playground.inspector.views.tokens import token_view

# Each trace's `meta` names the renderer's colour, which replaces this one to suit the theme.
_COLOURS = {"allowed": "#1a6fb5", "pruned": "#d55e00", "line": "#d8dce3", "text": "#1b2230"}
_LABELS_A_COLUMN = 18
_LONGEST_LABEL = 10
_Point = tuple[float, float]


def figure(rounds: Sequence[Round]) -> dict[str, Any]:
    count = len(rounds[0].weights)
    ticks = [f"step {i}<br>{round.effective:.0f} effective" for i, round in enumerate(rounds)]
    if rounds[-1].parents:  # Only finished particles were copied, and the copies need a column.
        rounds = [*rounds, Round((None,) * count, (1 / count,) * count, count, None)]
        ticks.append("all stopped")
    axis = {"fixedrange": True, "zeroline": False, "showgrid": False}
    steps = {"tickvals": list(range(len(rounds))), "ticktext": ticks, "tickangle": 0}
    layout = {
        "height": 76 + min(max(8 * count, 80), 320),
        "margin": {"l": 8, "r": 8, "t": 28, "b": 40},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemclick": False},
        "hovermode": "closest",
        "xaxis": axis | steps | {"range": [-0.25, len(rounds) - 0.1]},
        "yaxis": axis | {"range": [count * 1.05, -1 - count * 0.05], "showticklabels": False},
    }
    return {"data": [*_lines(rounds), *_dots(rounds), _labels(rounds)], "layout": layout}


def _lines(rounds: Sequence[Round]) -> list[dict[str, Any]]:
    kept: list[_Point | None] = []
    copied: list[_Point | None] = []
    for step, round in enumerate(rounds[:-1]):
        for child, parent in enumerate(round.parents or range(len(round.weights))):
            (copied if round.parents else kept).extend([(step, parent), (step + 1, child), None])
    return [
        _trace(kept, "line", mode="lines", showlegend=False),
        _trace(copied, "pruned", mode="lines", name="resampled", opacity=0.55),
    ]


def _dots(rounds: Sequence[Round]) -> list[dict[str, Any]]:
    count, traces = len(rounds[0].weights), []
    cells = [(s, i, round) for s, round in enumerate(rounds) for i in range(count)]
    for name, colour, symbol, survives in (
        ("a particle, sized by weight", "allowed", "circle", True),
        ("dropped", "pruned", "x-thin", False),
    ):
        own = [(s, i, r) for s, i, r in cells if (not r.parents or i in r.parents) == survives]
        even = min(7, 200 / count)
        sizes = [max(2, even * math.sqrt(r.weights[i] * count)) for _, i, r in own]
        hover = [
            f"particle {i}, step {s}: {_label(r.tokens[i])}<br>"
            f"weight {html.escape(numbers.probability_percent(r.weights[i]))}"
            for s, i, r in own
        ]
        trace = _trace([(s, i) for s, i, _ in own], colour, mode="markers", name=name)
        edge = {"color": _COLOURS[colour], "width": 0 if survives else 1.2}
        trace["marker"] |= {"symbol": symbol, "size": sizes if survives else even, "line": edge}
        traces.append(trace | {"hovertext": hover, "hoverinfo": "text"})
    return traces


def _labels(rounds: Sequence[Round]) -> dict[str, Any]:
    """Neighbours with the same token share a label, and the heavier label wins a crowded place."""
    points, texts = list[_Point | None](), []
    for step, round in enumerate(rounds):
        count, taken = len(round.tokens), list[float]()
        runs = [
            list(run) for token, run in groupby(range(count), round.tokens.__getitem__) if token
        ]
        for _, run in sorted((-sum(round.weights[i] for i in run), run) for run in runs):
            middle = (run[0] + run[-1]) / 2
            if all(abs(middle - other) >= count / _LABELS_A_COLUMN for other in taken):
                taken.append(middle)
                points.append((step + 0.12, middle))
                texts.append(_label(round.tokens[run[0]]) + f" ×{len(run)}" * (len(run) > 1))
    return _trace(
        points, "text", mode="text", text=texts, textposition="middle right", showlegend=False
    )


def _label(token: Token | None) -> str:
    label = token_view(*token).label if token else "stopped"
    short = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
    return html.escape(short, quote=False)


def _trace(points: Sequence[_Point | None], colour: str, **rest: Any) -> dict[str, Any]:
    paint = {"color": _COLOURS[colour]}
    return {
        "type": "scatter",
        "meta": colour,
        "x": [point and point[0] for point in points],
        "y": [point and point[1] for point in points],
        "line": paint | {"width": 1},
        "marker": paint | {"opacity": 0.9},
        "textfont": paint | {"shadow": "auto", "size": 11},
        "hoverinfo": "skip",
        **rest,
    }
