"""A model's SHAP values over many patients: the beeswarm, bar and dependence plots."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.shap_values import Explanation, value_text
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import shapley
from cohortlens.data.variables import Variable

# Low to high. The middle is purple, since a white dot would vanish.
RAMP = ("#2166ac", "#6377c0", "#9a6fb0", "#cf5470", "#b2182b")
# The grid in each cell of which one dot is drawn. A large cohort fills it, so there it is as coarse as a dot.
_FINE, _COARSE, _LARGE = (180, 9), (100, 7), 1500
_MOST_DOTS = 3000
_MOST_LEVELS = 15


def beeswarm(
    explanation: Explanation,
    most: int = 10,
    meta: Spec | None = None,
    table: str | None = None,
    title: str = "Beeswarm",
) -> Figure:
    """A row of dots for each leading variable. `meta` is a `figure.link`, which gets the dot's handle."""
    columns = explanation.ranking[:most]
    shares = explanation.shares.values[:, columns]
    low, high = float(shares.min(initial=0)), float(shares.max(initial=0))
    across, width = _COARSE if len(shares) > _LARGE else _FINE
    cell = ((high - low) or 1) / across
    shuffled = np.random.default_rng(0).permutation(len(shares))
    traces, keys = [], []
    for place, column in enumerate(columns):
        kept, offsets = _swarm(((shares[shuffled, place] - low) / cell).astype(np.int16), width)
        rows, variable = shuffled[kept], explanation.variables[column]
        colours, key = _colours(variable, explanation.x[:, column], rows)
        for colour in np.unique(colours):
            same = colours == colour
            dots = _dots(explanation, rows[same], column, shares[rows[same], place], place + offsets[same])
            traces.append(
                {**dots, "marker": {"color": str(colour), "size": _size(len(shares))}, "meta": meta}
            )
        keys.append({"xref": "paper", "x": 1, "xanchor": "left", "y": place, "text": key, **_SMALL})
    layout = {
        "showlegend": False,
        "margin": {"r": 240},
        "annotations": keys if len({key["text"] for key in keys}) > 1 else keys[:1],
        "xaxis": {**_shap_axis(explanation), "range": [low - 4 * cell, high + 4 * cell]},
        "yaxis": {**_variable_axis(explanation, columns), "showgrid": True},
    }
    noun = explanation.row_noun
    caption = (
        f"Each dot is a {noun}, colored by its value of the variable; gray is missing. Dots right of zero "
        f"mean a higher {explanation.predicts}. Overlapping dots are drawn once."
    )
    caption += f" Click a dot for that {noun}." if meta else ""
    return Figure(title, traces, layout, _height(len(columns)), table, caption, least_width=620)


def bar(
    explanations: Mapping[str, Explanation],
    most: int = 10,
    meta: Spec | None = None,
    table: str | None = None,
) -> Figure:
    """Mean absolute SHAP, with a bar for each named cohort. In `meta`, "$0" is the variable's name."""
    first = next(iter(explanations.values()))
    columns = first.ranking[:most]
    traces = []
    for index, (name, explanation) in enumerate(explanations.items()):
        importance = explanation.shares.importance[columns]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": text(name, 30, 1),
                "y": list(range(len(columns))),
                "x": importance.tolist(),
                "text": [wording.number(value, 3) for value in importance],
                "textposition": "outside" if len(explanations) <= 2 else "none",
                "cliponaxis": False,
                "constraintext": "none",
                "marker": {"color": theme.colour(index)},
                "customdata": [[first.variables[column].name] for column in columns],
                "hoverinfo": "text+name" if len(explanations) > 1 else "text",
                "meta": meta,
            }
        )
    layout = {
        "showlegend": len(explanations) > 1,
        "margin": {"r": 60},
        "xaxis": {
            "title": {"text": text(f"Mean absolute SHAP value ({first.scale})")},
            "rangemode": "tozero",
        },
        "yaxis": _variable_axis(first, columns),
    }
    caption = "How much each variable changes the prediction on average, in either direction."
    return Figure("Bar", traces, layout, height=_height(len(columns)), table=table, caption=caption)


def dependence(
    explanation: Explanation, column: int, meta: Spec | None = None, table: str | None = None
) -> Figure:
    """A variable's SHAP value against its own, coloured by the variable that it interacts with most."""
    variable, rng = explanation.variables[column], np.random.default_rng(0)
    own, shares = explanation.x[:, column], explanation.shares.values[:, column]
    places, axis = _dependence_axis(variable, own, rng)
    rows = rng.permutation(np.flatnonzero(np.isfinite(places)))[:_MOST_DOTS]
    others, values = _possible_partners(explanation, column)
    partner = shapley.strongest_partner(shares, own, values)
    colours, keys = np.full(len(rows), theme.BLUE), []
    if partner is not None:
        other = others[partner]
        colours, key = _colours(other, values[:, partner], rows)
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom"}
        keys.append({**place, "text": f"{text(other.label, 50, 1)}: {key}"})
    dots = _dots(explanation, rows, column, places[rows], shares[rows])
    marker = {"color": colours.tolist(), "size": 6, "opacity": 0.75}
    layout = {
        "margin": {"t": 30},
        "annotations": keys,
        "xaxis": {"title": {"text": text(variable.axis_title, 100, 1)}, **axis},
        "yaxis": _shap_axis(explanation, 55),
    }
    caption = f"What {variable.label} adds to the prediction, at each of its values."
    if len(rows) < len(own):
        caption += f" {len(rows):,} of {wording.count(len(own), explanation.row_noun)} are drawn."
    return Figure(
        "Dependence", [{**dots, "marker": marker, "meta": meta}], layout, table=table, caption=caption
    )


