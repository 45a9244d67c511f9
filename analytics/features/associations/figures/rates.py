"""Rates by the levels of several factors, as a table with bars in side-by-side panels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import WIDTH, Figure, Spec, text
from cohortlens.analytics.figures.heatmap import clipped

_NAMES_WIDTH = 280
_TEXT_WIDTHS = (112, 128)


@dataclass(frozen=True)
class Rate:
    """One level in one panel. `evidence` is written on a factor's first row; all text is plain."""

    row: int
    rate: float
    words: str
    evidence: str
    significant: bool
    hover: str
    click: Sequence[Any]


def rates_figure(
    rows: Sequence[tuple[str, str]],
    panels: Sequence[tuple[str, Sequence[Rate]]],
    *,
    title: str,
    headings: tuple[str, str],
    link: Spec,
    table: str,
    caption: str,
) -> Figure:
    """`rows` holds each level's factor and name. Positions are in pixels, on one hidden axis."""
    panel_width = max((WIDTH - 16 - _NAMES_WIDTH) / len(panels), sum(_TEXT_WIDTHS) + 50)
    whole = _NAMES_WIDTH + panel_width * len(panels)
    font = round(12 * (WIDTH - 16) / whole, 1)
    row_height = 26 if len(rows) < 13 else 17
    header = (44 if len(panels) > 1 else 26) / row_height
    heading_row, title_row = -0.5 - 11 / row_height, -0.5 - 31 / row_height
    starts = [y for y, (factor, _) in enumerate(rows) if not y or factor != rows[y - 1][0]]
    words = [(2.0, float(y), f"<b>{clipped(rows[y][0], 19)}</b>") for y in starts]
    words += [(150, y, clipped(level, 21)) for y, (_, level) in enumerate(rows)]
    words.append((2, title_row if len(panels) > 1 else heading_row, f"<b>{clipped(title, 42)}</b>"))
    traces = []
    for index, (name, rates) in enumerate(panels):
        left, length = _NAMES_WIDTH + index * panel_width, panel_width - sum(_TEXT_WIDTHS) - 8
        columns = (left + length + 6, left + length + 6 + _TEXT_WIDTHS[0])
        words += [(left, title_row, f"<b>{text(name, 40, 1)}</b>")] if len(panels) > 1 else []
        words += [
            (x, heading_row, f"<b>{text(heading)}</b>") for x, heading in zip(columns, headings, strict=True)
        ]
        words += [(columns[0], rate.row, text(rate.words)) for rate in rates]
        words += [
            (columns[1], max(y for y in starts if y <= rate.row), text(rate.evidence))
            for rate in rates
            if rate.evidence
        ]
        bars = {
            "type": "bar",
            "orientation": "h",
            "y": [rate.row for rate in rates],
            "base": left,
            "width": 0.66,
        }
        track = {
            "x": [length] * len(rates),
            "marker": {"color": theme.GRID},
            "hoverinfo": "text",
            "meta": link,
        }
        track |= {
            "hovertext": [text(r.hover, 50, 4) for r in rates],
            "customdata": [list(r.click) for r in rates],
        }
        filled = {
            "name": "rates",
            "x": [0 if math.isnan(rate.rate) else length * rate.rate for rate in rates],
            "marker": {"color": [theme.BLUE if rate.significant else theme.NEUTRAL for rate in rates]},
            "hoverinfo": "skip",
        }
        traces += [bars | track, bars | filled]
    x, y, labels = map(list, zip(*words, strict=True))
    written = {"mode": "text", "textposition": "middle right", "cliponaxis": False, "hoverinfo": "skip"}
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "font": {"size": font},
        "margin": {"l": 8, "r": 8, "t": 4, "b": 8},
        "barmode": "overlay",
        "showlegend": False,
        "dragmode": False,
        "xaxis": hidden | {"range": [0, whole]},
        "yaxis": hidden | {"range": [len(rows) - 0.5, -0.5 - header]},
        "shapes": [
            rule
            | {
                "y0": at - 0.5,
                "y1": at - 0.5,
                "line": {"color": theme.NEUTRAL if at else theme.INK, "width": 1},
            }
            for at in starts
        ],
    }
    traces.append(written | {"name": "words", "x": x, "y": y, "text": labels})
    return Figure(title, traces, layout, round(12 + row_height * (len(rows) + header)), table, caption)
