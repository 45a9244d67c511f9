"""The card's Export menu and its Add to slides button."""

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
    items = [html.Button(name, id={"export-as": suffix}) for suffix, name in FORMATS.items()]
    menu = html.Details(
        [html.Summary("Export", id="export-menu"), html.Div(items, className="popover")], className="menu"
    )
    return html.Div([html.Button("Add to slides", id="add-to-slides"), menu], className="toolbar")
