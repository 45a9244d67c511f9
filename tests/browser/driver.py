"""Drives the dashboard as a user does."""

import json
from urllib.parse import urlencode

PATIENCE_MS = 60_000
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

_SETTLED = """() => {
    const working = `:is(html, body, #slides)[data-busy], [data-dash-is-loading],
        #card:not([hidden]) :is([data-busy], .progress,
            #result-body > div:not(:has(table, [row-index="1"])))`;
    // Polls are counted, since on a crowded machine time passes while the page does nothing.
    window.quietPolls = document.querySelector(working) ? 0 : window.quietPolls + 1;
    return window.quietPolls > 5;
}"""


class Dashboard:
    def __init__(self, page, link):
        self.page, self.link, self.errors = page, link, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))

    def open(self, dataset="simulated-nsclc", tab="overview", where=(), **options):
        query = {"dataset": dataset, "tab": tab, "where": where, "options": json.dumps(options)}
        self.page.goto(f"{self.link}&{urlencode(query, doseq=True)}")
        self.page.wait_for_selector("#count")
        return self.settle()

    def go(self, **change):
        """Change the view without loading the page again; `go` in view.js lists the changes."""
        self.page.evaluate("change => cohortLens.go(change)", change)
        return self.settle()

    def settle(self):
        """Wait until the view is drawn, jobs included."""
        self.page.evaluate("window.quietPolls = 0")
        self.page.wait_for_function(_SETTLED, polling=20)
        return self

    def click(self, name):
        """Press the button, tab or menu with this text."""
        self.page.locator("button:visible, summary:visible").and_(
            self.page.get_by_text(name, exact=True)
        ).first.click()
        return self.settle()

    def choose(self, label, *choices):
        """Pick from the list with this label."""
        self.field(label).locator(".dash-dropdown").click()
        for choice in choices:
            if (search := self.page.locator(".dash-dropdown-search")).count():
                search.fill(choice)
            self.page.locator(".dash-dropdown-option").get_by_text(choice, exact=True).first.click()
        if self.page.locator(".dash-dropdown-content").count():
            self.page.keyboard.press("Escape")
        self.page.wait_for_timeout(100)
        return self.settle()

    def type(self, label, text):
        box = self.field(label).locator("input")
        box.fill(text)
        box.press("Enter")
        self.page.wait_for_timeout(100)
        return self.settle()

    def click_mark(self, selector, index=0):
        """Click a drawn bar or point, such as "#figure .point"."""
        mark = self.page.locator(selector).nth(index)
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(x - 1, y)
        self.page.mouse.move(x, y)
        self.page.wait_for_selector(".js-plotly-plot.linked")
        self.page.mouse.click(x, y)
        return self.settle()

    @property
    def headline(self):
        return self.page.inner_text("#headline")

    @property
    def status(self):
        """Why the card has no result."""
        return self.page.inner_text("#status")

    @property
    def traces(self):
        return self.page.evaluate("document.querySelector('#figure .js-plotly-plot').data")

    def field(self, label):
        return self.page.locator(
            ".field:visible", has=self.page.locator("label").get_by_text(label, exact=True)
        ).first
