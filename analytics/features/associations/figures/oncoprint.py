"""An oncoprint: genes by patients, under clinical tracks. Neighbours that look alike share one rectangle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.heatmap import clipped
from cohortlens.analytics.methods.arrays import Bools, Ints

_LEFT, _RIGHT = 150, 110
_FULL = 0.84
_LEGEND_LINE, _LEGEND_CHARACTERS = 15, 125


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
    legend = _legend(keys)
    legend_height = _LEGEND_LINE * len(legend) + 8
    foot = {
        "xref": "paper",
        "x": 0,
        "xanchor": "left",
        "yref": "paper",
        "y": 0,
        "yanchor": "top",
        "yshift": -4,
    }
    rows = len(genes) + len(tracks) + 0.35 * bool(tracks)
    row_height = float(np.clip((430 - legend_height) / rows, 14, 30))
    names = [clipped(track.label, 24) for track in tracks] + [f"<i>{text(gene, 22, 1)}</i>" for gene in genes]
    bare = {"ticks": "", "showline": False, "fixedrange": True, "ticklabelstandoff": 4, "automargin": False}
    layout = {
        "font": {"size": 12},
        "margin": {"l": _LEFT, "r": _RIGHT, "t": 8, "b": legend_height},
        "barmode": "overlay",
        "showlegend": False,
        "xaxis": {"visible": False, "range": [0, patients]},
        "yaxis": bare
        | {"tickvals": [*track_rows, *range(len(genes))], "ticktext": names}
        | {"range": [len(genes) - 0.5, len(genes) - 0.5 - rows]},
        "annotations": [
            {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "y": y, "text": text(words)}
            for y, words in enumerate(frequencies)
        ]
        + [foot | {"text": "<br>".join(legend), "align": "left", "font": {"size": 11}}],
    }
    return Figure("Oncoprint", traces, layout, round(row_height * rows + legend_height + 8), table, caption)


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


def _legend(keys: list[tuple[str, list[tuple[str, str, bool]]]]) -> list[str]:
    """Each title and its keys run on as lines of text, which keep their spacing at any size."""
    lines, used = [""], 0
    for title, own in keys:
        entries = [(f"<b>{clipped(title, 24)}</b>", min(len(title), 24) + 2)] * bool(title)
        for name, colour, outlined in own:
            swatch = (
                f'<span style="color:{theme.MUTED if outlined else colour}">{"□" if outlined else "■"}</span>'
            )
            entries.append((f"{swatch} {clipped(name, 24)}", min(len(name), 24) + 4))
        for index, (words, length) in enumerate(entries):
            needed = length if index else sum(size for _, size in entries)
            if used and used + needed > _LEGEND_CHARACTERS:
                lines, used = [*lines, ""], 0
            lines[-1] += ("\u2003" * (1 if index else 2) if used else "") + words
            used += length
    return lines
