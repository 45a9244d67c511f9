"""The result card: controls, the finding, a figure or table, notes and the toolbar."""

from collections.abc import Collection
from itertools import accumulate
from typing import Any

import dash_ag_grid
import polars as pl
from dash import dcc, html

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.options import OptionField
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.layouts.export_menu import export_menu
from cohortlens.layouts.widgets import menu, tab_button, without_flags

# `shown` is a figure's key, this prefix and a table's key, or ALL_FIGURES.
TABLE_PREFIX = "table:"
ALL_FIGURES = "all"
PLAIN_TABLE_CELLS, PRINTED_TABLE_CELLS = 500, 20_000
# A cell of up to this many characters is neither wrapped nor cut.
_SHORT = 40
# In characters, on a screen 1280 wide: the bar beside the Tables menu, the other menu, and a tab's padding.
_BAR, _MENU, _PADDING = 90, 16, 3


def layout() -> html.Div:
    toolbar = [
        export_menu(),
        html.Details(
            [html.Summary("Show code", id="show-code"), html.Div(id="code", className="popover")],
            className="menu",
        ),
    ]
    return html.Div(
        [
            html.Div(
                [
                    html.Div(id="main-controls", className="controls"),
                    html.Details(
                        [html.Summary("More options"), html.Div(id="more-controls", className="controls")],
                        id="more",
                    ),
                    html.Div(id="card-extra"),
                ],
                className="control-bar",
            ),
            html.Section(
                [
                    html.Div(id="status"),
                    html.H2(id="headline"),
                    html.Div(
                        [html.Div(id="views", className="tabs"), html.Div(toolbar, className="toolbar")],
                        className="view-bar",
                    ),
                    # assets/figures.js fills the figure and the tiles.
                    html.Div(id="figure"),
                    html.Div([html.P(id="hint", className="caption"), html.Div(id="tiles")], id="charts"),
                    html.Div(id="result-body"),
                    html.Div(id="result-notes"),
                ],
                id="result",
                className="card",
            ),
            *(dcc.Store(id=name) for name in ("request", "shown", "drawn-controls")),
        ],
        id="card",
        hidden=True,
    )


def view_keys(result: Result, together: Collection[str]) -> list[str]:
    alone = [] if result.figures.keys() == set(together) else list(result.figures)
    figures = [ALL_FIGURES] * bool(together) + alone
    return figures + [TABLE_PREFIX + name for name, table in result.tables.items() if table.width]


def view_tabs(result: Result, keys: list[str], shown: str) -> list[Any]:
    """A tab for each of the first figures, and a menu for the other figures and the tables."""

    def title_of(key: str) -> str:
        if key.startswith(TABLE_PREFIX):
            return tables.heading(key.removeprefix(TABLE_PREFIX))
        return result.figures[key].title if key in result.figures else "Overview"

    def tab(key: str) -> html.Button:
        return tab_button(title_of(key), {"show": key}, key == shown)

    figures = [key for key in keys if not key.startswith(TABLE_PREFIX)]
    table_keys = keys[len(figures) :]
    in_view = _fitting({key: title_of(key) for key in figures or table_keys})
    menus = {
        "More figures": figures[len(in_view) :],
        "Tables": [key for key in table_keys if key not in in_view],
    }
    tabs: list[Any] = [tab(key) for key in dict.fromkeys([*in_view, shown])]
    return tabs + [menu(title, *map(tab, others)) for title, others in menus.items() if others]


def _fitting(titles: dict[str, str]) -> list[str]:
    ends = list(accumulate(len(title) + _PADDING for title in titles.values()))
    room = _BAR if not ends or ends[-1] <= _BAR else _BAR - _MENU
    return [key for key, end in zip(titles, ends, strict=True) if end <= room]


def table_view(table: pl.DataFrame) -> Any:
    """A short table in a journal's style, or a grid whose rows are sorted and paged on the server."""
    # A table of text alone, such as Table 1, is laid out for reading, and sorting would tear it apart.
    is_printed = PATIENT not in table.columns and set(table.dtypes) == {pl.String}
    if table.height * table.width <= (PRINTED_TABLE_CELLS if is_printed else PLAIN_TABLE_CELLS):
        return plain_table(table)
    headings, rows = tables.readable(table.head(200))
    longest = [max(map(len, cells)) for cells in zip(headings, *rows, strict=True)]
    columns = [
        {"field": str(index), "headerName": heading, "minWidth": 40 + 7 * min(characters, _SHORT)}
        | ({"type": "rightAligned"} if dtype.is_numeric() else {})
        for index, (heading, characters, dtype) in enumerate(
            zip(headings, longest, table.dtypes, strict=True)
        )
    ]
    return dash_ag_grid.AgGrid(
        id="result-grid",
        columnDefs=columns,
        rowModelType="infinite",
        defaultColDef={"sortable": True, "flex": 1, "cellDataType": False},
        dashGridOptions={"rowHeight": 28, "headerHeight": 34, "enableCellTextSelection": True},
        style={"height": 440},
    )


def plain_table(table: pl.DataFrame) -> html.Div:
    headings, rows = tables.readable(table)
    kinds = [
        "number" if dtype.is_numeric() else "short" if all(len(row[index]) <= _SHORT for row in rows) else ""
        for index, dtype in enumerate(table.dtypes)
    ]
    head = html.Tr([html.Th(text, className=kind) for text, kind in zip(headings, kinds, strict=True)])
    body = [
        html.Tr([html.Td(text, className=kind) for text, kind in zip(row, kinds, strict=True)])
        for row in rows
    ]
    return html.Div(html.Table([html.Thead(head), html.Tbody(body)]), className="table-box", tabIndex=0)


def notes(result: Result, caption: str, options: Collection[OptionField]) -> list[Any]:
    lines: list[Any] = [html.P(caption, className="caption")] if caption else []
    if result.notes:
        lines.append(
            html.Ul([html.Li(without_flags(note, options)) for note in result.notes], className="notes")
        )
    return [*lines, html.P(f"{result.footer}. {result.methods}", className="footer")]


def progress(fraction: float, message: str) -> html.Div:
    marks: dict[str, Any] = {"aria-label": "Progress"}
    bar = html.Progress(value=f"{fraction:.3f}", max=1, **marks)
    return html.Div([bar, html.Span(message), html.Button("Cancel", id="cancel-job")], className="progress")


def code_view(python: str, command: str) -> list[Any]:
    return [
        html.Div(
            [html.H3(title), dcc.Clipboard(content=text, title=f"Copy {title}"), html.Pre(text, id=name)],
            className="code",
        )
        for name, title, text in (("python-code", "Python", python), ("command-code", "Command", command))
    ]
