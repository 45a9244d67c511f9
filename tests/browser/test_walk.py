"""After any step, the page equals a fresh load of its address, and its request is what its controls show.

WALK_STEPS=20 takes that many steps from every tab, and WALK_SEED takes other steps.
"""

import os
import random

import pytest

from cohortlens.analytics.core import analysis
from cohortlens.layouts.page import Card, all_pages, tab_name
from tests.browser.driver import Dashboard
from tests.browser.walk import Walker, request_and_controls, screen

STEPS, SEED = int(os.environ.get("WALK_STEPS", "0")), os.environ.get("WALK_SEED", "0")


def words(value):
    items = value if isinstance(value, list | tuple) else [value]
    return ", ".join(
        f"{item:g}" if isinstance(item, float) else str(item) for item in items if item or item == 0
    )


def assert_request_is_shown(dashboard):
    request, controls = request_and_controls(dashboard)
    if not (request and controls):
        return
    for name, option in analysis.find(request["analysis"]).options.fields().items():
        if option.control.on_page:
            shown = words([words(value) for own, value in controls if own == name])
            asked = request["options"].get(name, option.default)
            assert shown == ("on" * asked if option.item_type is bool else words(asked)), name


def walk(dashboard, starts, steps):
    fresh = Dashboard(dashboard.page.context.new_page(), dashboard.link)
    dashboard.open(tab="flow")
    for page, tab in starts:
        chosen = analysis.find(tab.analysis) if isinstance(tab, Card) else None
        start = {"dataset": chosen.example, "replace": chosen.example_options} if chosen else {}
        dashboard.go(**{"dataset": page.example, "tab": tab_name(tab), "filters": []} | start)
        walker = Walker(dashboard, f"{SEED} {tab_name(tab)}")
        for _ in range(steps):
            print(walker.step(), dashboard.page.url)
            assert "fault of its own" not in dashboard.page.inner_text("body")
            assert_request_is_shown(dashboard)
            address = dashboard.page.url
            # The same address again would be a reload, which keeps the history's state.
            fresh.page.goto("about:blank")
            fresh.page.goto(address)
            fresh.page.wait_for_selector("#count")
            assert screen(dashboard) == screen(fresh)
            assert dashboard.errors + fresh.errors == []
    fresh.page.close()


def test_a_step_on_each_page_that_has_a_quick_analysis(dashboard):
    def is_quick(tab):
        return isinstance(tab, Card) and tab.main and not (tab.extra or analysis.find(tab.analysis).slow)

    quick = [(page, list(filter(is_quick, page.tabs))) for page in all_pages()]
    walk(dashboard, [(page, random.Random(SEED).choice(tabs)) for page, tabs in quick if tabs], 1)


@pytest.mark.skipif(not STEPS, reason="set WALK_STEPS for the long walk")
@pytest.mark.parametrize(
    "start", [(page, tab) for page in all_pages() for tab in page.tabs], ids=lambda start: tab_name(start[1])
)
def test_a_long_walk(dashboard, start):
    walk(dashboard, [start], STEPS)
