"""Every tab opens on a result, passes axe's serious checks and leaves no console error."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from cohortlens.analytics.core import analysis
from cohortlens.layouts.page import Card, all_pages, tab_name


def serious_findings(page):
    # Axe takes seconds over a figure's thousands of marks, whose numbers each card also gives as a table.
    found = Axe().run(page, {"exclude": [[".main-svg"]]}).response["violations"]
    return [
        (finding["id"], node["html"][:200], node["failureSummary"])
        for finding in found
        for node in finding["nodes"]
        if finding["impact"] in ("serious", "critical")
        # Axe cannot match a list's name with the few values that fit, or a thumbnail's with the words in it.
        and not (
            finding["id"] == "label-content-name-mismatch"
            and any(mark in node["html"] for mark in ('class="dash-dropdown ', 'data-action="select"'))
        )
    ]


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.title)
def test_each_tab_draws_and_is_accessible(dashboard, page):
    dashboard.open(tab="flow").page.evaluate("document.getElementById('more').open = true")
    for tab in page.tabs:
        if isinstance(tab, Card):
            chosen = analysis.find(tab.analysis)
            dashboard.go(dataset=chosen.example, tab=tab.analysis, replace=chosen.example_options)
            assert (dashboard.status, bool(dashboard.headline)) == ("", True), tab.title
        else:
            dashboard.go(dataset=page.example, tab=tab.name)
        assert serious_findings(dashboard.page) == [], tab_name(tab)
        assert dashboard.page.evaluate(
            "(m => m.scrollWidth <= m.clientWidth)(document.querySelector('main'))"
        )


def test_ticked_boxes_and_an_open_list_are_accessible(dashboard):
    page = dashboard.open("gbsg2", "flow").choose("Add a filter", "Tumor grade").page
    page.locator("#filter-levels input").first.check()
    page.locator("#dataset").click()
    page.locator(".dash-dropdown-option").first.wait_for()
    assert serious_findings(page) == []


def tab_to(page, text):
    """Press Tab until the control with this text or label has the focus."""
    focused = "(e => [e, ...(e.labels ?? [])].map(n => n.textContent.trim()))(document.activeElement)"
    for _ in range(80):
        page.keyboard.press("Tab")
        if text in page.evaluate(focused):
            return
    pytest.fail(f"the keyboard never reaches {text}")


def test_the_keyboard_alone_filters_regroups_and_shows_the_code(dashboard):
    page = dashboard.open("gbsg2", "flow").page
    for control, typed in [("Survival", ""), ("Type a filter", ""), ("Filter, then Enter", "tgrade = III")]:
        tab_to(page, control)
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        dashboard.settle()
    expect(page.locator("#result .footer")).to_contain_text("161 patients")

    tab_to(page, "Group by")
    page.keyboard.press("Enter")
    page.locator(".dash-dropdown-content :focus").wait_for()
    page.keyboard.type("Menopaus")
    expect(page.locator(".dash-dropdown-option").last).to_contain_text("Menopaus")
    page.keyboard.press("Enter")
    expect(page.locator("#figure")).to_contain_text("Post")

    tab_to(page, "Show code")
    page.keyboard.press("Enter")
    expect(page.locator("#command-code")).to_contain_text("menostat")
