"""Step curves with direct labels and an aligned risk table: Kaplan–Meier, cumulative incidence, adjusted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, link, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.lines import band, longest_line, note
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.survival import kaplan_meier

# More steps or marks than these cannot be told apart on a screen or a slide.
MAX_STEPS = 600
MAX_MARKS = 250
_LABEL_CHARACTERS = 26
_LINE_HEIGHT = 15
_CHARACTER_WIDTH = 7.2
_TICK_WIDTH = 52


@dataclass(frozen=True)
class Steps:
    """A curve that starts at `start` and takes each `value` from its `time` on. The last time ends it."""

    time: Floats
    value: Floats
    band: tuple[Floats, Floats] | None = None
    censored: Bools | None = None
    at_risk: Callable[[Floats], Ints] | None = None
    start: float = 1.0
    # The time at which it starts.
    since: float = 0.0


def kaplan_meier_figure(
    time: Floats, event: Bools, groups: Groups, *, entry: Floats | None = None, **settings: Any
) -> Figure:
    """Curves by group. The settings are those of `step_figure`, with `bands` and `censor_marks`.

    `kaplan_meier_figure(s.time, s.event, groups, time_title=s.time_title, value_title=s.endpoint.label)`
    """
    return survival_figure(kaplan_meier.by_group(time, event, groups.codes, entry), groups, **settings)


def survival_figure(
    curves: Sequence[kaplan_meier.Curve],
    groups: Groups,
    *,
    bands: bool | None = None,
    censor_marks: bool = True,
    **settings: Any,
) -> Figure:
    """The same from fitted curves. Bands show for up to three groups, unless `bands` says otherwise."""
    banded = len(curves) <= 3 if bands is None else bands
    steps = [
        Steps(c.time, c.survival, c.band if banded else None, marked, c.at_risk_at, since=c.since)
        for c in curves
        for marked in [(c.censored > 0) & (c.time >= c.since) & censor_marks]
    ]
    reading = ["Shading is the pointwise 95% interval."] * banded + [
        "Tick marks show censored patients."
    ] * censor_marks
    return step_figure(steps, groups, **{"caption": " ".join(reading), **settings})


def step_figure(
    curves: Sequence[Steps],
    groups: Groups,
    *,
    time_title: str,
    value_title: str,
    title: str = "Curves",
    subtitle: str = "",
    until: float | None = None,
    top: float = 1.0,
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """Shares from 0 to `top`, drawn as percentages. `subtitle` is a line of statistics above the curves.

    A click on a curve adds its group's filter, where it has one.
    """
    end = until or max(float(curve.time[-1]) for curve in curves) or 1.0
    heading, labels = _short_labels(groups)
    row_height = _LINE_HEIGHT * (1 + max(label.count("<br>") for label in labels)) + 4
    plot_height = max(290, row_height * len(curves) + 20)
    table_height = 62 + row_height * len(curves) if curves[0].at_risk else 0
    label_width = _CHARACTER_WIDTH * max(map(longest_line, labels))
    labelled = len(curves) > 1 or bool(groups.title)
    margin = {
        "l": max(76, label_width + 28) if table_height else 64,
        "r": label_width + 20 if labelled else 24,
        "t": 14 + 20 * (bool(subtitle) + bool(heading)),
        "b": 8 if table_height else 50,
    }
    ticks = time_ticks(end, time_title)
    crowding = _TICK_WIDTH * end / ticks[1] / (WIDTH - margin["l"] - margin["r"])
    ticks = ticks[:: math.ceil(crowding)]
    drawn = [
        _curve_traces(curve, end, top, *style)
        for curve, *style in zip(curves, groups.labels, groups.colours, groups.filters, strict=True)
    ]
    traces = [trace for own in drawn for trace in own[1:]] + [own[0] for own in drawn]
    if labelled:
        heights = _apart([own[0]["y"][-1] for own in drawn], 100 * top * row_height / plot_height, 100 * top)
        names = _words([end * 1.012] * len(labels), heights, labels, list(groups.colours))
        traces.append(names | {"name": "labels", "textposition": "middle right"})
    floor = table_height / (table_height + plot_height)
    layout: Spec = {
        "margin": margin,
        "showlegend": False,
        "dragmode": False,
        "xaxis": {
            "title": {"text": text(time_title), "standoff": 4},
            "range": [0, end * 1.012],
            "tickvals": ticks.tolist(),
            "ticktext": [f"{tick:,g}" for tick in ticks],
            "tickangle": 0,
            "fixedrange": True,
            "automargin": False,
        },
        "yaxis": {
            "title": {"text": text(f"{value_title} (%)", 44)},
            "range": [0, 102 * top],
            "domain": [floor, 1],
            "showgrid": True,
            "fixedrange": True,
        },
        "annotations": [
            *note(text(subtitle), 0, 1, "left", yshift=6 + 20 * bool(heading)),
            *note(heading and f"<b>{heading}</b>", 1, 1, "right", yshift=2, xshift=margin["r"] - 4),
        ],
    }
    if table_height:
        rows_top = floor * row_height * len(curves) / table_height
        traces += _risk_rows(curves, groups, ticks)
        layout["yaxis2"] = _risk_axis(labels, groups.colours, rows_top)
        layout["annotations"] += note("<b>No. at risk</b>", 0, rows_top, "left", xshift=4 - margin["l"])
    height = int(margin["t"] + plot_height + table_height + margin["b"])
    least_width = int(max(WIDTH / 2, margin["l"] + max(margin["r"] + 220, 6.4 * len(subtitle))))
    return Figure(title, traces, layout, height, table, caption, least_width=least_width)


def thumbnail(figure: Figure, height: int, least_width: int) -> Figure:
    """A `step_figure` for a small tile: a legend in place of its labels, statistics and numbers at risk."""
    traces = [
        trace | {"showlegend": "hovertemplate" in trace}
        for trace in figure.traces
        if trace["mode"] != "text" and trace.get("name") != "censored"
    ]
    x, y = (figure.layout[axis] for axis in ("xaxis", "yaxis"))
    layout = {
        "annotations": [] if traces else figure.layout["annotations"],
        "font": {"size": 11},
        "dragmode": False,
        "showlegend": True,
        "legend": {"font": {"size": 11}, "itemclick": False, "itemdoubleclick": False},
        "margin": {"l": 46, "r": 10, "t": 26, "b": 36},
        "xaxis": x | {"title": x.get("title", {}) | {"font": {"size": 11}}},
        "yaxis": y | {"title": y.get("title", {}) | {"font": {"size": 11}, "standoff": 2}, "domain": [0, 1]},
    }
    return replace(figure, traces=traces, layout=layout, height=height, least_width=least_width)


def time_ticks(end: float, unit: str = "") -> Floats:
    """Round times from zero to `end`: quarters and years where the unit is months or days."""
    power = 10.0 ** math.floor(math.log10(end / 10))
    steps = [power * multiple for multiple in (1, 2, 5, 10)]
    if unit.casefold().startswith("month") and 10 < end <= 600:
        steps = [2, 3, 6, 12, 24, 60]
    elif unit.casefold().startswith("day") and 700 < end <= 18_250:
        steps = [180, 365, 730, 1825]
    step = next((step for step in steps if end / step < 10.5), steps[-1])
    return np.round(np.arange(math.floor(end / step + 1e-9) + 1) * float(step), 12)


def _curve_traces(curve: Steps, end: float, top: float, label: str, colour: str, rule: str) -> list[Spec]:
    """The line, and then what goes under it."""
    shown = np.searchsorted(curve.time, end, side="right")
    changes = np.flatnonzero(np.diff(curve.value[:shown], prepend=curve.start))
    rows = _thinned(changes, curve.time, end, MAX_STEPS)
    x = np.concatenate([[curve.since], curve.time[rows], [max(curve.since, min(end, curve.time[-1]))]])

    def heights(values: Floats) -> Floats:
        found = np.append(curve.start, values[rows])
        return np.round(100 * np.append(found, found[-1]), 3)

    line = {
        "name": text(label),
        "x": _rounded(x),
        "y": heights(curve.value).tolist(),
        "mode": "lines",
        "line": {"shape": "hv", "color": colour, "width": 2},
        "hovertemplate": text(label) + "<br>%{y:.1f}% at %{x:,.4~r}<extra></extra>",
    }
    traces = [line | ({"meta": link(where=[rule])} if rule else {})]
    if curve.band:
        traces.append(_band(x, heights(curve.band[0]), heights(curve.band[1]), colour))
    if curve.censored is not None and curve.censored[:shown].any():
        marked = _thinned(np.flatnonzero(curve.censored[:shown]), curve.time, end, MAX_MARKS)
        traces.append(_marks(curve.time[marked], 100 * curve.value[marked], 1.3 * top, colour))
    return traces


def _thinned(rows: Ints, time: Floats, end: float, most: int) -> Ints:
    """The last of the rows that fall in each of `most` slices of the axis."""
    if len(rows) <= most:
        return rows
    return rows[np.diff(np.floor(time[rows] / end * most), append=np.inf) > 0]


def _band(x: Floats, low: Floats, high: Floats, colour: str) -> Spec:
    known = np.repeat(np.isfinite(low + high)[:-1], 2)
    corners = np.repeat(_rounded(x), 2)[1:-1][known]
    upper, lower = (np.repeat(edge[:-1], 2)[known] for edge in (high, low))
    return band(corners, lower, upper, colour)


def _marks(x: Floats, y: Floats, reach: float, colour: str) -> Spec:
    # One broken line paints far sooner than a marker for each patient.
    return {
        "name": "censored",
        "x": [end for time in _rounded(x) for end in (time, time, None)],
        "y": [end for at in y.tolist() for end in (round(at - reach, 2), round(at + reach, 2), None)],
        "mode": "lines",
        "line": {"color": colour, "width": 1},
        "hoverinfo": "skip",
    }


def _rounded(times: Floats) -> list[float]:
    return np.round(times, 5 - math.floor(math.log10(times.max(initial=0) or 1))).tolist()


def _risk_rows(curves: Sequence[Steps], groups: Groups, ticks: Floats) -> list[Spec]:
    return [
        _words(ticks.tolist(), [row] * len(ticks), [f"{n:,}" for n in curve.at_risk(ticks)], theme.INK)
        | {"name": f"at risk: {text(label)}", "yaxis": "y2"}
        for row, (curve, label) in enumerate(zip(curves, groups.labels, strict=True))
        if curve.at_risk
    ]


def _risk_axis(labels: list[str], colours: Sequence[str], top: float) -> Spec:
    return {
        "domain": [0, top],
        "range": [len(labels) - 0.5, -0.5],
        "tickvals": list(range(len(labels))),
        "ticktext": [
            f'<span style="color:{c}">{label}</span>' for label, c in zip(labels, colours, strict=True)
        ],
        "ticks": "",
        "ticklabelstandoff": 24,
        "showline": False,
        "fixedrange": True,
    }


def _words(x: list[float], y: Sequence[float], words: list[str], colour: str | list[str]) -> Spec:
    return {
        "x": x,
        "y": y,
        "text": words,
        "mode": "text",
        "textfont": {"color": colour},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _short_labels(groups: Groups) -> tuple[str, list[str]]:
    """Labels that fit a margin. A long variable name that all of them repeat becomes a heading."""
    labels, heading = list(groups.labels), ""
    repeated = groups.title and all(label.startswith(groups.title) for label in labels)
    if repeated and max(map(len, labels)) > _LABEL_CHARACTERS:
        labels = [label.removeprefix(groups.title).lstrip(": ") or label for label in labels]
        heading = text(groups.title, 90, 1)
    for lines in (2, 3):
        wrapped = [text(label, _LABEL_CHARACTERS, lines) for label in labels]
        if not any(label.endswith("…") for label in wrapped):
            return heading, wrapped
    # Long labels tend to differ at their ends.
    ends = [label if len(label) < 60 else f"{label[:26]} … {label[-28:]}" for label in labels]
    return heading, [text(label, _LABEL_CHARACTERS, 4) for label in ends]


def _apart(wanted: list[float], gap: float, top: float) -> list[float]:
    """Heights as near the wanted ones as they can be, in the same order, and `gap` apart."""
    order = np.argsort(wanted, kind="stable")
    offsets = gap * np.arange(len(wanted))
    lowered = np.asarray(wanted)[order] - offsets
    pooled = (np.maximum.accumulate(lowered) + np.minimum.accumulate(lowered[::-1])[::-1]) / 2
    return (np.clip(pooled, gap / 2, top - offsets[-1]) + offsets)[np.argsort(order, kind="stable")].tolist()
