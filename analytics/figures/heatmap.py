"""Matrices and heatmaps drawn as rectangles, which stay vector shapes in every export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.methods.arrays import Bools, Floats

ABSENT = "#dcdfe4"
_SHADES = 33
_LABEL_CHARACTERS = 30
# The width of a character, as a share of the type size.
_CHARACTER = 0.56
_BAR_ROOM = 96
_PANEL_GAP = 16


@dataclass(frozen=True)
class ColorScale:
    """`colours` run evenly from `low` to `high`, or, with `steps`, each fills the span between two steps."""

    title: str
    low: float
    high: float
    colours: Sequence[str] = theme.SEQUENTIAL
    # The text to write at values along the colour bar; its ends and middle by default.
    ticks: Mapping[float, str] | None = None
    steps: Sequence[float] = ()
    # What a grey cell, whose value is NaN, means.
    absent: str = "no value"

    def bands(self) -> tuple[Floats, list[str]]:
        """The edges of the bands, and the colour of each."""
        if self.steps:
            return np.array([self.low, *self.steps, self.high]), list(self.colours)
        anchors = np.array([list(bytes.fromhex(colour[1:])) for colour in self.colours])
        places = np.linspace(0, len(anchors) - 1, _SHADES)
        mixed = np.column_stack([np.interp(places, range(len(anchors)), channel) for channel in anchors.T])
        colours = ["#" + bytes(shade.round().astype(np.uint8)).hex() for shade in mixed]
        return np.linspace(
            self.low, self.high if self.high > self.low else self.low + 1, _SHADES + 1
        ), colours

    def colours_of(self, values: Floats) -> list[str]:
        edges, colours = self.bands()
        bands = np.where(np.isnan(values), len(colours), np.searchsorted(edges[1:-1], values))
        return np.array([*colours, ABSENT], object)[bands].tolist()


@dataclass(frozen=True)
class Cells:
    """One panel. All are indexed by row, then column. `marks` is plain; `hover` is already escaped."""

    values: Floats
    title: str = ""
    marks: Any = None
    hover: Any = None
    # The `customdata` of each cell, for `link`.
    clicks: Any = None


def matrix_figure(
    panels: Sequence[Cells],
    rows: Sequence[str],
    columns: Sequence[str] | None,
    scale: ColorScale,
    *,
    row_blocks: Sequence[str] = (),
    column_blocks: Sequence[str] = (),
    row_height: float | None = None,
    link: Spec | None = None,
    title: str = "Matrix",
    table: str | None = None,
    caption: str = "",
) -> Figure:
    """Panels side by side under one colour bar. Cell (i, j) is at y = i and x = j.

    Without `columns` the matrix is symmetric: its lower triangle is drawn, and each name stands on the
    diagonal, at the end of its row and the head of its column. Blocks name each row's or column's group.
    """
    row_height = row_height or float(np.clip(400 / len(rows), min(max(800 / len(rows), 4.5), 10), 34))
    narrow = columns is None and len(panels) > 2
    font = round(min(9.5 if narrow else 12.0, row_height * 0.85), 1)
    rows = [_shortened(name, 48 // len(panels) if narrow else _LABEL_CHARACTERS) for name in rows]
    names = list(map(text, rows))
    name_width = _text_width(rows, font) + 10
    block_width = _text_width(row_blocks, 11) + 10 if row_blocks else 0
    left = 6 + block_width + (0 if columns is None else name_width)
    plot_width = WIDTH - left - _BAR_ROOM
    panel_width = (plot_width - _PANEL_GAP * (len(panels) - 1)) / len(panels)
    drawn = (
        np.tri(len(rows), k=-1, dtype=bool) if columns is None else np.ones((len(rows), len(columns)), bool)
    )
    if columns is None:
        cell_width, foot = _triangle_cell_width(rows, font, panel_width), 8.0
        x_axis: Spec = {"visible": False, "range": [-0.5, panel_width / cell_width - 0.5]}
    else:
        cell_width = panel_width / len(columns)
        x_axis, foot = _column_axis(columns, cell_width)
    top = 8 + 20 * any(panel.title for panel in panels)
    height = max(row_height * len(rows), 150)
    y_axis = {"range": [len(rows) - 0.5, -0.5], "fixedrange": True, "visible": columns is not None}
    layout: Spec = {
        "margin": {"l": left, "r": 4, "t": top, "b": foot},
        "showlegend": False,
        "dragmode": False,
        "barmode": "overlay",
        "yaxis": y_axis | _bare_ticks(names, font),
        "annotations": _block_names(row_blocks, left - block_width),
        "shapes": [],
    }
    traces = []
    whole = plot_width + _BAR_ROOM - 4
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        axis, start = f"x{suffix}", index * (panel_width + _PANEL_GAP)
        domain = [start / whole, (start + panel_width) / whole]
        layout[f"xaxis{suffix}"] = x_axis | {"domain": domain, "fixedrange": True, "anchor": "y"}
        own = _cell_traces(panel, drawn, scale, link, (cell_width, row_height))
        own += [_diagonal(names, font)] if columns is None else []
        traces += [trace | {"xaxis": axis} for trace in own]
        layout["shapes"] += _block_rules(
            row_blocks, row_blocks if columns is None else column_blocks, drawn, axis
        )
        if panel.title:
            heading = f"<b>{text(panel.title, int(panel_width / 7.5), 1)}</b>"
            place = {"xref": f"{axis} domain", "x": 0, "xanchor": "left", "yref": "paper", "y": 1}
            layout["annotations"].append(place | {"text": heading, "yanchor": "bottom", "yshift": 2})
    any_absent = any(np.isnan(panel.values[drawn]).any() for panel in panels)
    bar, bar_layout = _colour_bar(scale, len(panels) + 1, (plot_width + 14) / whole, height, any_absent)
    return Figure(title, traces + bar, layout | bar_layout, round(top + height + foot), table, caption)


def clipped(words: str, length: int) -> str:
    """Safe text on one line."""
    return text(_shortened(words, length))


def _shortened(words: str, length: int) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    tail = length // 3
    return words if len(words) <= length else f"{words[: length - tail - 1]}…{words[-tail:]}"


def _text_width(words: Sequence[str], font: float) -> float:
    return _CHARACTER * font * min(max(map(len, words)), _LABEL_CHARACTERS)


def _triangle_cell_width(rows: Sequence[str], font: float, panel_width: float) -> float:
    """The widest cells that leave each name room to the right of the diagonal."""
    room = [(panel_width - _text_width([name], font) - 6) / max(index, 1) for index, name in enumerate(rows)]
    return float(np.clip(min(room), 0.4 * panel_width / len(rows), 90))


def _bare_ticks(names: Sequence[str], font: float) -> Spec:
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(names), "tickfont": {"size": font}}
    return ticks | {"ticks": "", "showline": False, "ticklabelstandoff": 3, "automargin": False}


def _column_axis(columns: Sequence[str], cell_width: float) -> tuple[Spec, float]:
    """The axis, and the room that its names need: level where they fit, and otherwise turned."""
    font = round(float(np.clip(cell_width * 0.9, 4, 12)), 1)
    fits = int((cell_width - 4) / (_CHARACTER * font))
    level = all(len(name) <= 1.6 * fits and max(map(len, name.split() or [""])) <= fits for name in columns)
    names = [text(name, max(fits, 2), 2) if level else clipped(name, _LABEL_CHARACTERS) for name in columns]
    axis = _bare_ticks(names, font) | {"range": [-0.5, len(columns) - 0.5], "tickangle": 0 if level else -90}
    return axis, 40 if level else 14 + _text_width(columns, font)


def _cell_traces(
    panel: Cells, drawn: Bools, scale: ColorScale, link: Spec | None, size: tuple[float, float]
) -> list[Spec]:
    y, x = np.nonzero(drawn)
    colours = scale.colours_of(panel.values[drawn])
    across, down = (1 - min(1 / side, 0.1) for side in size)
    cells: Spec = {
        "type": "bar",
        "name": "cells",
        "x": x,
        "base": (y - down / 2).round(3),
        "y": np.full(len(y), round(down, 3)),
        "width": across,
        "marker": {"color": colours, "line": {"width": 0}},
        "hoverinfo": "skip" if panel.hover is None else "text",
    }
    if panel.hover is not None:
        cells["hovertext"] = _taken(panel.hover, y, x)
    if link and panel.clicks is not None:
        cells |= {"meta": link, "customdata": _taken(panel.clicks, y, x)}
    marks = [] if panel.marks is None else _taken(panel.marks, y, x)
    written = [index for index, mark in enumerate(marks) if mark]
    if not written:
        return [cells]
    longest = max(len(marks[index]) for index in written)
    font = min(12, size[1] * 0.9, (size[0] - 2) / (_CHARACTER * longest))
    inks = {colour: "white" if _is_dark(colour) else theme.INK for colour in set(colours)}
    labels = {
        "name": "marks",
        "x": x[written],
        "y": y[written],
        "text": [text(marks[index]) for index in written],
        "mode": "text",
        "textfont": {"size": round(max(font, 6), 1), "color": [inks[colours[index]] for index in written]},
        "hoverinfo": "skip",
    }
    return [cells, labels] if font >= 6 or longest <= 2 else [cells]


def _taken(cells: Any, rows: Any, columns: Any) -> list[Any]:
    return [cells[row][column] for row, column in zip(rows.tolist(), columns.tolist(), strict=True)]


def _is_dark(colour: str) -> bool:
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.299 * red + 0.587 * green + 0.114 * blue < 135


def _diagonal(names: list[str], font: float) -> Spec:
    return {
        "name": "names",
        "x": np.arange(len(names)) - 0.42,
        "y": np.arange(len(names)),
        "text": names,
        "mode": "text",
        "textposition": "middle right",
        "textfont": {"size": font},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _runs(blocks: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each run of equal names, with its first and last index."""
    runs = ((name, list(run)) for name, run in groupby(range(len(blocks)), blocks.__getitem__))
    return [(name, run[0], run[-1]) for name, run in runs]


