"""A decision tree, drawn from left to right so that long conditions and many leaves stay readable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.lines import note

_LINE_HEIGHT = 16
_BOX_SHARE = 0.86


@dataclass(frozen=True)
class Node:
    """All text is plain, and is escaped here."""

    # What leads here from the parent, such as "Age < 65"; for the root, "All patients".
    condition: str
    # One to three short lines, such as ("n = 212", "34% recurred").
    lines: Sequence[str]
    # From −1 (orange) through 0 (white) to 1 (blue).
    shade: float = 0.0
    children: Sequence[Node] = ()
    # The `customdata` of a click, for `link`.
    click: Sequence[Any] = ()


def tree_figure(
    root: Node,
    *,
    heading: str = "",
    link: Spec | None = None,
    title: str = "Tree",
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """`heading` is drawn above the tree, and names what its numbers are. Leaf i is at y = i."""
    placed: list[tuple[Node, int, float]] = []
    branches: list[tuple[float | None, float | None]] = []
    _place(root, 0, placed, branches)
    columns = max(3, 1 + max(depth for _, depth, _ in placed))
    margin = (columns - 1 - max(depth for _, depth, _ in placed)) / 2
    leaves = sum(not node.children for node, _, _ in placed)
    characters = int(_BOX_SHARE * WIDTH / columns / 9)
    labels = [_label(node, characters) for node, _, _ in placed]
    boxes = [14 + _LINE_HEIGHT * (1 + label.count("<br>")) for label in labels]
    row_height = max(max(boxes) + 8, 320 // leaves)
    heights = [y for _, _, y in placed]
    lines = {"x": [x for x, _ in branches], "y": [y for _, y in branches], "mode": "lines"}
    bars = {
        "type": "bar",
        "name": "nodes",
        "orientation": "h",
        "base": [depth for _, depth, _ in placed],
        "x": [_BOX_SHARE] * len(placed),
        "y": heights,
        "width": [box / row_height for box in boxes],
        "marker": {
            "color": [_fill(node.shade) for node, _, _ in placed],
            "line": {"color": [theme.NEUTRAL if n.children else theme.INK for n, _, _ in placed], "width": 1},
        },
        "hovertext": [_label(node, 200) for node, _, _ in placed],
        "hoverinfo": "text",
    }
    clicks = {"meta": link, "customdata": [list(node.click) for node, _, _ in placed]} if link else {}
    words = {"x": [depth + _BOX_SHARE / 2 for _, depth, _ in placed], "y": heights, "text": labels}
    traces: list[Spec] = [
        lines | {"line": {"color": theme.MUTED, "width": 1.2}, "hoverinfo": "skip"},
        bars | clicks,
        words | {"name": "labels", "mode": "text", "hoverinfo": "skip"},
    ]
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "margin": {"l": 8, "r": 8, "t": 28, "b": 4},
        "showlegend": False,
        "dragmode": False,
        "barmode": "overlay",
        "xaxis": hidden | {"range": [-0.01 - margin, columns - margin - 1 + _BOX_SHARE + 0.01]},
        "yaxis": hidden | {"range": [leaves - 0.5, -0.5]},
        "annotations": note(text(heading), 0, 1, "left", font={"color": theme.MUTED}),
    }
    return Figure(title, traces, layout, 32 + row_height * leaves, table, caption, least_width=WIDTH)


def _place(node: Node, depth: int, placed: list[tuple[Node, int, float]], branches: list[Any]) -> float:
    """Put each leaf on the next row, and each parent midway between its outer children."""
    below = [_place(child, depth + 1, placed, branches) for child in node.children]
    y = (below[0] + below[-1]) / 2 if below else float(sum(not other.children for other, _, _ in placed))
    elbow = depth + (1 + _BOX_SHARE) / 2
    for end in below:
        branches += [(depth + _BOX_SHARE, y), (elbow, y), (elbow, end), (depth + 1, end), (None, None)]
    placed.append((node, depth, y))
    return y


def _label(node: Node, characters: int) -> str:
    bold = (f"<b>{line}</b>" for line in text(node.condition, characters, 3).split("<br>"))
    return "<br>".join([*bold, *(text(line, characters + 12, 1) for line in node.lines)])


def _fill(shade: float) -> str:
    return theme.translucent(theme.BLUE if shade > 0 else theme.ORANGE, round(0.4 * min(abs(shade), 1), 3))
