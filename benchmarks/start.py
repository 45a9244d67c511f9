"""From the command to a drawn page, and the first clicks: after an install, then on a later start."""

import os
import shutil
import subprocess
import sys
import tempfile
import time

from playwright.sync_api import sync_playwright

from tests.browser.driver import CHROMIUM_FLAGS, Dashboard
from tests.dashboard.processes import COHORTLENS, free_port, running


def first_minute(browser, kernels):
    with tempfile.TemporaryDirectory() as home:
        env, start = {"COHORTLENS_HOME": home, "XDG_CACHE_HOME": kernels}, time.perf_counter()
        with running(
            *COHORTLENS, "--port", free_port(), env=env, stdout=subprocess.PIPE, text=True
        ) as server:
            link = next(line for line in server.stdout if line.startswith("http")).strip()
            dashboard = Dashboard(browser.new_page(viewport={"width": 1280, "height": 720}), link).open()
            times = [f"Cohort page {time.perf_counter() - start:.1f} s"]
            for page in ("Survival", "Associations", "Prediction"):
                start = time.perf_counter()
                assert dashboard.click(page).headline
                times.append(f"{page} {time.perf_counter() - start:.1f} s")
            dashboard.page.close()
    return ", ".join(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as kernels, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        print("After an install:", first_minute(browser, kernels), flush=True)
        warm_up = [sys.executable, "-P", "-m", "cohortlens.dashboard.warm_up"]
        subprocess.run(warm_up, env=os.environ | {"XDG_CACHE_HOME": kernels}, check=True)
        print("Later:", first_minute(browser, kernels))
