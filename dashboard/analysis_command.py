"""`cohortlens ANALYSIS SOURCE...`: one analysis, printed or written to files."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from cohortlens.analytics.core import analysis, engine, tables
from cohortlens.analytics.core.analysis import Progress
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.dashboard.arguments import (
    add_options,
    add_selection,
    add_sources,
    given_options,
    load_sources,
    request_for,
)

PRINTED_ROWS = 30


def add_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    add_sources(parser, required=name != "kept-patient")
    add_selection(parser)
    parser.add_argument("--no-cache", action="store_true", help="Recompute, without using the cache.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object, at full precision.")
    parser.add_argument(
        "--out", metavar="FILE", action="append", default=[], help="Write a file in its extension's format."
    )
    add_options(parser, "analysis", analysis.find(name).options)
    add_options(parser, "export", ExportSettings)


def run(name: str, arguments: argparse.Namespace) -> None:
    chosen = analysis.find(name)
    request = request_for(name, arguments)
    settings = given_options(arguments, "export", ExportSettings)
    # These are checked before the data are read, so that a mistyped value fails at once.
    chosen.options.parse(request.options)
    ExportSettings.parse(settings)
    for path in arguments.out:
        from cohortlens.analytics.export.files import check

        check(path, inputs=[*arguments.sources, arguments.recipe, settings.get("template")])
    if arguments.sources:
        cohort = load_sources(arguments)
        with progress_bar(chosen.slow and sys.stderr.isatty()) as progress:
            result = engine.run(cohort, request, cache=not arguments.no_cache, progress=progress)
    else:
        result = kept_models.score_request(request)
    for path in arguments.out:
        from cohortlens.analytics.export.files import save

        save(result, path, **settings)
    print(json.dumps(result.to_dict(), allow_nan=False) if arguments.json else _as_text(result))


@contextmanager
def progress_bar(shown: bool) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=1.0, leave=False, bar_format="{percentage:3.0f}% |{bar:30}| {elapsed} {desc}") as bar:

        def report(fraction: float, message: str, _: Result | None) -> None:
            bar.n = min(fraction, 1.0)
            bar.set_description_str(message)

        yield report


def _as_text(result: Result) -> str:
    blocks = [f"{result.headline}\n{result.footer}"]
    blocks += [
        f"{tables.heading(name)}\n{_aligned(table)}" for name, table in result.tables.items() if table.height
    ]
    blocks += ["\n".join(f"Note: {note}" for note in result.notes), f"Methods: {result.methods}"]
    return "\n\n".join(filter(None, blocks))


def _aligned(table: pl.DataFrame) -> str:
    headings, rows = tables.readable(table.head(PRINTED_ROWS))
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    pads = [str.rjust if dtype.is_numeric() else str.ljust for dtype in table.dtypes]
    lines = [
        "  "
        + "  ".join(pad(cell, width) for cell, width, pad in zip(row, widths, pads, strict=True)).rstrip()
        for row in (headings, *rows)
    ]
    if table.height > PRINTED_ROWS:
        lines.append(f"  … {table.height - PRINTED_ROWS:,} more rows: use --json or --out for all.")
    return "\n".join(lines)
