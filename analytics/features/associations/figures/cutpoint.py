"""The search for a marker's best cut: the statistic along all cuts, and where resamples put the cut."""

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.lines import guide, line, note
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced

_MOST_POINTS = 500
_MOST_BARS = 40


def search_figure(
    cuts: Floats, statistic: Floats, written: str, threshold: float, resampled: Floats, title: str
) -> Figure:
    """`written` is the best cut. That of a marker without effect passes `threshold` one time in twenty."""
    best = int(statistic.argmax())
    shown = np.union1d(evenly_spaced(len(cuts), _MOST_POINTS), [best])
    span = np.append(cuts, resampled)
    margin = 0.03 * (np.ptp(span) or 1)
    ends = np.array([span.min() - margin, span.max() + margin])
    hover = "Cut at ≥ %{x:,.4~r}: statistic %{y:.2f}"
    peak = {
        "name": "best cut",
        "x": [float(cuts[best])],
        "y": [float(statistic[best])],
        "text": [f"Best cut: ≥ {written}"],
        "mode": "markers+text",
        "textposition": "top right" if cuts[best] < ends.mean() else "top left",
        "marker": {"color": theme.ORANGE, "size": 10},
        "hovertemplate": f"{hover}<extra></extra>",
    }
    traces = [
        guide("threshold", ends, threshold, dash="dash"),
        line("statistic", cuts[shown], statistic[shown], hover=hover),
        peak,
        _bars(resampled),
    ]
    fixed = {"fixedrange": True, "showgrid": True}
    layout = {
        "showlegend": False,
        "dragmode": False,
        "xaxis": {
            "title": {"text": text(title, 100, 1)},
            "range": ends.tolist(),
            "anchor": "y2",
            "fixedrange": True,
        },
        "yaxis": fixed
        | {
            "title": {"text": "Log-rank statistic, |z|"},
            "domain": [0.36, 1],
            "range": [0, 1.15 * max(threshold, float(statistic[best]))],
        },
        "yaxis2": fixed | {"title": {"text": "Best in<br>resamples (%)"}, "domain": [0, 0.28], "nticks": 4},
        "annotations": note(
            "Corrected p = 0.05",
            int(cuts[best] < ends.mean()),
            threshold,
            "right" if cuts[best] < ends.mean() else "left",
            yref="y",
            font={"color": theme.MUTED},
        ),
    }
    caption = (
        "Only a peak above the dashed line is significant after correcting for the number of cuts tried. "
        "The bars show how far the best cut moves when the patients are resampled."
    )
    return Figure("All cuts", traces, layout, table="cuts", caption=caption)


def _bars(resampled: Floats) -> Spec:
    places, counts = np.unique(resampled, return_counts=True)
    width = float(np.diff(places).min()) if len(places) > 1 else 0.01
    if np.ptp(places) > 2 * _MOST_BARS * width:
        counts, edges = np.histogram(resampled, _MOST_BARS)
        places, width = (edges[1:] + edges[:-1]) / 2, float(edges[1] - edges[0])
    return {
        "name": "resamples",
        "type": "bar",
        "x": places.tolist(),
        "y": (100 * counts / len(resampled)).tolist(),
        "width": 0.85 * width,
        "yaxis": "y2",
        "marker": {"color": theme.NEUTRAL},
        "hovertemplate": "%{y:.1f}% of resamples near %{x:,.4~r}<extra></extra>",
    }
