"""A PowerPoint deck of 20 figures, against Plotly's write_image for the same figures.

Run with `python -m benchmarks.deck [FIGURES]`. Starting Chrome is timed, and the analyses are not.
"""

import sys
import tempfile
from pathlib import Path

import plotly.io
from choreographer.browsers import Chromium

import cohortlens
from benchmarks.timing import report, seconds
from cohortlens.analytics.core import analysis
from cohortlens.analytics.export import documents, exhibit, files
from cohortlens.analytics.export.chrome import OFFLINE_FLAGS
from cohortlens.analytics.export.slide_layout import Content

ANALYSES = ("survival", "cox", "subgroups", "competing-risks", "explain", "predict")


def main(figures: int = 20) -> None:
    examples = [(name, analysis.find(name)) for name in ANALYSES]
    results = [
        cohortlens.run(name, cohortlens.load(one.example), **one.example_options) for name, one in examples
    ]
    shown = [(result, key) for result in results for key in result.figures][:figures]
    plots = [result.figures[key].to_plotly() for result, key in shown]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.png") for index in range(len(plots))]

        def deck() -> None:
            slides = [Content(result.headline, [exhibit.of_figure(result, key)]) for result, key in shown]
            files.write(documents.of_slides(slides, "pptx"), Path(folder, "deck.pptx"))

        def loop() -> None:
            for plot, path in zip(plots, paths, strict=True):
                plot.write_image(path)

        task, ours = f"Deck of {len(shown)} figures", seconds(deck)
        _keep_kaleido_offline(Path(folder))
        report(task, ours, "a loop over write_image", seconds(loop, repeats=1, warm_up=False), 5)
        report(
            task,
            ours,
            "write_images",
            seconds(lambda: plotly.io.write_images(plots, paths), 1, warm_up=False),
            2,
        )


def _keep_kaleido_offline(folder: Path) -> None:
    """It would fetch MathJax for every figure, which would time the network."""
    (folder / "empty.js").touch()
    plotly.io.defaults.mathjax = (folder / "empty.js").as_uri()
    usual = Chromium.get_cli
    Chromium.get_cli = lambda browser: [*usual(browser), *OFFLINE_FLAGS]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
