"""A forest plot with text columns, on a ratio or a difference scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.lines import longest_line

_CHARACTER_WIDTH = 7.0
_LABEL_CHARACTERS = 36
_ROOMY_LABEL_CHARACTERS = 46
_RATIO_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
_FINE_RATIO_TICKS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
_NARROW_RATIO_TICKS = (0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.4)


@dataclass(frozen=True)
class Row:
    """All text is plain, and is escaped here. An estimate of NaN reads "not estimable".

    A "heading" is bold, has no estimate and starts a block; a "level" is indented under it; a "reference"
    is a level with a hollow mark at no effect; an "item" is a block of its own; "overall" is a diamond.
    """

    label: str
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    kind: Literal["item", "heading", "level", "reference", "overall"] = "item"
    # Cells under the `left` and `right` headings. Those left off are blank.
    left: Sequence[str] = ()
    right: Sequence[str] = ()
    # The `customdata` of a click, for `link`. A row without it cannot be clicked.
    click: Sequence[Any] | None = None
    colour: str = theme.BLUE


def forest_figure(
    rows: Sequence[Row],
    *,
    measure: str = "Hazard ratio",
    scale: Literal["ratio", "difference"] = "ratio",
    label_heading: str = "",
    left: Sequence[str] = (),
    right: Sequence[str] = (),
    sides: tuple[str, str] | None = None,
    overall: float | None = None,
    null: float | None = None,
    link: Spec | None = None,
    decimals: int = 2,
    title: str = "Forest plot",
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """Labels, the `left` columns, the plot, the estimates as text, then the `right` columns.

    `sides` says what lies below and above no effect; `overall` draws a dashed line; `link` comes from
    `figure.link`; `null` moves no effect from 1 or 0. Row i is at y = i, and a heading may hold a line break.
    """
    null = float(scale == "ratio") if null is None else null
    bold = ("heading", "overall", "item") if any(row.kind == "heading" for row in rows) else ("overall",)
    characters = _LABEL_CHARACTERS if len(left) + len(right) > 3 else _ROOMY_LABEL_CHARACTERS
    labels = [_label(row, row.kind in bold, characters) for row in rows]
    before = [[_heading(label_heading), *labels], *_columns(left, [row.left for row in rows])]
    estimates = [_heading(f"{measure}\n(95% CI)"), *(_estimate(row, decimals, null) for row in rows)]
    after = [estimates, *_columns(right, [row.right for row in rows])]
    widths = [[_width(column) for column in side] for side in (before, after)]
    needed = max(WIDTH - 16, sum(map(sum, widths)) + 190)
    start, stop = sum(widths[0]) / needed, 1 - sum(widths[1]) / needed
    font = min(theme.FONT_SIZE, round(theme.FONT_SIZE * (WIDTH - 16) / needed, 1))
    limits = _limits(rows, null, scale)
    row_height = 32 if any("<br>" in label for label in labels) else 28 if len(rows) < 12 else 21
    header = 40 / row_height
    heights = [-0.5 - header / 2, *range(len(rows))]
    traces = [
        *interval_marks(rows, limits, null, estimates[1:], link),
        _label_trace(rows, before[0], heights, link),
        *_cell_traces(before, widths[0], heights, "x2")[1:],
        *_cell_traces(after, widths[1], heights, "x3"),
    ]
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        **theme.BY_ROW,
        "font": {"size": font},
        "margin": {"l": 8, "r": 8, "t": 4, "b": 50},
        "showlegend": False,
        "dragmode": False,
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": _axis(limits, scale, "" if sides else measure) | {"domain": [start + 0.01, stop - 0.01]},
        "xaxis2": hidden | {"domain": [0, start], "range": [0, sum(widths[0])]},
        "xaxis3": hidden | {"domain": [stop, 1], "range": [0, sum(widths[1])]},
        "yaxis": hidden | {"range": [len(rows) - 0.5, -0.5 - header]},
        "shapes": _rules(rows, null, overall),
        "annotations": _sides(sides, limits, null, scale) if sides else [],
    }
    return Figure(title, traces, layout, 94 + row_height * len(rows), table, caption, least_width=WIDTH)


def _heading(words: str) -> str:
    return "<br>".join(f"<b>{text(line, 24, 1)}</b>" for line in words.split("\n"))


def _label(row: Row, bold: bool, characters: int) -> str:
    words = text(row.label, characters)
    return f"<b>{words}</b>" if bold else words


def _estimate(row: Row, decimals: int, null: float) -> str:
    if row.kind in ("heading", "reference"):
        return "reference" if row.kind == "reference" else ""
    return wording.estimate(row.estimate, row.low, row.high, None if row.high >= 100 else decimals, null=null)


def _columns(headings: Sequence[str], cells: list[Sequence[str]]) -> list[list[str]]:
    return [
        [_heading(heading), *(text(row[index]) if index < len(row) else "" for row in cells)]
        for index, heading in enumerate(headings)
    ]


def _width(column: list[str]) -> float:
    return 20 + _CHARACTER_WIDTH * max(map(longest_line, column))


def _limits(rows: Sequence[Row], null: float, scale: str) -> tuple[float, float]:
    """Room for every estimate, and for all of each interval unless it would squeeze the others."""
    values = np.array([(null, null, null)] + [(row.estimate, row.low, row.high) for row in rows], float)
    if scale == "ratio":
        values = np.log(np.clip(values, 0.01, 100))
    values = values[np.isfinite(values[:, 0])]
    widths = np.nan_to_num(values[1:, 2] - values[1:, 1])
    reach = 1.5 * np.median(widths) if len(widths) else 0
    low = max(np.nanmin(values), values[:, 0].min() - reach)
    high = min(np.nanmax(values), values[:, 0].max() + reach)
    room = 0.06 * (high - low) or 0.5
    centre = values[0, 0]
    limits = np.array([min(low - room, centre - 3 * room), max(high + room, centre + 3 * room)])
    low, high = np.exp(limits) if scale == "ratio" else limits
    return float(low), float(high)


def _axis(limits: tuple[float, float], scale: str, title: str) -> Spec:
    axis: Spec = {"title": {"text": text(title)}, "fixedrange": True, "tickangle": 0}
    return axis | ({"range": list(limits), "nticks": 6} if scale == "difference" else ratio_axis(limits))


def ratio_axis(limits: tuple[float, float], fine_until: float = 7) -> Spec:
    """A log axis with round ratios as its ticks. A long axis has room for fine ones over a wider span."""
    span = limits[1] / limits[0]
    ticks = _NARROW_RATIO_TICKS if span < 1.9 else _FINE_RATIO_TICKS if span < fine_until else _RATIO_TICKS
    inside = [tick for tick in (ticks[::3] if span > 150 else ticks) if limits[0] <= tick <= limits[1]]
    inside = inside if len(inside) > 1 else sorted({1, *(float(f"{end**0.8:.3g}") for end in limits)})
    return {
        "type": "log",
        "range": np.log10(limits).tolist(),
        "tickvals": inside,
        "ticktext": [f"{tick:g}" for tick in inside],
    }


def interval_marks(
    rows: Sequence[Row], limits: tuple[float, float], null: float, estimates: list[str], link: Spec | None
) -> list[Spec]:
    """Each row's interval and point. `estimates` are their words, shown on hover."""
    return [*_intervals(rows, limits), *_points(rows, limits, null, estimates, link)]