def _block_names(blocks: Sequence[str], shift: float) -> list[Spec]:
    place = {"xref": "paper", "x": 0, "xanchor": "right", "xshift": 2 - shift}
    font = {"size": 11, "color": theme.MUTED}
    return [place | {"y": (a + b) / 2, "text": text(name), "font": font} for name, a, b in _runs(blocks)]


def _block_rules(
    row_blocks: Sequence[str], column_blocks: Sequence[str], drawn: Bools, axis: str
) -> list[Spec]:
    height = len(drawn)
    ends = [(0, first, drawn[first].sum(), first) for _, first, _ in _runs(row_blocks)[1:]]
    ends += [
        (first, height - int(drawn[:, first - 1].sum()), first, height)
        for _, first, _ in _runs(column_blocks)[1:]
    ]
    rule = {"type": "line", "xref": axis, "line": {"color": theme.MUTED, "width": 1}}
    return [
        rule | {key: float(end) - 0.5 for key, end in zip(("x0", "y0", "x1", "y1"), own, strict=True)}
        for own in ends
    ]


def _colour_bar(
    scale: ColorScale, number: int, start: float, height: float, absent: bool
) -> tuple[list[Spec], Spec]:
    """Drawn in pixels from the top, on axes of its own."""
    edges, colours = scale.bands()
    title = text(scale.title, 13, 3)
    top = 8 + 15 * (title.count("<br>") + 1)
    length = min(150, height - top - 46)
    places = np.linspace(top + length, top, len(edges))
    usual = np.linspace(edges[0], edges[-1], 3).tolist()
    ticks = scale.ticks or {value: wording.number(value) for value in usual}
    words = [(float(np.interp(value, edges, places)), text(tick)) for value, tick in ticks.items()]
    bands = [
        (high, low - high, colour) for low, high, colour in zip(places, places[1:], colours, strict=False)
    ]
    if absent:
        bands.append((top + length + 24, 12, ABSENT))
        words.append((top + length + 30, text(scale.absent, 10)))
    axes = {"xaxis": f"x{number}", "yaxis": "y2", "hoverinfo": "skip"}
    base, size, fills = map(list, zip(*bands, strict=True))
    swatches = {"type": "bar", "x": [6] * len(base), "width": 12, "base": base, "y": size}
    labels = {
        "x": [0] + [16] * len(words),
        "y": [top / 2 - 4, *(place for place, _ in words)],
        "text": [title, *(tick for _, tick in words)],
        "mode": "text",
        "textposition": "middle right",
        "textfont": {"size": 11},
        "cliponaxis": False,
    }
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        f"xaxis{number}": hidden | {"domain": [start, 1], "range": [0, _BAR_ROOM - 18], "anchor": "y2"},
        "yaxis2": hidden | {"range": [height, 0], "anchor": f"x{number}"},
    }
    marker = {"color": fills, "line": {"width": 0}}
    return [axes | swatches | {"name": "colour bar", "marker": marker}, axes | labels], layout
