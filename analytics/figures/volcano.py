"""A volcano plot: the effect of each of many variables against the evidence for it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import HEIGHT, WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.heatmap import clipped
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT

MOST_LABELS = 15
_ALWAYS_DRAWN = 300
_PLOT = (WIDTH - 90, HEIGHT - 90)
_RATIO_TICKS = (
    (0.5, 0.67, 0.8, 1, 1.25, 1.5, 2),
    (0.125, 0.25, 0.5, 1, 2, 4, 8),
    (0.001, 0.01, 0.1, 1, 10, 100, 1000),
)


def volcano_figure(
    names: Sequence[str],
    effect: Floats,
    p: Floats,
    q: Floats,
    *,
    measure: str,
    ratio: bool = False,
    sides: tuple[str, str],
    link: Spec,
    click: Callable[[int], Sequence[Any]],
    title: str = "Volcano plot",
    table: str,
    caption: str,
) -> Figure:
    """A `ratio` goes on a log axis; one of 0 or infinity is a triangle at the edge. NaN is not drawn.

    `sides` says what lies below and above no effect. `click` gives the `customdata` for `link` from a
    variable's index. Where thousands of points overlap, only the strongest on each spot is drawn.
    """
    with np.errstate(divide="ignore"):
        x, y = np.log10(effect) if ratio else np.asarray(effect, float), -np.log10(p)
    reach = 1.12 * float(np.abs(x[np.isfinite(x) & np.isfinite(y)]).max(initial=0)) or 1.0
    top = 1.1 * float(y[np.isfinite(y)].max(initial=2))
    off_scale, x = np.isinf(x), np.clip(x, -0.97 * reach, 0.97 * reach)
    pixels = np.column_stack([(x / reach + 1) / 2 * _PLOT[0], y / top * _PLOT[1]])
    shown = _thinned(pixels)
    found = q < Q_LIMIT

    def points(members: Ints, name: str, colour: str) -> Spec:
        hover = [
            f"<b>{text(names[i])}</b><br>{text(measure)} {wording.number(effect[i])}"
            f"<br>{text(wording.p_phrase(p[i]))}, {text(wording.p_phrase(q[i], 'q'))}"
            for i in members
        ]
        marker: Spec = {"color": colour, "size": 8 if len(shown) < 200 else 6, "opacity": 0.85}
        if off_scale[members].any():
            arrows = np.where(x[members] < 0, "triangle-left", "triangle-right")
            marker["symbol"] = np.where(off_scale[members], arrows, "circle").tolist()
        trace = {"name": name, "x": 10 ** x[members] if ratio else x[members], "y": y[members]}
        trace |= {"mode": "markers", "marker": marker, "hovertext": hover, "hoverinfo": "text"}
        return trace | {"meta": link, "customdata": [list(click(i)) for i in members]}

    kinds = [(~found, "others", theme.NEUTRAL), (found & (x < 0), "lower", theme.BLUE)]
    kinds.append((found & (x >= 0), "higher", theme.ORANGE))
    traces = [points(shown[kind[shown]], name, colour) for kind, name, colour in kinds if kind[shown].any()]
    labels = [
        {"x": x[i], "y": y[i], "text": clipped(names[i], 30), "font": {"size": 11}}
        | {"xanchor": "left" if side > 0 else "right", "xshift": 4 * side}
        for i, side in _placed_labels(names, pixels, shown, shown[p[shown] < ALPHA][: 3 * MOST_LABELS])
    ]
    dotted = {"type": "line", "layer": "below", "line": {"color": theme.MUTED, "width": 1, "dash": "dot"}}
    shapes = [dotted | {"x0": float(ratio), "x1": float(ratio), "yref": "paper", "y0": 0, "y1": 1}]
    if found.any():
        level = float(-np.log10(Q_LIMIT * found.sum() / np.isfinite(q).sum()))
        shapes.append(dotted | {"xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level})
        words = {"text": f"q = {Q_LIMIT}", "font": {"size": 11, "color": theme.MUTED}}
        labels.append(words | {"xref": "paper", "x": 0, "y": level, "xanchor": "left", "yanchor": "bottom"})
    layout = {
        "showlegend": False,
        "margin": {"l": 60, "r": 30, "t": 34, "b": 56},
        "xaxis": {"title": {"text": text(measure)}, "range": [-reach, reach]}
        | (_log_axis(reach) if ratio else {}),
        "yaxis": {"title": {"text": "−log<sub>10</sub> p"}, "range": [-0.02 * top, top]},
        "shapes": shapes,
        "annotations": labels + _sides(sides),
    }
    return Figure(title, traces, layout, table=table, caption=caption)


def _thinned(pixels: Floats) -> Ints:
    """The points to draw, strongest first."""
    known = np.flatnonzero(np.isfinite(pixels).all(axis=1))
    order = known[np.argsort(-pixels[known, 1], kind="stable")]
    spots = (pixels[order] // 3).astype(np.int64) @ np.array([10_000, 1])
    first_on_spot = np.unique(spots, return_index=True)[1]
    return order[np.union1d(first_on_spot, np.arange(min(len(order), _ALWAYS_DRAWN)))]


def _placed_labels(
    names: Sequence[str], pixels: Floats, shown: Ints, strongest: Ints
) -> list[tuple[int, int]]:
    """Each label's point and side, outward where there is room, covering no other label or point."""
    across, up = pixels[shown].T
    taken: list[tuple[float, float, float]] = []
    placed = []
    for index in strongest:
        x, y = pixels[index]
        width, outward = 7 * min(len(names[index]), 30) + 4, 1 if x >= _PLOT[0] / 2 else -1
        for side in (outward, -outward):
            left, right = sorted((x + 3 * side, x + (8 + width) * side))
            covers = ((across > left) & (across < right) & (np.abs(up - y) < 8)).any()
            meets = any(left < b and a < right and abs(y - at) < 14 for a, b, at in taken)
            if not (covers or meets) and left > 0 and right < _PLOT[0]:
                taken.append((left, right, y))
                placed.append((index, side))
                break
    return placed[:MOST_LABELS]


def _log_axis(reach: float) -> Spec:
    ticks = _RATIO_TICKS[(reach > 0.45) + (reach > 1.25)]
    fixed = {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]} if reach > 0.1 else {}
    return {"type": "log"} | fixed


def _sides(sides: tuple[str, str]) -> list[Spec]:
    place = {"xref": "paper", "x": 0.5, "yref": "paper", "y": 1, "yanchor": "bottom", "yshift": 4}
    words = (f"← {text(sides[0], 55, 1)}", f"{text(sides[1], 55, 1)} →")
    return [
        place | {"text": side, "xanchor": anchor, "xshift": shift, "font": {"color": theme.MUTED}}
        for side, anchor, shift in zip(words, ("right", "left"), (-10, 10), strict=True)
    ]
