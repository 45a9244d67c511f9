"""One HTML file with live figures, which opens offline and can load nothing."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from pathlib import Path

import orjson
import polars as pl

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import methods_paragraph
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.figures import theme

MAX_ROWS = 2000
PLOTLY_SCRIPT = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_STYLE = f"""
body {{ max-width: 960px; margin: 32px auto; padding: 0 16px; color: {theme.INK};
  font: 15px/1.45 {theme.FONT}; }}
h1 {{ font-size: 21px; }} h2 {{ margin: 28px 0 6px; font-size: 16px; }}
figure {{ margin: 0; break-inside: avoid; }} .muted, figcaption {{ color: {theme.MUTED}; font-size: 13px; }}
.table {{ max-height: 640px; overflow: auto; }} @media print {{ .table {{ max-height: none; }} }}
table {{ border-block: 1.5px solid; border-collapse: collapse; font-size: 13px; }}
th {{ border-bottom: 1px solid; }}
th, td {{ padding: 3px 10px; text-align: left; white-space: pre-wrap; }} .number {{ text-align: right; }}
"""
_DRAW = """
for (const source of document.querySelectorAll("figure script")) {
  const config = { displayModeBar: false, responsive: true, typesetMath: false };
  Plotly.newPlot(source.previousElementSibling, { ...JSON.parse(source.textContent), config });
}"""


def write(
    result: Result,
    title: str,
    figures: Sequence[Exhibit],
    chosen: Mapping[str, pl.DataFrame],
    notes: Sequence[str],
) -> bytes:
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(result.provenance.title if result.provenance else title)}</title>",
        f"<style>{_STYLE}</style></head><body>",
        f'<h1>{escape(title)}</h1><p class="muted">{escape(result.footer)}</p>',
        f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>",
        *map(_figure, figures),
        *(_table(key, table) for key, table in chosen.items()),
        f"<h2>Methods</h2><p>{escape(methods_paragraph.paragraph(result))}</p>",
        f"<script>{PLOTLY_SCRIPT.read_text('utf-8')}</script><script>{_DRAW}</script>" if figures else "",
        "</body></html>",
    ]
    return "\n".join(parts).encode()


def _figure(figure: Exhibit) -> str:
    # No label can then close the script element.
    spec = orjson.dumps(figure.spec).decode().replace("<", "\\u003c")
    return (
        f'<figure><h2>{escape(figure.name)}</h2><div></div><script type="application/json">{spec}</script>'
        f"<figcaption>{escape(figure.caption)}</figcaption></figure>"
    )


def _table(key: str, table: pl.DataFrame) -> str:
    headings, rows = tables.readable(table.head(MAX_ROWS))
    classes = [' class="number"' * dtype.is_numeric() for dtype in table.dtypes]

    def row(tag: str, cells: Sequence[str]) -> str:
        written = (f"<{tag}{kind}>{escape(cell)}</{tag}>" for cell, kind in zip(cells, classes, strict=True))
        return f"<tr>{''.join(written)}</tr>"

    cut = f'<p class="muted">The first {MAX_ROWS:,} of {table.height:,} rows.</p>' * (table.height > MAX_ROWS)
    return (
        f'<h2>{escape(tables.heading(key))}</h2><div class="table">'
        f"<table><thead>{row('th', headings)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table></div>{cut}"
    )
