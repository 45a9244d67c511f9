"""Scaled Schoenfeld residuals along time, with a smooth curve: the picture of R's `plot(cox.zph(…))`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.lines import band, guide, line, note
from cohortlens.analytics.figures.survival_curves import time_ticks
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced
from cohortlens.analytics.methods.p_values import ALPHA, Z_95
from cohortlens.analytics.methods.regression.splines import natural_basis

MAX_PANELS = 9
FEWEST_TIMES = 10
_MOST_DOTS = 200
_PANEL_HEIGHT, _GAP_HEIGHT = 130, 74


@dataclass(frozen=True)
class ResidualPanel:
    """One coefficient, its standard error, and its scaled residual at each event."""

    label: str
    p: float
    beta: float
    se: float
    residuals: Floats


def residual_figure(
    panels: Sequence[ResidualPanel], time: Floats, scaled_time: Floats, time_title: str
) -> Figure:
    """Events are at `time`, and drawn at `scaled_time`, of which there are at least FEWEST_TIMES."""
    grid = np.linspace(scaled_time.min(), scaled_time.max(), 40)
    knots = np.unique(np.quantile(np.append(scaled_time, grid), np.linspace(0, 1, 4)))
    basis, drawn = (np.column_stack([np.ones(len(x)), natural_basis(x, knots)]) for x in (scaled_time, grid))
    inverse = np.linalg.pinv(basis.T @ basis)
    reach = Z_95 * np.sqrt(len(time) * np.einsum("ij,jk,ik->i", drawn, inverse, drawn))
    dots = evenly_spaced(len(time), _MOST_DOTS)
    across = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    down = math.ceil(len(panels) / across)
    panel_height = _PANEL_HEIGHT if down > 1 else 300
    height = down * (panel_height + _GAP_HEIGHT) - _GAP_HEIGHT
    x_axis = _time_axis(time, scaled_time, time_title)
    traces: list[Spec] = []
    layout: Spec = {"margin": {"l": 64, "r": 12, "t": 42, "b": 52}, "showlegend": False, "dragmode": False}
    notes = note("Log hazard ratio", 0, 0.5, "right", textangle=-90, yanchor="middle", xshift=-42)
    notes += note(text(time_title), 0.5, 0, "center", yanchor="top", yshift=-26)
    for index, panel in enumerate(panels):
        smooth = drawn @ inverse @ (panel.residuals @ basis)
        own, y_axis = _panel(panel, grid, smooth, reach * panel.se, scaled_time[dots], panel.residuals[dots])
        suffix = str(index + 1) if index else ""
        left = index % across * 1.05 / across
        top = 1 - index // across * (panel_height + _GAP_HEIGHT) / height
        traces += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in own]
        widths = [left, min(1, left + 1.05 / across - 0.05)]
        heights = [max(0, top - panel_height / height), top]
        layout[f"xaxis{suffix}"] = x_axis | {"domain": widths, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = y_axis | {"domain": heights, "anchor": f"x{suffix}"}
        title = f"<b>{text(panel.label, 114 // across, 1)}</b><br>{text(wording.p_phrase(panel.p))}"
        notes += note(title, left, top, "left", align="left")
    caption = (
        "If hazards are proportional, the curve stays flat along the dashed line. Dots are scaled "
        "Schoenfeld residuals; extreme ones are out of view, and time is spaced by the proportion of "
        "patients who had the event."
    )
    layout["annotations"] = notes
    return Figure("Proportional hazards", traces, layout, height + 94, "proportional_hazards", caption)


def _panel(
    panel: ResidualPanel, grid: Floats, smooth: Floats, reach: Floats, x: Floats, y: Floats
) -> tuple[list[Spec], Spec]:
    extent = np.concatenate([smooth - reach, smooth + reach, np.quantile(y, (0.1, 0.9)), [0]])
    low, high = extent.min() - 0.08 * np.ptp(extent), extent.max() + 0.08 * np.ptp(extent)
    inside = (low < y) & (y < high)
    colour = theme.ORANGE if panel.p < ALPHA else theme.BLUE
    dots = {
        "name": "residuals",
        "x": x[inside].round(4).tolist(),
        "y": y[inside].round(4).tolist(),
        "mode": "markers",
        "marker": {"color": theme.NEUTRAL, "size": 3},
        "hoverinfo": "skip",
    }
    traces = [
        dots,
        band(grid, smooth - reach, smooth + reach, colour),
        guide("no effect", grid, 0, theme.NEUTRAL),
        guide("coefficient", grid, panel.beta, theme.INK, "dash"),
        line("smooth", grid, smooth, colour, "Log hazard ratio %{y:.2f}"),
    ]
    return traces, {"range": [float(low), float(high)], "nticks": 5, "fixedrange": True, "automargin": False}


def _time_axis(time: Floats, scaled_time: Floats, unit: str) -> Spec:
    ticks = time_ticks(float(time.max()), unit)
    places = np.interp(ticks, np.sort(time), np.sort(scaled_time))
    kept = [0]
    for index in range(1, len(ticks)):
        if places[index] - places[kept[-1]] > 0.14 * np.ptp(scaled_time):
            kept.append(index)
    return {
        "range": [float(scaled_time.min()), float(scaled_time.max())],
        "tickvals": places[kept].tolist(),
        "ticktext": [f"{tick:,g}" for tick in ticks[kept]],
        "tickangle": 0,
        "fixedrange": True,
        "automargin": False,
    }
