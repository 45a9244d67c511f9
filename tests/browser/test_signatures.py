"""From a file of several studies to a slide, and the score on another page."""

import pytest
from playwright.sync_api import expect

from cohortlens.data import loading
from tests.analytics.export.reading import squeezed, texts

pytestmark = pytest.mark.usefixtures("empty_home")


def to_a_slide(dashboard):
    finding = dashboard.headline
    with dashboard.page.expect_response("**/decks/add"):
        dashboard.click("Add to slides")
    dashboard.go(tab="slides")
    expect(dashboard.page.locator("#thumbnails button")).to_have_count(1)
    with dashboard.page.expect_download() as arriving:
        dashboard.click("Download").click("PowerPoint")
    slides = squeezed(*texts("pptx", arriving.value.path().read_bytes()))
    assert squeezed(finding) in slides
    return slides


def test_a_search_goes_to_a_slide_and_a_row_of_its_heatmap_becomes_a_variable(dashboard):
    page = dashboard.open("simulated-expression", "signature-search", families=["ridge", "superpc"]).page
    assert "had no role in model selection" in dashboard.headline
    assert squeezed("Study B") in to_a_slide(dashboard)

    dashboard.go(tab="signature-search").click_mark("#figure .point")
    assert "picked by hand" in dashboard.headline
    dashboard.type("Compare with", "Paper: 0.4*SIM003 - 0.3*SIM014").click("Compared")
    expect(page.locator("#figure")).to_contain_text("Paper")

    dashboard.click("Add score as a variable").click("Add")
    expect(page.locator("#headline")).to_contain_text("Median overall survival")
    assert "Signature score" in dashboard.headline


def test_the_ovarian_studies_go_from_the_page_to_a_slide(dashboard, real_data):
    dataset = loading.load_and_save(real_data / "ovarian_expression" / "four_studies.csv").dataset_id
    dashboard.open(dataset, "signature-search", families=["ridge", "svm"])
    assert "C = 0.6" in dashboard.headline
    assert squeezed("group 13") in to_a_slide(dashboard)
