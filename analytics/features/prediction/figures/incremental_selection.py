"""Incremental selection curves: a panel for each classifier, and a line for each ranker."""

from collections.abc import Mapping, Sequence

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.lines import line
from cohortlens.analytics.methods.arrays import Floats


def incremental_figure(
    areas: Floats,
    sizes: Sequence[int],
    rankers: Mapping[str, str],
    classifiers: Sequence[str],
    peak: Sequence[int],
    held_out: float,
    *,
    table: str,
    caption: str,
) -> Figure:
    """`areas` and `peak` go by size, ranker and classifier. `rankers` gives each one's colour."""
    x, share = np.array(sizes), 1 / len(classifiers)
    low, high = min(float(areas.min()), held_out, 0.5), max(float(areas.max()), held_out, 0.55)
    ticks = [size for size in sizes if len(classifiers) < 3 or size in (1, 2, 5, 20, 50, 100)]
    traces: list[Spec] = []
    layout: Spec = {
        "margin": {"l": 60, "r": 12, "t": 62, "b": 50},
        "dragmode": False,
        "showlegend": True,
        "legend": {"y": 1.09},
        "yaxis": {"title": {"text": "Cross-validated AUC"}, "range": [low - 0.02, high + 0.02]}
        | {"showgrid": True, "fixedrange": True},
        "annotations": [],
    }
    for panel, classifier in enumerate(classifiers):
        suffix = str(panel + 1) if panel else ""
        layout[f"xaxis{suffix}"] = {
            "domain": [panel * share, (panel + 1) * share - 0.02],
            "title": {"text": "Top features"},
            "type": "log",
            "tickvals": ticks,
            "tickangle": 0,
            "fixedrange": True,
            "anchor": "y",
        }
        own = [
            line(
                text(name),
                x,
                areas[:, index, panel].round(4),
                colour,
                text(name) + ", top %{x}: %{y:.3f}",
                width=1.6,
            )
            | {"mode": "lines+markers", "marker": {"size": 4}}
            for index, (name, colour) in enumerate(rankers.items())
        ]
        own.append(line("Held-out score", x[[0, -1]], np.full(2, held_out), theme.INK, width=1, dash="dash"))
        if panel == peak[2]:
            ring = {"symbol": "circle-open", "size": 13, "color": theme.INK, "line": {"width": 2}}
            own.append(
                {"name": "Peak", "x": [sizes[peak[0]]], "y": [float(areas[tuple(peak)])], "mode": "markers"}
            )
            own[-1] |= {"marker": ring, "hoverinfo": "skip", "showlegend": False}
        traces += [
            {"xaxis": f"x{suffix}", "showlegend": not panel, "legendgroup": one["name"]} | one for one in own
        ]
        place = {"xref": f"x{suffix} domain", "x": 0.5, "yref": "paper", "y": 1, "yanchor": "bottom"}
        layout["annotations"].append(place | {"text": f"<b>{text(classifier)}</b>"})
    return Figure("Selection curves", traces, layout, table=table, caption=caption)
