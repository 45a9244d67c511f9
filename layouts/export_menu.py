"""The card's Export menu and its Add to slides button. assets/export.js answers them."""

from functools import partial
from typing import Any

from dash import html

from cohortlens.layouts.widgets import menu

FORMATS = {
    "Figure": {"pptx": "PowerPoint", "pdf": "PDF", "svg": "SVG", "png": "PNG", "tiff": "TIFF"},
    "Tables and text": {
        "csv": "CSV",
        "xlsx": "Excel",
        "docx": "Word",
        "html": "HTML report",
        "txt": "Methods paragraph",
    },
}


def action(label: str, name: str, value: str = "", kind: str = "", **props: Any) -> html.Button:
    """A button that the scripts know by its `name`."""
    marks: dict[str, Any] = {"data-action": name, "data-value": value}
    return html.Button(label, className=kind, **marks, **props)


choices_menu = partial(menu, kind="choices")


def export_menu() -> html.Div:
    groups = [
        html.Div([html.H3(title), *(action(name, "export", suffix) for suffix, name in formats.items())])
        for title, formats in FORMATS.items()
    ]
    with_rows = action("HTML report with patient rows and identifiers", "exportRows", "html")
    preview = action("Preview, edit and size for a journal…", "preview")
    return html.Div(
        [
            action("Add to slides", "addToSlides"),
            choices_menu("Export", preview, html.Div(groups, className="columns"), with_rows),
        ],
        className="toolbar",
    )
