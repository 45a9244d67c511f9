"""The line plot that all curves of performance are drawn with, and observed against predicted values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced

MOST_POINTS = 400
MOST_DOTS = 3000
UNIT = (0.0, 1.0)
_SQUARE_DOMAIN = 0.4


@dataclass(frozen=True)
class Style:
    colour: str
    dash: str = "solid"
    width: float = 1.5


GUIDE = Style(theme.NEUTRAL, "dot", 1)


@dataclass(frozen=True)
class PlotLine:
    """`detail` follows the label in the legend. A line with `limits` is drawn as points with error bars."""

    label: str
    x: Floats
    y: Floats
    style: Style
    detail: str = ""
    limits: tuple[Floats, Floats] | None = None


def guide(x: Sequence[float], y: Sequence[float], label: str = "") -> PlotLine:
    return PlotLine(label, np.array(x, float), np.array(y, float), GUIDE)


def line_figure(
    title: str,
    lines: Sequence[PlotLine],
    axes: tuple[str, str],
    *,
    heading: str = "",
    x_range: tuple[float, float] = UNIT,
    y_range: tuple[float, float] | None = UNIT,
    square: bool = True,
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """Lines with their legend at the right. The first line is listed first and drawn on top."""
    end = _SQUARE_DOMAIN if square else 0.68
    layout = {
        "xaxis": _axis(axes[0], x_range) | {"domain": [0, end]},
        "yaxis": _axis(axes[1], y_range) | {"showgrid": not square},
        "showlegend": True,
        "legend": {
            "orientation": "v",
            "x": end + 0.03,
            "y": 1,
            "yanchor": "top",
            "traceorder": "reversed",
            "title": {"text": heading and f"<b>{text(heading, 60 if square else 36)}</b>"},
        },
    }
    traces = [_trace(line, 44 if square else 30) for line in reversed(lines)]
    return Figure(
        title, traces, layout, max(400, 90 + 21 * sum(bool(line.label) for line in lines)), table, caption
    )


def legend_below(figure: Figure) -> Figure:
    """A `line_figure` for a tile, which has no room beside the plot."""
    room = 24 + 20 * sum(bool(trace.get("name")) for trace in figure.traces)
    layout = figure.layout | {
        "xaxis": figure.layout["xaxis"] | {"domain": [0, 1]},
        "legend": figure.layout["legend"] | {"x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
    }
    return replace(figure, layout=layout, height=350 + room)


def observed_figure(predicted: Floats, observed: Floats, name: str, heading: str, caption: str) -> Figure:
    """A number against its prediction. Past MOST_DOTS patients, an even sample of them is drawn."""
    ends = [float(f(np.append(predicted, observed))) for f in (np.min, np.max)]
    limits = (ends[0] - 0.03 * np.ptp(ends), ends[1] + 0.03 * np.ptp(ends))
    shown = evenly_spaced(len(predicted), MOST_DOTS)
    if len(shown) < len(predicted):
        caption += f" {len(shown):,} of {len(predicted):,} are drawn."
    figure = line_figure(
        "Predicted and observed",
        [guide(ends, ends, "Perfect prediction")],
        (f"Predicted {name}", f"Observed {name}"),
        heading=heading,
        x_range=limits,
        y_range=limits,
        table="measures",
        caption=caption,
    )
    dots = {
        "name": "Patients",
        "x": predicted[shown].tolist(),
        "y": observed[shown].tolist(),
        "mode": "markers",
        "marker": {"color": theme.translucent(theme.BLUE, 0.45), "size": 5},
        "hovertemplate": "Predicted %{x:.3~r}, observed %{y:.3~r}<extra></extra>",
    }
    figure.traces.append(dots)
    return figure


def _axis(title: str, limits: tuple[float, float] | None) -> Spec:
    axis: Spec = {"title": {"text": text(title, 52)}, "fixedrange": True}
    if limits is None:
        return axis
    room = 0.01 * (limits[1] - limits[0])
    return axis | {"range": [limits[0] - room, limits[1] + room]} | ({"dtick": 0.2} if limits == UNIT else {})


def _trace(line: PlotLine, width: int) -> Spec:
    rows = _thinned(line.x, line.y)
    name = text(line.label, width) + (f": {line.detail}" if line.detail else "")
    trace = {
        "name": name,
        "x": _listed(line.x[rows]),
        "y": _listed(line.y[rows]),
        "mode": "lines",
        "line": {"color": line.style.colour, "dash": line.style.dash, "width": line.style.width},
        "showlegend": bool(line.label),
        "hovertemplate": text(line.label, width) + "<br>%{x:.3~r}, %{y:.3~r}<extra></extra>",
    }
    if line.style == GUIDE:
        return trace | {"hovertemplate": None, "hoverinfo": "skip"}
    if line.limits is None:
        return trace
    bars = {"array": _listed(line.limits[1] - line.y), "arrayminus": _listed(line.y - line.limits[0])}
    return trace | {"mode": "lines+markers", "error_y": bars | {"thickness": 1, "width": 0}}


def _thinned(x: Floats, y: Floats) -> np.ndarray:
    """Points at even distances along the line, with both ends."""
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    along = np.cumsum(np.append(0, np.abs(np.diff(x)) + np.abs(np.diff(y))))
    return np.unique(np.append(np.searchsorted(along, np.linspace(0, along[-1], MOST_POINTS)), len(x) - 1))


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.astype(float)]
