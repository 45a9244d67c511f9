"""A number by group: Tukey's boxes over the points."""

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, link, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced

BOXES = "Boxes show the median and quartiles, and whiskers reach up to 1.5 interquartile ranges."
MOST_POINTS = 300


def box_figure(
    values: Floats,
    groups: Groups,
    *,
    value_title: str,
    subtitle: str = "",
    title: str = "Box plot",
    table: str,
) -> Figure:
    """`values` are complete and go with `groups.codes`. A click on a point adds its group's filter."""
    members = [np.sort(values[groups.codes == code]) for code in range(len(groups))]
    traces = [trace for code, own in enumerate(members) for trace in _group_traces(own, code, groups)]
    layout = {
        "showlegend": False,
        "margin": {"l": 70, "r": 20, "t": 34, "b": 70},
        "xaxis": group_axis(groups, WIDTH - 100),
        "yaxis": {"title": {"text": text(value_title, 48)}, "showgrid": True},
        "annotations": subtitle_above(subtitle),
    }
    reading = BOXES
    if max(map(len, members)) > MOST_POINTS:
        reading += f" A larger group shows {MOST_POINTS} of its points, spread evenly from least to greatest."
    return Figure(title, traces, layout, table=table, caption=reading)


def group_axis(groups: Groups, width: float) -> Spec:
    """Groups at 0, 1, …, each with its size, along an axis of about `width` pixels."""
    crowded = len(groups) > 6
    characters = max(int(width / len(groups) / (6.5 if crowded else 7.5)), 8)
    sizes = np.bincount(groups.codes)
    spare = max(0, (3 - len(groups)) / 2)
    # Labels such as "TP53: mutated" repeat the axis's title.
    labels = [label.removeprefix(f"{groups.title}: ") for label in groups.labels]
    return {
        "title": {"text": text(groups.title, 90, 1)},
        "tickvals": list(range(len(groups))),
        "ticktext": [
            f"{text(label, characters, 3)}<br>n = {n:,}" for label, n in zip(labels, sizes, strict=True)
        ],
        "tickfont": {"size": 11 if crowded else theme.FONT_SIZE},
        "tickangle": 0,
        "range": [-0.5 - spare, len(groups) - 0.5 + spare],
        "fixedrange": True,
    }


def subtitle_above(words: str) -> list[Spec]:
    """A line of statistics over the plot's left corner, as the layout's annotations."""
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": 1, "yanchor": "bottom"}
    return [place | {"text": text(words), "yshift": 8}] if words else []


def _group_traces(ordered: Floats, code: int, groups: Groups) -> list[Spec]:
    low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    within = ordered[(ordered >= low - 1.5 * (high - low)) & (ordered <= high + 1.5 * (high - low))]
    drawn = ordered[evenly_spaced(len(ordered), MOST_POINTS)]
    colour, name = groups.colours[code], text(groups.labels[code])
    points = {
        "name": name,
        "x": (code + np.random.default_rng(code).uniform(-0.2, 0.2, len(drawn))).round(3),
        "y": drawn,
        "mode": "markers",
        "marker": {"color": colour, "size": 5, "opacity": 0.4},
        "hoverinfo": "y",
    }
    box = {
        "type": "box",
        "name": name,
        "x": [code],
        "q1": [low],
        "median": [median],
        "q3": [high],
        "lowerfence": [min(within[0], low)],
        "upperfence": [max(within[-1], high)],
        "width": 0.55,
        "line": {"color": colour, "width": 1.5},
        "fillcolor": theme.translucent(colour, 0.1),
        "hoverinfo": "skip",
    }
    return [points | ({"meta": link(where=[groups.filters[code]])} if groups.filters[code] else {}), box]
