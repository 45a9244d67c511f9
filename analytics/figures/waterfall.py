"""A waterfall: one bar for each patient or cell line, from the highest value to the lowest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import HEIGHT, Figure, Spec, text
from cohortlens.analytics.figures.lines import band, note
from cohortlens.analytics.methods.arrays import Floats, Ints, evenly_spaced

MOST_BARS = 1000
_MOST_NAMES = 70


@dataclass(frozen=True)
class Colouring:
    """`codes` gives each bar's index into `labels` and `colours`."""

    codes: Ints
    labels: Sequence[str]
    colours: Sequence[str]
    title: str = ""


@dataclass(frozen=True)
class Reference:
    """A dashed line across the bars, with a band if it has limits."""

    label: str
    value: float
    low: float = np.nan
    high: float = np.nan


def waterfall_figure(
    values: Floats,
    *,
    y_title: str,
    x_title: str,
    limits: Floats | None = None,
    colouring: Colouring | None = None,
    reference: Reference | None = None,
    highlight: tuple[int, str] | None = None,
    names: Sequence[str] | None = None,
    clicks: Sequence[Sequence[Any]] | None = None,
    link: Spec | None = None,
    heading: str = "",
    ascending: bool = False,
    title: str = "Waterfall",
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """Bars stand at their rank, from 1. Of more than MOST_BARS, evenly spaced ranks are drawn.

    `highlight` is a bar's index and its label. `names` are for rows that are not patients: they show on
    hover, and under the bars where there is room. `clicks` holds each bar's `customdata`, for `link`.
    `limits` holds the lower and the upper 95% limits, which show as a band and on hover.
    """
    order = np.argsort(values if ascending else -values, kind="stable")
    ranks = np.argsort(order, kind="stable") + 1
    drawn = order[evenly_spaced(len(values), MOST_BARS)]
    colouring = colouring or Colouring(np.zeros(len(values), np.int64), [""], [theme.BLUE])

    def hover(row: int) -> str:
        name = text(names[row]) if names else f"Rank {ranks[row]:,}"
        within = "" if limits is None else " (95% CI {:.3g} to {:.3g})".format(*limits[:, row])
        return name + f": {values[row]:.3g}{within}".replace("-", "−")

    traces: list[Spec] = []
    for code, (label, colour) in enumerate(zip(colouring.labels, colouring.colours, strict=True)):
        rows = drawn[colouring.codes[drawn] == code]
        bars = {
            "type": "bar",
            "name": text(label, 40, 1),
            "x": ranks[rows].tolist(),
            "y": values[rows].tolist(),
            "width": 0.8 if len(values) <= 120 else 1.3 * len(values) / len(drawn),
            "marker": {"color": colour, "line": {"width": 0}},
            "hovertext": [hover(row) for row in rows],
            "hovertemplate": "%{hovertext}<extra></extra>",
        }
        opens = {"meta": link, "customdata": [list(clicks[row]) for row in rows]} if link and clicks else {}
        traces += [bars | opens] if rows.size else []
    extent = values if limits is None else limits[:, drawn]
    if limits is not None:
        # Pale enough to show over the darkest bars.
        pale = {"name": "95% CI", "fillcolor": theme.translucent(theme.NEUTRAL, 0.35)}
        traces.append(band(1.0 * ranks[drawn], extent[0], extent[1]) | pale)
    x_axis: Spec = {"title": {"text": text(x_title)}, "range": [0.3, len(values) + 0.7]}
    if names and len(values) <= _MOST_NAMES:
        ticks = {"tickvals": ranks.tolist(), "ticktext": [text(name, 16, 1) for name in names]}
        x_axis |= ticks | {"tickangle": -90, "tickfont": {"size": 10}}
    has_legend = len(colouring.labels) > 1
    shapes, annotations = _marks(values, extent, ranks, reference, highlight, ascending)
    layout = {
        "barmode": "overlay",
        "margin": {"t": 30 if heading else 20},
        "showlegend": has_legend,
        "legend": {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}
        | {"title": {"text": text(colouring.title, 22)}},
        "xaxis": x_axis,
        "yaxis": {"title": {"text": text(y_title, 40)}, "zeroline": True, "zerolinecolor": theme.INK}
        | {"zerolinewidth": 1, "range": _range(extent, reference, bool(highlight))},
        "shapes": shapes,
        "annotations": annotations + note(text(heading), 0, 1, "left", yshift=6),
    }
    return Figure(title, traces, layout, HEIGHT, table, caption, least_width=600)


def _range(values: Floats, reference: Reference | None, has_pointer: bool) -> list[float]:
    ends: list[Any] = [
        0,
        values.min(),
        values.max(),
        *((reference.low, reference.value, reference.high) if reference else ()),
    ]
    low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
    span = high - low or 1
    return [low - 0.04 * span * (low < 0), high + (0.18 if has_pointer else 0.08) * span]


def _marks(
    values: Floats,
    extent: Floats,
    ranks: Ints,
    reference: Reference | None,
    highlight: tuple[int, str] | None,
    ascending: bool,
) -> tuple[list[Spec], list[Spec]]:
    shapes: list[Spec] = []
    annotations: list[Spec] = []
    if reference:
        across = {"xref": "paper", "x0": 0, "x1": 1}
        if np.isfinite(reference.low):
            shade = {"type": "rect", "y0": reference.low, "y1": reference.high, "line": {"width": 0}}
            shapes.append(across | shade | {"fillcolor": theme.translucent(theme.INK, 0.09)})
        line = {"color": theme.INK, "width": 1.5, "dash": "dash"}
        shapes.append(across | {"type": "line", "y0": reference.value, "y1": reference.value, "line": line})
        top = float(np.nanmax([reference.value, reference.high]))
        side = {"x": 0.005, "xanchor": "left"} if ascending else {"x": 0.995, "xanchor": "right"}
        words = {"text": text(reference.label), "bgcolor": "rgba(255,255,255,0.85)"}
        annotations.append(side | words | {"xref": "paper", "y": top, "yanchor": "bottom"})
    if highlight:
        row, label = highlight
        rank, value = int(ranks[row]), float(values[row])
        # The label stands clear above the bars and the reference, on a stem that rises through its bar.
        top = _range(extent, reference, False)[1]
        stem = {"type": "line", "x0": rank, "x1": rank, "y0": min(value, 0), "y1": top}
        shapes.append(stem | {"line": {"color": theme.INK, "width": 1}})
        shapes.append(stem | {"y0": 0, "y1": value, "line": {"color": theme.INK, "width": 4}})
        anchor = ("left", "center", "right")[int(np.digitize(rank / len(values), (0.2, 0.8)))]
        place = {"x": rank, "y": top, "xanchor": anchor, "yanchor": "bottom"}
        annotations.append(place | {"text": f"<b>{text(label)}</b>"})
    return shapes, annotations
