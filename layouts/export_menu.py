"""The card's Export menu and its Add to slides button."""

import dash_bootstrap_components as dbc
from dash import html

FORMATS = {
    "pptx": "PowerPoint",
    "pdf": "PDF",
    "svg": "SVG",
    "png": "PNG",
    "tiff": "TIFF",
    "csv": "CSV",
    "xlsx": "Excel",
    "docx": "Word",
    "html": "HTML report",
    "txt": "Methods paragraph",
}


def export_menu() -> html.Div:
    items = [dbc.DropdownMenuItem(name, id={"export-as": suffix}) for suffix, name in FORMATS.items()]
    return html.Div(
        [
            dbc.DropdownMenu(items, label="Export", id="export-menu", size="sm", align_end=True),
            dbc.Button("Add to slides", id="add-to-slides", size="sm"),
        ],
        className="export-tools d-flex gap-2",
    )
