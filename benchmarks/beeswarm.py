"""A drawn SHAP beeswarm, against the shap package's own.

    python -m benchmarks.beeswarm [ROWS ...]

Both start from the same SHAP values and end with pixels at one size. Ours is built, encoded as JSON, drawn
by Plotly in a Chromium that is already open, as it is in the dashboard, and captured as a PNG. The shap
package draws with matplotlib's Agg and saves a PNG.
"""

import io
import shutil
import sys
from functools import partial
from typing import Any

import matplotlib
import numpy as np
import shap
from matplotlib import pyplot
from playwright.sync_api import sync_playwright
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from benchmarks.timing import report, seconds
from cohortlens.analytics.figures import shap_beeswarm
from cohortlens.analytics.figures.figure import HEIGHT, WIDTH, link
from cohortlens.analytics.figures.shap_values import Explanation
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.data.variables import Variable

VARIABLES = 10
GOAL = 2
_DRAW = "async spec => { Plotly.purge('plot'); await Plotly.newPlot('plot', JSON.parse(spec)); }"


def explanation(rows: int) -> Explanation:
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, VARIABLES))
    values = np.tanh(x + 0.3 * rng.normal(size=x.shape)) * np.linspace(1, 0.2, VARIABLES)
    variables = [Variable(f"x{index}", f"Variable {index}", "number") for index in range(VARIABLES)]
    handles = [f"@{row + 1}" for row in range(rows)]
    return Explanation(Contributions(np.zeros(rows), values), variables, x, "log-odds", "risk", handles)


def ours(page: Any, explained: Explanation) -> bytes:
    figure = shap_beeswarm.beeswarm(explained, meta=link(patient="$0"))
    page.evaluate(_DRAW, to_json_plotly(figure.spec()))
    return page.screenshot()


def theirs(explained: Explanation) -> bytes:
    names = [variable.label for variable in explained.variables]
    values = shap.Explanation(
        explained.shares.values, explained.shares.base, explained.x, feature_names=names
    )
    shap.plots.beeswarm(values, max_display=VARIABLES, show=False, plot_size=(WIDTH / 100, HEIGHT / 100))
    pyplot.savefig(image := io.BytesIO(), format="png", dpi=100)
    pyplot.close("all")
    return image.getvalue()


def main() -> None:
    matplotlib.use("Agg")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.set_content('<body style="margin: 0"><div id="plot"></div></body>')
        page.add_script_tag(content=get_plotlyjs())
        for rows in map(int, sys.argv[1:] or [10_000]):
            explained = explanation(rows)
            own, peer = seconds(partial(ours, page, explained), 5), seconds(partial(theirs, explained))
            report(f"Drawn beeswarm, {rows:,} × {VARIABLES}", own, "shap", peer, GOAL)


if __name__ == "__main__":
    main()
