"""The plotly timeline: pruned mass, allowed count and time by phase, against the step.

The renderer is sent `chart()` once, and then one `points(step)` for each step.
"""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any

from playground.core.trace import Step
from playground.inspector.views import intervals
from playground.inspector.views.candidates import token_of
from playground.inspector.views.numbers import duration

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
class Point:
    """`hover` is plotly's markup, in which the token's text is escaped."""

    y: float | None
    hover: str = ""


def chart() -> dict[str, Any]:
    return {"series": series(), "layout": layout()}


def series() -> list[dict[str, Any]]:
    """Plotly traces with no data. `meta` is the key of each in `points`."""
    quiet = {"showlegend": False, "hoverinfo": "text"}
    bar = {"type": "bar", "yaxis": "y", "width": 0.75, "textposition": "none", **quiet}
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
            **quiet,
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
    axis = {"fixedrange": True, "zeroline": False, "tickfont": {"size": 10}, "ticklabelstandoff": 3}
    rows = {"pruned": (0.75, 1.0), "allowed": (0.35, 0.67), "time, ms": (0.0, 0.25)}
    label = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left", "yanchor": "middle"}
    return {
        "margin": {"l": 92, "r": 4, "t": 8, "b": 38, "autoexpand": False},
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


def points(step: Step) -> dict[str, Point]:
    title = f"step {step.index}  <b>{html.escape(token_of(step.chosen).label, quote=False)}</b><br>"
    share = html.escape(intervals.pruned(step))
    aside = "<br>only the end is allowed: left out of the totals" if step.only_end else ""
    aside += "<br>≈ an approximate choice" if step.partial and step.partial.approximate else ""
    pruned = Point(step.pruned_mass, f"{title}{share} pruned{aside}")
    bound = "" if step.exact else "≤ "
    timing = step.timing
    own = timing.sample + timing.statistics
    # A bar is as high as its step was long, so what the pass hid of the mask is left out.
    times = (
        timing.forward,
        timing.network,
        timing.mask - timing.hidden,
        timing.apply,
        timing.advance,
        own,
    )
    seconds = dict(zip(_PHASES, times, strict=True))
    if not step.partial:
        del seconds["time-network"]
    split = [f"{_PHASES[key][0]} {html.escape(duration(t))}" for key, t in seconds.items()]
    if timing.hidden:
        split.append(f"mask, hidden behind the model {html.escape(duration(timing.hidden))}")
    if timing.warm_up:
        split.append("warm-up: left out of the totals")
    phases = {key: Point(seconds[key] * 1000 if key in seconds else None) for key in _PHASES}
    phases["time-model"] = Point(timing.forward * 1000, title + "<br>".join(split))
    return {
        "pruned": Point(None) if step.only_end else pruned,
        "unsure": Point(intervals.unsure(step) if step.partial and not step.only_end else None),
        "only-end": pruned if step.only_end else Point(None),
        "allowed": Point(step.allowed_count, f"{title}{bound}{step.allowed_count:,} allowed"),
        **phases,
    }
