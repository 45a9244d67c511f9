"""From a click on a filter to painted curves, in Chromium, against a plain page. Nothing is cached."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile

from playwright.sync_api import sync_playwright

from benchmarks.cohorts import trial
from benchmarks.timing import report
from tests.browser.driver import CHROMIUM_FLAGS
from tests.dashboard.processes import COHORTLENS, free_port, running

CLICKS = 9
TIME_A_CLICK = """() => new Promise((done) => {
    const start = performance.now();
    document.querySelector("#figure .js-plotly-plot").once("plotly_afterplot", () =>
        requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000))));
    [...document.querySelectorAll("button")].find((button) => button.textContent === "Invert").click();
})"""


def median_click(page, link, before_click):
    page.goto(link)
    page.wait_for_selector("#figure .scatterlayer path")
    page.wait_for_timeout(4000)
    times = []
    for click in range(1, CLICKS + 1):
        before_click(click)
        page.wait_for_timeout(1000)
        times.append(page.evaluate(TIME_A_CLICK))
    return statistics.median(times)


def compare(page, patients, folder):
    path, port = f"{folder}/trial{patients}.parquet", free_port()
    trial(patients).write_parquet(path)
    with running(*COHORTLENS, path, "--port", port, stdout=subprocess.PIPE, text=True) as server:
        link = next(line for line in server.stdout if line.startswith("http")).strip()
        set_filter = "age => cohortLens.go({filters: [`age >= ${age}`]})"
        ours = median_click(page, f"{link}&tab=survival", lambda click: page.evaluate(set_filter, 80 + click))
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(sys.executable, "-m", "benchmarks.plain_page", path, port, port=port, **quiet):
        theirs = median_click(page, f"http://127.0.0.1:{port}", lambda _: None)
    report(f"Filter click to painted curves, {patients:,}", ours, "Dash, pandas and lifelines", theirs, 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.environ["COHORTLENS_HOME"] = folder
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        for size in (1_000, 100_000):
            compare(browser.new_page(viewport={"width": 1280, "height": 720}), size, folder)
