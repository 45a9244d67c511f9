"""A long job, seen from the page."""

from subprocess import DEVNULL

from playwright.sync_api import expect

import cohortlens
from tests.browser.driver import Dashboard
from tests.dashboard.processes import free_port, gunicorn

TOKEN = "t" * 24


def test_a_job_survives_a_reload_and_a_killed_server(browser_context, empty_home):
    port, page = free_port(), browser_context.new_page()
    options = {"models": ["survival-forest"], "folds": 3}
    endless = {"validation": "repeated", "repeats": 20, "trees": 5000}
    with gunicorn(port, DEVNULL, token=TOKEN):
        dashboard = Dashboard(page, f"http://127.0.0.1:{port}/?token={TOKEN}").open("gbsg2", "flow")
        page.evaluate("change => cohortLens.go(change)", {"tab": "predict", "replace": options | endless})
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Run again").click()
        page.reload()
        expect(page.locator(".progress")).to_be_visible()
    expect(page.locator("#toast")).to_contain_text("not answering")
    page.evaluate("change => cohortLens.go(change)", {"replace": options})

    with gunicorn(port, DEVNULL, token=TOKEN):
        expected = cohortlens.run("predict", cohortlens.load("gbsg2"), cache=False, **options).headline
        expect(page.locator("#headline")).to_have_text(expected)
        assert dashboard.settle().status == ""
        page.close()
