"""A LASSO or elastic net's coefficient path and cross-validation curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cohortlens.analytics.features.prediction.figures.line_plots import PlotLine, Style, line_figure
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.methods.regression.elastic_net import ValidatedPath

_NAMED, _DRAWN = 12, 80
_X_TITLE = "log λ (stronger penalty to the right)"


def path_figure(path: ValidatedPath, names: Sequence[str], heading: str) -> Figure:
    """The columns that are largest at the chosen penalty are named."""
    sizes, x = path.coefficients * path.spread, np.log(path.lambdas)
    order = np.lexsort((-np.abs(sizes).sum(axis=0), -np.abs(sizes[path.best])))
    drawn = [column for column in order[:_DRAWN] if sizes[:, column].any()]
    lines = [
        PlotLine(names[column], x, sizes[:, column], Style(theme.colour(rank)))
        if rank < _NAMED
        else PlotLine("", x, sizes[:, column], Style(theme.NEUTRAL, width=0.7))
        for rank, column in enumerate(drawn)
    ]
    caption = (
        "Coefficients in all training patients at each strength of the penalty. The line marks the chosen λ."
    )
    axes = (_X_TITLE, "Coefficient per standard deviation")
    return _marked("Penalty path", lines, axes, path, heading, caption, {"chosen λ": path.best})


def deviance_figure(path: ValidatedPath, heading: str) -> Figure:
    limits = (path.deviance - path.deviance_se, path.deviance + path.deviance_se)
    line = PlotLine(
        "Mean ± standard error", np.log(path.lambdas), path.deviance, Style(theme.BLUE, width=1), "", limits
    )
    kept = np.count_nonzero(path.coefficients[[path.best, path.sparsest]], axis=1)
    caption = (
        "Five-fold cross-validation within the training patients. The λ with minimum deviance keeps "
        f"{kept[0]:,} of {path.coefficients.shape[1]:,} columns; the one-standard-error rule keeps "
        f"{kept[1]:,}."
    )
    marks = {"chosen λ": path.best} | ({"1 SE": path.sparsest} if path.sparsest != path.best else {})
    return _marked(
        "Choice of λ", [line], (_X_TITLE, "Held-out deviance per patient"), path, heading, caption, marks
    )


def _marked(
    title: str,
    lines: Sequence[PlotLine],
    axes: tuple[str, str],
    path: ValidatedPath,
    heading: str,
    caption: str,
    marks: dict[str, int],
) -> Figure:
    x = np.log(path.lambdas).tolist()
    figure = line_figure(
        title,
        lines,
        axes,
        heading=heading,
        x_range=(x[-1], x[0]),
        y_range=None,
        square=False,
        table="penalty_path",
        caption=caption,
    )
    dotted = {"color": theme.MUTED, "dash": "dot", "width": 1}
    shapes = [
        {"type": "line", "x0": x[step], "x1": x[step], "yref": "paper", "y0": 0, "y1": 1, "line": dotted}
        for step in marks.values()
    ]
    notes = [
        {"text": words, "x": x[step], "y": 1, "yref": "paper", "yanchor": "bottom", "xanchor": side}
        for (words, step), side in zip(marks.items(), ("right", "left"), strict=False)
    ]
    return replace(
        figure, layout=figure.layout | {"shapes": shapes, "annotations": notes, "margin": {"t": 30}}
    )
