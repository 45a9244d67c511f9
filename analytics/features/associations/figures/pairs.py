"""Two numbers as a scatter plot, and two categories as stacked shares."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.box import group_axis, subtitle_above
from cohortlens.analytics.figures.figure import Figure, Spec, link, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.methods.arrays import Floats, Ints, evenly_spaced

MOST_POINTS = 3000


def scatter_figure(x: Floats, y: Floats, titles: tuple[str, str], subtitle: str, table: str) -> Figure:
    drawn = np.argsort(x, kind="stable")[evenly_spaced(len(x), MOST_POINTS)]
    marker = {"color": theme.BLUE, "size": 6, "opacity": 0.45}
    traces: list[Spec] = [
        {"x": x[drawn], "y": y[drawn], "mode": "markers", "marker": marker, "hoverinfo": "x+y"}
    ]
    if np.ptp(x):
        ends, slope = np.array([x.min(), x.max()]), np.cov(x, y)[0, 1] / x.var(ddof=1)
        line = {"mode": "lines", "line": {"color": theme.INK, "width": 1.5}, "hoverinfo": "skip"}
        traces.append(line | {"x": ends, "y": y.mean() + slope * (ends - x.mean())})
    layout = {
        "showlegend": False,
        "margin": {"l": 70, "r": 20, "t": 34, "b": 56},
        "xaxis": {"title": {"text": text(titles[0], 90, 1)}},
        "yaxis": {"title": {"text": text(titles[1], 48)}},
        "annotations": subtitle_above(subtitle),
    }
    thinned = f" {MOST_POINTS:,} of the {len(x):,} points are drawn." * (len(x) > MOST_POINTS)
    return Figure(
        "Scatter plot", traces, layout, table=table, caption=f"The line is the least-squares fit.{thinned}"
    )


def shares_figure(
    counts: Ints,
    groups: Groups,
    levels: Sequence[str],
    colours: Sequence[str],
    title: str,
    subtitle: str,
    table: str,
) -> Figure:
    """`counts` is levels by groups. Each group's bar adds up to 100%."""
    words = "{0:,} ({1:.0f}%)" if len(groups) <= 5 else "{1:.0f}%"
    shares = 100 * counts / counts.sum(axis=0)
    traces = [
        {
            "type": "bar",
            "name": text(level, 28),
            "x": list(range(len(groups))),
            "y": own_shares,
            "width": 0.62,
            "marker": {"color": colour, "line": {"color": "white", "width": 1}},
            "text": [words.format(n, s) if s >= 5 else "" for n, s in zip(own, own_shares, strict=True)],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hovertext": [f"{text(level)}: {n:,} ({s:.1f}%)" for n, s in zip(own, own_shares, strict=True)],
            "hoverinfo": "text",
            "customdata": [[rule] for rule in groups.filters],
        }
        | ({"meta": link(where=["$0"])} if all(groups.filters) else {})
        for level, colour, own, own_shares in zip(levels, colours, counts, shares, strict=True)
    ]
    legend = {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top", "traceorder": "reversed"}
    layout = {
        "barmode": "stack",
        "showlegend": True,
        "legend": legend | {"title": {"text": text(title, 28, 3)}},
        "margin": {"l": 70, "r": 20, "t": 34, "b": 70},
        "xaxis": group_axis(groups, 660),
        "yaxis": {"title": {"text": "Patients (%)"}, "range": [0, 100], "fixedrange": True},
        "annotations": subtitle_above(subtitle),
    }
    return Figure("Shares", traces, layout, table=table)
