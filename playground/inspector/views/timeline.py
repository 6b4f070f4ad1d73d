"""The plotly timeline: pruned mass, allowed count and time by phase, against the step.

The renderer is sent `series()` and `layout()` once, and then one `points(step)` for each step.
"""

import html
from dataclasses import dataclass
from typing import Any

from playground.core import interval
from playground.core.trace import Step
from playground.inspector.views import numbers, server
from playground.inspector.views.tokens import token_of

# A series' key is also the CSS variable with which the renderer recolours it for its theme.
_PHASES = {
    "time-model": ("model", "#c3cad5"),
    "time-network": ("network", "#2a9d8f"),
    "time-mask": ("mask", "#6d3fc4"),
    "time-apply": ("apply", "#a583e8"),
    "time-advance": ("advance", "#d04fa6"),
    "time-own": ("sampling, statistics", "#8791a1"),
}
REMOTE_SERIES = ("unsure", "time-network")


@dataclass(frozen=True)
class TimelinePoint:
    """`hover` is plotly's markup, in which the token's text is escaped."""

    y: float | None
    hover: str = ""


def series() -> list[dict[str, Any]]:
    """Plotly traces with no data. A trace's `meta` is its key in `points`."""
    hover_only = {"showlegend": False, "hoverinfo": "text"}
    bar = {"type": "bar", "yaxis": "y", "width": 0.75, "textposition": "none", **hover_only}
    return [
        {**bar, "meta": "pruned", "marker": {"color": "#d55e00"}},
        {
            **bar,
            "meta": "unsure",
            "hoverinfo": "skip",
            "marker": {"color": "#e9b48b", "pattern": {"shape": "x", "size": 5, "solidity": 0.35}},
        },
        {
            **bar,
            "meta": "only-end",
            "marker": {"color": "#8791a1", "pattern": {"shape": "/", "size": 4, "solidity": 0.5}},
        },
        {
            **hover_only,
            "type": "scatter",
            "meta": "allowed",
            "yaxis": "y2",
            "mode": "lines+markers",
            "cliponaxis": False,
            "line": {"width": 1.5},
            "marker": {"color": "#1a6fb5", "size": 4},
        },
        *(
            {
                "type": "bar",
                "meta": key,
                "name": name,
                "yaxis": "y3",
                "textposition": "none",
                "hoverinfo": "text" if key == "time-model" else "skip",
                "marker": {"color": colour},
            }
            for key, (name, colour) in _PHASES.items()
        ),
    ]


def layout() -> dict[str, Any]:
    axis = {
        "fixedrange": True,
        "zeroline": False,
        "tickfont": {"size": 10},
        "ticklabelstandoff": 3,
        "ticklabeloverflow": "allow",  # Otherwise plotly measures every label at every step.
    }
    rows = {"pruned": (0.75, 1.0), "allowed": (0.35, 0.67), "time, ms": (0.0, 0.25)}
    label = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left", "yanchor": "middle"}
    return {
        "margin": {"l": 92, "r": 14, "t": 8, "b": 38, "autoexpand": False},
        "barmode": "stack",
        "bargap": 0.25,
        "hovermode": "x",
        "dragmode": False,
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "traceorder": "normal",
            "xref": "container",
            "yref": "container",
            "x": 1,
            "xanchor": "right",
            "y": 0,
            "yanchor": "bottom",
            "font": {"size": 11},
        },
        "xaxis": {**axis, "anchor": "y3", "showgrid": False, "tickformat": "d"},
        "yaxis": {
            **axis,
            "domain": rows["pruned"],
            "range": [-0.05, 1.05],
            "tickvals": [0, 1],
            "tickformat": ".0%",
        },
        "yaxis2": {
            **axis,
            "domain": rows["allowed"],
            "type": "log",
            "range": [-0.3, 5.6],
            "tickvals": [1, 100, 10_000],
            "ticktext": ["1", "100", "10k"],
        },
        "yaxis3": {**axis, "domain": rows["time, ms"], "rangemode": "tozero", "nticks": 3},
        "annotations": [
            {**label, "text": name, "y": sum(domain) / 2, "xshift": -92, "showarrow": False}
            for name, domain in rows.items()
        ],
    }


def points(step: Step) -> dict[str, TimelinePoint]:
    """The step's point in each series, by the series' key."""
    label = html.escape(token_of(step.chosen).label, quote=False)
    title = f"step {step.index}  <b>{label}</b><br>"
    hover = f"{title}{html.escape(numbers.pruned(interval.log_allowed_mass(step)))} pruned"
    if step.only_end:
        hover += "<br>only the end is allowed: left out of the totals"
    if interval.is_approximate(step):
        hover += "<br>≈ an approximate choice"
    pruned, nothing = TimelinePoint(step.pruned_mass, hover), TimelinePoint(None)
    has_unsure = server.is_remote(step) and not step.only_end
    allowed = numbers.count(interval.allowed_count(step))
    return {
        "pruned": nothing if step.only_end else pruned,
        "unsure": TimelinePoint(server.unsure_mass(step)) if has_unsure else nothing,
        "only-end": pruned if step.only_end else nothing,
        "allowed": TimelinePoint(step.allowed_count, f"{title}{allowed} allowed"),
        **_time_points(step, title),
    }


def _time_points(step: Step, title: str) -> dict[str, TimelinePoint]:
    timing = step.timing
    seconds = {
        "time-model": timing.forward,
        "time-network": timing.network,
        # The stack is as high as the step was long, so what ran during the pass is left out.
        "time-mask": timing.mask - timing.hidden,
        "time-apply": timing.apply,
        "time-advance": timing.advance,
        "time-own": timing.sample + timing.statistics,
    }
    if not server.is_remote(step):
        del seconds["time-network"]
    lines = [f"{_PHASES[key][0]} {numbers.duration(time)}" for key, time in seconds.items()]
    if timing.hidden:
        lines.append(f"mask, hidden behind the model {numbers.duration(timing.hidden)}")
    if timing.warm_up:
        lines.append("warm-up: left out of the totals")
    phases = {
        key: TimelinePoint(seconds[key] * 1000 if key in seconds else None) for key in _PHASES
    }
    hover = title + "<br>".join(map(html.escape, lines))  # One hover text serves the whole stack.
    return phases | {"time-model": TimelinePoint(timing.forward * 1000, hover)}
