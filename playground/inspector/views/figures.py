"""A run, a step and a set of particles as plotly figures, for a notebook."""

import html

import plotly.graph_objects as go

from playground.analysis.export import Run, trace_of
from playground.analysis.smc import SmcResult
from playground.core.errors import InputError
from playground.core.trace import Step
from playground.inspector.views import candidates, distortion, server, timeline

# Python cannot know the notebook's theme, so a figure is clear, with greys that read on any page.
# A named template would add its 7 kB to every figure in a saved notebook.
_CLEAR = "rgba(0,0,0,0)"
_AXIS = {"gridcolor": "rgba(128,128,128,0.2)", "zerolinecolor": "rgba(128,128,128,0.5)"}
_PLAIN = go.layout.Template(
    layout={
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "font_color": "#777b82",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)
_HATCHED = {"color": "#d55e00", "pattern": {"shape": "/", "fillmode": "overlay", "size": 6}}


def timeline_figure(run: Run) -> go.Figure:
    """The page's timeline for a session or a trace: pruned mass, allowed tokens and time."""
    steps = trace_of(run).steps
    columns = [timeline.points(step) for step in steps]
    is_remote = any(map(server.is_remote, steps))
    data = [
        {
            **series,
            "x": [step.index for step in steps],
            "y": [column[series["meta"]].y for column in columns],
            "hovertext": [column[series["meta"]].hover for column in columns],
        }
        for series in timeline.series()
        if is_remote or series["meta"] not in timeline.REMOTE_SERIES
    ]
    figure = go.Figure(data, {**timeline.layout(), "template": _PLAIN, "height": 320})
    figure.update_layout(margin_b=56, xaxis_range=[-0.5, max(1, len(steps)) - 0.5])
    return figure.update_xaxes(tick0=0, dtick=1 + len(steps) // 25)


def candidates_figure(step: Step) -> go.Figure:
    """A step's likeliest tokens: the model's probability of each, and its share after the mask."""
    if not isinstance(step, Step):
        raise InputError(f"A {type(step).__name__} is not a step.", hint="Pass session.steps[i].")
    rows = [candidates.candidate_view(step, c) for c in candidates.shown(step)]
    figure = go.Figure(layout={"template": _PLAIN, "height": 110 + 34 * len(rows)})
    masked = [i for i, row in enumerate(rows) if row.status in candidates.REFUSED]
    allowed = [i for i in range(len(rows)) if i not in masked]
    for name, group, indexes, marker in (
        ("model, masked", "before", masked, _HATCHED),
        ("model, allowed", "before", allowed, {"color": "#9cc3e6"}),
        ("after the mask", "after", allowed, {"color": "#1a6fb5"}),
    ):
        figure.add_bar(
            name=name,
            y=indexes,
            x=[getattr(rows[i], group) for i in indexes],
            text=[html.escape(getattr(rows[i], f"{group}_text")) for i in indexes],
            marker=marker,
            offsetgroup=group,
        )
    figure.update_traces(orientation="h", textposition="outside", hoverinfo="name+text")
    labels = [html.escape(row.token.label, quote=False) for row in rows]
    return figure.update_layout(
        xaxis={"range": [0, 1.1], "tickvals": [0, 0.25, 0.5, 0.75, 1], "tickformat": ".0%"},
        yaxis={"tickvals": list(range(len(rows))), "ticktext": labels, "autorange": "reversed"},
        yaxis_showgrid=False,
        yaxis_zeroline=False,
        yaxis_automargin=True,
        legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
        margin={"t": 40, "b": 30, "l": 60, "r": 10},
    )


def particles_figure(result: SmcResult) -> go.Figure:
    """Each particle's token and weight at each step, and who was copied or dropped in between."""
    if not isinstance(result, SmcResult):
        raise InputError(
            f"A {type(result).__name__} has no particles.", hint="Pass pg.smc(session)."
        )
    figure = go.Figure(distortion.particles_chart(result.rounds)).update_layout(template=_PLAIN)
    # Plotly would outline the labels in white, which blurs them on a dark page.
    return figure.update_traces(textfont={"shadow": "none", "color": "#1a7fd5", "weight": "bold"})