def upright_lines(rows: int, null: float, overall: float | None) -> list[Spec]:
    """At no effect, and dashed at the overall estimate."""
    return [
        {"type": "line", "x0": x, "x1": x, "y0": -0.5, "y1": rows - 0.5, "layer": "below"}
        | {"line": {"color": color, "width": 1, "dash": dash}}
        for x, color, dash in ((null, theme.MUTED, "solid"), (overall, theme.BLUE, "dash"))
        if x is not None and math.isfinite(x)
    ]


def _intervals(rows: Sequence[Row], limits: tuple[float, float]) -> list[Spec]:
    drawn = [(y, row) for y, row in enumerate(rows) if row.low <= row.high]
    lines = [
        {
            "name": "intervals",
            "x": [x for _, row in own for x in (*np.clip([row.low, row.high], *limits).tolist(), None)],
            "y": [height for y, _ in own for height in (y, y, None)],
            "mode": "lines",
            "line": {"color": colour, "width": 1.5},
            "hoverinfo": "skip",
        }
        for colour in dict.fromkeys(row.colour for _, row in drawn)
        for own in [[(y, row) for y, row in drawn if row.colour == colour]]
    ]
    arrows = [(limits[0], y, "triangle-left", row.colour) for y, row in drawn if row.low < limits[0]]
    arrows += [(limits[1], y, "triangle-right", row.colour) for y, row in drawn if row.high > limits[1]]
    if not arrows:
        return lines
    x, y, symbols, colours = map(list, zip(*arrows, strict=True))
    marker = {"symbol": symbols, "color": colours, "size": 8}
    heads = {"x": x, "y": y, "mode": "markers", "marker": marker, "cliponaxis": False, "hoverinfo": "skip"}
    return [*lines, heads]


