"""A figure as plain Plotly data, which is far quicker to build than `go.Figure`."""

import html
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cohortlens.analytics.figures.theme import TEMPLATE

Spec = dict[str, Any]
# The room that a card gives a figure on a 1280×720 screen. The real width varies, so lay out by fractions.
WIDTH = 940
HEIGHT = 440


@dataclass(frozen=True)
class Figure:
    """`title` names the figure's tab and file, and is not drawn. `table` names the table behind it."""

    title: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    height: int = HEIGHT
    table: str | None = None
    # One plain sentence under the figure, on how to read it.
    caption: str = ""
    # For a figure that the result's headline and methods do not describe: its own, for its slide.
    finding: str = ""
    methods: str = ""
    # Beside other figures, it is given at least this many pixels.
    least_width: int = WIDTH // 2

    def spec(self) -> Spec:
        return {"data": self.traces, "layout": {"template": TEMPLATE, "height": self.height, **self.layout}}

    def to_plotly(self) -> Any:
        import plotly.graph_objects as go

        return go.Figure(self.spec())

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return self.to_plotly()._repr_mimebundle_()


class _Wrapper(textwrap.TextWrapper):
    # A line may break after an underscore, as in a column's name, but not between a sign and its number.
    wordsep_re = re.compile(r"((?<![≥≤<>]) +|(?<=\w\w[_-])(?=[^\W\d]{2}))")


def text(words: object, width: int | None = None, lines: int = 2) -> str:
    """Users' words made safe for Plotly, which reads tags, entities, `$…$` and `%{…}`; wrapped to `width`."""
    parts = _Wrapper(width, max_lines=lines, placeholder="…").wrap(str(words)) if width else [str(words)]
    if width and parts == ["…"]:
        parts = [str(words)[: width - 1] + "…"]
    escaped = (html.escape(part, quote=False).replace("$", "&#36;").replace("%{", "&#37;{") for part in parts)
    return "<br>".join(escaped)


def link(analysis: str | None = None, where: Sequence[str] = (), **options: Any) -> Spec:
    """A trace's `meta`, which makes a click on it add filters, open an analysis, or both.

    A string that is exactly "$0", "$1", … is replaced by that item of the clicked point's `customdata`;
    one in `where` may stand for a list of filters. Write filters with `filters.condition`. Options for
    the analysis on show are added to its current ones. The option `show` picks the figure or `table:NAME`
    to open. Name a patient by `choices.patient_handle`. A point whose `customdata` is None has no link.
    """
    return {"link": {"analysis": analysis, "where": list(where), "options": options}}
