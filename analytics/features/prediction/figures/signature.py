"""A signature's weights beside their stability, and small panels of curves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.lines import line
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced

_MOST_POINTS = 200
_PANELS_IN_A_ROW = 4


class LabeledRoc(NamedTuple):
    label: str
    x: Floats
    y: Floats
    colour: str


def weights_figure(
    names: Sequence[str],
    weights: Floats,
    stability: Floats,
    *,
    weight_title: str,
    title: str,
    table: str,
    caption: str,
) -> Figure:
    """Row i is at y = i."""
    places = list(range(len(names)))
    bars = {"type": "bar", "orientation": "h", "y": places, "width": 0.7, "hoverinfo": "text"}
    hover = [
        text(f"{name}: weight {wording.number(weight)}, stability {wording.percent(share)}")
        for name, weight, share in zip(names, weights, stability, strict=True)
    ]
    colours = [theme.ORANGE if weight > 0 else theme.BLUE for weight in weights]
    traces = [
        bars | {"name": "weights", "x": weights.tolist(), "marker": {"color": colours}, "hovertext": hover},
        bars
        | {"name": "stability", "x": (100 * stability).tolist(), "xaxis": "x2", "hovertext": hover}
        | {"marker": {"color": theme.NEUTRAL}},
    ]
    reach, row_height = 1.08 * float(np.abs(weights).max() or 1), float(np.clip(380 / len(names), 15, 34))
    upright = {"fixedrange": True, "showgrid": True, "anchor": "y"}
    layout = {
        "showlegend": False,
        "dragmode": False,
        "margin": {"l": 60, "r": 20, "t": 8, "b": 50},
        "yaxis": {"tickvals": places, "ticktext": [text(name, 34, 1) for name in names], "ticks": ""}
        | {
            "range": [len(names) - 0.4, -0.6],
            "showline": False,
            "fixedrange": True,
            "tickfont": {"size": 12},
        },
        "xaxis": upright
        | {"domain": [0, 0.64], "range": [-reach, reach], "title": {"text": text(weight_title)}}
        | {"zeroline": True, "zerolinecolor": theme.INK},
        "xaxis2": upright
        | {"domain": [0.7, 1], "range": [0, 101], "dtick": 25, "title": {"text": "Stability (% of refits)"}},
    }
    return Figure(title, traces, layout, round(70 + row_height * len(names)), table, caption)


def roc_panels(
    panels: Sequence[tuple[str, str, Sequence[LabeledRoc]]], *, table: str, caption: str
) -> Figure:
    """Each panel is a heading, a line under it and its curves, whose labels stand at its lower right."""
    across = min(len(panels), _PANELS_IN_A_ROW) if len(panels) > 2 else 2
    down, side = math.ceil(len(panels) / across), min(860 / across - 24, 300)
    height = down * (side + 104)
    traces: list[Spec] = []
    layout: Spec = {"showlegend": False, "dragmode": False, "annotations": []}
    layout["margin"] = {"l": 60, "r": 12, "t": 0, "b": 0}
    for index, (heading, role, curves) in enumerate(panels):
        (row, column), suffix = divmod(index, across), str(index + 1) if index else ""
        axes, top = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}, 1 - (row * (side + 104) + 48) / height
        unit = {"range": [-0.01, 1.01], "tickvals": [0, 0.5, 1], "fixedrange": True, "automargin": False}
        start = column / across
        layout[f"xaxis{suffix}"] = unit | {"domain": [start, start + side / 868], "anchor": axes["yaxis"]}
        layout[f"xaxis{suffix}"]["title"] = {"text": "1 − specificity"}
        layout[f"yaxis{suffix}"] = unit | {"domain": [top - side / height, top], "anchor": axes["xaxis"]}
        layout[f"yaxis{suffix}"] |= (
            {"showticklabels": False} if column else {"title": {"text": "Sensitivity"}}
        )
        traces.append(
            line("chance", np.arange(2.0), np.arange(2.0), theme.NEUTRAL, width=1, dash="dot") | axes
        )
        for curve in curves:
            kept = evenly_spaced(len(curve.x), _MOST_POINTS)
            hover = text(curve.label) + "<br>%{x:.2f}, %{y:.2f}"
            traces.append(
                line(text(curve.label), curve.x[kept].round(4), curve.y[kept].round(4), curve.colour, hover)
                | axes
            )
        labels = [f'<span style="color:{c.colour}">{text(c.label)}</span>' for c in curves]
        key = "<br>".join(["AUC", *labels]) if labels else "too few events"
        place = {"xref": f"x{suffix}", "yref": f"y{suffix}", "yanchor": "bottom"}
        words = f"<b>{text(heading, int(side / 7.5), 1)}</b><br>{text(role)}"
        layout["annotations"] += [
            place | {"text": words, "x": 0, "y": 1, "yshift": 4, "xanchor": "left", "align": "left"},
            place
            | {"text": key, "x": 1, "y": 0.01, "xanchor": "right", "align": "right", "font": {"size": 11}},
        ]
    return Figure("ROC", traces, layout, round(height), table, caption)
