"""How a model's predictions rest on its variables: permutation importance and partial dependence."""

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.shap_values import value_text
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.variables import Variable

_MOST_CURVES = 60


def permutation_importance(falls: pl.DataFrame, measure: str, table: str, most: int = 10) -> Figure:
    """`falls` has a row for each model and variable, with the leading variables first."""
    variables = falls["variable"].unique(maintain_order=True).head(most).to_list()
    models = falls["model"].unique(maintain_order=True).to_list()
    traces = []
    for index, model in enumerate(models):
        own = falls.filter(pl.col("model") == model, pl.col("variable").is_in(variables))
        offset = (index - (len(models) - 1) / 2) * min(0.22, 0.7 / len(models))
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": text(model),
                "x": own["fall"].to_list(),
                "y": [variables.index(variable) + offset for variable in own["variable"]],
                "error_x": {"array": (own["high"] - own["fall"]).to_list(), "width": 0, "thickness": 1.2},
                "marker": {"color": theme.colour(index), "size": 7, "symbol": index % 5},
                "hovertext": [
                    wording.estimate(a, b, c, 3) for a, b, c in own.select("fall", "low", "high").rows()
                ],
                "hoverinfo": "text+name",
            }
        )
    layout = {
        "showlegend": True,
        "xaxis": {
            "title": {"text": f"Decrease in held-out {measure} when the variable is shuffled (95% CI)"},
            "zeroline": True,
            "zerolinecolor": theme.NEUTRAL,
        },
        "yaxis": {
            "tickvals": list(range(len(variables))),
            "ticktext": [text(variable, 28) for variable in variables],
            "range": [len(variables) - 0.5, -0.5],
            "showline": False,
            "ticks": "",
        },
    }
    caption = (
        "The more a model depends on a variable, the more accuracy it loses when that variable is shuffled. "
        "Correlated variables can substitute for each other, so each can look weak."
    )
    return Figure("Permutation", traces, layout, max(240, 100 + 34 * len(variables)), table, caption)


def partial_dependence(variable: Variable, grid: Floats, curves: Floats, scale: str, table: str) -> Figure:
    """`curves` is patients by `grid`. Some are drawn, under the mean of all."""
    is_number = variable.kind == "number"
    places = grid if is_number else np.arange(len(grid))
    drawn = curves[:: -(-len(curves) // _MOST_CURVES)]
    each = {
        "name": f"{wording.count(len(drawn), 'patient')} (ICE)",
        "mode": "lines",
        "x": [*places.tolist(), None] * len(drawn),
        "y": [value for curve in drawn.tolist() for value in (*curve, None)],
        "line": {"color": theme.translucent(theme.MUTED, 0.3), "width": 1},
        "hoverinfo": "skip",
    }
    mean = {
        "name": f"Mean of {len(curves):,} (partial dependence)",
        "mode": "lines" if is_number and len(grid) > 6 else "lines+markers",
        "x": places.tolist(),
        "y": curves.mean(axis=0).tolist(),
        "line": {"color": theme.BLUE, "width": 3},
        "marker": {"size": 9},
        "hovertemplate": "%{y:.3f}<extra></extra>",
    }
    axis: Spec = {"title": {"text": text(variable.axis_title, 100, 1)}}
    if not is_number:
        ticks = [text(value_text(variable, level), max(8, 100 // len(grid)), 3) for level in grid]
        axis |= {"tickvals": places.tolist(), "ticktext": ticks, "range": [-0.3, len(grid) - 0.7]}
    layout = {"xaxis": axis, "yaxis": {"title": {"text": text(f"Predicted {scale}", 50)}}}
    caption = (
        f"Each thin line is one patient's prediction as {variable.label} is set to each value, with all else "
        "unchanged. It describes the model, and not what changing the variable would do."
    )
    traces = [{"type": "scatter", **trace} for trace in (each, mean)]
    return Figure("Partial dependence", traces, layout, table=table, caption=caption)
