"""Rearranges a figure made for a wide card, so that it keeps its type size in a narrow column."""

import html
import re
from copy import deepcopy

from cohortlens.analytics.export import typeface
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Spec, text

NARROW_PIXELS = 600
_LINE, _LEGEND_ROW, _LEGEND_SAMPLE = 17, 20, 46
_AXIS_TITLE_SIZE = 1.2 * theme.FONT_SIZE
_BETWEEN_KEYS = "</span>  <span"
_TAG = re.compile(r"<[^>]*>")


def for_width(spec: Spec, width: float) -> Spec:
    """The height in its layout grows by what is moved above or below the plot."""
    if width >= NARROW_PIXELS:
        return spec
    spec = deepcopy(spec)
    layout = spec["layout"]
    layout["margin"] = theme.TEMPLATE["layout"]["margin"] | layout.get("margin", {})
    has_side_key = _labels_to_legend(spec) or _has_side_legend(layout)
    _wrap_heading(layout, width)
    _stack_row_keys(layout)
    if has_side_key:
        _legend_above(spec, width)
    if "xaxis" in layout and "xaxis2" not in layout:
        plot_width = width - layout["margin"]["l"] - layout["margin"]["r"]
        _wrap_axis_title(layout, plot_width)
        _thin_ticks(spec, plot_width)
    return spec


def _labels_to_legend(spec: Spec) -> bool:
    """Curves are named in the right margin, by a trace called "labels" that stands at the axis's end."""
    end = spec["layout"].get("xaxis", {}).get("range", [None])[-1]
    curves = [trace for trace in spec["data"] if trace.get("name") != "labels" or set(trace["x"]) != {end}]
    if len(curves) == len(spec["data"]) or "xaxis2" in spec["layout"]:
        return False
    spec["data"] = [trace | {"showlegend": trace.get("hoverinfo") != "skip"} for trace in curves]
    layout = spec["layout"]
    layout["showlegend"], layout["margin"]["r"] = True, 18
    for note in layout.get("annotations", ()):
        if note.get("xref") == "paper" and note.get("x") == 1:
            note["xshift"] = 0
    return True


def _has_side_legend(layout: Spec) -> bool:
    legend, right = layout.get("legend", {}), layout.get("xaxis", {}).get("domain", [0, 1])[1]
    is_beside = legend.get("orientation") == "v" and legend.get("x", 0) > right
    return is_beside and layout.get("showlegend") is not False and "xaxis2" not in layout


def _legend_above(spec: Spec, width: float) -> None:
    layout = spec["layout"]
    legend = layout.get("legend", {})
    names = [trace.get("name", "") for trace in spec["data"] if trace.get("showlegend") is not False]
    title = legend.get("title", {}).get("text")
    in_a_row = not title and sum(_width(name) + _LEGEND_SAMPLE for name in names) < width - 20
    place = {"xref": "container", "x": 0.02, "xanchor": "left", "yref": "container", "y": 1, "yanchor": "top"}
    # Plotly would keep a column free beside a vertical legend, so this is a row whose entries fill the width.
    stacked = {"entrywidth": 0.9, "entrywidthmode": "fraction", "title": {"text": title, "side": "top"}}
    layout["legend"] = legend | place | {"orientation": "h"} | ({} if in_a_row else stacked)
    layout["xaxis"] = layout.get("xaxis", {}) | {"domain": [0, 1]}
    _grow(layout, "t", _LEGEND_ROW * (1 if in_a_row else len(names) + bool(title)) + 4)


def _stack_row_keys(layout: Spec) -> None:
    """A beeswarm has a key to the right of each row, whose two ends here take a line each."""
    place = {"xref": "paper", "x": 1, "xanchor": "left"}
    keys = [note for note in layout.get("annotations", ()) if place.items() <= note.items()]
    if not any(_BETWEEN_KEYS in key["text"] for key in keys):
        return
    for key in keys:
        key["align"] = "left"
        if "<br>" not in key["text"]:
            key["text"] = key["text"].replace(_BETWEEN_KEYS, "</span><br><span")
    widest = max(_width(line) for key in keys for line in key["text"].split("<br>"))
    layout["margin"]["r"] = round(widest)


def _wrap_heading(layout: Spec, width: float) -> None:
    for note in layout.get("annotations", ()):
        place = tuple(note.get(key) for key in ("xref", "x", "yref", "y", "yanchor"))
        if place == ("paper", 0, "paper", 1, "bottom"):
            # Tick labels may widen the left margin.
            room = width - max(layout["margin"]["l"], 110) - 4
            note["text"], added = _wrapped(note["text"], room, theme.FONT_SIZE)
            note["align"] = "left"
            _grow(layout, "t", _LINE * added)


def _wrap_axis_title(layout: Spec, plot_width: float) -> None:
    title = layout["xaxis"].get("title")
    if isinstance(title, dict) and title.get("text") and layout["xaxis"].get("automargin") is not False:
        title["text"], added = _wrapped(title["text"], plot_width - 60, _AXIS_TITLE_SIZE)
        _grow(layout, "b", _LINE * added)


def _thin_ticks(spec: Spec, plot_width: float) -> None:
    """Every other time goes from a crowded axis, with its column of the risk table."""
    axis = spec["layout"]["xaxis"]
    columns = [t for t in spec["data"] if t.get("mode") == "text" and t.get("x") == axis.get("tickvals")]
    labels = [*axis.get("ticktext", ()), *(count for column in columns for count in column["text"])]
    if not columns or (max(map(_width, labels)) + 10) * len(axis["tickvals"]) < plot_width:
        return
    for holder, keys in [(axis, ("tickvals", "ticktext")), *((t, ("x", "y", "text")) for t in columns)]:
        holder.update({key: holder[key][::2] for key in keys if key in holder})


def _wrapped(markup: str, room: float, size: float) -> tuple[str, int]:
    """Plain text in lines that fit, and how many more there are than before."""
    unbroken = markup.replace("<br>", " ")
    lines = typeface.wrap(html.unescape(unbroken), room, size)
    added = len(lines) - 1 - markup.count("<br>")
    return (markup, 0) if _TAG.search(unbroken) or added <= 0 else ("<br>".join(map(text, lines)), added)


def _width(markup: str) -> float:
    return typeface.width(html.unescape(_TAG.sub("", markup)), theme.FONT_SIZE)


def _grow(layout: Spec, side: str, pixels: int) -> None:
    layout["margin"][side] += pixels
    layout["height"] += pixels