def _points(
    rows: Sequence[Row], limits: tuple[float, float], null: float, estimates: list[str], link: Spec | None
) -> list[Spec]:
    symbols = {"reference": "square-open", "overall": "diamond"}
    traces = []
    for clickable in (True, False):
        own = [
            (y, row)
            for y, row in enumerate(rows)
            if (row.kind == "reference" or limits[0] <= row.estimate <= limits[1])
            and bool(link and row.click is not None) == clickable
        ]
        trace = {
            "name": "estimates",
            "x": [null if row.kind == "reference" else float(row.estimate) for _, row in own],
            "y": [y for y, _ in own],
            "mode": "markers",
            "marker": {
                "symbol": [symbols.get(row.kind, "square") for _, row in own],
                "size": [12 if row.kind == "overall" else 8 for _, row in own],
                "color": [row.colour for _, row in own],
            },
            "hovertext": [f"{text(row.label)}: {estimates[y]}".removeprefix(": ") for y, row in own],
            "hoverinfo": "text",
        }
        clicks = {"meta": link, "customdata": [list(row.click or ()) for _, row in own]} if clickable else {}
        traces += [trace | clicks] if own else []
    return traces


def _label_trace(rows: Sequence[Row], labels: list[str], heights: list[float], link: Spec | None) -> Spec:
    clicks = [None, *(None if row.click is None else list(row.click) for row in rows)]
    return {
        "name": "labels",
        "x": [2, *(14 if row.kind in ("level", "reference") else 2 for row in rows)],
        "y": heights,
        "text": labels,
        "mode": "text",
        "textposition": "middle right",
        "xaxis": "x2",
        "cliponaxis": False,
        **({"meta": link, "customdata": clicks, "hoverinfo": "none"} if link else {"hoverinfo": "skip"}),
    }


def _cell_traces(
    columns: list[list[str]], widths: list[float], heights: list[float], axis: str
) -> list[Spec]:
    centres = np.cumsum(widths) - np.array(widths) / 2
    plain = {"name": "cells", "mode": "text", "xaxis": axis, "cliponaxis": False, "hoverinfo": "skip"}
    return [
        plain | {"x": [centre] * len(heights), "y": heights, "text": column}
        for column, centre in zip(columns, centres.tolist(), strict=True)
    ]


def _rules(rows: Sequence[Row], null: float, overall: float | None) -> list[Spec]:
    starts = [y for y, row in enumerate(rows) if row.kind not in ("level", "reference")] + [len(rows)]
    across = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    stripes = [
        across | {"type": "rect", "y0": a - 0.5, "y1": b - 0.5, "fillcolor": "#f4f6f9", "line": {"width": 0}}
        for a, b in zip(starts[1::2], starts[2::2], strict=False)
    ]
    top = across | {"type": "line", "y0": -0.5, "y1": -0.5, "line": {"color": theme.INK, "width": 1}}
    return [*stripes, *upright_lines(len(rows), null, overall), top]


def _sides(sides: tuple[str, str], limits: tuple[float, float], null: float, scale: str) -> list[Spec]:
    """On either side of the line of no effect."""
    low, middle, high = (math.log(x) if scale == "ratio" else x for x in (limits[0], null, limits[1]))
    place = {
        "xref": "x domain",
        "x": (middle - low) / (high - low),
        "yref": "paper",
        "y": 0,
        "yanchor": "top",
        "yshift": -26,
    }
    words = (f"← {text(sides[0], 40, 1)}", f"{text(sides[1], 40, 1)} →")
    return [
        place | {"text": side, "xanchor": anchor, "xshift": shift, "showarrow": False}
        for side, anchor, shift in zip(words, ("right", "left"), (-10, 10), strict=True)
    ]
