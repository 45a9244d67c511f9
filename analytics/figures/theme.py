"""The one look of all figures."""

from typing import Any

# Liberation Sans has Arial's metrics, so text takes the same room on screen, in a PDF and in PowerPoint.
FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
FONT_SIZE = 13
# In a figure of rows, the pointer picks the row that it is in, though the next row's mark may be nearer.
BY_ROW = {"hovermode": "y", "hoverdistance": 5}
INK = "#1f2933"
MUTED = "#5f6b7a"
GRID = "#e6e9ee"
NEUTRAL = "#aab3bf"
# Okabe and Ito's colour-blind-safe palette without its yellow, which cannot be read as text, then Tol's.
PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#444444",
    "#44aa99",
    "#8c510a",
)
BLUE, ORANGE, GREEN = PALETTE[:3]
SEQUENTIAL = ("#f3f7fb", "#c6dbef", "#6baed6", "#2171b5", "#08306b")
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")

_AXIS = {
    "automargin": True,
    "showgrid": False,
    "zeroline": False,
    "showline": True,
    "linecolor": INK,
    "gridcolor": GRID,
    "ticks": "outside",
    "ticklen": 4,
    "tickcolor": INK,
    "title": {"standoff": 8},
}
TEMPLATE: dict[str, Any] = {
    "layout": {
        "font": {"family": FONT, "size": FONT_SIZE, "color": INK},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 60, "r": 20, "t": 20, "b": 50},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"family": FONT, "color": INK}, "namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "annotationdefaults": {"showarrow": False},
    }
}


def colour(index: int) -> str:
    """Pass a level's index in the whole cohort, so that its colour survives any filter."""
    return PALETTE[index % len(PALETTE)]


def translucent(hex_colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
