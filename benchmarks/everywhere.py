"""Every analysis and export by command line, Python and page, at four sizes. Arguments narrow the analyses.

Each cell is: seconds by command line (start-up and reading included) / by Python / by page / by page
again, from the cache; then the command's peak memory in MiB.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests
from playwright.sync_api import sync_playwright

import cohortlens
from benchmarks.cohorts import calls, trial
from benchmarks.drug_response import write_screen
from benchmarks.timing import seconds
from cohortlens.analytics.core import analysis, cache
from cohortlens.analytics.export.documents import FORMATS
from cohortlens.data.loading import load_and_save
from tests.browser.driver import CHROMIUM_FLAGS, Dashboard
from tests.dashboard.client import PageClient, words
from tests.dashboard.processes import MAIN, free_port, gunicorn

SIZES = {"500": (500, 0), "10,000": (10_000, 0), "100,000": (100_000, 0), "500×20,000": (500, 20_000)}
# A longer run is not repeated to warm up, since the small cohort before it has done that.
WARM_UP_UNDER_SECONDS = 6
LIMIT_SECONDS = 180
# What the system reports of a child includes the memory of its parent, so the child reports its own.
PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read())); "
TOKEN = "t" * 24
BY_ARM = {"by": "arm"}
OPTIONS = {
    "apply": {"model": "kept"},
    "competing-risks": BY_ARM | {"time": "os_months", "event": "cause"},
    "cox": {"covariates": "arm,age,sex,stage,lab_1,lab_2"},
    "cutpoint": {"marker": "lab_1"},
    "pair": {"variables": "stage,lab_1"},
    "patient": {"patient": "@1", "exclude": "cause,relapse"},
    "rank-features": {"outcome": "relapse", "exclude": "cause"},
    "roc": {"outcome": "relapse", "markers": "lab_1,age"},
    "survival": BY_ARM,
    "table-one": BY_ARM,
    **{name: {"exclude": "cause,relapse"} for name in ("predict", "explain", "treatment-effect")},
    **{name: {"exclude": "cause,relapse", "split_by": "site"} for name in ("signature", "signature-search")},
}


def command(*words):
    """Seconds and peak MiB, or None past the limit."""
    start = time.perf_counter()
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-c", PEAK + MAIN, *words], capture_output=True, timeout=LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return None
    assert ended.returncode == 0, ended.stderr
    return time.perf_counter() - start, int(ended.stdout.rpartition(b"VmHWM:")[2].split()[0]) / 1024


def cell(client, name, dataset):
    options = OPTIONS.get(name, {})
    flags = [word for key, value in options.items() for word in (f"--{key.replace('_', '-')}", value)]
    try:
        if not (timed := command(name, dataset, *flags, "--no-cache")):
            return f"over {LIMIT_SECONDS}"
    except AssertionError as refusal:
        return f"refused: {refusal}"
    cohort, warm_up = cohortlens.load(dataset), timed[0] < WARM_UP_UNDER_SECONDS

    def page():
        assert words(client.card(dataset, name, options=options)["status"]) == ""

    times = [timed[0], seconds(lambda: cohortlens.run(name, cohort, cache=False, **options), 1, warm_up)]
    if warm_up:
        page()
    cache.clear()
    times += [seconds(page, 1, warm_up=False), seconds(page, 1, warm_up=False)]
    return f"{' / '.join(f'{value:.2g}' for value in times)} ({timed[1]:,.0f})"


def export_cell(dashboard, dataset, path):
    """Seconds by command line / by Python / from the click to the download, of a result that is at hand."""
    taken, peak = command("survival", dataset, "--by", "arm", "--out", str(path))
    result = cohortlens.run("survival", cohortlens.load(dataset), **BY_ARM)
    times = [taken, seconds(lambda: result.save(path), 1)]
    button = dashboard.page.locator(f'[data-action="export"][data-value="{path.suffix[1:]}"]')

    def download():
        with dashboard.page.expect_download() as started:
            button.dispatch_event("click")
        assert started.value.path().stat().st_size

    dashboard.open(dataset, "survival", by=["arm"])
    times += [seconds(download, 1, warm_up=False)] if button.count() else []
    return f"{' / '.join(f'{value:.2g}' for value in times)} ({peak:,.0f})"


def saved(folder, patients, markers):
    trial(patients, markers).write_parquet(folder / "trial.parquet")
    calls(patients).write_parquet(folder / "calls.parquet")
    return load_and_save(folder / "trial.parquet", folder / "calls.parquet").dataset_id


def main(folder, names):
    trials = [saved(folder, *size) for size in SIZES.values()]
    screens = [load_and_save(*write_screen(folder, pairs)).dataset_id for pairs in (2_000, 10_000, 100_000)]
    command("keep", "kept", trials[0], "--features", "age,stage,lab_1")
    port = free_port()
    with gunicorn(port, subprocess.DEVNULL, token=TOKEN), requests.Session() as http:
        http.get(f"http://127.0.0.1:{port}/?token={TOKEN}")
        client = PageClient(http, f"http://127.0.0.1:{port}/")
        print(f"| Analysis | {' | '.join(SIZES)} |\n|{'---|' * 5}")
        for name in (name for name in names if name in cohortlens.analyses()):
            datasets = trials if "screen" not in analysis.find(name).example else screens
            print(
                f"| {name} | {' | '.join(cell(client, name, dataset) for dataset in datasets)} |", flush=True
            )
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
            )
            dashboard = Dashboard(browser.new_page(), f"http://127.0.0.1:{port}/?token={TOKEN}")
            for kind in (kind for kind in FORMATS if kind in names):
                cells = (export_cell(dashboard, dataset, folder / f"out.{kind}") for dataset in trials)
                print(f"| survival to {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["COHORTLENS_HOME"] = temporary
        main(Path(temporary), sys.argv[1:] or [*cohortlens.analyses(), *FORMATS])