_SMALL = {"font": {"size": 11, "color": theme.MUTED}}


def _swarm(cells: Ints, width: int) -> tuple[Ints, Floats]:
    """Which dots to draw, and how far from the row's middle.

    The width follows the root of the density, so that a gene's few carriers still show beside the rest.
    """
    order = np.argsort(cells, kind="stable")
    counts = np.bincount(cells)
    rank = np.arange(len(cells)) - (np.cumsum(counts) - counts)[cells[order]]
    reach = width // 2
    squeeze = np.minimum(1, 2 * reach / np.sqrt(counts[cells[order]] * counts.max()))
    lanes = np.rint((rank + 1) // 2 * squeeze) * np.where(rank % 2, 1, -1)
    _, first = np.unique(cells[order].astype(int) * width + lanes, return_index=True)
    return order[first], lanes[first] * 0.36 / reach


def _dots(explanation: Explanation, rows: Ints, column: int, x: Floats, y: Floats) -> Spec:
    variable = explanation.variables[column]
    distinct, which = np.unique(explanation.x[rows, column], return_inverse=True)
    values = [text(value_text(variable, value)) for value in distinct.tolist()]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x.tolist(),
        "y": y.tolist(),
        "text": [values[index] for index in which],
        "hovertemplate": f"{text(variable.label)} = %{{text}}<extra></extra>",
        "customdata": [explanation.handles[row] for row in rows] if len(explanation.handles) else None,
    }


def _possible_partners(explanation: Explanation, column: int) -> tuple[list[Variable], Floats]:
    """The other leading variables. A category with too many levels to colour offers each against the rest."""
    variables, columns = [], []
    for other in explanation.ranking[:20]:
        variable, values = explanation.variables[other], explanation.x[:, other]
        if other != column and _has_colours(variable):
            variables.append(variable)
            columns.append(values)
        elif other != column and len(variable.levels) <= 2 * _MOST_LEVELS:
            variables += [replace(variable, levels=("other", level)) for level in variable.levels]
            columns += [np.where(np.isnan(values), np.nan, values == i) for i in range(len(variable.levels))]
    return variables, np.reshape(columns, (len(columns), len(explanation.x))).T


def _has_colours(variable: Variable) -> bool:
    return variable.kind == "number" or variable.ordered or len(variable.levels) <= 4


def _colours(variable: Variable, values: Floats, rows: Ints) -> tuple[np.ndarray, str]:
    """The colour of each of `rows`, and a key to the colours."""
    known = values[np.isfinite(values)]
    if not known.size or not _has_colours(variable):
        key = wording.count(len(np.unique(known)), "level") if known.size else variable.missing_label
        return np.where(np.isnan(values[rows]), theme.NEUTRAL, theme.MUTED), key
    palette: tuple[str, ...]
    if variable.kind == "category" and not variable.ordered and len(variable.levels) > 2:
        palette, steps = theme.PALETTE, values[rows]
        named = [(level, palette[int(level)]) for level in np.unique(known)]
    else:
        low, high = (0, len(variable.levels) - 1) if variable.kind == "category" else _bulk(known)
        palette, steps = RAMP, np.rint(np.clip((values[rows] - low) / ((high - low) or 1), 0, 1) * 4)
        named = [(low, RAMP[0]), (high, RAMP[-1])][: 1 + (high > low)]
    width = 19 if len(named) <= 2 else 12
    words = [
        f'<span style="color:{colour}">● {text(value_text(variable, value), width, 1)}</span>'
        for value, colour in named
    ]
    key = "<br>".join("  ".join(words[first : first + 2]) for first in range(0, len(words), 2))
    return np.array([*palette, theme.NEUTRAL])[np.nan_to_num(steps, nan=-1).astype(int)], key


def _bulk(values: Floats) -> tuple[float, float]:
    """The 5th to 95th percentile, so that an outlier does not take all the colours."""
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    return (low, high) if high > low else (float(values.min()), float(values.max()))


def _dependence_axis(variable: Variable, own: Floats, rng: np.random.Generator) -> tuple[Floats, Spec]:
    if variable.kind == "number":
        return own, {}
    levels, which, counts = np.unique(own, return_inverse=True, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    places = np.full(len(levels), np.nan)
    places[shown] = np.arange(len(shown))
    width = max(8, 100 // len(shown))
    ticks = [text(value_text(variable, level), width, 3) for level in levels[shown]]
    axis = {"tickvals": list(range(len(shown))), "ticktext": ticks, "range": [-0.6, len(shown) - 0.4]}
    return places[which] + rng.uniform(-0.2, 0.2, len(own)), axis


def _shap_axis(explanation: Explanation, width: int = 80) -> Spec:
    title = text(f"SHAP value ({explanation.scale})", width)
    return {"title": {"text": title}, "zeroline": True, "zerolinecolor": theme.NEUTRAL}


def _variable_axis(explanation: Explanation, columns: Ints) -> Spec:
    return {
        "tickvals": list(range(len(columns))),
        "ticktext": [text(explanation.variables[column].label, 28) for column in columns],
        "range": [len(columns) - 0.5, -0.5],
        "showline": False,
        "ticks": "",
    }


def _size(rows: int) -> int:
    return 5 if 300 <= rows <= _LARGE else 6


def _height(rows: int) -> int:
    return max(220, 80 + 36 * rows)
