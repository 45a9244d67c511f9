"""A CONSORT-style flow diagram."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text

_ROW_PIXELS = 92
_HALF_HEIGHT = 0.29


class FlowStep(NamedTuple):
    rule: str
    removed: int
    removed_as_missing: int
    remaining: int


class _Box(NamedTuple):
    x: float
    y: float
    half_width: float
    words: str
    fill: str = "#e5f1f8"


def flow_diagram(name: str, total: int, steps: Sequence[FlowStep], arms: Mapping[str, int]) -> Figure:
    trunk = 0.5 if not steps else 0.34
    boxes = [_Box(trunk, 0, 0.23, _counted(name, total, 58))]
    lines: list[tuple[float, float, float, float]] = []
    for row, step in enumerate(steps, start=1):
        missing = (
            f"<br>{step.removed_as_missing:,} of them for a missing value" if step.removed_as_missing else ""
        )
        boxes.append(_Box(trunk, row, 0.23, _counted(step.rule, step.remaining, 58)))
        boxes.append(_Box(0.79, row - 0.5, 0.16, f"{step.removed:,} removed{missing}", "#f4f6f9"))
        lines += [
            (trunk, row - 1 + _HALF_HEIGHT, trunk, row - _HALF_HEIGHT),
            (trunk, row - 0.5, 0.63, row - 0.5),
        ]
    last = len(steps)
    span = min(2 * trunk - 0.02, 0.3 * len(arms))
    for index, (arm, n) in enumerate(arms.items()):
        width = span / len(arms)
        x = trunk - span / 2 + (index + 0.5) * width
        boxes.append(_Box(x, last + 1, 0.46 * width, _counted(arm, n, int(115 * width))))
        lines += [(trunk, last + 0.5, x, last + 0.5), (x, last + 0.5, x, last + 1 - _HALF_HEIGHT)]
    if arms:
        lines.append((trunk, last + _HALF_HEIGHT, trunk, last + 0.5))
    rows = last + 1 + bool(arms)
    # A short diagram is centred, so that its boxes keep their size.
    spare = max(3 - rows, 0) / 2
    layout = {
        "xaxis": {"visible": False, "range": [0, 1], "fixedrange": True},
        "yaxis": {"visible": False, "range": [rows - 0.5 + spare, -0.5 - spare], "fixedrange": True},
        "margin": {"l": 10, "r": 10, "t": 4, "b": 4},
        "showlegend": False,
        "shapes": [*map(_line, lines), *map(_rectangle, boxes)],
    }
    xs, ys, _, words, _ = zip(*boxes, strict=True)
    labels = {"type": "scatter", "mode": "text", "x": xs, "y": ys, "text": words, "hoverinfo": "skip"}
    return Figure("Flow diagram", [labels], layout, _ROW_PIXELS * max(rows, 3), table="flow")


def _counted(words: str, n: int, width: int) -> str:
    return f"{text(words, width)}<br><b>n = {n:,}</b>"


def _line(ends: tuple[float, float, float, float]) -> Spec:
    corners = dict(zip(("x0", "y0", "x1", "y1"), ends, strict=True))
    return {"type": "line", **corners, "line": {"color": theme.MUTED, "width": 1.2}, "layer": "below"}


def _rectangle(box: _Box) -> Spec:
    corners = (box.x - box.half_width, box.y - _HALF_HEIGHT, box.x + box.half_width, box.y + _HALF_HEIGHT)
    return _line(corners) | {"type": "rect", "fillcolor": box.fill}
