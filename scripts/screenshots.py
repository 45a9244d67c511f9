"""Retakes the manual's pictures on the example datasets: `python -m scripts.screenshots [NAME…]`."""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.driver import CHROMIUM_FLAGS, PATIENCE_MS, Dashboard
from tests.dashboard.processes import COHORTLENS, ROOT, free_port, running


def _kept_model(dashboard: Dashboard) -> None:
    dashboard.open("gbsg2", "predict", ["horTh = no"], models=["cox"]).click("Keep this model")
    dashboard.type("Model name", "Prognostic model")
    dashboard.open("gbsg2", "apply", ["horTh = yes"])


def _slides(dashboard: Dashboard) -> None:
    dashboard.open(tab="slides").click("Make a cohort summary")
    dashboard.page.locator("#thumbnails li").last.click()


def _journal_figure(dashboard: Dashboard) -> None:
    dashboard.open(tab="survival").click("Export").click("Preview, edit and size for a journal…")
    dashboard.page.wait_for_selector("#preview .paper svg")


PICTURES: dict[str, Callable[[Dashboard], object]] = {
    "cohort": lambda d: d.open(where=["stage in IVA,IVB", "age >= 60"]),
    "data": lambda d: d.open(tab="data").click("Copy and edit"),
    "compare": lambda d: d.open(tab="compare", by=["smoking"]),
    "survival": lambda d: d.open(tab="survival", where=["pdl1 >= 50"]),
    "cox": lambda d: d.open(tab="cox"),
    "associations": lambda d: d.open(tab="associations"),
    "oncoprint": lambda d: d.open(tab="oncoprint"),
    "prediction": lambda d: d.open("gbsg2", "predict"),
    "kept-models": _kept_model,
    "explain": lambda d: d.open("gbsg2", "explain"),
    "signatures": lambda d: d.open("simulated-expression", "signature-search"),
    "treatment-effect": lambda d: d.open(tab="treatment-effect"),
    "subgroups": lambda d: d.open(tab="subgroups"),
    "drug-response": lambda d: d.open("simulated-screen", "drug-screen").click("Waterfall"),
    "patient": lambda d: d.open(tab="patient"),
    "slides": _slides,
    "export": _journal_figure,
}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as home,
        running(
            *COHORTLENS,
            "--port",
            free_port(),
            env={"COHORTLENS_HOME": home},
            stdout=subprocess.PIPE,
            text=True,
        ) as server,
        sync_playwright() as playwright,
    ):
        link = next(line for line in server.stdout if line.startswith("http")).strip()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(3 * PATIENCE_MS)
        dashboard = Dashboard(page, link)
        for name in sys.argv[1:] or PICTURES:
            PICTURES[name](dashboard)
            dashboard.settle().page.mouse.move(0, 0)
            # A palette keeps the file small, and this method keeps the pale grays apart.
            picture = Image.open(io.BytesIO(page.screenshot())).quantize(
                method=Image.Quantize.MAXCOVERAGE, kmeans=1
            )
            picture.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)
