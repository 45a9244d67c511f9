"""A nomogram: a ruler for the points, one for each variable, and one for each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text

# About how much of the ruler's 100 points a letter takes.
_LETTER = 0.95
_LONGEST_MARK = 22


@dataclass(frozen=True)
class Ruler:
    label: str
    points: list[float]
    marks: list[str]
    # A number's crowded marks can be dropped, since the rest imply them. A category's cannot.
    is_number: bool


def nomogram(
    variables: Sequence[Ruler], outcomes: Sequence[Ruler], most_points: float, table: str, caption: str
) -> Figure:
    step = next((step for step in (10, 20, 50, 100) if most_points / step <= 14), 200)
    rows = [
        (_even("Points", 100, 10), 1.0, theme.INK),
        *((ruler, 1.0, theme.BLUE) for ruler in variables),
        (_even("Total points", most_points, step), 100 / most_points, theme.INK),
        *((ruler, 100 / most_points, theme.ORANGE) for ruler in outcomes if ruler.points),
    ]
    traces: list[Spec] = []
    for row, (ruler, scale, colour) in enumerate(rows):
        traces += _drawn(ruler, np.array(ruler.points) * scale, row, colour)
    layout = {
        "showlegend": False,
        "margin": {"t": 6, "b": 6, "r": 30},
        "xaxis": {"visible": False, "range": [-9, 106], "fixedrange": True},
        "yaxis": {
            "tickvals": list(range(len(rows))),
            "ticktext": [text(ruler.label, 30) for ruler, _, _ in rows],
            "range": [len(rows) - 0.4, -0.7],
            "showline": False,
            "ticks": "",
            "fixedrange": True,
        },
    }
    return Figure("Nomogram", traces, layout, max(300, 20 + 44 * len(rows)), table, caption)


def _even(label: str, end: float, step: int) -> Ruler:
    points = np.arange(0, end + 1, step).tolist()
    return Ruler(label, points, [f"{point:g}" for point in points], True)


def _drawn(ruler: Ruler, places: np.ndarray, row: int, colour: str) -> list[Spec]:
    labels = _number_labels(ruler, places) if ruler.is_number else _level_labels(ruler, places)
    x: list[float | None] = [places.min(), places.max(), None]
    y: list[float | None] = [row, row, None]
    for place, _, above in labels:
        x, y = [*x, place, place, None], [*y, row, row + (-0.1 if above else 0.1), None]
    words = {
        "x": [place for place, _, _ in labels],
        "y": [row + (-0.28 if above else 0.3) for _, _, above in labels],
        "text": [text(mark, _LONGEST_MARK, 1) for _, mark, _ in labels],
        "hovertext": [text(mark) for _, mark, _ in labels],
        "textfont": {"size": 11},
        "cliponaxis": False,
    }
    line = {"x": x, "y": y, "line": {"color": colour, "width": 1.5}, "hoverinfo": "skip"}
    return [
        {"type": "scatter", "mode": "lines", **line},
        {"type": "scatter", "mode": "text", "hoverinfo": "text", **words},
    ]


Label = tuple[float, str, bool]


def _has_room(labels: list[Label], place: float, mark: str, above: bool) -> bool:
    def reach(words: str) -> float:
        return (min(len(words), _LONGEST_MARK) + 1) * _LETTER / 2

    return all(abs(place - at) >= reach(mark) + reach(other) for at, other, side in labels if side == above)


def _number_labels(ruler: Ruler, places: np.ndarray) -> list[Label]:
    """Both ends, then each other mark that fits."""
    labels: list[Label] = []
    ends = [int(places.argmin()), int(places.argmax())]
    for index in dict.fromkeys([*ends, *range(len(places))]):
        fits = _has_room(labels, places[index], ruler.marks[index], True)
        if fits or index in ends:
            labels.append((float(places[index]), ruler.marks[index], fits))
    return labels


def _level_labels(ruler: Ruler, places: np.ndarray) -> list[Label]:
    """Above the ruler, or else below it, or else joined to the neighbour's label."""
    labels: list[Label] = []
    for index in np.argsort(places, kind="stable"):
        place, mark = float(places[index]), ruler.marks[index]
        sides = [above for above in (True, False) if _has_room(labels, place, mark, above)]
        if sides:
            labels.append((place, mark, sides[0]))
        else:
            labels[-1] = (labels[-1][0], f"{labels[-1][1]}, {mark}", labels[-1][2])
    return labels
