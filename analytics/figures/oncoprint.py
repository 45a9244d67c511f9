"""An oncoprint: genes by patients, under clinical tracks. Neighbours that look alike share one rectangle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.matrix import clipped
from cohortlens.analytics.methods.arrays import Bools, Ints

_LEFT, _RIGHT = 150, 110
_FULL = 0.84
_LEGEND_LINE = 18


@dataclass(frozen=True)
class Layer:
    """Marks of one kind. `where` is genes by patients, and `height` a share of the row."""

    name: str
    colour: str
    where: Bools
    height: float = _FULL
    outlined: bool = False


@dataclass(frozen=True)
class Track:
    """`codes` are indexes of `levels`, and −1 is left blank."""

    label: str
    codes: Ints
    levels: Sequence[str]
    colours: Sequence[str]


def oncoprint_figure(
    genes: Sequence[str],
    frequencies: Sequence[str],
    layers: Sequence[Layer],
    tracks: Sequence[Track],
    *,
    table: str,
    caption: str,
) -> Figure:
    """Patients are already in order. Later layers are drawn over earlier ones; gene i is at y = i."""
    patients = layers[0].where.shape[1]
    track_rows = [index - len(tracks) - 0.35 for index in range(len(tracks))]
    traces = [
        _rectangles(f"{track.label}: {level}", colour, (track.codes == code)[None], [y], 0.7, [""])
        for y, track in zip(track_rows, tracks, strict=True)
        for code, (level, colour) in enumerate(zip(track.levels, track.colours, strict=True))
        if (track.codes == code).any()
    ]
    drawn = [layer for layer in layers if layer.where.any()]
    for layer in drawn:
        trace = _rectangles(layer.name, layer.colour, layer.where, range(len(genes)), layer.height, genes)
        trace["marker"]["line"] = {"color": theme.NEUTRAL, "width": 0.5 * layer.outlined}
        traces.append(trace)
    keys = [("", [(layer.name, layer.colour, layer.outlined) for layer in drawn])]
    keys += [
        (t.label, [(t.levels[c], t.colours[c], False) for c in np.unique(t.codes[t.codes >= 0])])
        for t in tracks
    ]
    legend, legend_height = _legend(keys)
    rows = len(genes) + len(tracks) + 0.35 * bool(tracks)
    row_height = float(np.clip((430 - legend_height) / rows, 14, 30))
    height = row_height * rows + legend_height + 8
    names = [clipped(track.label, 24) for track in tracks] + [f"<i>{text(gene, 22, 1)}</i>" for gene in genes]
    bare = {"ticks": "", "showline": False, "fixedrange": True, "ticklabelstandoff": 4, "automargin": False}
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "font": {"size": 12},
        "margin": {"l": _LEFT, "r": _RIGHT, "t": 8, "b": 4},
        "barmode": "overlay",
        "showlegend": False,
        "xaxis": {"visible": False, "range": [0, patients]},
        "yaxis": bare
        | {"tickvals": [*track_rows, *range(len(genes))], "ticktext": names}
        | {"range": [len(genes) - 0.5, len(genes) - 0.5 - rows], "domain": [(legend_height + 8) / height, 1]},
        "xaxis2": hidden | {"range": [0, WIDTH - _LEFT - _RIGHT], "anchor": "y2"},
        "yaxis2": hidden
        | {"range": [legend_height, 0], "domain": [0, legend_height / height], "anchor": "x2"},
        "annotations": [
            {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "y": y, "text": text(words)}
            for y, words in enumerate(frequencies)
        ],
    }
    return Figure("Oncoprint", traces + legend, layout, round(height + 12), table, caption)


def _rectangles(
    name: str, colour: str, where: Bools, heights: Sequence[float], height: float, rows: Sequence[str]
) -> Spec:
    edges = np.diff(np.pad(where, ((0, 0), (1, 1))).astype(np.int8))
    (row, start), (_, stop) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    words = [text(f"{label}: {name}" if label else name) for label in rows]
    return {
        "type": "bar",
        "orientation": "h",
        "name": text(name),
        "y": np.asarray(heights)[row],
        "base": start,
        "x": stop - start,
        "width": height,
        "marker": {"color": colour, "line": {"width": 0}},
        "hovertext": [words[index] for index in row],
        "hoverinfo": "text",
    }


def _legend(keys: list[tuple[str, list[tuple[str, str, bool]]]]) -> tuple[list[Spec], int]:
    """Each title and its keys run on in lines, in pixels on axes of their own."""
    words: list[tuple[float, float, str]] = []
    swatches: list[tuple[float, float, str, bool]] = []
    x, y, room = 0.0, _LEGEND_LINE / 2, WIDTH - _LEFT - _RIGHT
    for title, own in keys:
        entries = [(f"<b>{clipped(title, 22)}</b>", 6.8 * min(len(title), 22) + 8, "", False)] * bool(title)
        entries += [
            (clipped(name, 24), 6.2 * min(len(name), 24) + 26, colour, line) for name, colour, line in own
        ]
        if x and x + sum(entry[1] for entry in entries) > room:
            x, y = 0, y + _LEGEND_LINE
        for label, width, colour, outlined in entries:
            if x + width > room:
                x, y = 0, y + _LEGEND_LINE
            words.append((x + 13 * bool(colour), y, label))
            swatches += [(x + 5, y, colour, outlined)] * bool(colour)
            x += width
        x += 14
    shared = {"xaxis": "x2", "yaxis": "y2", "hoverinfo": "skip", "cliponaxis": False}
    across, down, colours, outlines = map(list, zip(*swatches, strict=True))
    line = {"color": theme.NEUTRAL, "width": [int(outlined) for outlined in outlines]}
    marker = {"symbol": "square", "size": 10, "color": colours, "line": line}
    labels = dict(zip(("x", "y", "text"), map(list, zip(*words, strict=True)), strict=True))
    return [
        shared | {"name": "keys", "x": across, "y": down, "mode": "markers", "marker": marker},
        shared | labels | {"mode": "text", "textposition": "middle right", "textfont": {"size": 11}},
    ], round(y + _LEGEND_LINE / 2)
