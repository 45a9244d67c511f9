"""Models' scores side by side, confusion matrices, and how often features were chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.figures.line_plots import Style
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, link, text
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.survival.kaplan_meier import Interval


def score_figure(
    models: Sequence[str],
    series: Mapping[str, tuple[Style, Sequence[Interval]]],
    measure: str,
    chance: float,
    caption: str,
) -> Figure:
    """A band for each model, with a row in it for each set of patients. Dashed styles get open marks."""
    step, traces = 1 / (len(series) + 0.8), list[Spec]()
    for place, (title, (style, scores)) in enumerate(series.items()):
        value, low, high = np.array(scores, float).T
        y = (np.arange(len(models)) + (place - (len(series) - 1) / 2) * step).tolist()
        seen = style.dash != "solid"
        words = [wording.number(s.value, 2) if seen else wording.estimate(*s, null=chance) for s in scores]
        marks: Spec = {
            "name": text(title, 40, 1),
            "x": value.tolist(),
            "y": y,
            "mode": "markers",
            "marker": {"color": style.colour, "size": 9, "symbol": "circle-open" if seen else "circle"},
            "text": words,
            "hovertemplate": "%{text}<extra>%{fullData.name}</extra>",
        }
        bars = {"array": (high - value).tolist(), "arrayminus": (value - low).tolist(), "width": 0}
        column = {
            "name": "values",
            "x": [0] * len(y),
            "y": y,
            "xaxis": "x2",
            "mode": "text",
            "text": words,
            "textposition": "middle right",
            "textfont": {"color": theme.MUTED if seen else style.colour, "size": 12},
            "showlegend": False,
            "hoverinfo": "skip",
        }
        traces += [marks if seen else marks | {"error_x": bars}, column]
    ends = np.array([[*score] for _, scores in series.values() for score in scores], float)
    least, most = np.nanmin(np.append(ends, chance)), np.nanmax(np.append(ends, chance + 0.2))
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": theme.GRID, "width": 1}}
    at_chance = {"type": "line", "x0": chance, "x1": chance, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "margin": {"t": 14 + 22 * (1 + (len(series) - 1) // 3)},
        "xaxis": {
            "title": {"text": text(measure)},
            "range": [max(least, -1) - 0.03, most + 0.02],
            "domain": [0, 0.8],
            "fixedrange": True,
        },
        "xaxis2": {"domain": [0.82, 1], "range": [0, 1], "visible": False, "fixedrange": True},
        "yaxis": _named_rows(models),
        "shapes": [
            *(rule | {"y0": row + 0.5, "y1": row + 0.5} for row in range(len(models) - 1)),
            at_chance | {"line": {"color": theme.MUTED, "dash": "dot", "width": 1}},
        ],
    }
    height = max(300, int(110 + 19 * len(models) / step))
    return Figure("Models", traces, layout, height, "scores", caption, least_width=WIDTH)


def confusion_figure(matrices: Mapping[str, Floats], classes: Sequence[str], caption: str) -> Figure:
    """A panel for each title. Rows are the true classes and columns the calls; shading is the row's share."""
    size, width = len(classes), 1 / max(len(matrices), 2)
    names = [text(name, 14 if len(matrices) > 2 or size > 3 else 22) for name in classes]
    rows, columns = (index.ravel() for index in np.indices((size, size)))
    traces: list[Spec] = []
    layout: Spec = {"margin": {"t": 48}, "showlegend": False, "annotations": []}
    layout["yaxis"] = _named_rows(classes) | {"title": {"text": "Observed"}, "showline": False}
    for panel, (title, counts) in enumerate(matrices.items()):
        shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)).ravel()
        suffix = str(panel + 1) if panel else ""
        traces.append(
            {
                "type": "bar",
                "name": text(title),
                "xaxis": f"x{suffix}",
                "x": columns.tolist(),
                "base": (rows - 0.49).tolist(),
                "y": [0.98] * size**2,
                "width": 0.98,
                "marker": {
                    "color": [theme.translucent(theme.BLUE, round(0.04 + 0.56 * s, 3)) for s in shares]
                },
                "text": [f"<b>{n:,.0f}</b><br>{s:.0%}" for n, s in zip(counts.ravel(), shares, strict=True)],
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"color": theme.INK, "size": 15},
                "hoverinfo": "skip",
            }
        )
        layout[f"xaxis{suffix}"] = {
            "domain": [panel * width, (panel + 0.92) * width],
            "range": [-0.5, size - 0.5],
            "tickvals": list(range(size)),
            "ticktext": names,
            "title": {"text": "Predicted"},
            "ticks": "",
            "showline": False,
            "fixedrange": True,
        }
        place = {"x": (panel + 0.46) * width, "y": 1, "xref": "paper", "yref": "paper"}
        heading = {"text": f"<b>{text(title, 30)}</b>", "xanchor": "center", "yanchor": "bottom"}
        layout["annotations"].append(place | heading)
    return Figure("Confusion", traces, layout | {"barmode": "overlay"}, 370, "confusion", caption)


def frequency_figure(
    names: Sequence[str],
    variables: Sequence[str],
    shares: Sequence[float],
    final: Sequence[bool],
    caption: str,
) -> Figure:
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label,
            "y": [row for row in range(len(names)) if final[row] == kept],
            "x": [100 * share for share, own in zip(shares, final, strict=True) if own == kept],
            "width": 0.7,
            "marker": {"color": colour},
            "hovertemplate": "%{x:.0f}% of folds<extra></extra>",
            "customdata": [[name] for name, own in zip(variables, final, strict=True) if own == kept],
        }
        | ({"meta": link("explain", variable="$0", show="dependence")} if kept else {})
        for label, kept, colour in (
            ("In the final model", True, theme.BLUE),
            ("Not in it", False, theme.NEUTRAL),
        )
    ]
    layout = {
        "margin": {"t": 36},
        "barmode": "overlay",
        "showlegend": True,
        "xaxis": {"title": {"text": "Selected in folds (%)"}, "range": [0, 101], "showgrid": True},
        "yaxis": _named_rows(names, 48, 1),
    }
    return Figure("Features chosen", traces, layout, max(260, 100 + 18 * len(names)), "selection", caption)


def _named_rows(names: Sequence[str], width: int = 26, lines: int = 2) -> Spec:
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [text(name, width, lines) for name in names],
        "range": [len(names) - 0.5, -0.5],
        "ticks": "",
        "ticklabelstandoff": 6,
        "fixedrange": True,
    }


def spread_figure(predicted: Floats, title: str, limits: tuple[float, float] | None) -> Figure:
    counts, edges = np.histogram(predicted, int(np.clip(np.sqrt(len(predicted)), 10, 40)), limits)
    bars = {
        "type": "bar",
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "y": counts.tolist(),
        "width": float(0.94 * (edges[1] - edges[0])),
        "marker": {"color": theme.BLUE},
        "hovertemplate": "%{y:,} near %{x:.3~r}<extra></extra>",
    }
    layout = {
        "xaxis": {"title": {"text": text(title, 90)}},
        "yaxis": {"title": {"text": "Patients"}, "showgrid": True},
    }
    return Figure(
        "Predictions", [bars], layout, 360, "predictions", "Each patient's value is in the table Predictions."
    )
