"""Upset plots: each row is a combination of yes-or-no factors, with bars of patients and maybe a forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.forest import Row, interval_marks, upright_lines

_ROW_HEIGHT = 23


@dataclass(frozen=True)
class UpsetRow:
    """`states` has True (plus), False (minus) or None (either) for each factor; `counts` one for each bar."""

    states: Sequence[bool | None]
    counts: Sequence[int]
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    # The `customdata` of a click, for `link`.
    click: Sequence[Any] = ()


@dataclass(frozen=True)
class ForestColumn:
    """A forest plot of differences, with a line at the `overall` estimate."""

    title: str
    overall: float
    decimals: int = 2


def upset_figure(
    factors: Sequence[str],
    rows: Sequence[UpsetRow],
    *,
    bars: Sequence[tuple[str, str]] = (("Patients", theme.BLUE),),
    bar_title: str = "Patients",
    forest: ForestColumn | None = None,
    link: Spec | None = None,
    title: str = "Upset plot",
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """`bars` gives the label and colour of each stacked count. Row i is at y = i. Text is escaped here."""
    slanted = len(factors) > 4
    width = min(0.05 * len(factors), 0.6) if slanted else min(0.125 * len(factors), 0.44)
    clicks = {"meta": link, "customdata": [list(row.click) for row in rows]} if link else {}
    traces = [*_matrix(rows, len(factors), clicks), *_bars(rows, bars, clicks)]
    names = [text(factor, 26, 1) if slanted else text(factor, 13, 4) for factor in factors]
    top = 120 if slanted else 14 + 16 * max(1 + name.count("<br>") for name in [*names, "<br>"])
    largest = max(sum(row.counts) for row in rows)
    across = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
    layout: Spec = {
        **theme.BY_ROW,
        "margin": {"l": 8, "r": 8, "t": top, "b": 64},
        "barmode": "stack",
        "dragmode": False,
        "plot_bgcolor": "rgba(0,0,0,0)",
        "showlegend": len(bars) > 1,
        "legend": {"orientation": "v", "x": 1, "xanchor": "right", "y": 1, "traceorder": "normal"},
        "yaxis": {"visible": False, "fixedrange": True, "range": [len(rows) - 0.5, -0.5]},
        "xaxis": {"domain": [0, width], "range": [-0.5, len(factors) - 0.5], "fixedrange": True}
        | {"side": "top", "showline": False, "ticks": "", "tickangle": -45 if slanted else 0}
        | {"tickvals": list(range(len(factors))), "ticktext": names},
        "xaxis2": {"domain": [0.85 if forest else width + 0.03, 1], "title": {"text": text(bar_title)}}
        | {
            "range": [0, (1.45 if forest else 1.12) * largest],
            "fixedrange": True,
            "nticks": 4,
            "tickangle": 0,
        },
        "shapes": [
            across | {"y0": y - 0.5, "y1": y + 0.5, "fillcolor": "#f4f6f9"} for y in range(0, len(rows), 2)
        ],
    }
    if forest:
        traces += _forest(rows, forest, link)
        _add_forest_axes(layout, forest, width + 0.02, len(rows))
    row_height = _ROW_HEIGHT if len(rows) > 8 else 36
    return Figure(title, traces, layout, top + 64 + row_height * len(rows), table, caption, least_width=WIDTH)


def _matrix(rows: Sequence[UpsetRow], factors: int, clicks: Spec) -> list[Spec]:
    cells = [(x, y, row.states[x]) for y, row in enumerate(rows) for x in range(factors)]
    fixed = [[x for x, state in enumerate(row.states) if state is not None] or [0] for row in rows]
    joins = {
        "x": [x for own in fixed for x in (own[0], own[-1], None)],
        "y": [height for y in range(len(rows)) for height in (y, y, None)],
        "mode": "lines",
        "line": {"color": theme.NEUTRAL, "width": 1.5},
        "hoverinfo": "skip",
    }
    fills = {True: theme.INK, False: "white", None: theme.NEUTRAL}
    dots = {
        "name": "states",
        "x": [x for x, _, _ in cells],
        "y": [y for _, y, _ in cells],
        "mode": "markers+text",
        "text": [{True: "+", False: "−", None: ""}[state] for _, _, state in cells],
        "textfont": {"color": ["white" if state else theme.INK for _, _, state in cells]},
        "marker": {
            "size": [5 if state is None else 17 for _, _, state in cells],
            "color": [fills[state] for _, _, state in cells],
            "opacity": 1,
            "line": {"color": theme.INK, "width": [0 if state is None else 1 for _, _, state in cells]},
        },
        "hoverinfo": "none",
    }
    each = clicks and clicks | {"customdata": [clicks["customdata"][y] for _, y, _ in cells]}
    return [joins | {"showlegend": False}, dots | each | {"showlegend": False}]


def _bars(rows: Sequence[UpsetRow], bars: Sequence[tuple[str, str]], clicks: Spec) -> list[Spec]:
    place = {"y": list(range(len(rows))), "xaxis": "x2"}
    stacked = [
        place
        | clicks
        | {"type": "bar", "orientation": "h", "name": text(label, 24, 1), "width": 0.6}
        | {"x": [int(row.counts[index]) for row in rows], "marker": {"color": colour}, "hoverinfo": "x+name"}
        for index, (label, colour) in enumerate(bars)
    ]
    totals = [int(sum(row.counts)) for row in rows]
    words = {"x": totals, "text": [f" {total:,}" for total in totals], "textposition": "middle right"}
    return [*stacked, place | words | {"mode": "text", "showlegend": False, "hoverinfo": "skip"}]


def _forest(rows: Sequence[UpsetRow], column: ForestColumn, link: Spec | None) -> list[Spec]:
    drawn = [
        Row(
            "",
            row.estimate,
            row.low,
            row.high,
            "overall" if set(row.states) == {None} else "item",
            click=row.click,
        )
        for row in rows
    ]
    words = [wording.estimate(row.estimate, row.low, row.high, column.decimals) for row in rows]
    marks = interval_marks(drawn, (-np.inf, np.inf), 0, words, link)
    cells: Spec = {
        "name": "cells",
        "x": [0] * len(rows),
        "y": list(range(len(rows))),
        "text": words,
        "mode": "text",
    }
    cells |= {"xaxis": "x4", "cliponaxis": False, "hoverinfo": "skip"}
    return [trace | {"showlegend": False} for trace in (*(mark | {"xaxis": "x3"} for mark in marks), cells)]


def _add_forest_axes(layout: Spec, forest: ForestColumn, start: float, rows: int) -> None:
    title = {"text": text(forest.title, 60)}
    layout["xaxis3"] = {"domain": [start, 0.67], "title": title, "fixedrange": True, "rangemode": "tozero"}
    layout["xaxis4"] = {"domain": [0.67, 0.84], "range": [-1, 1], "visible": False, "fixedrange": True}
    layout["shapes"] += [
        line | {"xref": "x3", "layer": "above"} for line in upright_lines(rows, 0, forest.overall)
    ]
    above = {"yref": "paper", "y": 1, "yanchor": "bottom", "yshift": 3}
    layout["annotations"] = [
        above | {"xref": "x3", "x": forest.overall, "text": "Overall", "font": {"color": theme.BLUE}},
        above | {"xref": "x4", "x": 0, "text": "Effect (95% CI)"},
    ]
