"""Small parts of figures that follow an estimate along an axis: its line, its band and guides."""

import html
import re

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Spec
from cohortlens.analytics.methods.arrays import Floats


def line(name: str, x: Floats, y: Floats, colour: str = theme.BLUE, hover: str = "", **style: object) -> Spec:
    """`hover` is a Plotly template, already escaped."""
    shown = {"hovertemplate": f"{hover}<extra></extra>"} if hover else {"hoverinfo": "skip"}
    drawn = {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist(), "mode": "lines"}
    return {"name": name, **drawn, "line": {"color": colour, "width": 2, **style}, **shown}


def band(x: Floats, low: Floats, high: Floats, colour: str = theme.BLUE) -> Spec:
    outline = line("band", np.append(x, x[::-1]), np.append(high, low[::-1]), colour, width=0)
    return outline | {"fill": "toself", "fillcolor": theme.translucent(colour, 0.14)}


def guide(name: str, x: Floats, y: float, colour: str = theme.MUTED, dash: str = "solid") -> Spec:
    """A level line across the range of `x`."""
    return line(name, np.array([x.min(), x.max()]), np.array([y, y]), colour, width=1, dash=dash)


def longest_line(marked_up: str) -> int:
    """In characters as drawn, where a tag takes none and an entity one."""
    return max(len(html.unescape(re.sub("</?b>", "", part))) for part in marked_up.split("<br>"))


def note(words: str, x: float, y: float, anchor: str, **settings: object) -> list[Spec]:
    """Escaped words that stand on a point of the plotting area, whose corners are 0 and 1; none if empty."""
    place = {"x": x, "y": y, "xref": "paper", "yref": "paper", "xanchor": anchor, "yanchor": "bottom"}
    return [{"text": words, "showarrow": False, **place, **settings}] if words else []
